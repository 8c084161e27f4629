"""The small workloads on other engines. Needs `pip install autograd mygrad jax`."""

import math
from itertools import pairwise

import autograd
import autograd.numpy
import jax
import mygrad
import numpy as np
import torch

import tinygrad_edu as tg

from .timing import header, pretty, ratio, row, seconds

jax.config.update("jax_cpu_enable_async_dispatch", False)  # which is quicker for small steps
GATE = np.float32([[0, 0], [0, 1], [1, 0], [1, 1]])
random = np.random.default_rng(0)
# A stack of sigmoid layers under squared error: the data, the targets and the layer sizes.
PROBLEMS = {
    "One sigmoid unit, 4 rows": (GATE, np.float32([[0], [0], [0], [1]]), (2, 1)),
    "One sigmoid unit, 100 rows": (
        random.random((100, 2), "f"),
        random.random((100, 1), "f"),
        (2, 1),
    ),
    "XOR 2-3-1": (GATE, np.float32([[0], [1], [1], [0]]), (2, 3, 1)),
    "MLP 64-64-10, batch 32": (
        random.random((32, 64), "f"),
        random.random((32, 10), "f"),
        (64, 64, 10),
    ),
}
RATE = 0.01


def loss_of(weights, x, target, sigmoid):
    for weight in weights:
        x = sigmoid(x @ weight)
    return ((x - target) ** 2).sum() / 2


def torch_like(lib, wrap=lambda step: step):
    def build(weights, x, target):
        weights = [lib.tensor(weight, requires_grad=True) for weight in weights]
        optimizer, x, target = lib.optim.SGD(weights, lr=RATE), lib.tensor(x), lib.tensor(target)

        def step():
            optimizer.zero_grad()
            loss = loss_of(weights, x, target, lib.sigmoid)
            loss.backward()
            optimizer.step()
            return loss

        return wrap(step)

    return build


def functional(engine, xp, compile=lambda function: function):
    def build(weights, x, target):
        x, target = xp.asarray(x), xp.asarray(target)
        differentiate = engine.value_and_grad(
            lambda weights: loss_of(weights, x, target, lambda z: 1 / (1 + xp.exp(-z)))
        )

        @compile
        def update(weights):
            loss, gradients = differentiate(weights)
            return loss, [weight - RATE * gradient for weight, gradient in zip(weights, gradients)]

        def step():
            loss, weights[:] = update(weights)
            return np.asarray(loss)  # waits for JAX to finish

        return step

    return build


def with_mygrad(weights, x, target):
    weights = [mygrad.tensor(weight) for weight in weights]

    def step():
        loss = loss_of(weights, x, target, mygrad.nnet.sigmoid)
        loss.backward()
        for weight in weights:
            weight.data -= RATE * weight.grad
        return loss

    return step


def by_hand(weights, x, target):
    def step():
        layers = [x]
        for weight in weights:
            layers.append(1 / (1 + np.exp(-(layers[-1] @ weight))))
        error = grad = layers[-1] - target
        for depth in reversed(range(len(weights))):
            delta = grad * layers[depth + 1] * (1 - layers[depth + 1])
            grad = delta @ weights[depth].T if depth else None
            weights[depth] -= RATE * (layers[depth].T @ delta)
        return (error**2).sum() / 2

    return step


ENGINES = {
    "PyTorch": torch_like(torch),
    "Eager": torch_like(tg),
    "Replayed": torch_like(tg, tg.replay),
    "Native": torch_like(tg, tg.replay(native=True)),
    "HIPS autograd": functional(autograd, autograd.numpy),
    "MyGrad": with_mygrad,
    "`jax.jit`": functional(jax, jax.numpy, jax.jit),
    "NumPy by hand": by_hand,
}

if __name__ == "__main__":
    header("Raw tensors, SGD", *ENGINES)
    for title, (x, target, sizes) in PROBLEMS.items():
        start = [random.normal(0, 0.2, shape).astype("f") for shape in pairwise(sizes)]
        steps = [build([each.copy() for each in start], x, target) for build in ENGINES.values()]
        losses = [[step().item() for _ in range(4)][-1] for step in steps]
        assert all(math.isclose(loss, losses[0], rel_tol=1e-4) for loss in losses), losses
        slow, *others = seconds(*steps)
        row(title, pretty(slow), *(ratio(slow, each) for each in others))
