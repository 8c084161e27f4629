"""What can be read off a graph: faults that need no experiment, and signs of a bad start."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..engine import Array, Node
from .graph import kind, sources
from .network import Network, by_unit
from .text import cut, norm

MOST = 0.6  # of a layer's units or values
VANISHED = 0.01  # the first layer's gradient, as a share of the last layer's


def not_finite(net: Network) -> Iterator[str]:
    graph = net.graph
    arrays = [graph.values.get(graph.root), *map(graph.gradients.get, graph.parameters)]
    if not all(array is None or np.isfinite(array).all() for array in arrays):
        bad = [net.names[x] for x in graph.data if np.isnan(graph.values.get(x, 0)).any()]
        cause = f"There is a NaN in {bad[0]}." if bad else "backward() names the op."
        yield f"Not finite: the loss or a gradient is NaN or infinite. {cause}"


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


FATAL = [crossed_shapes, lonely_softmax]  # with one of these, experiments would only mislead
FAULTS = [not_finite, *FATAL, unreached]


def signs_of_a_bad_start(net: Network) -> Iterator[str]:
    """What is wrong with the present weights, the most telling first. Healthy networks show some
    of these too, so one is named only after a fresh start has helped."""
    for _, weight, name, axis in net.all_layers():
        array = net.graph.values.get(weight)
        if array is not None and array.ndim > 1 and array.size:
            units = by_unit(array, axis)
            if len(units) > 1 and np.allclose(units, units[0], 1e-4, 1e-12):
                yield f"Equal weights: all {len(units)} units of {name} have the same weights."
    for node, flat in net.flatness():
        dead, name = flat.all(axis=1), net.names[node]
        if kind(node) == "relu" and dead.mean() >= MOST:
            yield (
                f"Dead ReLUs: {dead.sum()} of the {len(dead)} units of {name} are 0 for every "
                "example, so they get no gradient."
            )
        elif kind(node) != "relu" and flat.mean() >= MOST:
            yield (
                f"Saturated units: {flat.mean():.0%} of the values of {name} lie on the flat ends "
                f"of the {kind(node)}, where almost no gradient passes."
            )
    yield from vanishing(net, net.graph.gradients)
    yield "Bad starting point: these weights are in a local minimum, on a plateau or far too large."


def vanishing(net: Network, gradients: Mapping[Node, Array]) -> Iterator[str]:
    weights = list(dict.fromkeys(net.unmoved(layer.weight) for layer in net.all_layers()))
    if len(weights) > 3:
        first, last = (norm(gradients.get(weights[end])) for end in (0, -1))
        if first < VANISHED * last:
            yield (
                f"Vanishing gradients: over {len(weights)} layers, the gradient shrinks by a "
                f"factor of {last / first if first else np.inf:.2g} on its way back."
            )
