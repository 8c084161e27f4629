"""Changes to try on a copy of a network. Each is offered only where it could apply."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..engine import Array, Node
from .graph import ACTIVATIONS, kind
from .network import Network
from .trials import Edit, Setup, Values, applied, size

OF_SCORES = {"cross_entropy", "soft_cross_entropy", "binary_cross_entropy_with_logits"}
LOSSES = OF_SCORES | {"mse_loss", "l1_loss", "huber_loss", "nll_loss", "binary_cross_entropy"}
HIDDEN_UNITS = 16


class Remedy(NamedTuple):
    cause: str
    change: str  # as in "with no weight decay"
    setup: Setup


def fresh_weights(net: Network, seed: int, spread: float = 1) -> dict[Node, Array]:
    """Weights with a deviation of 1 / √inputs, small biases, and gains of 1."""
    random, found = np.random.default_rng(seed), {}
    units = {
        net.unmoved(each.weight): each.weight.shape[each.unit_axis] if each.weight.shape[1:] else 1
        for each in net.all_layers()
    }
    gains = {node.inputs[1] for node in net.graph.ops if kind(node) in ("batch_norm", "layer_norm")}
    for node in net.graph.parameters:
        count = units.get(node, node.shape[0] if min(node.shape[:2], default=0) > 1 else 0)
        is_weight = node in units or (count and len(node.shape) > 1)
        deviation = math.sqrt(count / max(1, size(node))) if is_weight else 0.1
        array = np.ones(node.shape) if node in gains else random.normal(0, deviation, node.shape)
        found[node] = np.asarray(array * (1 if node in gains else spread), node.dtype)
    return found


def skipping(node: Node, position: int = 0) -> Edit:
    return lambda values: values[node.inputs[position]]


def swapping(node: Node, op: Any, *settings: Any) -> Edit:
    args = node.inputs[0], *settings
    return lambda values: op(*[values[x] if type(x) is Node else x for x in args])


def following(node: Node, op: Any) -> Edit:
    return lambda values: op(applied(node, values))


def for_the_loss(net: Network, setup: Setup) -> Iterator[Remedy]:
    """Changes between the last layer and the loss."""
    graph = net.graph
    for node in net.tail:
        what, name, source = kind(node), net.names[node], node.inputs[0]
        slope = graph.gradients.get(node, np.zeros(()))
        is_error = what in LOSSES or (what in ("square", "power") and kind(source) == "subtract")
        if what in ("log", "log_softmax"):
            is_error, slope = True, -slope
        if is_error and net.loss < 0 and (slope <= 0).all() and slope.any():
            cause = "Wrong sign: this loss is lowest where the predictions are worst."
            edit = following(graph.root, ops.negative)
            yield Remedy(cause, "with its sign changed", setup.edited({graph.root: edit}))
        if what == "nll_loss" and kind(source) != "log_softmax":
            cause = f"No logarithm: nll_loss needs log-probabilities, and gets {net.names[source]}."
            edits = {node: swapping(node, ops.cross_entropy, *node.inputs[1:])}
            edits |= {source: skipping(source)} if kind(source) == "softmax" else {}
            yield Remedy(cause, "with cross_entropy of the scores", setup.edited(edits))
        if what in ("softmax", "log_softmax") and len(node.shape) == 2:
            other = 1 - node.inputs[1] % 2
            cause = f"Softmax over the wrong axis: {name} shares out 1 among the examples."
            if all(net.one_example(each)[other:][:1] != (1,) for each in net.outputs):
                edit = swapping(node, node.op, other)
                yield Remedy(cause, f"with dim={other}", setup.edited({node: edit}))
        if what in (*ACTIVATIONS, "softmax"):
            cause = f"Targets out of reach: the {what} that makes {name} cannot produce them."
            if squashes_scores(net, node):
                cause = f"Squashed before the loss: it needs raw scores, and {name} is a {what}."
            yield Remedy(cause, f"without that {what}", setup.edited({node: skipping(node)}))


def squashes_scores(net: Network, node: Node) -> bool:
    takers = [each for each in net.tail if kind(each) in (*OF_SCORES, "log_softmax", "softmax")]
    return any(net.unmoved(each.inputs[0]) is node for each in takers)


def for_the_training(net: Network, setup: Setup) -> Iterator[Remedy]:
    """Changes to the optimizer's settings, the data and the regularisation."""
    graph, groups = net.graph, setup.groups
    if left := [p for p in graph.parameters if not any(p in group.nodes for group in groups)]:
        cause = f"Not in the optimizer: nothing updates {net.names[left[0]]}"
        cause += f" and {len(left) - 1} more." if left[1:] else "."
        more = setup.learning({node: setup.leaves[node] for node in left})
        yield Remedy(cause, "with all the parameters", more)
    if any(group.settings.get("maximize") for group in groups):
        cause = "Wrong sign: with maximize=True, the optimizer climbs the loss."
        yield Remedy(cause, "without it", setup.tuned(maximize=False))
    if (momentum := max(group.settings.get("momentum", 0) for group in groups)) > 0.99:
        cause = f"Too much momentum: at {momentum:g}, old gradients never fade."
        yield Remedy(cause, "with a momentum of 0.9", setup.tuned(momentum=0.9))

    for data in dict.fromkeys(layer.data for layer in net.all_layers()):
        x = setup.leaves[data] if data in net.data else np.zeros(0)
        if x.any() and not 0.02 < np.abs(x).max() < 20:
            cause = f"Unscaled inputs: {net.names[data]} goes from {x.min():.3g} to {x.max():.3g}."
            axis = 0 if x.ndim == 2 and not any(map(net.in_columns, net.layers)) else None
            scaled = np.where(x.std(axis) > 0, (x - x.mean(axis)) / x.std(axis), np.sign(x))
            change = "with a mean of 0 and a deviation of 1"
            yield Remedy(cause, change, setup.given({data: scaled.astype(x.dtype)}))

    if (share := max(net.dropouts.values(), default=0)) > 0.65:
        cause = f"Too much dropout: it silences {share:.0%} of the units."
        kept = {mask: np.ones(mask.shape, mask.dtype) for mask in net.dropouts}
        yield Remedy(cause, "without dropout", setup.given(kept))


