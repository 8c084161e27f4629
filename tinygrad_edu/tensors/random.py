"""Random tensors, drawn from the same stream as PyTorch's on the CPU."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from .base import new
from .creation import Options, dtype_for, finish, shape_from
from .writing import write

if TYPE_CHECKING:
    from .tensor import Tensor


class Generator:
    def __init__(self) -> None:
        self.bits: Any = None

    def manual_seed(self, seed: int) -> Generator:
        self.bits = np.random.MT19937(0)
        self.bits.state = np.random.RandomState(seed % 2**32).get_state(legacy=False)
        return self

    def uniform(self, count: int, dtype: Any) -> Any:
        self.bits = self.bits or np.random.MT19937()
        if dtype == np.float64:
            words = self.bits.random_raw(2 * count)
            return ((words[::2] << 32 | words[1::2]) & (2**53 - 1)) * 2.0**-53
        return (self.bits.random_raw(count) & (2**24 - 1)).astype(np.float32) * 2.0**-24


default_generator = Generator()


def manual_seed(seed: int) -> Generator:
    return default_generator.manual_seed(seed)


def rand(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    shape = shape_from(sizes, size)
    values = default_generator.uniform(math.prod(shape), dtype_for(options))
    return finish(values.reshape(shape), options)


def randn(*sizes: Any, size: Any = None, **options: Unpack[Options]) -> Tensor:
    shape = shape_from(sizes, size)
    u = default_generator.uniform(2 * math.prod(shape), np.float64)
    values = np.sqrt(-2 * np.log1p(-u[1::2])) * np.cos(2 * np.pi * u[::2])
    return finish(values.reshape(shape).astype(dtype_for(options)), options)


def uniform_(self: Tensor, a: float = 0, b: float = 1) -> Tensor:
    values = default_generator.uniform(self.numel(), self._array.dtype)
    return write(self, new((values * (b - a) + a).reshape(self.shape)))
