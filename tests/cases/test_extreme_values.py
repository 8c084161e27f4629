"""Where autograd engines go wrong: kinks, overflow, infinities and NaN."""

import math

import numpy as np

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tests.cases.support import INF, LN2, NAN, check, leaf, no_numpy_warnings


def test_tied_maxima_share_one_gradient():
    """Ties split the gradient or give it to one winner, so its total is never multiplied."""
    x = leaf([4.0, 1.0, 4.0])
    x.max().backward()
    check(x.grad, [0.5, 0, 0.5])
    rows = leaf([[4.0, 4.0], [1.0, 2.0]])
    rows.max(dim=1).values.sum().backward()
    check(rows.grad, [[1, 0], [0, 1]])
    y = leaf([2.0])
    tg.maximum(y, y).sum().backward()
    check(y.grad, [1])


@no_numpy_warnings
def test_constant_powers_at_zero_and_below():
    """x**0 + x**1 + x**2 has slope 1 + 2x at zero and at negative x."""
    x = leaf([0.0, -3.0])
    (x**0 + x**1 + x**2).sum().backward()
    check(x.grad, [1, -5])


@no_numpy_warnings
def test_prod_with_zeros():
    """Each factor's gradient is the product of the others, with no, one or two zeros."""
    x = leaf([[2.0, 3.0, 4.0], [5.0, 0.0, 7.0], [0.0, 9.0, 0.0]])
    x.prod(dim=1).sum().backward()
    check(x.grad, [[12, 8, 6], [0, 35, 0], [0, 0, 0]])


@no_numpy_warnings
def test_norm_std_and_abs_at_their_minimum():
    """At their kink, norm, std and abs give the subgradient zero instead of NaN."""
    zeros, constant = leaf([0.0, 0.0]), leaf([3.0, 3.0])
    (zeros.norm() + zeros.abs().sum() + constant.std()).backward()
    check(zeros.grad, [0, 0])
    check(constant.grad, [0, 0])


@no_numpy_warnings
def test_activations_saturate_quietly():
    """sigmoid, tanh and softplus reach their limits with finite slopes and no overflow."""
    cases = [
        (tg.sigmoid, [0, 0.5, 1], [0, 0.25, 0]),
        (tg.tanh, [-1, 0, 1], [0, 1, 0]),
        (F.softplus, [0, LN2, 2000], [0, 0.5, 1]),
    ]
    for activation, values, slopes in cases:
        x = leaf([-2000.0, 0.0, 2000.0])
        y = activation(x)
        y.sum().backward()
        check(y, values)
        check(x.grad, slopes)


@no_numpy_warnings
def test_softmax_and_cross_entropy_with_huge_logits():
    """Each row is shifted by its own maximum, and a confident mistake keeps its full loss."""
    logits = leaf([[3000.0, 0.0], [-3000.0, -3000.0]])
    check(F.softmax(logits, dim=1), [[1, 0], [0.5, 0.5]])
    losses = F.cross_entropy(logits, tg.tensor([1, 0]), reduction="none")
    check(losses, [3000, LN2])
    losses.sum().backward()
    check(logits.grad, [[1, -1], [-0.5, 0.5]])


@no_numpy_warnings
def test_bce_with_probabilities_of_exactly_zero_and_one():
    """Certain predictions cost 0 when right and 100 when wrong, with finite gradients."""
    p = leaf([0.0, 1.0, 0.0, 1.0])
    losses = F.binary_cross_entropy(p, tg.tensor([0.0, 1.0, 1.0, 0.0]), reduction="none")
    check(losses, [0, 0, 100, 100])
    losses.sum().backward()
    grad = p.grad.numpy()
    assert np.isfinite(grad).all()
    assert grad[2] < 0 < grad[3]


@no_numpy_warnings
def test_softmax_with_masked_scores():
    """A score masked with -inf gets probability 0 and gradient 0."""
    scores = leaf([1.0, 9.0, 1.0])
    p = F.softmax(scores.masked_fill(tg.tensor([False, True, False]), -INF), dim=0)
    check(p, [0.5, 0, 0.5])
    p[0].backward()
    check(scores.grad, [0.25, 0, -0.25])


def test_where_ignores_the_branch_it_did_not_take():
    """where selects instead of multiplying by a mask, in forward and in backward."""
    a, b = leaf([4.0, NAN, INF]), leaf([NAN, 9.0, 0.0])
    y = tg.where(tg.tensor([True, False, False]), a, b)
    check(y, [4, 9, 0])
    y.backward(tg.tensor([1.0, 2.0, INF]))
    check(a.grad, [1, 0, 0])
    check(b.grad, [0, 2, INF])


def test_relu_and_clamp_block_an_infinite_gradient():
    """Clipping before sqrt gives slope 0 where it clips, and relu does not hide a NaN input."""
    for clip in (tg.relu, lambda t: t.clamp(min=0.0)):
        x = leaf([-1.0, 4.0])
        clip(x).sqrt().sum().backward()
        check(x.grad, [0, 0.25])
    assert math.isnan(tg.relu(tg.tensor(NAN)).item())
