"""Sums keep their digits, also in float16, where 2048 + 1 is 2048 and 1e5 is infinite."""

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F


def test_float16_mean_has_a_gradient_beyond_65504_elements():
    x = tg.ones(128, 784, dtype=tg.float16, requires_grad=True)
    x.mean().backward()
    assert x.grad[0, 0].item() == pytest.approx(1 / (128 * 784), rel=0.01)


def test_float16_mse_loss_of_an_ordinary_batch():
    y = tg.full((64, 100), 4.0, dtype=tg.float16)
    assert F.mse_loss(y, tg.zeros_like(y)).item() == 16


def test_float16_sum_over_rows_passes_2048():
    assert tg.ones(5000, 3, dtype=tg.float16).sum(0).tolist() == [5000] * 3


def test_float32_cumsum_does_not_drift():
    assert tg.full((1_000_000,), 0.1).cumsum(0)[-1].item() == pytest.approx(1e5, rel=1e-5)


def test_the_gradient_of_cumsum_and_a_sum_by_einsum_do_not_drift():
    x = tg.zeros(1_000_000, requires_grad=True)
    x.cumsum(0).backward(tg.full((1_000_000,), 0.1))
    assert x.grad[0].item() == pytest.approx(1e5, rel=1e-5)
    total = tg.einsum("ij->j", tg.full((1_000_000, 2), 0.1))
    assert total.tolist() == pytest.approx([1e5, 1e5], rel=1e-5)


IN_FLOAT16 = """
    x.sum(0); x.mean(); x.mean(0); np.mean(x); (x * 9).var(); (x * 300).std(); (x * 300).norm()
    x.norm(1, 0); x.logsumexp((0, 1)); x.flatten().log_softmax(0); x.softmax(0); x.cumsum(0)
    x.T @ x; tg.einsum("ij,ij->j", x, x); y + x[0]; x[0].repeat(5000); F.embedding(t % 2, x[:2])
    x / 1e5 * 1e3; 1e5 / (x + 2); x * 1000 * 1e-7 * 1000; 7e4 - (x * 9e3 + 9e3); x.clone().div_(1e5)
    x / tg.tensor(100_000); x.addcdiv(x, x + 2000, value=1e5); (-8 - 7 * x).sigmoid() * 1000
    F.mse_loss(x * 9, y); F.l1_loss(x * 8, y); F.huber_loss(x * 9, y); F.kl_div(x * 9, y)
    F.smooth_l1_loss(x * 9, y, beta=0.5); F.binary_cross_entropy(x, y, y)
    F.binary_cross_entropy_with_logits(x * 9, y); F.cross_entropy(x * 30, t); F.cross_entropy(x, y)
    F.nll_loss(x * 30, t); F.nll_loss(x * 30, t, y[0]); F.avg_pool1d(x.T, 5000)
    F.adaptive_avg_pool2d(x[None], 1); F.cosine_similarity(x * 9, y, 0)
"""


@pytest.mark.parametrize("source", IN_FLOAT16.strip().replace("\n", ";").split(";"))
def test_float16_is_close_to_float64(source):
    numbers = (tg.rand(2, 5000, 20) * 0.98 + 0.01).half()
    labels, found = tg.randint(20, (5000,)), []
    for dtype in (tg.float16, tg.float64):
        x, y = (each.to(dtype).clone() for each in numbers)
        out = eval(source, globals() | {"x": x.requires_grad_(), "y": y, "t": labels})
        out.backward(tg.full_like(out, 1 if out.ndim else 64))
        assert out.dtype == x.grad.dtype == dtype
        found.append((out.detach().numpy(), x.grad.numpy()))
    for half, double in zip(*found):
        np.testing.assert_allclose(half, double, atol=0.01 * abs(double).max() + 1e-6)


def test_a_wider_operand_or_dtype_is_kept():
    x = tg.ones(3, dtype=tg.float16)
    assert (x * np.ones(3, np.float32)).dtype == F.mse_loss(x, x.float()).dtype == tg.float32
    assert x.norm(dtype=tg.float32).dtype == x.softmax(0, tg.float32).dtype == tg.float32


def test_normalising_millions_of_elements_keeps_its_digits():
    x = np.random.default_rng(0).standard_normal(2**21, np.float32).clip(0)
    exact = (x - x.mean(dtype=float)) / np.sqrt(x.var(dtype=float) + 1e-5)
    np.testing.assert_allclose(F.layer_norm(tg.tensor(x), x.shape), exact, 2e-5, 1e-6)
    found = F.batch_norm(tg.tensor(x[:, None]), None, None, training=True)
    np.testing.assert_allclose(found[:, 0], exact, 2e-5, 1e-6)
