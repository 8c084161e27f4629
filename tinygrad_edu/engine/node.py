"""The graph: one node for each op that ran, and one for each input that it started from."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from .memory import Memory

if TYPE_CHECKING:
    from .op import Op
    from .value import Value

# A way back from a node: an argument's position, and the node that the argument came from.
Edge = tuple[int, "Node"]


class Node:
    """How one value was made. It holds arrays and other nodes, and never keeps a tensor alive.

    `Value._record` fills one in.
    """

    # fmt: off
    __slots__ = (  # noqa: RUF023
        "op", "inputs", "edges", "values", "terms", "shape", "dtype", "memory", "time", "owner",
        "hooks", "label",
    )
    # fmt: on

    op: Op | None  # None for a leaf: a parameter, data, or a constant
    inputs: list[Any]  # for each argument its node or, for a number or a setting, itself
    edges: list[Edge]  # for the arguments that want a gradient
    values: list[Any] | None  # the arguments, then the result; None once released
    terms: dict[str, Any] | None  # what forward computed on the way (see `Op.term`)
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    memory: Memory
    time: int
    owner: Callable[[], Value | None] | None  # the tensor that keeps the gradient
    hooks: dict[int, Callable[[Any, bool], Any]] | None
    label: str | None  # the function that the user called, if not the op itself

    def value_names(self) -> list[str]:
        """What the rules call each argument, and then the result."""
        assert self.op is not None
        return [*map(self.op.parameter_at, range(len(self.inputs))), "out"]

    def saved_values(self, edges: list[Edge], with_terms: bool = True) -> list[Any]:
        """The values of the forward pass, if all that these edges' rules read is still intact.

        Without the terms that forward has kept, what those were computed from must be intact too.
        """
        assert self.op is not None
        if self.op.declared > self.time:
            raise RuntimeError(
                f"A rule or a term of {self.op.name} was declared after the forward pass, which "
                "may not have saved what that needs. Run the forward pass again."
            )
        names = self.value_names()
        sources = [*self.inputs, self]
        if self.values is None:
            arrays = {name for name, source in zip(names, sources) if isinstance(source, Node)}
            if not (self.op.forward_terms or arrays & self.op.reads(edges)):
                # Shapes and settings will do, as for a view of a weight that every step reuses.
                return [each.blank() if isinstance(each, Node) else each for each in sources]
            raise RuntimeError(
                f"backward() has already run through this {self.op.name} and released its values. "
                "Move the forward pass into the training loop, so that each backward() has a "
                "graph of its own, and detach() any state that is carried from one step to the "
                "next. Only to differentiate one forward pass twice, pass retain_graph=True to "
                "the first backward()."
            )
        needed = self.op.reads(edges, with_terms)
        tracked = {source for _, source in edges}
        for name, source, value in zip(names, sources, self.values):
            if isinstance(source, Node) and (
                source.changed_since(self.time, value)
                if name in needed
                else source in tracked and source.shape != value.shape
            ):
                what = "result" if name == "out" else f"input '{name}'"
                raise RuntimeError(
                    f"The gradient of {self.op.name} needs its {what} of shape {value.shape}, "
                    "which was modified by an inplace operation (+=, a method ending in _, "
                    "optimizer.step(), .data or a NumPy array that shares its memory) after the "
                    "forward pass. Call backward() before the change, or change a clone()."
                )
        return self.values

    def blank(self) -> Any:
        return np.broadcast_to(self.dtype.type(0), self.shape)

    def changed_since(self, time: int, array: Any) -> bool:
        # A leaf's time moves on when it is given other data.
        return self.time > time or self.memory.changed_since(time, array)


def history(roots: Iterable[Node]) -> list[Node]:
    """Every node that the roots' gradient can reach, leaves first, then ops as they ran."""
    seen = set(roots)
    found = [*seen]
    for node in found:  # which grows on the way
        for _, source in node.edges:
            if source not in seen:
                seen.add(source)
                found.append(source)
    found.sort(key=attrgetter("time"))
    return [node for node in found if not node.op] + [node for node in found if node.op]
