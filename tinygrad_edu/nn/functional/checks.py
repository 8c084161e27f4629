"""Checks that several functions share. They run at every step, so the usual case is quick."""

from typing import Any

from numpy.typing import NDArray

from ...engine import InputError, Shape
from ...ops.sums import broadcasts
from ...tensors import Tensor
from ...tensors.arguments import INT64
from ...tensors.base import as_tensor, converted


class RangeError(InputError, IndexError):
    """A class number or an index that does not exist. NumPy would count −1 from the end."""


def outside(array: NDArray[Any], low: float, high: float) -> bool:
    """Whether an element is below `low` or above `high`."""
    # On small arrays argmin is several times quicker than min.
    return array.size > 0 and bool(
        array.item(array.argmin()) < low or array.item(array.argmax()) > high
    )


def span(array: NDArray[Any]) -> str:
    return f"from {array.min():.9g} to {array.max():.9g}"


def whole_numbers(data: Any, what: str) -> Tensor:
    """Class numbers or indices of any integer dtype, as int64."""
    numbers = data if isinstance(data, Tensor) else as_tensor(data)
    if numbers._array.dtype is INT64:
        return numbers
    if numbers.is_floating_point():
        raise InputError(
            f"{what} must be whole numbers, but are {numbers.dtype}. Convert them with long()."
        )
    return converted(numbers, INT64)


def check_range(numbers: NDArray[Any], count: int, what: str, fix: str) -> None:
    if outside(numbers, 0, count - 1):
        raise RangeError(
            f"{what} are out of range: they must be from 0 to {count - 1}, but go "
            f"{span(numbers)}. {fix}"
        )


def fitting(data: Any, shape: Shape, what: str) -> Tensor:
    """The data as a tensor, if it broadcasts to the shape without enlarging that."""
    tensor = as_tensor(data)
    if not broadcasts(tensor._array.shape, tuple(shape)):
        raise InputError(
            f"{what} has shape {tensor._array.shape}, which does not broadcast to {tuple(shape)}."
        )
    return tensor
