"""Reverse-mode differentiation, with no maths of its own. Read it in this order:

value.py        a recorded value: an array and the node that made it
node.py         one step of the graph, as plain data
op.py           `@op`: run a NumPy function and record a node
declaration.py  an op's parameters, rules and terms
rule.py         a gradient rule, and how it gets the values that it names
backward.py     the backward pass: an ordering and a loop
gradient.py     undoing broadcasting, and adding gradients together
memory.py       noticing that a saved value has changed

The rest supports those: guard.py has the checks around a user's ops, mode.py has `no_grad`, and
sums.py has two faster sums.
"""

from .backward import backpropagate
from .errors import InputError, quietly
from .gradient import Patch, fit
from .memory import Memory
from .mode import enable_grad, grad_mode, inference_mode, is_grad_enabled, no_grad, set_grad_enabled
from .node import Edge, Node, history
from .op import FLOATS, Op, StandIn, op, view_op
from .rule import Rule
from .sums import add_at, add_up
from .value import Array, Shape, Value, wrap
