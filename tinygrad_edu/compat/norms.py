"""The norms of `linalg`, where a matrix is not the same as the vector of its elements."""

import math
from typing import Any

from ..engine import InputError
from ..tensors import Tensor
from ..tensors.functions import reductions
from ..tensors.public import public


def vector_norm(x: Tensor, ord: float = 2, *args: Any, **kwargs: Any) -> Tensor:
    """(Σ |x|^ord)^(1/ord), with the `dim`, `keepdim` and `dtype` of the top-level `norm`."""
    return reductions.norm(x, ord, *args, **kwargs)


@public
def norm(
    input: Tensor, ord: Any = None, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A vector's norm or, over two dimensions, a matrix's.

    For a matrix, `ord` 1 is the largest column sum of |x|, and inf is the largest row sum.
    """
    dims = list(dim) if isinstance(dim, tuple | list) else [dim]
    dims = list(range(input.ndim)) if dim is None else dims
    if ord is None or len(dims) == (2 if ord == "fro" else 1):
        return vector_norm(input, 2 if ord in (None, "fro") else ord, dim, keepdim, dtype=dtype)
    if len(dims) != 2 or ord not in (1, -1, math.inf, -math.inf):
        raise InputError(
            f"tinygrad_edu lacks the norm of order {ord!r} over {len(dims)} dimensions. A matrix "
            "has 'fro', ±1 and ±inf. To treat the elements as one vector, use vector_norm."
        )
    sums = vector_norm(input, 1, dims[0] if ord in (1, -1) else dims[1], True, dtype=dtype)
    return (reductions.amax if ord > 0 else reductions.amin)(sums, dims, keepdim)
