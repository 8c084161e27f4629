"""Random tensors. After `manual_seed`, they hold the same numbers as PyTorch's on the CPU."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ..engine import InputError, grad_mode, quietly
from ..ops.numpy_functions import plain
from .arguments import Operand
from .base import as_tensor, new
from .creation import Options, dtype_for, finish, shape_from
from .dtypes import dtype_range
from .generator import Generator, default_generator
from .layout import empty_like, laid_out
from .mistakes import warn
from .public import public
from .writing import write

if TYPE_CHECKING:
    from .tensor import Tensor

Source = Generator | None


def fractional(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind != "f":
        raise InputError(f"These draws are fractions, which {dtype} cannot hold. See randint.")
    return dtype


def rand(
    *sizes: Any, size: Any = None, generator: Source = None, **options: Unpack[Options]
) -> Tensor:
    """Numbers drawn uniformly from [0, 1).

    >>> _ = tg.manual_seed(0)
    >>> tg.rand(2)
    tensor([0.4963, 0.7682])
    """
    shape, dtype = shape_from(sizes, size), fractional(dtype_for(options))
    numbers = (generator or default_generator).uniform(math.prod(shape), dtype)
    return finish(numbers.reshape(shape), options)


def randn(
    *sizes: Any, size: Any = None, generator: Source = None, **options: Unpack[Options]
) -> Tensor:
    """Numbers drawn from the normal distribution with mean 0 and variance 1."""
    shape, dtype = shape_from(sizes, size), fractional(dtype_for(options))
    numbers = (generator or default_generator).normal(math.prod(shape), dtype)
    return finish(numbers.astype(dtype, copy=False).reshape(shape), options)


def blank_like(input: Tensor, options: Options) -> Tensor:
    """A tensor to draw into."""
    return new(empty_like(input, dtype_for(options, input.dtype)))


def rand_like(input: Tensor, *, generator: Source = None, **options: Unpack[Options]) -> Tensor:
    """`rand`, in the shape and dtype of `input`."""
    return finish(uniform_(blank_like(input, options), generator=generator)._array, options)


def randn_like(input: Tensor, *, generator: Source = None, **options: Unpack[Options]) -> Tensor:
    """`randn`, in the shape and dtype of `input`."""
    return finish(normal_(blank_like(input, options), generator=generator)._array, options)


def randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Source = None,
    **options: Unpack[Options],
) -> Tensor:
    """Whole numbers from `low` up to, but not including, `high`. `low` may be left out."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    result = new(np.zeros(shape_from([size]), dtype_for(options, np.int64)))
    return finish(random_(result, low, high, generator=generator)._array, options)


def randperm(n: int, *, generator: Source = None, **options: Unpack[Options]) -> Tensor:
    """The numbers from 0 to n − 1 in a random order."""
    (n,) = shape_from([n])
    order, places = list(range(n)), np.arange(n - 1)
    words = (generator or default_generator).words(len(places)).view(np.int64)
    for i, j in enumerate((places + words % (n - places)).tolist()):
        order[i], order[j] = order[j], order[i]
    return finish(np.array(order, dtype_for(options, np.int64)), options)


def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Any = None,
    *,
    generator: Source = None,
    **options: Unpack[Options],
) -> Tensor:
    """Normal numbers with the given means and deviations, to which no gradient flows."""
    if grad_mode.enabled and any(getattr(each, "requires_grad", False) for each in (mean, std)):
        warn(
            "No gradient flows through a draw from normal() to its mean or std. Write "
            "mean + std * randn_like(mean), or detach() them if that is what you mean."
        )
    given = [plain(mean), plain(std)]
    if not np.all(given[1] >= 0):
        raise InputError("A standard deviation cannot be negative or NaN.")
    shape = np.broadcast_shapes(*map(np.shape, given)) if size is None else size
    dtype = dtype_for(options, getattr(mean, "dtype", getattr(std, "dtype", None)))
    numbers = randn(shape, generator=generator, dtype=dtype)._array * given[1] + given[0]
    return finish(numbers.astype(dtype), options)


@public
def bernoulli(input: Tensor, *, generator: Source = None) -> Tensor:
    """1 with the probabilities in `input`, and otherwise 0."""
    return bernoulli_(blank_like(input, {}), input, generator=generator)


