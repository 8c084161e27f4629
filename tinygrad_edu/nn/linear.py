"""The fully connected layer."""

import math
from typing import Any

from ..tensors import Tensor
from ..tensors.creation import zeros
from . import functional as F
from .module import Module
from .parameter import Parameter


class Linear(Module):
    """y = x Wᵀ + b, where W has one row for each output."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, dtype: Any = None
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        bound = 1 / math.sqrt(in_features)
        self.weight = Parameter(
            zeros(out_features, in_features, dtype=dtype).uniform_(-bound, bound)
        )
        self.bias = (
            Parameter(zeros(out_features, dtype=dtype).uniform_(-bound, bound)) if bias else None
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)
