"""Checking gradients, saving and loading beside PyTorch; and explaining, which it does not have."""

import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import tinygrad_edu as tg

from . import workloads
from .timing import header, pretty, ratio, row, seconds


def gradcheck(rows, **options):
    def build(lib, folder):
        x, w = (lib.randn(rows, rows, dtype=lib.float64, requires_grad=True) for _ in "xw")
        return lambda: lib.autograd.gradcheck(lambda x, w: (x @ w).tanh(), (x, w), **options)

    return build


def checkpoint(action, *sizes):
    def build(lib, folder):
        state, path = workloads.mlp(lib, *sizes).state_dict(), Path(folder, lib.__name__)
        lib.save(state, path)
        return lambda: lib.save(state, path) if action == "save" else lib.load(path)

    return build


SHARED = {
    "`gradcheck`, 32 elements": gradcheck(4),
    "`gradcheck`, 20,000 elements, `fast_mode`": gradcheck(100, fast_mode=True),
    "`save`, 5 thousand weights": checkpoint("save", 64, 64, 10),
    "`save`, 8 million weights": checkpoint("save", 2000, 2000, 2000),
    "`load`, 5 thousand weights": checkpoint("load", 64, 64, 10),
    "`load`, 8 million weights": checkpoint("load", 2000, 2000, 2000),
}


def by_hand(x, t, w1, w2):
    h = 1 / (1 + np.exp(-(x @ w1)))
    y = 1 / (1 + np.exp(-(h @ w2)))
    delta_y = (y - t) * y * (1 - y)
    delta_h = (delta_y @ w2.T) * h * (1 - h)
    return ((y - t) ** 2).sum() / 2, x.T @ delta_h, h.T @ delta_y


def xor_loss():
    x, t = workloads.gate(tg, 0, 1, 1, 0)
    w1, w2 = tg.randn(2, 3, requires_grad=True), tg.randn(3, 1, requires_grad=True)
    names = {"x": x, "t": t, "w1": w1, "w2": w2}
    return ((tg.sigmoid(tg.sigmoid(x @ w1) @ w2) - t) ** 2).sum() / 2, names


def long_loss():
    h = w = tg.randn(4, 4, requires_grad=True)
    for _ in range(2500):
        h = (h @ w).tanh()
    return h.sum(), {"w": w}


def exported_and_by_hand():
    loss, names = xor_loss()
    scope, arrays = {}, {name: tensor.detach().numpy() for name, tensor in names.items()}
    exec(tg.explain(loss, names).numpy_source(), scope)
    exported = list(scope.values())[-1]
    np.testing.assert_allclose(exported(**arrays)[0], by_hand(**arrays)[0], rtol=1e-6)
    return seconds(lambda: exported(**arrays), lambda: by_hand(**arrays))


def with_and_without_warnings():
    """The NaN check is the one warning that does work on a healthy step; the rest test a flag."""
    step, gradients = workloads.xor(tg), tg.tensors.gradients

    def steps(check):
        with mock.patch.object(gradients, "check_finite", check):
            for _ in range(1000):
                step()

    return seconds(lambda: steps(gradients.check_finite), lambda: steps(lambda *args: None))


if __name__ == "__main__":
    header("Feature", "PyTorch", "tinygrad_edu", "Speed")
    with tempfile.TemporaryDirectory() as folder:
        for title, build in SHARED.items():
            slow, fast = seconds(build(torch, folder), build(tg, folder), rounds=7)
            row(title, pretty(slow), pretty(fast), ratio(slow, fast))

    print()
    views = ["__str__", "formulas", "numpy_source", "svg", "html", "health"]
    header("`explain(loss)`, then", "`str`", *(f"`{view}`" for view in views[1:]))
    for title, graph in (("XOR", xor_loss()), ("5,000 nodes", long_loss())):
        calls = [lambda v=view, g=graph: getattr(tg.explain(*g), v)() for view in views]
        row(title, *map(pretty, seconds(*calls, rounds=3)))

    model, x = workloads.mlp(tg, 300, 300, 40, activation="Tanh"), tg.randn(16, 300)
    count = sum(weight.numel() for weight in model.parameters())
    (duration,) = seconds(lambda: tg.gradcheck(model, x), rounds=3)
    print(f"\ngradcheck of a model with {count:,} parameters: {pretty(duration)}")
    exported, written = exported_and_by_hand()
    print(f"XOR's exported source takes {exported / written:.2f}× the time of NumPy by hand")
    checked, unchecked = with_and_without_warnings()
    print(f"The check for NaN is {1 - unchecked / checked:.0%} of the XOR step")
