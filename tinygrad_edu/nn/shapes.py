"""Modules that change at most the shape."""

from collections.abc import Sequence
from typing import Any

from ..tensors import Tensor
from .module import Module
from .settings import settings


class Identity(Module):
    """Returns its input. It accepts any settings, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Tensor) -> Tensor:
        return input


@settings
class Flatten(Module):
    """Merge a range of dimensions into one; by default, all but the batch."""

    start_dim: int = 1
    end_dim: int = -1

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


@settings
class Unflatten(Module):
    """Split one dimension into several."""

    dim: int
    unflattened_size: Sequence[int]

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)
