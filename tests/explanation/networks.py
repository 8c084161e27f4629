"""Small graphs that several tests explain."""

from types import SimpleNamespace

import tinygrad_edu as tg
from tinygrad_edu import nn

INPUTS = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
TARGETS = [[0.0], [1.0], [1.0], [0.0]]
AWKWARD_NAMES = [
    "</script><img src=x onerror=alert(1)>",
    'a" & <b>',
    "$name \\N {x|y}",
    "은닉층_출력",
]


def xor():
    """Lesson 4's network: its variables, and the explanation as `told`."""
    x, t = tg.tensor([[1.0, *row] for row in INPUTS]), tg.tensor(TARGETS)
    w1 = tg.randn(3, 3, requires_grad=True)
    w2 = tg.randn(3, 1, requires_grad=True)
    h = tg.sigmoid(x @ w1)
    y = tg.sigmoid(h @ w2)
    loss = ((y - t) ** 2).sum() / 2
    told = tg.explain(loss)
    return SimpleNamespace(**locals())


def awkwardly_named():
    net = xor()
    return tg.explain(net.loss, names=dict(zip(AWKWARD_NAMES, [net.x, net.w1, net.w2, net.h])))


def sequential():
    model = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1), nn.Sigmoid())
    x, t = tg.tensor(INPUTS), tg.tensor(TARGETS)
    loss = nn.functional.mse_loss(model(x), t)
    return tg.explain(loss)


def recurrent(length=1000):
    w = (tg.randn(4, 4) / 2).requires_grad_()
    h = tg.zeros(1, 4)
    for _ in range(length):
        h = tg.tanh(h @ w + tg.randn(1, 4))
    loss = h.sum()
    return tg.explain(loss)


def square_layer(size=8):
    x, w = tg.randn(size, size), tg.randn(size, size, requires_grad=True)
    loss = (x @ w).tanh().square().sum()
    return tg.explain(loss)


def indexed():
    w = tg.tensor([1.0, 2, 3], requires_grad=True)
    loss = w[0] * 5 + w[2] * 7
    return tg.explain(loss)


def reused():
    w = tg.randn(2, 3, requires_grad=True)
    loss = (w * w.sin() + w).sum()
    return tg.explain(loss)


def deep(layers=45):
    """So large that the parameters in its middle are folded away."""
    blocks = [each for _ in range(layers) for each in (nn.Linear(20, 20), nn.Tanh())]
    model, x = nn.Sequential(*blocks), tg.randn(16, 20)
    loss = model(x).square().mean()
    return tg.explain(loss)
