"""Where autograd engines go wrong: dtypes and operands that are not tensors."""

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tests.cases.support import LN2, check, leaf


def test_float32_is_never_widened():
    """NumPy scalars, integer tensors and counts inside ops leave values and gradients float32."""
    ops = [
        lambda t: t * np.float64(2.0),
        lambda t: t / np.sqrt(2),
        lambda t: t * tg.tensor([[1, 2]]),
        lambda t: t / (t > 0).sum(),
        lambda t: t.max(),
        lambda t: t.mean() ** 2,
        lambda t: F.dropout(t, 0.5),
        lambda t: F.cross_entropy(t, tg.tensor([0])),
    ]
    for number, op in enumerate(ops):
        x = leaf([[1.0, 2.0]])
        y = op(x)
        y.sum().backward()
        assert (y.dtype, x.grad.dtype) == (tg.float32, tg.float32), number


def test_gradient_takes_the_dtype_of_its_leaf():
    """Mixed precision returns each leaf its own dtype, and integers cannot ask for gradients."""
    narrow = leaf([0.5])
    wide = tg.tensor([0.25], dtype=tg.float64, requires_grad=True)
    (narrow * wide * tg.tensor([3])).sum().backward()
    assert (narrow.grad.dtype, wide.grad.dtype) == (tg.float32, tg.float64)
    check(narrow.grad, [0.75])
    check(wide.grad, [1.5])
    assert not narrow.argmax().requires_grad
    with pytest.raises(tg.InputError, match="Only floating point tensors"):
        tg.tensor([1, 2], dtype=tg.int64, requires_grad=True)


def test_numbers_on_the_left():
    """Python and NumPy scalars on the left keep the operand order and the graph."""
    x = leaf(2.0)
    y = (10 - x) + 8 / x + 2**x + np.float64(5.0) * x
    check(y, 26)
    y.backward()
    check(x.grad, -1 - 2 + 4 * LN2 + 5)


def test_ndarray_on_the_left():
    """array * tensor is a tracked Tensor, never an array cut off from the graph."""
    x = leaf([1.0, 2.0])
    y = np.array([3.0, 4.0], dtype=np.float32) * x
    assert isinstance(y, tg.Tensor)
    y.sum().backward()
    check(x.grad, [3, 4])
