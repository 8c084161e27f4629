"""Normalising groups of channels."""

import math
from typing import Any

from ..engine import InputError
from ..tensors import Tensor
from ..tensors.base import as_tensor
from . import functional as F
from .normalization import Normalization


class GroupNorm(Normalization):
    """Layer norm of each group of channels, then a learned weight and bias for each channel.

    >>> nn.GroupNorm(2, 4, affine=False)(tg.tensor([[1.0, 3.0, 50.0, 10.0]])).round()
    tensor([[-1.,  1.,  1., -1.]])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise InputError(f"{num_channels} channels do not divide into {num_groups} groups.")
        super().__init__((num_channels,), affine, bias, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine

    def forward(self, input: Tensor) -> Tensor:
        x = as_tensor(input)
        if x.shape[1:2] != (self.num_channels,):
            raise InputError(
                f"GroupNorm needs input of shape (batch, {self.num_channels}, ...), but got "
                f"{tuple(x.shape)}."
            )
        size, pixels = math.prod(x.shape[1:]) // self.num_groups, [1] * (x.ndim - 2)
        groups = x.reshape(len(x), self.num_groups, size)
        out = F.layer_norm(groups, (size,), eps=self.eps).reshape(x.shape)
        if self.weight is not None:
            out = out * self.weight.reshape(-1, *pixels)
        return out if self.bias is None else out + self.bias.reshape(-1, *pixels)

    def extra_repr(self) -> str:
        affine = f"affine={self.affine}, bias={self.bias is not None}"
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, {affine}"
