"""Reverse-mode differentiation, with no maths of its own. Read it in this order:

value.py      a recorded value: an array and the node that made it
node.py       one step of the graph, as plain data
op.py         `@op`: run a NumPy function and record a node
declaration.py  an op's parameters, rules and terms
rule.py       a gradient rule, and how it gets the values that it names
backward.py   the backward pass: an ordering and a loop
gradient.py   undoing broadcasting, and gradients for part of an array
memory.py     noticing that a saved value has changed
guard.py      the checks around a user's ops
mode.py       `no_grad`, per thread
"""

from .backward import backpropagate
from .errors import InputError
from .gradient import Patch, add_up, fit
from .memory import Memory
from .mode import enable_grad, grad_mode, inference_mode, is_grad_enabled, no_grad, set_grad_enabled
from .node import Edge, Node, history
from .op import FLOATS, Op, StandIn, op, quietly, view_op
from .rule import Rule
from .value import Array, Shape, Value, wrap
