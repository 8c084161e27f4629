from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_edu as tg
from examples.perceptron import GATES, classic_loss, delta_loss, predict, train, x
from tests.lessons.support import assert_same, labels, numbers, sizes, tracked

rates = st.floats(0.001, 1)


@st.composite
def problems(draw, targets=numbers):
    rows, inputs = draw(sizes), draw(sizes)
    return draw(numbers(rows, inputs)), draw(targets(rows)), draw(numbers(inputs)), draw(numbers())


def step(loss_function, x, y, w, b, rate):
    w, b = tracked(w, b)
    loss_function(tg.tensor(x) @ w + b, tg.tensor(y)).backward()
    tg.optim.SGD([w, b], lr=rate).step()
    return w, b


def relabelled(gate, negative):
    return tg.where(GATES[gate] > 0, 1.0, negative)


@pytest.mark.parametrize("negative", [-1.0, 0.0])
def test_exactly_zero_is_positive(negative):
    net = tg.tensor([-1e-30, -0.0, 0.0, 2.0])
    assert predict(net, negative).tolist() == [negative, 1, 1, 1]


@given(problems(), rates)
def test_descent_on_the_summed_error_is_the_delta_rule(problem, rate):
    x, y, w, b = problem
    error = y - (x @ w + b)
    assert_same(delta_loss(tg.tensor(x @ w + b), tg.tensor(y)), (error**2).sum() / 2)
    new_w, new_b = step(delta_loss, x, y, w, b, rate)
    assert_same(new_w.grad, -error @ x)
    assert_same(new_b.grad, -error.sum())
    assert_same(new_w, w + rate * error @ x)
    assert_same(new_b, b + rate * error.sum())


@pytest.mark.parametrize("negative", [-1, 0])
@given(data=st.data(), rate=rates)
def test_descent_with_the_error_held_constant_is_the_classic_rule(negative, data, rate):
    x, t, w, b = data.draw(problems(partial(labels, choices=[negative, 1])))
    error = t - np.where(x @ w + b >= 0, 1, negative)
    new_w, new_b = step(partial(classic_loss, negative=negative), x, t, w, b, rate)
    assert_same(new_w, w + rate * error @ x)
    assert_same(new_b, b + rate * error.sum())


def test_the_classic_rule_moves_each_weight_by_its_own_input():
    w, _ = step(classic_loss, [[0.0, 1.0, 2.0]], [1.0], np.zeros(3), -1.0, rate=0.5)
    assert w.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("start", "end"), [(5.0, 4.5), (1.0, 1.5)])
def test_a_weight_moves_towards_the_minimum_from_either_side(start, end):
    w, _ = step(delta_loss, [[1.0]], [3.0], [start], 0.0, rate=0.25)
    assert w.item() == end


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("negative", [-1.0, 0.0])
def test_both_rules_learn_and_and_or_but_not_xor(gate, negative):
    y = relabelled(gate, negative)
    w, b, _ = train(partial(classic_loss, negative=negative), y)
    assert tg.equal(predict(x @ w + b, negative), y) == (gate != "XOR")
    w, b, _ = train(delta_loss, y)
    halfway = (1 + negative) / 2
    assert tg.equal(predict(x @ w + (b - halfway), negative), y) == (gate != "XOR")


@pytest.mark.parametrize("gate", ["AND", "OR"])
def test_labels_of_0_and_1_need_a_threshold_of_a_half(gate):
    y = relabelled(gate, 0.0)
    w, b, _ = train(delta_loss, y)
    assert tg.equal((x @ w + b >= 0.5).float(), y)
    assert not tg.equal(predict(x @ w + b, 0.0), y)


def distances_along_the_steepest_direction(gate, rate):
    """How far the weights are from the best ones, after each of the first few steps."""
    inputs = np.c_[x.numpy(), np.ones(4)]
    best = np.linalg.lstsq(inputs, GATES[gate].numpy())[0]
    direction = np.linalg.eigh(inputs.T @ inputs).eigenvectors[:, -1]
    start = best + direction
    w, b = start[:2], start[2]
    for _ in range(3):
        w, b = step(delta_loss, inputs[:, :2], GATES[gate].tolist(), w, b, rate)
        w, b = w.tolist(), b.item()
        yield (np.r_[w, b] - best) @ direction


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize(
    ("rate", "oscillates", "diverges"),
    [(0.156, False, False), (0.157, True, False), (0.313, True, False), (0.314, True, True)],
)
def test_the_rates_at_which_it_oscillates_and_diverges(gate, rate, oscillates, diverges):
    first, second, third = distances_along_the_steepest_direction(gate, rate)
    assert (first * second < 0) == (second * third < 0) == oscillates
    assert (abs(third) > abs(first)) == diverges
