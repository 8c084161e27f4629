"""Reverse-mode differentiation, with no maths of its own. Read it in this order:

graph.py     a value is an array and the node that made it
op.py        an op runs a NumPy function, and leaves a node
backward.py  the chain rule at one node, and the order in which nodes take their turns
memory.py    noticing that an array has changed since a node saved it

errors.py only words the refusals.
"""

from .backward import backpropagate, chain_rule, history
from .errors import InputError
from .graph import Array, Node, Shape, Value, wrap
from .op import Op, mode
