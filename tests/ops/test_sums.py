"""The fast sums equal the plain NumPy that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tinygrad_edu.ops.sums import add_at, add_up

RANDOM = np.random.default_rng(0)
REPEATS, ALL = RANDOM.integers(-5, 5, 300), slice(None)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("shape", [(3, 4), (5000, 2), (2, 5000), (3, 4, 5), (0, 3), (3, 0)])
@pytest.mark.parametrize("axes", [None, (), (0,), (1,), (0, 1)])
def test_add_up(shape, axes, keepdims):
    x = RANDOM.random(shape, np.float32)
    expected = x.sum(axes, np.float64, keepdims=keepdims).astype(np.float32)
    assert_allclose(add_up(x, axes, keepdims), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int64])
@pytest.mark.parametrize("size", [0, 1, 128, 129])
def test_add_up_of_everything_in_any_layout(size, dtype):
    x = RANDOM.integers(-4, 5, (size, 2)).astype(dtype)
    for view in (x[:, 0], x[::-1, :1].T, x[: size // 2].T):
        total = add_up(view, None)
        assert (total, total.dtype, total.shape) == (sum(view.ravel().tolist()), dtype, ())


@pytest.mark.parametrize("size", [1, 2, 129])
def test_negative_zeros_add_up_to_zero(size):
    assert not np.signbit(add_up(np.full(size, -0.0), None))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "key",
    [
        (REPEATS,),
        (REPEATS.reshape(20, 15),),
        (ALL, REPEATS),
        (ALL, ALL, REPEATS),
        (REPEATS, REPEATS[::-1]),
        (ALL, REPEATS[:20, None], REPEATS[:30]),
        (REPEATS, ALL, REPEATS),
        (REPEATS, ALL),
        (slice(1, 4), REPEATS),
        (..., REPEATS),
        (None, REPEATS),
        (np.arange(5) > 1, REPEATS[:, None]),
        (REPEATS.astype(np.int8), REPEATS.astype(np.int8)),
        (slice(1, 4), 2),
    ],
)
def test_add_at(key, order):
    total = np.asarray(RANDOM.random((5, 60, 7)), order=order)
    expected, values = total.copy(), RANDOM.random(total[key].shape)
    np.add.at(expected, key, values)
    add_at(total, key, values)
    assert_allclose(total, expected, rtol=1e-12)
