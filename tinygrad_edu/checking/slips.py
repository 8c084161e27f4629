"""Showing a mismatch, and recognising the usual mistakes in a rule."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..engine import Array
from ..tensors import Tensor
from .differences import Finding, Trial, entry, one_hot


def table(finding: Finding, name: str) -> str:
    trial, leaf, (kind, claimed, left, right, element, output, weight) = finding
    x, value = entry({name: leaf}, element)
    y, _ = entry(trial.outputs, output)
    rows = {"backward": claimed, "finite differences": (left + right) / 2}
    if kind != "wrong":
        rows = {"backward": claimed, "slope on the left": left, "slope on the right": right}
    times = "" if weight == 1 else f", times grad = {weight:.6g}"
    lines = [f"    {how:<19}{number + 0.0: .6g}" for how, number in rows.items()]
    return "\n".join([f"  d {y} / d {x} at {x} = {value:.6g}{times}", *lines])


def slip(finding: Finding, name: str, args: list[Any]) -> str:
    """Recognise a common mistake from what one op's rule gives and what it should give."""
    trial, leaf, mismatch = finding
    weights = trial.draw(trial.values.size)
    sample = np.union1d(trial.random.permutation(leaf.numel())[:32], mismatch.element)
    true = (
        np.array([trial.slopes(leaf, one_hot(i, leaf.numel())).mean(0) for i in sample]) @ weights
    )
    given = trial.backward(leaf, weights)
    mine, x = given[sample], leaf._array.ravel()[sample]

    def agrees(candidate: Array) -> Array:
        return np.isclose(candidate, true, rtol=1e-4, atol=1e-7 * np.abs(true).max())

    if not np.isfinite(given).all():
        return "It gives NaN or infinity where the slope is finite."
    if not given.any():
        return "It gives 0, but the result does depend on this input."
    if np.array_equal(given, trial.backward(leaf, 2 * weights)):
        return "It ignores grad. The chain rule multiplies the op's own slope by grad."
    if not true.any():
        return "Here the result does not change with this input, so it should give 0."
    if agrees(-mine).all():
        return "It has the wrong sign."
    factor = mine @ true / (true @ true)
    if true.size == 1:
        return f"Here it gives {factor:.4g} times the true gradient."
    if np.count_nonzero(true) > 1 and agrees(mine / factor).all():
        return f"It is off by a constant factor: it gives {factor:.4g} times the true gradient."
    if any(agrees(other[sample]).all() for other in transposes(trial, leaf, weights, args)):
        return "A transpose is missing, or there is one too many."
    for relation, side in ("<", x < 0), (">", x > 0):
        if agrees(mine)[~side].all() and not (side.all() or agrees(mine)[side].any()):
            return f"It is wrong only where {name} {relation} 0."
    return ""


def transposes(trial: Trial, leaf: Tensor, weights: Array, args: list[Any]) -> Iterator[Array]:
    """What the rule gives with its result, its `grad` or one of the op's arguments transposed."""
    if leaf.ndim > 1:
        yield trial.backward(leaf, weights).reshape(leaf.shape).mT.ravel()
    if "out" in trial.outputs and is_square(shape := trial.outputs["out"].shape):
        yield trial.backward(leaf, weights.reshape(shape).mT.ravel())
    for argument in args:
        if isinstance(argument, Tensor) and is_square(argument.shape):
            argument._array = argument._array.mT
            flipped = Trial(trial.function, trial.tolerances).backward(leaf, weights)
            argument._array = argument._array.mT
            yield flipped


def is_square(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and shape[-1] == shape[-2]
