"""Finding the op behind a loss or a gradient that is NaN or infinite."""

from __future__ import annotations

import inspect
import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..engine import Array, Node
from ..passes.patches import Patch
from ..passes.visiting import watched_pass
from .mistakes import warn

if TYPE_CHECKING:
    from .tensor import Tensor

STABLE_FORMS = {
    "log": "Use log_softmax, cross_entropy or binary_cross_entropy_with_logits on the scores, or "
    "clamp(min=1e-12) the input.",
    "exp": "Use softmax, logsumexp or softplus, which subtract the maximum first.",
    "divide": "Add a small number, such as 1e-8, to the divisor.",
    "sqrt": "Add a small number, such as 1e-8, under the root, or use norm() or std().",
    "power": "A negative base needs a whole exponent, and 0 needs an exponent of at least 1.",
    "softmax": "Leave at least one score in each row unmasked.",
    "mean": "The mean of no elements is undefined; check that the selection is not empty.",
    "arcsin": "clamp the input to just inside −1 and 1.",
    "arccos": "clamp the input to just inside −1 and 1.",
}
vdot = inspect.unwrap(np.vdot)  # without its dispatch on types, which takes a third of the time
TOO_LARGE = "Values that grow without limit usually mean that the learning rate is too large."


def check_finite(
    outputs: Sequence[Tensor],
    seeds: dict[Node, Array],
    found: dict[Node, Array],
    wanted: Collection[Node],
) -> None:
    """Warn, once for a pass, if the loss or a gradient is not finite."""
    for output in outputs:
        if output._array.size == 1 and not math.isfinite(output._array.item()):
            return warn(f"The loss is {output._array.item()}: {forward_cause(output._node)}")
    if all_finite(*found.values()) or not all_finite(*seeds.values()):
        return None
    if cause := backward_cause(seeds, wanted):
        warn(f"A gradient is not finite: {cause}")


def all_finite(*arrays: Array) -> bool:
    for array in arrays:
        # A sum of squares is the quickest test, but it can overflow where the elements do not.
        squares = array.item() if array.size == 1 else vdot(array, array)
        if not math.isfinite(squares) and not is_finite(array):
            return False
    return True


def is_finite(value: Array) -> bool:
    return bool(np.isfinite(value).all())


def forward_cause(node: Node) -> str:
    """Walk back along values that are not finite, to the op that made the first."""
    while node.op and node.values:
        nan = np.isnan(node.values[-1]).any()
        inputs = [pair for pair in zip(node.inputs, node.values) if isinstance(pair[0], Node)]
        suspects = [source for source, value in inputs if np.isnan(value).any()]
        if not suspects and not (nan and node.op.name.endswith("softmax")):
            suspects = [s for s, value in inputs if not is_finite(value) and not masks(s)]
        if not suspects:
            return f"{describe(node, node.values[-1], 'gave')} {advice(node)}"
        if not suspects[0].op:
            fix = TOO_LARGE if suspects[0].tracked else "Check the data with isfinite()."
            return f"an input of {node.op.name}, of shape {suspects[0].shape}, already was. {fix}"
        node = suspects[0]
    return "it was so before any recorded op."


def masks(node: Node) -> bool:
    """Whether this node writes an infinity on purpose, as masking attention scores does."""
    numbers = [each for each in node.inputs if isinstance(each, float)]
    return bool(node.op) and any(map(math.isinf, numbers))


def backward_cause(seeds: dict[Node, Array], wanted: Collection[Node]) -> str | None:
    """Run the pass again, to find the first rule that makes a finite gradient not finite."""
    culprits = []

    def watch(node: Node, position: int, grad: Array, part: Array) -> None:
        if type(part) is not Patch and is_finite(grad) and not is_finite(part):
            culprits.append((node, grad, part))

    watched_pass(seeds, watch, wanted)
    if not culprits:
        return None
    node, grad, part = culprits[0]
    message = describe(node, part, "has the gradient")
    if np.shape(grad) == np.shape(part) and not np.asarray(grad)[~np.isfinite(part)].any():
        return (
            f"{message} That element's result is not used, as in the untaken branch of where, but "
            "0 times an infinite slope is NaN. Make the input safe before the op, as in "
            "where(ok, f(where(ok, x, 1.0)), 0.0)."
        )
    return f"{message} {advice(node)}"


def describe(node: Node, result: Array, verb: str) -> str:
    """Name an op, its first result that is not finite, and the inputs that led there."""
    assert node.op
    result = np.asarray(result)
    place = tuple(np.argwhere(~np.isfinite(result))[0])
    inputs = []
    for position, (source, value) in enumerate(zip(node.inputs, node.values or ())):
        name = node.op.parameter_at(position)
        if isinstance(source, float) or (isinstance(source, Node) and value.size == 1):
            inputs.append(f"{name} = {np.asarray(value).item():.4g}")
        elif isinstance(source, Node) and value.shape == result.shape:
            inputs.append(f"{name} = {value[place]:.4g}")
        elif isinstance(source, Node) and value.size:
            inputs.append(f"{name} from {value.min():.4g} to {value.max():.4g}")
    return f"{node.op.name} {verb} {result[place]} for {', '.join(inputs) or 'its input'}."


def advice(node: Node) -> str:
    name = node.op.name if node.op else ""
    if name == "divide" and node.label in ("cross_entropy", "nll_loss"):
        return "Every label in this batch is ignored, or has a weight of 0."
    return STABLE_FORMS.get(
        "softmax" if name.endswith("softmax") else name.rstrip("012"), TOO_LARGE
    )
