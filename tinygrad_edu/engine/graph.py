"""A value is an array and the node that made it. The nodes, joined by edges, are the graph."""

import itertools
from typing import Any, ClassVar, TypeVar, cast

from numpy.typing import NDArray

Array = Any  # NumPy's or, for higher derivatives and formulas, something that acts like one
Shape = tuple[int, ...]
V = TypeVar("V", bound="Value")
tick = itertools.count(1).__next__  # the time: 1, 2, 3, ...


class Memory:
    """What has happened to a block of memory. All the tensors that view it have this in common."""

    written = 0  # the time of the last write through a tensor
    shared = 0  # the time since when NumPy code can write here unseen, if it can
    seal: Any = None  # the block, held weakly, and its checksum at that time


# --8<-- [start:node]
class Node:
    """How one array was made. A leaf, such as a parameter or a batch of data, has no op."""

    def __init__(self, array: Array, op: Any = None, inputs: Any = (), edges: Any = ()) -> None:
        self.op = op
        self.inputs = inputs  # for each argument its node or, for a number or a setting, itself
        self.edges = edges  # for each argument that wants a gradient, its rule and its node
        self.values: Any = None  # the arguments and then the result, until they are released
        self.tracked = op is not None  # whether it wants a gradient
        self.shape, self.dtype = array.shape, array.dtype
        self.time = tick()
        self.memory = Memory()

    # --8<-- [end:node]
    # For what is built on the engine: a weak reference to the tensor whose `.grad` gets this node's
    # gradient, the hooks that see it first, the function that the user called, and a leaf's origin.
    owner = hooks = label = origin = cast(Any, None)


class Value:
    """What ops take and return. `Tensor` is built on it."""

    _result_class: ClassVar[type[Any]]  # what an op on this value returns
    _array: NDArray[Any]
    _node: Node


def wrap(cls: type[V], array: NDArray[Any], node: Node) -> V:
    """A value of the given class. The array is not copied."""
    value = object.__new__(cls)
    value._array = array
    value._node = node
    return value
