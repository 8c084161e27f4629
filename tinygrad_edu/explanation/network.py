"""A graph read as a network: its layers, their units, and the parameters that it leaves out."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine import Array, Node
from ..nn import Module, Parameter
from ..nn.members import named_members
from ..optim import SGD, Optimizer
from .graph import ACTIVATIONS, LAYERS, Graph, kind
from .names import Variables, of_kind, tensors_in

MOVES = {"reshape", "transpose", "cast", "copy", "assign"}
FLAT = 0.01  # a slope below this passes almost no gradient


class Layer(NamedTuple):
    """A product of some data with a parameter."""

    data: Node
    weight: Node  # as the product got it, which may be transposed
    name: str  # of the parameter
    unit_axis: int  # of the weight


class Network:
    def __init__(self, graph: Graph, names: dict[Node, str], variables: Variables) -> None:
        self.graph, self.names = graph, names
        self.loss: float = graph.values.get(graph.root, np.array(np.nan)).item()

        # The variables will change, so what is needed of them is taken now.
        self.rates: dict[Node, float] = {}  # for the parameters that SGD updates
        models = [
            [p for _, p in named_members(each, Parameter)] for _, each in of_kind(variables, Module)
        ]
        for _, optimizer in of_kind(variables, Optimizer):
            for group in optimizer.param_groups:
                models.append(group["params"])
                if isinstance(optimizer, SGD):
                    self.rates |= {each._node: float(group["lr"]) for each in group["params"]}
        in_use = [model for model in models if any(p._node in graph.tracked for p in model)]
        members = {id(parameter) for model in in_use for parameter in model}
        self.unreached: list[str] = []  # parameters of this model
        self.bystanders: list[str] = []  # parameters that may belong to another
        for name, tensor in tensors_in(variables, graph):
            node = tensor._node
            if tensor._node.tracked and node not in graph.tracked and not node.op:
                (self.unreached if id(tensor) in members else self.bystanders).append(name)

    @cached_property
    def layers(self) -> dict[Node, list[Layer]]:
        """The layers that each node computes. A recurrent cell has two."""
        found: dict[Node, list[Layer]] = {}
        parameters = set(self.graph.parameters)
        for node in self.graph.ops:
            for left, right in LAYERS.get(kind(node), []):
                data, weight = node.inputs[left], node.inputs[right]
                axis = -1 if kind(node) == "matmul" else 0
                if self.unmoved(weight) not in parameters:  # as in W @ x
                    data, weight, axis = weight, data, 0
                if (parameter := self.unmoved(weight)) in parameters:
                    layer = Layer(data, weight, self.names[parameter], axis)
                    found.setdefault(node, []).append(layer)
        return found

    def all_layers(self) -> list[Layer]:
        return [layer for layers in self.layers.values() for layer in layers]

    def unmoved(self, node: Node) -> Node:
        """What this value was before it was reshaped or copied."""
        while kind(node) in MOVES and self.graph.inputs(node):
            node = node.inputs[0]
        return node

    def before_bias(self, node: Node) -> Node:
        """What this value was before that, and before a bias was added."""
        while kind(node := self.unmoved(node)) in ("add", "subtract"):
            computed = [each for each in self.graph.inputs(node) if self.unmoved(each).op]
            if len(computed) != 1:
                break
            node = computed[0]
        return node

    def flatness(self) -> Iterator[tuple[Node, Array]]:
        """For each activation, where its own rule gives it no slope, with a row for each unit."""
        for node in self.graph.ops:
            out = self.graph.values.get(node)
            if node.op and kind(node) in ACTIVATIONS and out is not None and out.size:
                given, rule = self.graph.values.get(node.inputs[0]), node.op.rules[0]
                slope = rule.function(*rule.pick([given, out, np.ones_like(out)]))
                yield node, by_unit(np.atleast_1d(slope < FLAT), self._unit_axis(node))

    def _unit_axis(self, activation: Node) -> int:
        layer, dimensions = self.before_bias(activation.inputs[0]), len(activation.shape)
        in_columns = (
            layer in self.layers and self.layers[layer][0].weight is layer.inputs[0]
        )  # W @ x
        if dimensions < 2 or (in_columns and dimensions == 2):
            return 0
        return 1 if dimensions == 4 or kind(layer) == "convolution" else -1


def by_unit(array: Array, axis: int) -> Array:
    return np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
