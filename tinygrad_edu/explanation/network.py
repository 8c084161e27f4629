"""A graph read as a network: its layers, their units, and the parameters that it leaves out."""

import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine import Array, Node, Shape
from ..nn import Module, Parameter
from ..nn.members import named_members
from ..optim import Optimizer
from ..optim.stepping import number
from .graph import ACTIVATIONS, LAYERS, Graph, kind
from .names import Variables, of_kind, tensors_in
from .values import tensor_of

MOVES = {"reshape", "transpose", "cast", "copy", "assign"}
FLAT = 0.01  # a slope below this passes almost no gradient


class Layer(NamedTuple):
    """A product of some data with a parameter."""

    data: Node
    weight: Node  # as the product got it, which may be transposed
    name: str  # of the parameter
    unit_axis: int  # of the weight


class Group(NamedTuple):
    """Some parameters, and how they are updated."""

    optimizer: Any  # its class
    settings: dict[str, Any]
    nodes: list[Node]


class Network:
    def __init__(self, graph: Graph, names: dict[Node, str], variables: Variables) -> None:
        self.graph, self.names, self.data = graph, names, set(graph.data)
        self.loss: float = graph.values.get(graph.root, np.array(np.nan)).item()

        # The variables will change, so what is needed of them is taken now.
        modules = {
            id(each): [p for _, p in named_members(each, Parameter)]
            for _, each in of_kind(variables, Module)
        }
        models = list(modules.values())
        self.groups: list[Group] = []
        left = set(graph.parameters)
        for _, optimizer in of_kind(variables, Optimizer):
            for group in optimizer.param_groups:
                models.append(group["params"])
                if nodes := [each._node for each in group["params"] if each._node in left]:
                    left -= {*nodes}
                    settings = {key: x for key, x in group.items() if "param" not in key}
                    settings["lr"] = number(group.get("lr"))  # a tensor may change in place
                    self.groups.append(Group(type(optimizer), settings, nodes))

        in_use = [model for model in models if any(p._node in graph.tracked for p in model)]
        members = {id(parameter) for model in in_use for parameter in model}
        members |= {id(tensor_of(node)) for node in graph.parameters}
        # Another model of the same name, as from an earlier cell, is not worth a mention.
        held = [(path, modules.get(id(x), [x])) for path, x in variables]
        taken = {path for path, model in held if not members.isdisjoint(map(id, model))}
        hidden = {id(each) for path, model in held if path in taken for each in model}
        self.unreached: list[str] = []  # parameters of this model
        self.bystanders: list[str] = []  # parameters that may belong to another
        for name, tensor in tensors_in(variables, graph):
            node = tensor._node
            if node.tracked and node not in graph.tracked and not node.op:
                if id(tensor) in members:
                    self.unreached.append(name)
                elif id(tensor) not in hidden:
                    self.bystanders.append(name)

        # When the parameters were made, when one last changed, and when one last got a gradient.
        self.made = max(node.time for node in graph.parameters)
        self.changed = max(self.made, *(node.memory.written for node in graph.parameters))
        grads = [getattr(tensor_of(node), "_grad", None) for node in graph.parameters]
        times = [max(grad._node.time, grad._added) for grad in grads if grad is not None]
        self.differentiated = max(times, default=0)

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

    @cached_property
    def outputs(self) -> list[Node]:
        """The layers that feed no other."""
        feeding: set[Node] = set()
        for node in reversed(self.graph.ops):
            if node in feeding or node in self.layers:
                feeding.update(self.graph.inputs(node))
        return [node for node in self.layers if node not in feeding and node is not self.graph.root]

    @cached_property
    def tail(self) -> list[Node]:
        """The ops that lead from there to the loss."""
        return self.downstream(self.outputs)

    def downstream(self, nodes: Iterable[Node]) -> list[Node]:
        reached, found = set(nodes), []
        for node in self.graph.ops:
            if not reached.isdisjoint(self.graph.inputs(node)):
                reached.add(node)
                found.append(node)
        return found

    @cached_property
    def dropouts(self) -> dict[Node, float]:
        """Each factor that is 0 for a share p of its elements and 1 / (1 − p) elsewhere, with p."""
        found = {}
        for mask in [node.inputs[1] for node in self.graph.ops if kind(node) == "multiply"]:
            if type(mask) is Node and mask in self.data and mask in self.graph.values:
                x = self.graph.values[mask]
                share = 1 - 1 / float(high := x.max(initial=1))
                if share and np.isin(x, [0, high]).all() and abs((x == 0).mean() - share) < 0.2:
                    found[mask] = share
        return found

    def derived_data(self) -> list[Node]:
        """Inputs that were computed from the weights without a gradient, such as a mask."""
        memories = {node.memory for node in self.graph.tracked}

        def is_derived(x: Any) -> bool:
            if type(x) is not Node:
                return type(x) is weakref.ref  # as an origin holds an op's result
            return x.memory in memories or bool(x.origin and any(map(is_derived, x.origin.inputs)))

        return list(filter(is_derived, self.graph.data))

    def in_columns(self, layer: Node) -> bool:
        """Whether each example is a column, as in W @ x."""
        return layer in self.layers and self.layers[layer][0].weight is layer.inputs[0]

    def one_example(self, layer: Node) -> Shape:
        """The shape of a layer's result, with a 1 for each axis but that of its units."""
        units = self._unit_axis(layer, len(layer.shape)) % max(1, len(layer.shape))
        has_units = len(self.layers[layer][0].weight.shape) > 1
        return tuple(n if has_units and i == units else 1 for i, n in enumerate(layer.shape))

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
                axis = self._unit_axis(self.before_bias(node.inputs[0]), len(node.shape))
                yield node, by_unit(np.atleast_1d(slope < FLAT), axis)

    def _unit_axis(self, layer: Node, dimensions: int) -> int:
        if dimensions < 2 or (self.in_columns(layer) and dimensions == 2):
            return 0
        return 1 if dimensions == 4 or kind(layer) == "convolution" else -1


def by_unit(array: Array, axis: int) -> Array:
    return np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
