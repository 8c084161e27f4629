"""A graph's forward and backward pass, run on symbols by the ordinary ops and rules."""

from collections import Counter
from typing import Any

import numpy as np

from .. import ops
from ..engine import Node, Patch, fit
from .expressions import Expression, make, mapped
from .graph import sources
from .lines import Name
from .simplify import full, simplified
from .symbols import FUSED, PRIMITIVES, SAME_AS, WRITTEN_OUT, Symbol, traced, unwrapped, wrapped
from .unrecorded import Unrecorded

LAYERS = {ops.matmul, ops.linear}
EXPANDED = {*SAME_AS, *WRITTEN_OUT, *PRIMITIVES}  # other ops are shown by name


class Trace:
    """The expressions for a whole graph, and what to call each of them if it needs a name."""

    def __init__(
        self, nodes: list[Node], names: dict[Node, str], named: set[Node], unrecorded: Unrecorded
    ) -> None:
        self.names, self.named, self.unrecorded = names, named, unrecorded
        self.table: dict[Any, Any] = {}
        self.values: dict[Node, Expression] = {}
        self.gradients: dict[Node, Expression] = {}  # of the leaves, as they become complete
        self.inputs: list[Expression] = []
        self.labels: dict[Expression, Name] = {}
        self.given: set[Expression] = set()  # the values that the learner has named
        self.deltas: set[Expression] = set()  # the gradients that enter a layer's products

        self.root, self.steps = nodes[-1], [node for node in nodes if node.op]
        data = [node for node in unrecorded.users if node not in unrecorded.tracked]
        for node in data + nodes:
            self.value(node)
        self.forward_end = len(self.table)
        self.differentiate(self.root)

    def value(self, node: Any) -> Any:
        """A node's expression, once those of its tracked inputs are known."""
        if not isinstance(node, Node):
            return node
        if node not in self.values:
            name = Name(self.names[node])
            if node.op and node in self.unrecorded.tracked:
                x = forward(node, list(map(self.value, node.inputs)))
            elif (difference := self.unrecorded.differences.get(node)) and node not in self.named:
                x = simplified(np.subtract, *map(self.value, difference))
            else:
                self.inputs.append(x := given(name, node, self.table))
            self.values[node] = x
            if node in self.named and x.kind != "full" and x not in self.given:
                self.given.add(x)
                if x.kind != "input":
                    self.labels[x], x.opaque = name, True
            self.labels.setdefault(x, name)
        return self.values[node]

    def differentiate(self, root: Node) -> None:
        """The backward pass. Unlike the engine's, it goes on when a rule needs real numbers."""
        uses = Counter(source for node in self.steps for _, source in node.edges)
        activated = {node.edges[0][1]: node for node in self.steps if is_activation(node)}
        settled = {*self.given, *self.inputs}  # no other name would be better
        pending = {root: full(1, root.shape, self.values[root])}
        for node in reversed(self.steps):
            grad = pending.pop(node)
            # δ_h is the gradient at layer h's weighted sum, which comes before any activation.
            name = Name(self.names[node], "delta" if is_weighted_sum(node) else "grad")
            if node in activated and uses[node] == 1 and node not in self.named:
                name = Name(self.names[activated[node]], "delta")
            if (name.role == "delta" or node in self.named) and grad not in settled:
                self.labels[grad] = name
                settled.add(grad)
            elif self.labels[self.values[node]].text == name.text:  # a copy has no name to lend
                self.labels.setdefault(grad, name)
            if grad.kind not in ("full", "spread") and (node.op in LAYERS or len(node.edges) > 1):
                grad.opaque = True
                if node.op in LAYERS:
                    self.deltas.add(grad)

            values = [*map(self.value, node.inputs), self.values[node], grad]
            terms: dict[str, Any] = {}
            for position, source in node.edges:
                total = backward(node, position, values, terms)
                if source in pending:
                    total = simplified(np.add, pending.pop(source), total)
                pending[source] = total
        self.gradients = pending
        for leaf, grad in pending.items():
            self.labels.setdefault(grad, Name(self.names[leaf], "grad"))


def is_activation(node: Node) -> bool:
    by_name = node.op is ops.tanh or node.op not in EXPANDED
    return by_name and [source.shape for source in sources(node)] == [node.shape]


def is_weighted_sum(node: Node) -> bool:
    with_bias = node.op is ops.add and any(source.op in LAYERS for source in sources(node))
    return with_bias or node.op in LAYERS


def given(name: Name, like: Node, table: dict[Any, Any]) -> Any:
    return make("input", (name,), like.shape, like.dtype, table)


def forward(node: Node, arguments: list[Any]) -> Any:
    """A node's value, as an expression of its arguments."""
    op, args = node.op, mapped(unwrapped, tuple(arguments))
    assert op is not None
    if op in EXPANDED:
        x = traced(lambda: op(*mapped(wrapped, args)), args[node.edges[0][0]], repeat=False)
        if x and (x.shape, x.dtype) == (node.shape, node.dtype):
            return x
    if op is ops.index:  # by a mask, whose count only the node knows
        return make("index", args, node.shape, node.dtype)
    return make("op", (op, *args), node.shape, node.dtype)


def backward(node: Node, position: int, values: list[Any], terms: dict[str, Any]) -> Any:
    """An input's gradient, from `values`: the node's arguments, its result and its gradient."""
    op, source, grad = node.op, node.inputs[position], values[-1]
    assert op is not None

    def run() -> Any:
        shared = {} if op.guarded else terms  # a user's rule may write to what it gets
        part = op.rule_at(position).run(mapped(wrapped, values), shared, position)
        return ops.scatter(part.values, source.shape, *part.key) if type(part) is Patch else part

    if op.__module__ not in FUSED and (part := traced(run, grad, repeat=op.guarded)):
        return fit(Symbol(part), node, position).expression
    title = f"{op.name}_backward"
    if len(node.edges) > 1:
        extra = position - len(op.parameters)
        title += f"_{op.parameter_at(position) if extra < 0 else extra}"
    read = [value for value, each in zip(values, node.inputs) if isinstance(each, Node)]
    return make("step", (title, grad, *read), source.shape, source.dtype)
