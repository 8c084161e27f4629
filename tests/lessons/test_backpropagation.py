from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_edu as tg
from examples import backpropagation as example
from tests.lessons.support import assert_same, numbers, sigmoid, sizes, tracked

LAST_OUTPUT = [0.061720921015, 0.902283294956, 0.935475021099, 0.099053894331]


@st.composite
def networks(draw, layers):
    rows, *widths = [draw(sizes) for _ in range(draw(layers) + 2)]
    weights = [draw(numbers(*shape)) for shape in pairwise(widths)]
    return draw(numbers(rows, widths[0])), draw(numbers(rows, widths[-1])), weights


def forward(x, t, weights):
    y = tg.tensor(x)
    for w in weights:
        y = tg.sigmoid(y @ w)
    return y, ((y - tg.tensor(t)) ** 2).sum() / 2


@given(networks(layers=st.just(2)))
def test_the_four_formulas(network):
    x, t, (w1, w2) = network
    h = sigmoid(x @ w1)
    y = sigmoid(h @ w2)
    delta_y = (y - t) * y * (1 - y)
    delta_h = (delta_y @ w2.T) * h * (1 - h)

    w1, w2 = tracked(w1, w2)
    hidden_net = tg.tensor(x) @ w1
    output_net = tg.sigmoid(hidden_net) @ w2
    hidden_net.retain_grad()
    output_net.retain_grad()
    (((tg.sigmoid(output_net) - tg.tensor(t)) ** 2).sum() / 2).backward()
    assert_same(output_net.grad, delta_y)
    assert_same(w2.grad, h.T @ delta_y)
    assert_same(hidden_net.grad, delta_h)
    assert_same(w1.grad, x.T @ delta_h)


@given(networks(layers=sizes))
def test_each_delta_comes_from_the_next_at_any_depth(network):
    x, t, weights = network
    leaves = tracked(*weights)
    forward(x, t, leaves)[1].backward()

    outputs = [x]
    for w in weights:
        outputs.append(sigmoid(outputs[-1] @ w))
    arriving = outputs[-1] - t
    for leaf, w, (before, after) in reversed([*zip(leaves, weights, pairwise(outputs))]):
        delta = arriving * after * (1 - after)
        assert_same(leaf.grad, before.T @ delta)
        arriving = delta @ w.T


def test_the_output_delta_is_computed_once_for_both_layers():
    deltas = []
    w1, w2 = tracked(np.ones((3, 3)), np.ones((3, 1)))
    output_net = tg.sigmoid(tg.tensor(example.x) @ w1) @ w2
    output_net.register_hook(deltas.append)
    tg.sigmoid(output_net).sum().backward()
    assert len(deltas) == 1
    assert w1.grad.all() and w2.grad.all()


def test_the_chain_rule_as_a_row_of_matrix_products_does_not_fit():
    x, h, w2, delta_y = tg.ones(4, 3), tg.ones(4, 3), tg.ones(3, 1), tg.ones(4, 1)
    with pytest.raises(tg.InputError, match=r"\(3, 3\).*\(1, 3\)"):
        x.T @ (h * (1 - h)) @ w2.T @ delta_y


def test_a_thousand_steps_of_sgd():
    np.random.seed(0)
    weights = tracked(2 * np.random.rand(3, 3) - 1, 2 * np.random.rand(3, 1) - 1)
    optimizer = tg.optim.SGD(weights, lr=1)
    for _ in range(1000):
        y, loss = forward(example.x, example.t, weights)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert_same(y[:, 0], LAST_OUTPUT)


@pytest.mark.parametrize("gradients", [example.by_hand, example.by_autograd])
def test_a_thousand_steps_of_the_example(gradients):
    assert_same(example.train(gradients)[-1], LAST_OUTPUT)
