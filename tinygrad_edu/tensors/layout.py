"""The order of a tensor's elements in memory. Random draws follow it, so it has to be PyTorch's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..engine import Shape

if TYPE_CHECKING:
    from .tensor import Tensor


def has_batch_last(array: NDArray[Any]) -> bool:
    """Convolution and pooling choose this for speed, where PyTorch has the batch first."""
    return array.ndim > 1 and array.strides[0] == array.itemsize


def in_rows(result: Tensor) -> Tensor:
    """A new result, laid out row by row where NumPy has copied its operands' order instead."""
    array = getattr(result, "_array", None)  # a symbol in a formula has no memory
    if not (array is None or array.flags.c_contiguous or has_batch_last(array)):
        result._array = array.copy("C")
    return result


def laid_out(numbers: NDArray[Any], shape: Shape, strides: Sequence[int]) -> NDArray[Any]:
    """A vector in the given shape, running fastest along the axis with the smallest stride."""
    axes = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    return numbers.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))


def empty_like(tensor: Tensor, dtype: Any) -> NDArray[Any]:
    """An array in the order that this tensor would have in PyTorch."""
    array = tensor._array
    base = tensor._view[0]._array if tensor._view else array
    if (base is array and array.flags.c_contiguous) or not (array.size and all(array.strides)):
        return np.empty(array.shape, dtype)
    strides = list(array.strides)
    if has_batch_last(base):  # the steps along the batch become the longest
        strides = [s * base.size if s < len(base) * base.itemsize else s for s in strides]
    return laid_out(np.empty(array.size, dtype), array.shape, strides)
