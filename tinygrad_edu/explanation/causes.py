"""Reasons why a network does not learn. Each can be deliberate, so none is warned at."""

import math
from collections.abc import Iterator

import numpy as np

from .graph import kind, sources
from .network import Network, by_unit
from .text import cut, norm

SATURATED = 0.7  # the share of a layer's values
DEAD = 0.9  # the share of a layer's units
SOLVED = 0.02  # below this loss, flat units and small steps are signs of success


def not_finite(net: Network) -> Iterator[str]:
    graph = net.graph
    arrays = [graph.values.get(graph.root), *map(graph.gradients.get, graph.parameters)]
    if not all(array is None or np.isfinite(array).all() for array in arrays):
        yield "Not finite: the loss or a gradient is NaN or infinite. backward() names the cause."


def no_activation(net: Network) -> Iterator[str]:
    for layer in net.all_layers():
        for before in net.layers.get(net.before_bias(layer.data), []):
            yield (
                f"No activation between two layers: {before.name} feeds {layer.name} directly, so "
                "together they are one linear layer. Put a sigmoid, tanh or ReLU between them."
            )


def equal_weights(net: Network) -> Iterator[str]:
    for _, weight, name, axis in {layer.weight: layer for layer in net.all_layers()}.values():
        arrays = [net.graph.values.get(weight), net.graph.gradients.get(weight)]
        if len(weight.shape) < 2 or 0 in weight.shape or any(each is None for each in arrays):
            continue
        tables = [by_unit(array, axis) for array in arrays]
        if weight.shape[axis] > 1 and all(np.allclose(t, t[0], 1e-4, 1e-9) for t in tables):
            yield (
                f"Equal weights: all {weight.shape[axis]} units of {name} have the same weights "
                "and get the same gradients, so they act as one unit. Start from random weights."
            )


def flat_units(net: Network) -> Iterator[str]:
    last_layer = max((layer.time for layer in net.layers), default=0)
    # The logarithm in a cross-entropy undoes the flatness of the sigmoid before it.
    logarithms = [n.time for n in net.graph.ops if kind(n) in ("log", "binary_cross_entropy")]
    last_logarithm = max(logarithms, default=0)
    solved = abs(net.loss) < SOLVED
    for node, flat in net.flatness():
        hidden, (units, examples) = node.time < last_layer, flat.shape
        if kind(node) == "relu":
            dead = flat.all(axis=1).sum()
            most = dead >= max(2, min(units - 1, DEAD * units)) and examples > 1 and not solved
            if hidden and (most or dead == units):
                yield (
                    f"Dead ReLUs: {dead} of the {units} units of {net.names[node]} are 0 for every "
                    "example, so they get no gradient. Use a smaller learning rate, more units, "
                    "other starting weights, or LeakyReLU."
                )
        elif flat.mean() >= SATURATED and not solved and (hidden or node.time > last_logarithm):
            yield (
                f"Saturated units: {flat.mean():.0%} of the values of {net.names[node]} lie on the "
                f"flat ends of the {kind(node)}, where almost no gradient passes. Use smaller "
                "starting weights, smaller inputs or a smaller learning rate."
            )


def learning_rate(net: Network) -> Iterator[str]:
    values, gradients = net.graph.values, net.graph.gradients
    known = [each for each in net.rates if each in values and each in gradients]
    if not known or net.loss < SOLVED:
        return
    rate = max(net.rates[each] for each in known)
    size = math.hypot(*(norm(values[each]) for each in known))
    slope = math.hypot(*(norm(gradients[each]) for each in known))
    step = math.hypot(*(net.rates[each] * norm(gradients[each]) for each in known))
    # To first order, a step lowers the loss by step · slope. On a parabola that is nowhere
    # negative, a promise of more than four times the loss means that the steps diverge.
    promised = step * slope / net.loss
    at_minimum = slope * size < 0.01 * net.loss
    change = f"at {rate:g}, one step moves weights of norm {size:.3g} by {step:.3g}"
    if promised > 4 and step > size:
        yield f"Learning rate too large: {change}, far past the minimum. Divide it by 10."
    elif rate < 1e-3 and promised < 1e-5 and step < 1e-5 * size and not at_minimum:
        yield f"Learning rate too small: {change}. Try one that is 100 times as large."


def crossed_shapes(net: Network) -> Iterator[str]:
    for node in net.graph.ops:
        shapes = [each.shape for each in sources(node)]
        n = max(node.shape, default=0)
        if n > 1 and node.shape == (n, n) and sorted(shapes) == [(n,), (n, 1)]:
            yield (
                f"Broadcast by accident: {net.names[node]} combines shapes {shapes[0]} and "
                f"{shapes[1]} into {node.shape}, so every prediction meets every target, and the "
                "network learns their mean. Give both one shape, with squeeze(1) or unsqueeze(1)."
            )


def lonely_softmax(net: Network) -> Iterator[str]:
    for node in net.graph.ops:
        if kind(node) in ("softmax", "log_softmax") and (node.shape or (1,))[node.inputs[1]] == 1:
            yield (
                f"Softmax over one column: {net.names[node]} normalises an axis of size 1, so it "
                "is constant and passes no gradient. Use two outputs, or a sigmoid."
            )


def unreached(net: Network) -> Iterator[str]:
    if net.unreached:
        yield (
            f"Detached or unused: the loss does not reach {', '.join(cut(net.unreached, 6))}. Look "
            "for a detach(), .data or no_grad(), or a layer that forward() does not call."
        )


CAUSES = [
    not_finite,
    no_activation,
    equal_weights,
    flat_units,
    learning_rate,
    crossed_shapes,
    lonely_softmax,
    unreached,
]
