"""The same seed gives the same draws, and leaves the stream in the same place."""

import numpy as np
import pytest
import torch

import tinygrad_edu as tg

EXACT = [
    "lib.rand(5)",
    "lib.rand(3, 7, dtype=lib.float64)",
    "lib.rand(5, dtype=lib.float16)",
    "lib.rand(())",
    "lib.rand(0)",
    "lib.rand_like(lib.ones(2, 3))",
    "lib.empty(500).uniform_(-0.3, 0.7)",
    "lib.empty(3, 5).t().uniform_()",
    "lib.randint(10, (20,))",
    "lib.randint(-5, 5, size=(2, 3))",
    "lib.randint(high=5, size=(4,), dtype=lib.float32)",
    *[f"lib.randint(0, {limit}, (4,))" for limit in (2**28 - 1, 2**28, 2**32, 2**40)],
    *[f"lib.empty(3, dtype=lib.{name}).random_()" for name in ("int64", "int32", "float32")],
    "lib.empty(9, dtype=lib.long).random_(5)",
    "lib.empty(9).random_(2, 5)",
    *[f"lib.randperm({n})" for n in (0, 1, 2, 100)],
    "lib.empty(50).bernoulli_(0.3)",
    "lib.empty(5, 10).t().bernoulli_(0.3)",
    "lib.bernoulli(lib.rand(50))",
    "lib.bernoulli(lib.rand(50, dtype=lib.float64))",
    "lib.multinomial(lib.rand(6, 9), 1)",
    "lib.multinomial(lib.rand(9), 1, replacement=True)",
    "lib.multinomial(lib.rand(6, 9), 4)",
    "lib.multinomial(lib.rand(3, 9), 20, replacement=True)",
    "lib.rand(9).multinomial(20, True)",
    "lib.rand(3, generator=lib.Generator().manual_seed(2147483647))",
    "lib.rand(3, generator=lib.Generator().manual_seed(2**40 + 3))",
    "lib.rand(3, generator=lib.Generator().manual_seed(-1))",
    "lib.rand(3, generator=lib.Generator())",
]
# PyTorch's vectorised log and sin round differently from NumPy's.
ROUNDED = [
    *[f"lib.randn({n})" for n in (1, 5, 15, 16, 17, 100)],
    "lib.cat([lib.randn(3), lib.rand(1), lib.randn(20), lib.randn(2)])",
    "lib.randn(37, dtype=lib.float64)",
    "lib.empty(4, 9).normal_(2, 0.5)",
    "lib.empty(4, 9).t().normal_()",
    "lib.empty(9, 20)[:, 3].normal_()",
    "lib.empty(20, 9)[:, 3].normal_()",
    "lib.randn_like(lib.ones(4, 9).t())",
    "lib.rand_like(lib.ones(4, 9).t())",
    "lib.normal(0, 0.01, size=(2, 10))",
    "lib.normal(lib.ones(20), 2.0)",
    "lib.normal(mean=lib.arange(4.0), std=lib.arange(1.0, 5.0))",
]


def draw(lib, source, seed):
    lib.manual_seed(seed)
    return eval(source).numpy(), lib.rand(1).item()


@pytest.mark.parametrize("source", EXACT + ROUNDED)
@pytest.mark.parametrize("seed", [0, 1337])
def test_draws(source, seed):
    (ours, our_next), (theirs, their_next) = draw(tg, source, seed), draw(torch, source, seed)
    tolerance = 0 if source in EXACT else 2e-6
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    assert our_next == their_next
