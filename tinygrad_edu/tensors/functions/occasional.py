"""Functions that only the occasional lesson needs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Unpack

from ... import ops
from ...engine import InputError
from ..arguments import Operand, axis_of, number, promote
from ..public import public
from .creation import Options, arange, dtype_for, tensor

if TYPE_CHECKING:
    from ..tensor import Tensor


@public
def logaddexp(input: Tensor, other: Operand) -> Tensor:
    """log(eᵃ + eᵇ), without overflow."""
    return ops.logaddexp(*promote(input, other, fractional=True))


@public
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along a dimension of size 3. Without `dim`, along the first such.

    >>> tg.cross(tg.tensor([1, 0, 0]), tg.tensor([0, 1, 0]))
    tensor([0, 0, 1])
    """
    a, b = promote(input, other)
    axis = axis_of((a.shape.index(3) if 3 in a.shape else 0) if dim is None else dim, a.ndim)
    if not (a.ndim == b.ndim > 0 and a.shape[axis] == b.shape[axis] == 3):
        raise InputError(
            f"cross needs tensors with equally many dimensions, and a size of 3 in dimension "
            f"{axis}, but the shapes are {tuple(a.shape)} and {tuple(b.shape)}."
        )
    return a.roll(-1, axis) * b.roll(1, axis) - a.roll(1, axis) * b.roll(-1, axis)


def range(start: Any, end: Any, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    """From `start` to `end` inclusive, as floats. `arange` leaves the end out, as Python does."""
    start, end, step = map(number, (start, end, step), ("start", "end", "step"))
    if step == 0 or (end - start) * step < 0:
        raise InputError(f"Steps of {step} never lead from {start} to {end}.")
    dtype = options["dtype"] = dtype_for(options)
    if dtype.kind != "f" and (start % 1 or step % 1):
        raise InputError(f"range in {dtype} needs whole numbers, not {start} and {step}.")
    return tensor(
        start + step * arange(math.floor((end - start) / step + 1), dtype=float), **options
    )
