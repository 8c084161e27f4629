"""Teach a network XOR, and see how it gets its gradients.

Run it as `python examples/xor.py`. It saves xor.png and xor.html in the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn

x = tg.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
t = tg.tensor([[0.0], [1.0], [1.0], [0.0]])


def make_network(seed):
    """Two inputs, three hidden units and one output."""
    tg.manual_seed(seed)
    return nn.Sequential(nn.Linear(2, 3), nn.Sigmoid(), nn.Linear(3, 1), nn.Sigmoid())


def squared_error(y):
    return ((y - t) ** 2).sum() / 2


def train(network):
    """Take 1,000 steps of gradient descent, and return the loss before each."""
    optimizer = tg.optim.SGD(network.parameters(), lr=5)
    losses = []
    for _ in range(1000):
        loss = squared_error(network(x))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses
