"""The directions of vectors."""

from ...tensors import Tensor
from ...tensors.arguments import Dims, in_float32, promote
from ...tensors.public import labelled, public


@public
@in_float32
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """x / max(‖x‖ₚ, ε): each vector along a dimension, scaled to length 1."""
    return input / input.norm(p, dim, keepdim=True).clamp(min=eps)


@in_float32
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """x₁ · x₂ / (‖x₁‖ ‖x₂‖): the cosine of the angle between vectors along a dimension."""
    pair = promote(x1, x2, fractional=True)
    if pair[0].shape != pair[1].shape:
        shape = (pair[0].detach() + pair[1].detach()).shape
        pair = [each.expand(shape) for each in pair]
    a, b = (normalize(each, 2, dim, eps) for each in pair)
    return labelled((a * b).sum(dim), "cosine_similarity")
