"""Where autograd engines go wrong: custom ops, gradcheck and higher derivatives."""

import pytest

import tinygrad_edu as tg
from tests.cases.support import leaf, no_numpy_warnings


def doubling_op(backward_rule):
    """A custom op that computes 2x and uses the given rule as its backward."""

    class Double(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return backward_rule(grad)

    return Double.apply


def test_gradients_of_the_wrong_shape_are_refused():
    """A misshapen gradient raises, whether the caller seeds it or a custom op returns it."""
    x = leaf([[1.0, 2.0], [3.0, 4.0]])
    with pytest.raises(tg.InputError, match="must have the shape of the tensor"):
        (2 * x).backward(tg.ones(2))
    with pytest.raises(tg.InputError, match="backward of Double returned a gradient of shape"):
        doubling_op(lambda g: g[0] * 2)(x).sum().backward()
    assert x.grad is None


def test_gradcheck_tells_right_from_wrong():
    """gradcheck accepts a transposed input, leaves it intact, and catches a forgotten grad."""
    x = tg.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], dtype=tg.float64).T.requires_grad_()
    assert tg.autograd.gradcheck(doubling_op(lambda g: g * 2), (x,))
    assert x.tolist() == [[1, 4], [2, 5], [3, 6]]
    assert x.grad is None
    ignores_grad = doubling_op(lambda g: g * 0 + 2)
    assert not tg.autograd.gradcheck(ignores_grad, (x,), raise_exception=False)


@no_numpy_warnings
def test_higher_derivatives_at_zero():
    """Derivatives of exp(x**2) at 0 are 0, 2, 0, 12: saved outputs stay in the graph."""
    x = leaf(0.0)
    y = (x**2).exp()
    derivatives = []
    for _ in range(4):
        (y,) = tg.autograd.grad(y, x, create_graph=True)
        derivatives.append(y.item())
    assert derivatives == pytest.approx([0, 2, 0, 12])
