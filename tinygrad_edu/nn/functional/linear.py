"""The fully connected layer's function."""

import math

from ... import ops
from ...engine import InputError
from ...tensors import Tensor
from ...tensors.arguments import promote


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input Wᵀ + b"""
    dtype = weight._array.dtype
    if not (
        isinstance(input, Tensor)
        and input._array.dtype is dtype
        and (bias is None or bias._array.dtype is dtype)
    ):
        input, weight, bias = promote(input, weight, bias)
    shape, wanted = input._array.shape, weight._array.shape[-1]
    if not shape or shape[-1] != wanted:
        fix = f"Set in_features to {shape[-1]}, or reshape the input." if shape else ""
        if len(shape) > 2 and math.prod(shape[1:]) == wanted:
            fix = f"{'·'.join(map(str, shape[1:]))} = {wanted}, so flatten it first: x.flatten(1)."
        raise InputError(
            f"A linear layer with weight {weight._array.shape} needs {wanted} features in the last "
            f"dimension, but the input has shape {shape}. {fix}"
        )
    return ops.linear(input, weight, bias)
