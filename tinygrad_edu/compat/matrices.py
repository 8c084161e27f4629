"""PyTorch's older spellings of what is in `linalg`, which loads when one of them is called."""

from typing import Any, NamedTuple

from ..tensors import Tensor
from ..tensors.public import public
from .missing import load

LINALG = "tinygrad_edu.linalg"


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor

    def __repr__(self) -> str:
        return f"torch.return_types.svd(\nU={self.U!r},\nS={self.S!r},\nV={self.V!r})"


@public
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> SVD:
    """input = U diag(S) Vᵀ. `linalg.svd` gives Vᵀ itself, and square matrices by default."""
    u, s, vh = load(LINALG).svd(input, full_matrices=not (some and compute_uv))
    if not compute_uv:
        return SVD(u.new_zeros(u.shape), s, vh.new_zeros(vh.shape))
    return SVD(u, s, vh.mT)


@public
def inverse(input: Tensor) -> Tensor:
    """`linalg.inv`"""
    result: Tensor = load(LINALG).inv(input)
    return result


def det(input: Tensor) -> Tensor:
    """`linalg.det`"""
    result: Tensor = load(LINALG).det(input)
    return result


@public
def slogdet(input: Tensor) -> Any:
    """`linalg.slogdet`"""
    return load(LINALG).slogdet(input)


def logdet(input: Tensor) -> Tensor:
    """log det A, which is NaN if the determinant is negative."""
    sign, logarithm = slogdet(input)
    result: Tensor = logarithm + sign.log()
    return result


for function in svd, inverse, det, slogdet, logdet:
    setattr(Tensor, function.__name__, function)