def for_the_decay(net: Network, setup: Setup) -> Iterator[Remedy]:
    if decay := max(group.settings.get("weight_decay", 0) for group in setup.groups):
        cause = f"Too much weight decay: at {decay:g}, it outweighs the data."
        yield Remedy(cause, "without it", setup.tuned(weight_decay=0))
    informed = set(net.downstream(net.data))
    for node in net.tail:
        if kind(node) == "add" and size(node) == 1:
            for position, term in enumerate(node.inputs):
                if type(term) is Node and term.op and term not in informed:
                    cause = f"Too much weight decay: {net.names[term]} outweighs the data."
                    edits = {node: skipping(node, 1 - position)}
                    yield Remedy(cause, "without that penalty", setup.edited(edits))


def for_the_layers(net: Network, setup: Setup) -> Iterator[Remedy]:
    """Changes that let a linear model bend."""
    pairs = [
        (layer, before)
        for layer in net.all_layers()
        for before in net.layers.get(net.before_bias(layer.data), [])
    ]
    if pairs:
        cause = (
            f"No activation between two layers: {pairs[0][1].name} feeds {pairs[0][0].name} "
            "directly, so together they are one linear layer."
        )
        edits = {layer.data: following(layer.data, ops.tanh) for layer, _ in pairs}
        yield Remedy(cause, "with a tanh between them", setup.edited(edits))
        return
    if not len(net.layers) == len(net.outputs) == 1 or net.unreached:
        return
    (output,), data = net.outputs, net.all_layers()[0].data
    if data in net.data and len(data.shape) == 2:
        zeros = np.zeros(net.one_example(output), output.dtype)
        bias = Node(zeros)
        biased = setup.edited({output: lambda values: applied(output, values) + values[bias]})
        cause = "No bias: the layer gives 0 for inputs of 0, whatever its weights."
        yield Remedy(cause, "with a bias", biased.learning({bias: zeros}))
        cause = "No linear model can fit: these data need a curve, and one layer is straight."
        change = f"with a hidden layer of {HIDDEN_UNITS} tanh units"
        yield Remedy(cause, change, with_hidden_layer(net, setup, data))


def with_hidden_layer(net: Network, setup: Setup, data: Node) -> Setup:
    (output,), random = net.outputs, np.random.default_rng(0)
    in_columns = net.in_columns(output)
    examples, inputs = data.shape[::-1] if in_columns else data.shape
    shapes = [(inputs, HIDDEN_UNITS), (HIDDEN_UNITS,), (HIDDEN_UNITS, size(output) // examples)]
    arrays = [random.normal(0, shape[0] ** -0.5, shape).astype(output.dtype) for shape in shapes]
    w1, b1, w2 = nodes = list(map(Node, arrays))

    def network(values: Values) -> Any:
        x = values[data].T if in_columns else values[data]
        y = (x @ values[w1] + values[b1]).tanh() @ values[w2]
        return (y.T if in_columns else y).reshape(output.shape) + applied(output, values)

    return setup.learning(dict(zip(nodes, arrays))).edited({output: network})


def with_tanh(net: Network, setup: Setup) -> Setup:
    """Each hidden sigmoid, whose slope is at most ¼, becomes a tanh, whose slope reaches 1."""
    hidden = [node for node in net.graph.ops if kind(node) == "sigmoid" and node not in net.tail]
    return setup.edited({node: swapping(node, ops.tanh) for node in hidden})
