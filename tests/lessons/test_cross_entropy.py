import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tests.lessons.support import assert_same, labels, numbers, sigmoid, sizes, tracked

y = tg.tensor([0, 1, 1, 0], dtype=tg.float64)
h = tg.tensor([0.3, 0.7, 0.6, 0.2], dtype=tg.float64)


def two_columns(values):
    return tg.stack([1 - values, values], dim=1)


def binary(h, y):
    return -(y * h.log() + (1 - y) * (1 - h).log()).sum()


def multinomial(H, Y):
    return -(Y * H.log()).sum()


def test_the_worked_mean_is_the_same_every_way():
    H, Y = two_columns(h), two_columns(y)
    for loss in [
        binary(h, y) / 4,
        multinomial(H, Y) / 4,
        F.binary_cross_entropy(h, y),
        F.binary_cross_entropy_with_logits((h / (1 - h)).log(), y),
        F.cross_entropy(H.log(), Y),
        F.cross_entropy(H.log(), y.long()),
    ]:
        assert_same(loss, 0.36182976573941633, 1e-15)


def test_the_worked_sum_and_its_minus_sign():
    Y = tg.tensor([[1, 0], [0, 1], [0, 1]], dtype=tg.float64)
    H = tg.tensor([[0.7, 0.3], [0.1, 0.9], [0.2, 0.8]], dtype=tg.float64)
    assert_same(multinomial(H, Y), 0.6851790109107685, 1e-15)
    assert_same(F.cross_entropy(H.log(), Y, reduction="sum"), 0.6851790109107685, 1e-15)
    assert_same((Y * H.log()).sum(), -0.6851790109107685, 1e-15)


def test_probabilities_in_place_of_logits_give_another_number():
    assert round(F.cross_entropy(two_columns(h), two_columns(y)).item(), 4) == 0.5154


@given(st.data(), sizes, st.sampled_from(["sum", "mean"]))
def test_the_two_cross_entropies_are_one_function(data, rows, reduction):
    h, y = data.draw(numbers(rows, low=0.05, high=0.95)), data.draw(labels(rows, [0, 1]))
    count = rows if reduction == "mean" else 1
    for loss_function in [
        lambda h, y: binary(h, y) / count,
        lambda h, y: multinomial(two_columns(h), two_columns(y)) / count,
        lambda h, y: F.binary_cross_entropy(h, y, reduction=reduction),
        lambda h, y: F.cross_entropy(two_columns(h).log(), two_columns(y), reduction=reduction),
    ]:
        [leaf] = tracked(h)
        loss = loss_function(leaf, tg.tensor(y).double())
        loss.backward()
        assert_same(loss, -(y * np.log(h) + (1 - y) * np.log(1 - h)).sum() / count)
        assert_same(leaf.grad, (h - y) / (h * (1 - h)) / count)


@pytest.mark.parametrize(
    "loss_function",
    [
        lambda z, y: binary(z.sigmoid(), y),
        lambda z, y: F.binary_cross_entropy(z.sigmoid(), y, reduction="sum"),
        lambda z, y: F.binary_cross_entropy_with_logits(z, y, reduction="sum"),
    ],
)
@given(data=st.data(), rows=sizes, inputs=sizes)
def test_one_sigmoid_unit_is_logistic_regression(loss_function, data, rows, inputs):
    x, y = data.draw(numbers(rows, inputs)), data.draw(labels(rows, [0, 1]))
    w, b = data.draw(numbers(inputs)), data.draw(numbers())
    error = sigmoid(x @ w + b) - y
    w, b = tracked(w, b)
    loss_function(tg.tensor(x) @ w + b, tg.tensor(y).double()).backward()
    assert_same(w.grad, x.T @ error)
    assert_same(b.grad, error.sum())


@given(st.data(), sizes, st.integers(2, 6))
def test_the_gradient_of_the_logits_is_probabilities_less_targets(data, rows, classes):
    Z, y = data.draw(numbers(rows, classes)), data.draw(labels(rows, range(classes)))
    H, Y = np.exp(Z) / np.exp(Z).sum(1, keepdims=True), np.eye(classes)[y]
    for loss_function in [
        lambda Z: multinomial(Z.softmax(1), tg.tensor(Y)),
        lambda Z: F.cross_entropy(Z, tg.tensor(Y), reduction="sum"),
        lambda Z: F.cross_entropy(Z, tg.tensor(y), reduction="sum"),
    ]:
        [logits] = tracked(Z)
        loss_function(logits).backward()
        assert_same(logits.grad, H - Y)


@given(st.floats(1e-15, 1e300))
def test_the_sigmoid_is_above_a_half_exactly_when_its_input_is_positive(size):
    below, middle, above = tg.tensor([-size, 0, size], dtype=tg.float64).sigmoid().tolist()
    assert below < middle == 0.5 < above
