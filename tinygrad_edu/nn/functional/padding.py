"""Padding the edges of a tensor."""

from collections.abc import Sequence

import numpy as np

from ... import ops
from ...engine import InputError
from ...tensors import Tensor
from ...tensors.arguments import choice, integers
from ...tensors.public import public

MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@public
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add elements at the edges: (left, right), then (top, bottom), and so on from the last axis.

    A negative amount cuts elements off.

    >>> F.pad(tg.tensor([1, 2, 3]), (2, -1))
    tensor([0, 0, 1, 2])
    """
    amounts, numpy_mode, shape = integers([pad]), choice("mode", mode, MODES), input._array.shape
    if len(amounts) % 2 or len(amounts) > 2 * len(shape):
        raise InputError(f"pad needs two amounts for each padded axis of {shape}, not {amounts}.")
    if value and mode != "constant":
        raise InputError(f"Padding with mode {mode!r} has no use for a value.")
    pairs = list(zip(amounts[::2], amounts[1::2]))[::-1]
    sides = [(0, 0)] * (len(shape) - len(pairs)) + pairs
    if any(size + before + after < 0 for size, (before, after) in zip(shape, sides)):
        raise InputError(f"The amounts {amounts} cut more than all off a tensor of shape {shape}.")
    if mode == "constant":
        return framed(input, sides, value or 0)

    for axis in range(len(shape) - len(pairs), len(shape)):
        size, (before, after) = shape[axis], sides[axis]
        if max(before, after) > {"reflect": size - 1, "circular": size}.get(mode, np.inf):
            raise InputError(f"Size {size} is too small for {mode} padding of {sides[axis]}.")
        sources = np.pad(np.arange(size), (max(before, 0), max(after, 0)), numpy_mode)
        sources = sources[max(-before, 0) :][: size + before + after]
        input = ops.index(input, *[slice(None)] * axis, sources)
    return ops.copy(input, "C")


def framed(input: Tensor, sides: list[tuple[int, int]], value: float) -> Tensor:
    grown, inside, kept = [], [], []
    for size, (before, after) in zip(input._array.shape, sides):
        start = max(before, 0)
        grown.append(start + size + max(after, 0))
        inside.append(slice(start, start + size))
        kept.append(slice(start - before, start + size + after))
    padded: Tensor = ops.put(np.full(grown, value, input._array.dtype), input, *inside, ...)
    if any(min(pair) < 0 for pair in sides):
        return ops.copy(ops.index(padded, *kept), "C")
    return padded
