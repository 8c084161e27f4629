import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_edu as tg
from examples import xor
from tests.lessons.support import assert_same, numbers, sigmoid, sizes, tracked
from tinygrad_edu import nn

X = [[0, 0], [0, 1], [1, 0], [1, 1]]
W1, B1, W2 = [[-2, 5, 4], [3, 6, 3]], [[2, -2, -5]], [[-4], [8], [-8]]
Y = [[0.067665970876], [0.949273974266], [0.969794543273], [0.054286695301]]


def network(x, w1, b1, w2, b2):
    return tg.sigmoid(tg.sigmoid(x @ w1 + b1) @ w2 + b2)


def solves_xor(model):
    return tg.equal((model(xor.x) > 0.5).float(), xor.t)


@pytest.mark.parametrize(
    ("given_as", "result", "tolerance"),
    [(tg.float64, tg.float64, 1e-12), (tg.int64, tg.float32, 1e-6)],
)
def test_the_given_weights(given_as, result, tolerance):
    y = network(*[tg.tensor(each, dtype=given_as) for each in [X, W1, B1, W2, [[0]]]])
    assert y.dtype == result
    assert_same(y, Y, tolerance)


def test_leaving_out_the_second_bias_is_a_bias_of_zero():
    model = nn.Sequential(nn.Linear(2, 3), nn.Sigmoid(), nn.Linear(3, 1, bias=False), nn.Sigmoid())
    with tg.no_grad():
        for parameter, value in zip(model.parameters(), [W1, B1, W2], strict=True):
            parameter.copy_(tg.tensor(value).T.reshape(parameter.shape))
    assert_same(model(tg.tensor(X)), Y, 1e-6)


@given(st.data(), sizes, sizes, sizes, sizes)
def test_the_gradients_with_biases(data, rows, inputs, hidden, outputs):
    shapes = [(inputs, hidden), (1, hidden), (hidden, outputs), (1, outputs)]
    w1, b1, w2, b2 = [data.draw(numbers(*shape)) for shape in shapes]
    x, t = data.draw(numbers(rows, inputs)), data.draw(numbers(rows, outputs))
    h = sigmoid(x @ w1 + b1)
    y = sigmoid(h @ w2 + b2)
    delta_y = (y - t) * y * (1 - y)
    delta_h = (delta_y @ w2.T) * h * (1 - h)
    by_hand = [x.T @ delta_h, delta_h.sum(0)[None], h.T @ delta_y, delta_y.sum(0)[None]]

    leaves = tracked(w1, b1, w2, b2)
    (((network(tg.tensor(x), *leaves) - tg.tensor(t)) ** 2).sum() / 2).backward()
    for leaf, expected in zip(leaves, by_hand):
        assert_same(leaf.grad, expected)


@given(numbers(2, 3), numbers(1, 3), numbers(3, 1), numbers(1, 1))
def test_two_layers_without_sigmoids_are_one_and_cannot_give_xor(w1, b1, w2, b2):
    y = (tg.tensor(X) @ tg.tensor(w1) + b1) @ w2 + b2
    assert_same(y, X @ (w1 @ w2) + (b1 @ w2 + b2))
    # XOR needs both of the middle rows above both of the outer ones.
    assert_same(y[1] + y[2] - y[0] - y[3], [0])


@pytest.mark.parametrize("seed", range(3))
def test_the_example_learns_xor(seed):
    model = xor.make_network(seed)
    assert not solves_xor(model)
    xor.train(model)
    assert solves_xor(model)


@pytest.mark.parametrize(
    ("loss_function", "scale", "settings"),
    [(nn.MSELoss(), 1, {"lr": 10}), (nn.BCELoss(), 0.5, {"lr": 1, "momentum": 0.9})],
)
def test_two_more_recipes_that_learn_xor(loss_function, scale, settings):
    model = xor.make_network(0)
    for parameter in model.parameters():
        parameter.data *= scale
    optimizer = tg.optim.SGD(model.parameters(), **settings)
    for _ in range(1000):
        optimizer.zero_grad()
        loss_function(model(xor.x), xor.t).backward()
        optimizer.step()
    assert solves_xor(model)
