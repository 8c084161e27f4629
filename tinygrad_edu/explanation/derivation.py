"""A graph's forward and backward pass, run on symbols by the ordinary ops and rules."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .. import ops
from ..engine import Node, Op, Patch, fit
from ..ops.convolution import Slide
from ..ops.normalization import batch_norm, layer_norm
from .expressions import Expression, Keyword, make, mapped
from .graph import LAYERS, Graph, kind, sources
from .lines import Name
from .simplify import full, simplified
from .symbols import PRIMITIVES, SAME_AS, WRITTEN_OUT, Symbol, traced, unwrapped, wrapped

EXPANDED = {*SAME_AS, *WRITTEN_OUT, *PRIMITIVES}  # other ops are shown by name
# These ops mostly move numbers about for speed, so each of them and of their rules is one step.
FUSED = {f"{ops.__name__}.{topic}" for topic in ("convolution", "pooling", "recurrent")}
# The rules of these read as one step too, but the source has them in full.
INTRICATE = {layer_norm, batch_norm}


class Derivation:
    """The expressions for a whole graph, and what to call each of them if it needs a name.

    `names` has a name for every node. Those of the `named` nodes are the learner's own, so the
    formulas use them without defining them.
    """

    def __init__(self, graph: Graph, names: dict[Node, str], named: set[Node]) -> None:
        self.graph, self.names, self.named = graph, names, named
        self.values: dict[Node, Expression] = {}
        self.inputs: list[Expression] = []
        self.labels: dict[Expression, Name] = {}
        self.given: set[Expression] = set()  # the values that the learner has named
        self.deltas: set[Expression] = set()  # the gradients that enter a layer's products
        # What backward() takes into account, and no formula can.
        self.problems = [f"a hook can change the gradient of {names[n]!r}" for n in graph.hooked]
        for node in graph.changed:
            self.problems.append(f"{names[node]!r} was changed in place without being recorded")

        self._table: dict[Any, Any] = {}
        for node in [*graph.data, *graph.parameters, *graph.ops]:
            self._value(node)
        self.forward_end = len(self._table)
        self.gradients = self._differentiate()  # of the leaves
        for leaf, grad in self.gradients.items():
            self.labels.setdefault(grad, Name(names[leaf], "grad"))

    def _value(self, node: Any) -> Any:
        """A node's expression, once those of its tracked inputs are known."""
        if not isinstance(node, Node):
            return node
        if node not in self.values:
            name = Name(self.names[node])
            if self.graph.inputs(node):
                x = forward(node, list(map(self._value, node.inputs)))
            elif (difference := self.graph.differences.get(node)) and node not in self.named:
                x = simplified(np.subtract, *map(self._value, difference))
            else:
                self.inputs.append(x := given(name, node, self._table))
            self.values[node] = x
            if node in self.named and x.kind != "full" and x not in self.given:
                self.given.add(x)
                if x.kind != "input":
                    self.labels[x], x.opaque = name, True
            self.labels.setdefault(x, name)
        return self.values[node]

    def _differentiate(self) -> dict[Node, Expression]:
        """The backward pass. Unlike the engine's, it goes on when a rule needs real numbers."""
        graph = self.graph
        activated = {node.edges[0][1]: node for node in graph.ops if is_activation(node)}
        settled = {*self.given, *self.inputs}  # no other name would be better
        pending = {graph.root: full(1, graph.root.shape, self.values[graph.root])}
        for node in reversed(graph.ops):
            grad, is_layer = pending.pop(node), kind(node) in LAYERS
            # δ_h is the gradient at layer h's weighted sum, which comes before any activation.
            name = Name(self.names[node], "delta" if is_weighted_sum(node) else "grad")
            if node in activated and graph.branches[node] == 1 and node not in self.named:
                name = Name(self.names[activated[node]], "delta")
            if (name.role == "delta" or node in self.named) and grad not in settled:
                self.labels[grad] = name
                settled.add(grad)
            elif self.labels[self.values[node]].text == name.text:  # a copy has no name to lend
                self.labels.setdefault(grad, name)
            if grad.kind not in ("full", "spread") and (is_layer or len(node.edges) > 1):
                grad.opaque = True
                if is_layer:
                    self.deltas.add(grad)

            values = [*map(self._value, node.inputs), self.values[node], grad]
            terms: dict[str, Any] = {}
            for position, source in node.edges:
                total = backward(node, position, values, terms)
                if source in pending:
                    total = simplified(np.add, pending.pop(source), total)
                pending[source] = total
        return pending


def is_activation(node: Node) -> bool:
    by_name = node.op is ops.tanh or node.op not in EXPANDED
    return by_name and [source.shape for source in sources(node)] == [node.shape]


def is_weighted_sum(node: Node) -> bool:
    with_bias = node.op is ops.add and any(kind(source) in LAYERS for source in sources(node))
    return with_bias or kind(node) in LAYERS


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
    if op.__module__ in FUSED or type(op) is not Op:  # the latter is an autograd.Function
        return make("step", (op.name, *worth_showing(op, args)), node.shape, node.dtype, tag=node)
    # A user's op may be random, so two equal calls need not have one value.
    return make("op", (op, *args), node.shape, node.dtype, tag=op.guarded and node)


def backward(node: Node, position: int, values: list[Any], terms: dict[str, Any]) -> Any:
    """An input's gradient, from `values`: the node's arguments, its result and its gradient."""
    op, source, grad = node.op, node.inputs[position], values[-1]
    assert op is not None

    def run() -> Any:
        shared = {} if op.guarded else terms  # a user's rule may write to what it gets
        *given, symbol = mapped(wrapped, values)
        part = op.rule_at(position).run(given, symbol, shared, position)
        return ops.scatter(part.values, source.shape, *part.key) if type(part) is Patch else part

    part = None if op.__module__ in FUSED else traced(run, grad, repeat=op.guarded)
    exact = part and fit(Symbol(part), node, position).expression
    if exact and op not in INTRICATE:
        return exact
    title, parameter = f"{op.name}_backward", op.parameter_at(position)
    if len(node.edges) > 1 and parameter != "x":
        title += f"_{position - len(op.parameters) if parameter == op.variadic else parameter}"
    read = worth_showing(op, [values[index] for index in read_by(node, position)])
    step = make("step", (title, grad, *read), source.shape, source.dtype, tag=node)
    return make("reads_as", (step, exact), source.shape, source.dtype) if exact else step


def read_by(node: Node, position: int) -> list[int]:
    """Where the values that an input's rule reads are, among the arguments and then the result."""
    assert node.op is not None
    names = node.value_names()
    reads = node.op.rule_at(position).reads if type(node.op) is Op else names[:-1]
    return [index for index, name in enumerate(names) if name in reads]


def worth_showing(op: Op, args: Iterable[Any]) -> Iterator[Any]:
    """The arguments of a named step, without the bookkeeping that would bury the maths."""
    for arg in args:
        if type(arg) is tuple and arg and type(arg[0]) is Slide:
            for field, usual in {"kernel": 0, "stride": 1, "padding": 0, "dilation": 1}.items():
                sizes = tuple(getattr(slide, field) for slide in arg)
                if set(sizes) != {usual}:
                    yield Keyword((field, sizes if len(set(sizes)) > 1 else sizes[0]))
        elif op.__module__ in FUSED or op in INTRICATE:
            if not isinstance(arg, int | float | None):
                yield arg
        elif not (type(arg) is str and arg == op.name):  # a Function is its own first argument
            yield arg
