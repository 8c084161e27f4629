"""The functions of nn at extreme values, in unusual dtypes, and against finite differences."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu import nn, ops
from tinygrad_edu.nn import functional as F

INF, LN2 = math.inf, math.log(2)
LABELS = tg.tensor([2, 0])
WEIGHT = tg.tensor([0.5, 2.0, 1.0])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    "function",
    [
        lambda x, p: F.leaky_relu(x) * F.elu(x, 0.5) * F.silu(p),
        lambda x, p: F.gelu(x) * F.gelu(p, "tanh") * F.softplus(x, 2),
        lambda x, p: F.mse_loss(x, p) * F.l1_loss(x, p) * F.smooth_l1_loss(x, p, beta=0.7),
        lambda x, p: F.binary_cross_entropy(x.sigmoid(), p, WEIGHT),
        lambda x, p: F.binary_cross_entropy_with_logits(x, p),
        lambda x, p: F.binary_cross_entropy_with_logits(x, p, pos_weight=WEIGHT),
        lambda x, p: F.cross_entropy(x, LABELS) * F.nll_loss(p, LABELS, reduction="none"),
        lambda x, p: F.cross_entropy(x, p, WEIGHT, reduction="none"),
        lambda x, p: F.cross_entropy(x * p, LABELS, WEIGHT, ignore_index=0, label_smoothing=0.1),
        lambda x, p: F.kl_div(x, p) * F.cosine_similarity(x, p),
        lambda x, p: F.embedding(tg.tensor([1, 1, 0]), x) @ F.pad(p, (-1, 1), "reflect").T,
    ],
)
def test_first_and_second_derivatives(function):
    inputs = [each.double().requires_grad_() for each in (tg.randn(2, 3), tg.rand(2, 3) / 2 + 0.2)]
    assert tg.gradcheck(function, inputs)
    assert tg.autograd.gradgradcheck(function, inputs)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_erf_is_accurate_to_a_few_roundings(dtype):
    x = np.concatenate([np.linspace(-6, 6, 20001), np.logspace(-4, 4, 99), [INF]]).astype(dtype)
    found = ops.erf(x)
    assert found.dtype == dtype
    assert_allclose(found, [math.erf(each) for each in x], rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("function", [F.gelu, nn.GELU("tanh"), F.silu, F.softplus])
def test_smooth_relus_reach_their_limits(function):
    x = tg.tensor([-1e6, 1e6], requires_grad=True)
    y = function(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([0, 1e6], [0, 1])


@pytest.mark.parametrize("target", [[0], [[1, 0, 0]], [[1.0, 0.0, 0.0]], [[True, False, False]]])
@pytest.mark.parametrize("weight", [None, [1, 1, 1]])
def test_a_class_masked_with_minus_infinity_is_left_out(target, weight):
    z = tg.tensor([[5.0, -INF, 5.0]], requires_grad=True)
    loss = F.cross_entropy(z, tg.tensor(target), weight)
    loss.backward()
    assert loss.dtype == tg.float32
    assert_allclose([loss.item(), *z.grad[0].tolist()], [LN2, -0.5, 0, 0.5], rtol=1e-6)


def test_an_ignored_row_may_have_an_infinite_loss():
    z = tg.tensor([[-INF, 0.0], [1.0, 1.0]])
    assert F.cross_entropy(z, [-100, 1]).item() == pytest.approx(LN2)


@pytest.mark.parametrize("pos_weight", [None, tg.ones(1)])
def test_the_logits_loss_at_extreme_scores(pos_weight):
    z = tg.tensor([-INF, INF, -1e4, 1e4, 30], requires_grad=True)
    criterion = nn.BCEWithLogitsLoss(reduction="none", pos_weight=pos_weight)
    losses = criterion(z, tg.tensor([0, 1, 1, 0, 1]))
    losses.sum().backward()
    assert_allclose(losses.tolist(), [0, 0, 1e4, 1e4, math.exp(-30)], rtol=1e-6)
    assert_allclose(z.grad.tolist(), [0, 0, -1, 1, 0], atol=1e-7)


def test_kl_div_takes_zero_log_zero_as_zero():
    assert F.kl_div(tg.tensor([-LN2, -INF]), [1, 0], reduction="sum").item() == pytest.approx(LN2)


@pytest.mark.parametrize("dtype", [tg.uint8, tg.int8, tg.int32, tg.bool])
def test_labels_and_indices_of_any_integer_dtype(dtype):
    z, labels = tg.randn(2, 2), tg.tensor([1, 1])
    assert F.cross_entropy(z, labels.to(dtype)) == F.cross_entropy(z, labels)
    assert F.embedding(labels.to(dtype), z).equal(z[labels])


def test_one_unbatched_label_may_come_as_a_vector():
    assert F.cross_entropy(tg.zeros(2), tg.tensor([1])).item() == pytest.approx(LN2)


def test_other_data_than_float32_tensors():
    layer = nn.Linear(2, 1)
    expected = layer(tg.ones(1, 2))
    for data in ([[1, 1]], np.ones((1, 2), int), tg.ones(1, 2, dtype=tg.int64)):
        assert layer(data).equal(expected)
    assert layer(np.ones((1, 2))).dtype == tg.float64
    assert F.mse_loss(tg.tensor([1, 3]), [1, 1]).item() == F.l1_loss(tg.ones(2), 3).item() == 2


@pytest.mark.parametrize("loss", [F.mse_loss, F.smooth_l1_loss, F.binary_cross_entropy])
def test_a_plain_loss_is_one_node(loss):
    p = tg.rand(2, 3, requires_grad=True)
    assert loss(p, tg.rand(2, 3)).grad_fn.next_functions[0][0].variable is p


def test_dropping_everything_gives_zeros():
    assert F.dropout(tg.rand(50), 1.0).tolist() == [0] * 50


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("amounts", [(0, 0), (-1, 0), (1, 1)])
def test_padding_never_shares_the_inputs_memory(mode, amounts):
    x = tg.ones(1, 3)
    F.pad(x, amounts, mode).zero_()
    assert x.tolist() == [[1, 1, 1]]


def test_clipping_survives_squares_that_overflow_and_counts_a_parameter_once():
    w = tg.zeros(2, requires_grad=True)
    w.grad = tg.tensor([3e30, 4e30])
    assert nn.utils.clip_grad_norm_([w, w, tg.ones(1)], 1).item() == pytest.approx(5e30)
    assert_allclose(w.grad.tolist(), [0.6, 0.8], rtol=1e-6)
    w.grad[0] = INF
    with pytest.raises(RuntimeError, match="non-finite"):
        nn.utils.clip_grad_norm_(w, 1, error_if_nonfinite=True)
