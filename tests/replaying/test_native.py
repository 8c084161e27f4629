"""Native code computes NumPy's primitives as NumPy does, and names what it cannot compile."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.replaying.support import assert_same, replays
from tinygrad_edu.nn import functional as F

pytest.importorskip("llvmlite")
SPECIAL = [0.0, -0.0, 1.0, -1.0, 1e-30, 88.5, -100.0, 200.0, -200.0, np.inf, -np.inf, np.nan]
UNARY = """negative absolute sqrt square reciprocal sign exp expm1 log log1p log2 log10 sin cos tanh
    sinh cosh arctan floor ceil trunc rint isnan isfinite logical_not"""
BINARY = """add subtract multiply divide power maximum minimum logaddexp less less_equal equal
    not_equal greater greater_equal logical_and logical_or"""


def natively(function, *arrays):
    """A NumPy function as a user's op: what native code gives, and what NumPy gives."""
    op = tg.op(lambda *args: function(*args))
    step = tg.replay(lambda *tensors: op(*tensors), native=True)
    for _ in range(2):
        step(*[tg.tensor(np.ones_like(array)) for array in arrays])
    tensors = [tg.tensor(array) for array in arrays]
    step.recordings[0].program.scope["on_numpy"] = None  # so that it cannot fall back
    found = step(*tensors).numpy()
    assert replays(step) == 1
    return found, op(*tensors).numpy()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", UNARY.split() + BINARY.split())
def test_ufuncs_on_ordinary_and_special_numbers(name, dtype):
    numbers = np.array([*SPECIAL, *np.linspace(-90, 90, 41), *np.linspace(-2, 2, 21)], dtype)
    ufunc = getattr(np, name)
    found, expected = natively(ufunc, *[numbers, numbers[:, None]][: ufunc.nin])
    eps, tiny = np.finfo(dtype).eps, np.finfo(dtype).tiny
    np.testing.assert_allclose(
        found, expected, rtol=8 * eps, atol=tiny + 4 * eps * (name == "logaddexp"), strict=True
    )


def writes(a, b):
    a[1:] += a[:-1]
    a[0, ::2] = 7
    np.multiply(a, b, out=a)
    return a


@pytest.mark.parametrize(
    "function",
    [
        writes,
        lambda a, b: a.sum(0) + a.mean(1, keepdims=True) + a.T[::-1].max(1) + a.min(),
        lambda a, b: (
            a.argmax(1) + 10 * a.argmin() + (a > 0).sum(1) + (a > 1).any(1) + (a < 1).all()
        ),
        lambda a, b: np.concatenate([a, b[None]]).T.reshape(-1, 2)[1:, None],
        lambda a, b: np.stack([a[0], b], 1) @ a[:2] + a @ b @ a[:, :1] + b.dot(b),
        lambda a, b: (
            np.where(a > b, a, 0) + a.clip(-0.5, b) + np.zeros_like(a) + np.full_like(b, 2)
        ),
        lambda a, b: a[(b > 0) * 4 - 1] + a[np.arange(7) % 5, (b * 0).astype(int)],
        lambda a, b: (a * 3).astype(np.int8) * 2 + (b > 0) + (a > 0).astype(np.uint8),
        lambda a, b: a.astype(np.float64) ** 2 + (a * a) ** 0.5 + 2**b,
    ],
)
def test_views_reductions_products_and_indices(function):
    random = np.random.default_rng(0)
    assert_same(
        *natively(
            function, random.normal(size=(5, 7)).astype("f"), random.normal(size=7).astype("f")
        ),
        1e-6,
    )


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 2, 1), (4, 5, 32), (9, 3, 70)], ids=str)
def test_matrix_products_of_any_size(sizes):
    (n, k, m), random = sizes, np.random.default_rng(0)
    assert_same(
        *natively(np.matmul, random.normal(size=(n, k)), random.normal(size=(m, k)).T), 1e-14
    )


def test_a_long_sum_does_not_drift():
    found, _ = natively(lambda x: x.sum(0), np.full((200_000, 2), 0.1, np.float32))
    np.testing.assert_allclose(found, 20_000, rtol=1e-6)


def test_a_branch_on_the_numbers_is_checked():
    op = tg.op(lambda x: x if x.sum() > 0 else -2 * x)
    step = tg.replay(lambda x: op(x), native=True)
    assert [step(tg.tensor(x)).item() for x in (1.0, 2.0, -3.0, 4.0, -5.0, 6.0)] == [
        1,
        2,
        6,
        4,
        10,
        6,
    ]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x: F.dropout(x), "draws random numbers"),
        (lambda x: tg.op(lambda x: x + np.random.rand())(x), "draws random numbers"),
        (lambda x: x.cumsum(0), "for cumsum: it uses NumPy's cumsum"),
        (lambda x: x.half() * 2, "float16"),
        (lambda x: F.conv1d(x[None], x[None]), "for convolution"),
        (lambda x: x[None] @ x[None], "other things than two matrices"),
        (lambda x: sum(x[0, 0] * 2 for _ in range(1600)), "over 3000 loops"),
    ],
)
def test_what_it_cannot_compile_is_named(step, message):
    with pytest.raises(tg.ReplayError, match=message) as caught:
        tg.replay(step, native=True)(tg.ones(2, 2))
    assert "(lambda x:" in str(caught.value) and "Leave out native=True" in str(caught.value)
