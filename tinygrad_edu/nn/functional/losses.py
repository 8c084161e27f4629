"""The losses."""

from ... import ops
from ...tensors import Tensor
from ...tensors.arguments import pair


def mse_loss(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return ops.mse_loss(*pair(input, target), reduction)


def binary_cross_entropy(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    return ops.binary_cross_entropy(*pair(input, target), reduction)


def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, reduction: str = "mean"
) -> Tensor:
    return ops.binary_cross_entropy_with_logits(*pair(input, target), reduction)


def cross_entropy(input: Tensor, target: Tensor, reduction: str = "mean") -> Tensor:
    if target.shape == input.shape:
        losses = -(target * input.log_softmax(1)).sum(1)
        return (
            losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()
        )
    return ops.cross_entropy(input, target, reduction)
