"""The `ctx` of a custom Function: what its forward leaves for its backward."""

from collections.abc import Iterable, Sequence
from inspect import ismodule
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Memory
from ..engine.memory import tick
from ..ops.numpy_functions import plain
from ..ops.traced import recast
from ..tensors import Tensor
from .trees import CONTAINERS, leaves


class FunctionCtx:
    """Keep tensors with `save_for_backward`, and anything else as an attribute."""

    # Slots keep these apart from the user's attributes, which are `vars(ctx)`.
    __slots__ = ("__dict__", "_constant", "_dirty", "_saved", "needs_input_grad", "saved_tensors")
    saved_tensors: tuple[Any, ...]

    def __init__(self, args: Sequence[Any]) -> None:
        self.needs_input_grad = tuple(isinstance(a, Tensor) and a.requires_grad for a in args)
        self._saved: Sequence[Any] = ()
        self._constant: Sequence[Tensor] = ()
        self._dirty: Sequence[Tensor] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these for backward, which finds copies of them in `saved_tensors`."""
        for each in tensors:
            if each is not None and not isinstance(each, Tensor):
                raise TypeError(
                    f"save_for_backward takes tensors, not {type(each).__name__}. Keep anything "
                    "else as an attribute, as in ctx.size = size."
                )
        self._saved = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """No gradient flows back from these outputs."""
        self._constant = outputs

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Forward has changed these inputs in place, and returns them."""
        self._dirty = inputs

    def set_materialize_grads(self, value: bool) -> None:
        """Backward gets zeros for an unused output either way, which mean the same as None."""

    if TYPE_CHECKING:  # any attribute may be set

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


class Kept:
    """What a ctx held when forward ended, safe from later changes or able to notice them."""

    def __init__(self, ctx: FunctionCtx, args: Sequence[Any], outputs: Sequence[Tensor]) -> None:
        # For each saved tensor, its place among the outputs, whose history is yet to be recorded.
        self.places = [
            None if among(each, args) and not among(each, ctx._dirty) else place_of(each, outputs)
            for each in ctx._saved
        ]
        saved = [snapshot(each) if among(each, ctx._dirty) else each for each in ctx._saved]
        self.saved = [*map(apart_from_numpy, saved)]
        self.attributes = vars(ctx)
        self.attributes |= {name: apart_from_numpy(value) for name, value in vars(ctx).items()}
        self.note_containers()
        kept = within([self.saved, self.attributes])
        self.tensors = [(each, each._array) for each in kept if isinstance(each, Tensor)]
        for tensor, _ in self.tensors:
            tensor._memory.in_graph = True
        self.time = tick()

    def note_containers(self) -> None:
        """These are watched and not copied, since backward may report to its caller through one."""
        self.containers = {
            name: contents(value)
            for name, value in self.attributes.items()
            if isinstance(value, CONTAINERS)
        }

    def refuse_changes(self, name: str) -> None:
        for tensor, array in self.tensors:
            if tensor._array is not array or tensor._memory.changed_since(self.time, array):
                raise RuntimeError(
                    f"{name}.backward needs a tensor of shape {array.shape} that forward kept, "
                    "which was modified by an inplace operation since. Call backward() before the "
                    "change, or change a clone()."
                )
        for key, before in self.containers.items():
            if contents(self.attributes.get(key)) != before:
                raise RuntimeError(
                    f"{name}.backward needs ctx.{key}, whose contents have changed since forward "
                    "kept it. Keep a copy or, if it is a log to add to, its append method."
                )


def within(kept: Any) -> list[Any]:
    """All that is in these containers, and in the attributes of the plain objects among it."""
    found, seen = leaves(kept), set()
    for each in found:  # which grows on the way
        is_record = hasattr(each, "__dict__") and not (callable(each) or ismodule(each))
        if is_record and id(each) not in seen:
            seen.add(id(each))
            found += leaves(vars(each))
    return found


def contents(container: Any) -> list[Any]:
    return [x.tobytes() if isinstance(x, np.ndarray) else x for x in map(plain, leaves(container))]


def snapshot(value: Any) -> Any:
    """A tensor with a copy of the value's numbers, at the very same place in the graph."""
    tensor = recast(Tensor, value)
    tensor._array, tensor._memory = tensor._array.copy("K"), Memory()
    tensor._memory.shared = True  # its node watches other memory, so ops must save a copy
    return tensor


def apart_from_numpy(value: Any) -> Any:
    """The value or, if NumPy code could change it unseen, a copy."""
    if isinstance(value, Tensor) and value._memory.shared:
        return snapshot(value)
    return value.copy("K") if isinstance(value, np.ndarray) else value


def place_of(value: Any, values: Iterable[Any]) -> int | None:
    """`values.index(value)` by identity, since == on tensors compares their elements."""
    return next((place for place, each in enumerate(values) if each is value), None)


def among(value: Any, values: Iterable[Any]) -> bool:
    return place_of(value, values) is not None
