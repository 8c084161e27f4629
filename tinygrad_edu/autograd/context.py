"""The `ctx` of a custom Function: what its forward leaves for its backward."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..engine import Memory
from ..engine.memory import tick
from ..ops.numpy_functions import each_value
from ..ops.traced import recast
from ..tensors import Tensor
from ..tensors.dtypes import device, dtype


class FunctionCtx:
    """Keep tensors with `save_for_backward`, and anything else as an attribute."""

    # Slots keep these apart from the user's attributes, which are `vars(ctx)`.
    __slots__ = ("__dict__", "_constant", "_dirty", "_saved", "needs_input_grad", "saved_tensors")
    saved_tensors: tuple[Any, ...]

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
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


class Kept:
    """What a ctx held when forward ended, safe from later changes or able to notice them."""

    def __init__(self, ctx: FunctionCtx, args: Sequence[Any], outputs: Sequence[Tensor]) -> None:
        self.intermediates = [k for k, value in vars(ctx).items() if is_computed(value, args)]
        if is_computed(ctx._saved, [*args, *outputs]):
            self.intermediates.append("saved_tensors")
        # For each saved tensor, its place among the outputs, whose history is yet to be recorded.
        self.places = [
            None if among(each, args) and not among(each, ctx._dirty) else place_of(each, outputs)
            for each in ctx._saved
        ]
        self.saved = [snapshot(each) if among(each, ctx._dirty) else each for each in ctx._saved]
        self.saved = [*map(apart_from_numpy, self.saved)]
        vars(ctx).update({name: apart_from_numpy(value) for name, value in vars(ctx).items()})

        self.watched: list[tuple[Tensor, Any]] = []
        each_value(self.watch, [self.saved, vars(ctx)])
        self.time = tick()

    def watch(self, tensor: Tensor) -> None:
        tensor._memory.in_graph = True
        self.watched.append((tensor, tensor._array))

    def refuse_changes(self, name: str) -> None:
        for tensor, array in self.watched:
            if tensor._array is not array or tensor._memory.changed_since(self.time, array):
                raise RuntimeError(
                    f"{name}.backward needs a tensor of shape {array.shape} that forward kept, "
                    "which was modified by an inplace operation since. Call backward() before the "
                    "change, or change a clone()."
                )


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


def is_computed(value: Any, known: Sequence[Any]) -> bool:
    """Whether a value may vary smoothly with forward's inputs, without the graph knowing how."""
    if among(value, known):
        return False
    if isinstance(value, tuple | list | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(is_computed(item, known) for item in items)
    if isinstance(value, Tensor):
        return value.is_floating_point()
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind not in "biu"
    return not isinstance(value, int | str | slice | dtype | device | None)


def place_of(value: Any, values: Iterable[Any]) -> int | None:
    """`values.index(value)` by identity, since == on tensors compares their elements."""
    return next((place for place, each in enumerate(values) if each is value), None)


def among(value: Any, values: Iterable[Any]) -> bool:
    return place_of(value, values) is not None
