"""Reading arguments as PyTorch does: operands and their common dtype, dimensions, sizes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import InputError, Shape, Value
from ..ops.kinds.door import StandIn
from .base import as_tensor, converted
from .dtypes import FLOATS, dtype_of, get_default_dtype

if TYPE_CHECKING:
    from .tensor import Tensor

Dims = int | Sequence[int] | None
Operand = Any  # a tensor, a number, an array or nested lists
NUMBERS, INT64 = {int, float}, np.dtype(np.int64)
KINDS = {"b": 0, "u": 1, "i": 1, "f": 2}


def floating(x: Tensor) -> Tensor:
    """x, with whole numbers converted to the default dtype."""
    if isinstance(x, Value) and x._array.dtype not in FLOATS:
        return converted(x, get_default_dtype())
    return x


def pair(a: Operand, b: Operand, fractional: bool = False) -> Sequence[Tensor]:
    """`promote`, with a short cut for the usual case, in which there is nothing to do."""
    try:
        dtype = a._array.dtype
        if dtype in FLOATS and (type(b) in NUMBERS or b._array.dtype is dtype):
            return a, b
        if not fractional and (b._array.dtype is dtype if type(b) is not int else dtype is INT64):
            return a, b
    except AttributeError:
        pass
    if a is None or b is None:
        raise TypeError("An operand is None. Is it the .grad of a tensor that has none yet?")
    return promote(a, b, fractional=fractional)


def promote(*operands: Operand, fractional: bool = False) -> list[Tensor]:
    """The operands in their common dtype. Numbers stay numbers, and None stays None.

    The highest kind wins (bool, integer, float). Within it, tensors with dimensions decide the
    width, then 0-d tensors, then numbers; NumPy would widen float32 far more often.
    """
    items: list[Any] = []
    votes = []
    for item in operands:
        if isinstance(item, StandIn):
            return list(operands)
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, int | float):
            dtype = get_default_dtype() if isinstance(item, float) else dtype_of(type(item))
            votes.append((KINDS[dtype.dtype.kind], 0, dtype.dtype))
        elif item is not None:
            item = item if isinstance(item, Value) else as_tensor(item)
            array = item._array
            votes.append((KINDS[array.dtype.kind], 2 if array.ndim else 1, array.dtype))
        items.append(item)
    best = max(vote[:2] for vote in votes)
    common = functools.reduce(np.promote_types, [vote[2] for vote in votes if vote[:2] == best])
    if fractional and common.kind != "f":
        common = get_default_dtype().dtype
    if not any(isinstance(item, Value) for item in items):
        items[0] = as_tensor(items[0], common)
    return [converted(item, common) if isinstance(item, Value) else item for item in items]


def axis_of(dim: int, ndim: int) -> int:
    """A dimension counted from 0. A 0-d tensor accepts 0 and −1."""
    limit = ndim or 1
    if not -limit <= operator.index(dim) < limit:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-limit}, {limit - 1}], "
            f"but got {dim})"
        )
    return operator.index(dim) % limit


def axes_of(dim: Dims, ndim: int) -> Shape | None:
    """Dimensions counted from 0, or None for all of them."""
    if dim is None:
        return None
    dims = dim if isinstance(dim, tuple | list) else (dim,)
    axes = tuple([axis_of(each, ndim) for each in dims])
    if len(set(axes)) < len(axes):
        raise InputError(f"The dimensions {dim} name one of them twice.")
    return axes if axes and ndim else None


def integers(given: Sequence[Any], keyword: Any = None) -> Shape:
    """Sizes or dimensions, given one by one, as one sequence, or by a keyword."""
    if keyword is not None:
        given = (*given, keyword)
    if len(given) == 1 and (isinstance(given[0], tuple | list) or getattr(given[0], "ndim", False)):
        given = given[0]
    return tuple(map(operator.index, given))


def choice(name: str, value: Any, options: dict[Any, Any]) -> Any:
    """The option that a setting names."""
    if value not in options:
        raise InputError(f"{name} must be one of {list(options)}, not {value!r}.")
    return options[value]
