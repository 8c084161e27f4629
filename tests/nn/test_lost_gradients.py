"""A tensor that requires grad gets its gradient or is refused, wherever it is passed."""

import threading

import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn


@pytest.mark.parametrize("weight", [None, [1.0, 2.0, 3.0]])
@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss], ids=["cross_entropy", "nll_loss"])
def test_a_batch_of_only_ignored_labels_gives_zero_gradients(loss, weight):
    z = tg.zeros(4, 3, requires_grad=True)
    with pytest.warns(tg.MistakeWarning, match="loss is nan.*Every label"):  # PyTorch's is too
        loss(z, tg.tensor([-100] * 4), weight).backward()
    assert z.grad.tolist() == [[0.0] * 3] * 4


REFUSED = """
    tg.full((2,), p); tg.full_like(x, p); x.new_full((2,), p); tg.arange(p, 3); tg.linspace(p, 2, 3)
    tg.range(p, 3)
    tg.logspace(0, 1, 3, p); x.norm(p); x.nan_to_num(p); x.clone().normal_(p); x.clone().uniform_(p)
    F.leaky_relu(x, p); nn.LeakyReLU(p)(x); F.elu(x, p); F.dropout(x, p); nn.Dropout(p)
    F.huber_loss(x, x, delta=p); F.smooth_l1_loss(x, x, beta=p - 1); F.pad(x, (1, 1), value=p - 1)
    F.cross_entropy(x, x, label_smoothing=p - 1); F.normalize(x, p); nn.LayerNorm(2, p)(x)
    nn.BatchNorm1d(2, p)(x); nn.BatchNorm1d(2, momentum=p)(x); nn.GroupNorm(1, 2, p)(x)
    F.scaled_dot_product_attention(x, x, x, scale=p); F.interpolate(x[None], scale_factor=p)
    F.avg_pool2d(x[None], 2, divisor_override=p); nn.utils.rnn.pad_sequence([x], padding_value=p)
"""
LEARNED = """
    x.add(x, alpha=p); x.clone().sub_(x, alpha=p); x.addcmul(x, x, value=p); x.lerp(x * x, p)
    x.addmm(x, x, beta=p); x.addmm(x, x, alpha=p); x.clamp(p); x.masked_fill(x > 1, p); x**p
    F.softplus(x, p); nn.Softplus(p)(x); x.var(correction=p); F.normalize(x / 9, eps=p)
    x.clone().fill_(p); (x * p).unique(); tg.tensor([0, 0]).bincount(x[0] * p)
"""


def cases(text):
    return text.strip().replace("\n", ";").split(";")


def total(source, p):
    return eval(source, globals() | {"p": p, "x": tg.tensor([[0.5, 2], [3, 4]]).double()})


@pytest.mark.parametrize("source", cases(REFUSED))
def test_a_setting_that_is_a_plain_number_refuses_to_be_learned(source):
    p = tg.tensor(1.0, requires_grad=True)
    with pytest.raises(TypeError, match="is a plain number, so this tensor would get no gradient"):
        total(source, p)
    total(source, p.detach())
    with tg.no_grad():
        total(source, p)


@pytest.mark.parametrize("source", cases(LEARNED))
def test_any_other_gets_its_gradient_even_at_a_value_that_has_a_short_cut(source):
    p = tg.tensor(1.0, dtype=tg.float64, requires_grad=True)
    total(source, p).sum().backward()
    slope = (total(source, 1 + 1e-6) - total(source, 1 - 1e-6)).sum().item() / 2e-6
    assert p.grad.item() == pytest.approx(slope, rel=1e-5)


def test_threads_that_share_a_parameter_lose_no_gradient():
    for _ in range(10):  # without a lock, about a third of the trials lose some
        w = tg.zeros(200_000, requires_grad=True)

        def work(w=w):
            for _ in range(30):
                w.sum().backward()

        threads = [threading.Thread(target=work) for _ in range(4)]
        [each.start() for each in threads]
        [each.join() for each in threads]
        assert (w.grad.min().item(), w.grad.max().item()) == (120, 120)


@pytest.mark.parametrize("how", ["closure", "Parameter"])
def test_second_derivative_of_a_function_that_hid_a_value_is_refused(how):
    kept = {}

    class Sine(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            kept["cosine"] = x.cos()
            return x.sin()

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            return grad * (kept["cosine"] if how == "closure" else nn.Parameter(x).cos())

    with pytest.raises(RuntimeError, match="Sine can be differentiated only once"):
        tg.func.grad(tg.func.grad(Sine.apply))(tg.tensor(1.0))
