"""The recorded value: what ops take and return. `Tensor` is built on it."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

from numpy.typing import NDArray

from .memory import Memory, tick
from .node import Edge, Node

if TYPE_CHECKING:
    from .op import Op

# What rules compute on: a NumPy array or, at higher order and in formulas, a stand-in for one.
Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
V = TypeVar("V", bound="Value")
allocate = object.__new__


class Value:
    """An array, and its place in the graph."""

    __slots__ = ("__weakref__", "_array", "_memory", "_node", "_tracked", "_view")
    _result_class: ClassVar[type[Any]]  # what an op on this value returns
    _array: NDArray[Any]
    _memory: Memory
    _tracked: bool  # whether it wants a gradient
    _node: Node | None
    _view: tuple[Any, Node | None] | None  # for a view: its base, and the base's node back then

    def _record(
        self, op: Op | None, inputs: list[Any], edges: list[Edge], values: list[Any], terms: Any
    ) -> Node:
        """Give this value a new node, which says that `op` made it."""
        node = Node()
        node.op = op
        node.inputs = inputs
        node.edges = edges
        node.values = values
        node.terms = terms
        node.shape = self._array.shape
        node.dtype = self._array.dtype
        node.memory = self._memory
        node.memory.in_graph = True
        node.time = tick()
        node.owner = node.hooks = node.label = None
        self._node = node
        return node

    def _source(self) -> Node:
        """This value's node. A leaf gets one when it first enters a graph."""
        node = self._node
        if node is None:
            node = self._record(None, [], [], [], None)
            node.owner = weakref.ref(self)
        return node

    def _follow_base(self) -> None:
        """Bring a view's history up to date. Only values that can be written to need that."""


def wrap(cls: type[V], array: NDArray[Any], memory: Memory | None = None) -> V:
    """A new untracked value around an array, which is not copied."""
    value = allocate(cls)
    value._array = array
    value._memory = memory or Memory()
    value._tracked = False
    value._node = value._view = None
    return value
