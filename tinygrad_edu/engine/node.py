"""The graph: one node for each op that ran, and one for each input that it started from."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .memory import tick

if TYPE_CHECKING:
    from .op import Op
    from .rule import Rule
    from .value import Value

# A way back from a node: the argument's position, the node that it came from, and its rule.
Edge = tuple[int, "Node", "Rule"]


class Node:
    """How one value was made. It holds arrays and other nodes, and never keeps a tensor alive."""

    op: Op | None  # None for a leaf: a parameter, data, or a constant
    inputs: list[Any]  # for each argument its node or, for a number or a setting, itself
    edges: list[Edge]  # for the arguments that want a gradient
    values: list[Any] | None  # the arguments, then the result. None once backward has run.
    terms: dict[str, Any] | None  # what forward computed on the way (see `Op.term`)
    owner: Callable[[], Value | None] | None  # a leaf's tensor, or one that retains its grad
    hooks: dict[int, Callable[[Any], Any]] | None
    label: str | None = None  # the function that the user called, where it is not the op itself

    def __init__(
        self, op: Op | None, inputs: list[Any], edges: list[Edge], values: list[Any], result: Value
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.edges = edges
        self.values = values
        self.terms = self.owner = self.hooks = None
        self.shape: tuple[int, ...] = result._array.shape
        self.dtype = result._array.dtype
        self.memory = result._memory
        self.memory.in_graph = True
        self.time = tick()

    def saved_values(self, edges: Iterable[Edge]) -> list[Any]:
        """The values of the forward pass, if all that these edges' rules read is still intact."""
        assert self.op is not None
        if self.values is None:
            raise RuntimeError(
                f"backward() has already run through this {self.op.name} and released its values. "
                "Move the forward pass into the training loop, so that each backward() has a "
                "graph of its own, and detach() any state that is carried from one step to the "
                "next. Only to differentiate one forward pass twice, pass retain_graph=True to "
                "the first backward()."
            )
        needed = {name for _, _, rule in edges for name in rule.reads}
        names = [*map(self.op.parameter_at, range(len(self.inputs))), "out"]
        for name, source, value in zip(names, [*self.inputs, self], self.values):
            if isinstance(source, Node) and (
                source.shape != value.shape
                or (name in needed and source.changed_since(self.time, value))
            ):
                what = "result" if name == "out" else f"input '{name}'"
                raise RuntimeError(
                    f"The gradient of {self.op.name} needs its {what} of shape {value.shape}, "
                    "which was modified by an inplace operation (+=, a method ending in _, "
                    "optimizer.step(), .data or a NumPy array that shares its memory) after the "
                    "forward pass. Call backward() before the change, or change a clone()."
                )
        return self.values

    def changed_since(self, time: int, array: Any) -> bool:
        # A leaf's time moves on when it is given other data.
        return self.time > time or self.memory.changed_since(time, array)


def history(roots: Iterable[Node]) -> list[Node]:
    """Every node that the roots' gradient can reach, leaves first, then ops as they ran."""
    found = set(roots)
    unvisited = list(found)
    while unvisited:
        for _, source, _ in unvisited.pop().edges:
            if source not in found:
                found.add(source)
                unvisited.append(source)
    return sorted(found, key=lambda node: (node.op is not None, node.time))