@public
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Source = None
) -> Tensor:
    """For each row of weights, positions drawn with chances in proportion to them."""
    weights, source = input._array, generator or default_generator
    totals = weights.sum(-1)
    if not (input.ndim in (1, 2) and (totals > 0).all() and np.isfinite(totals).all()) or (
        weights.min(initial=0) < 0
    ):
        raise InputError(
            "multinomial needs a vector or rows of finite weights that are not negative and not "
            "all zero. Apply softmax to scores first."
        )
    if num_samples < 1 or (num_samples > weights.shape[-1] and not replacement):
        raise InputError(f"Cannot draw {num_samples} of {weights.shape[-1]}; see `replacement`.")
    if replacement and num_samples > 1:
        ends = np.atleast_2d(weights).cumsum(-1)
        draws = source.uniform(len(ends) * num_samples, np.float64).reshape(-1, num_samples)
        picks = [np.searchsorted(row / row[-1], drawn) for row, drawn in zip(ends, draws)]
        return new(np.array(picks, np.int64).reshape(*weights.shape[:-1], num_samples))
    # A race: each position finishes after an exponential time, shortened by its weight.
    times = -np.log1p(-source.uniform(weights.size, np.float64)).reshape(weights.shape)
    speeds = new(quietly(np.divide, weights, times.astype(np.result_type(weights, np.float32))))
    return speeds.argmax(-1, True) if num_samples == 1 else speeds.topk(num_samples).indices


def fill(self: Tensor, numbers: NDArray[Any]) -> Tensor:
    """Write draws into a tensor in the order of its memory, as PyTorch does."""
    if self.is_contiguous():
        return write(self, new(numbers.reshape(self._array.shape)))
    return write(self, new(laid_out(numbers, self.shape, self._array.strides)))


def uniform_(self: Tensor, a: float = 0, b: float = 1, *, generator: Source = None) -> Tensor:
    """Fill with numbers drawn uniformly from [a, b)."""
    if a > b:
        raise InputError(f"uniform_ needs a ≤ b, not {a} and {b}.")
    dtype = fractional(self._array.dtype)
    low, high = dtype.type(a), dtype.type(b)
    numbers = (generator or default_generator).uniform(self.numel(), dtype)
    return fill(self, numbers.astype(np.float64) * (high - low) + low)


def normal_(self: Tensor, mean: float = 0, std: float = 1, *, generator: Source = None) -> Tensor:
    """Fill with normal numbers."""
    if not std >= 0:
        raise InputError("A standard deviation cannot be negative or NaN.")
    dtype, scattered = fractional(self._array.dtype), not self.is_contiguous()
    numbers = (generator or default_generator).normal(self.numel(), dtype, scattered)
    return fill(self, numbers * float(std) + float(mean))


def bernoulli_(self: Tensor, p: Operand = 0.5, *, generator: Source = None) -> Tensor:
    """Fill with 1 with probability p, and otherwise with 0."""
    chance = np.float64(p) if isinstance(p, int | float) else as_tensor(p)._array
    if not np.all((chance >= 0) & (chance <= 1)):
        raise InputError("A probability must be from 0 to 1.")
    dtype = np.result_type(chance, np.float32)
    numbers = (generator or default_generator).uniform(self.numel(), dtype)
    if chance.ndim:
        return write(self, new(numbers.reshape(self.shape) < chance))
    return fill(self, numbers < chance)


def random_(self: Tensor, low: Any = None, to: Any = None, *, generator: Source = None) -> Tensor:
    """Fill with whole numbers from `low` to `to` − 1, or else from 0 up to the dtype's limit."""
    dtype, source = self._array.dtype, generator or default_generator
    least, most = dtype_range(dtype)
    if low is None and to is None:
        return fill(self, source.words(self.numel(), wide=dtype.itemsize == 8) % (most + 1))
    low, to = (0, int(low)) if to is None else (int(low or 0), int(to))
    if not least <= low < to <= most + 1:
        raise InputError(f"There is no range from {low} up to {to} in {self.dtype}.")
    return fill(self, source.below(to - low, self.numel()) + low)
