"""A graph's gradients as formulas, found by running its ordinary rules on symbols.

expressions.py  calls that have a shape and no numbers
symbols.py      expressions that act like arrays, so that ops and rules run on them
simplify.py     folding constants and cancelling, as each expression is made
lines.py        which terms get a name
notation.py     printing as Unicode and LaTeX
source.py       printing as NumPy code
"""

from collections import Counter
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import ops
from ..engine import Node, Patch, fit, history
from .expressions import Expression, make, mapped
from .lines import Layout, Name
from .notation import Latex, Unicode
from .simplify import full, simplified
from .source import numpy_source, refuse
from .symbols import PRIMITIVES, SAME_AS, WRITTEN_OUT, Symbol, traced, unwrapped, wrapped

CHEAP = {"add", "subtract", "transpose", "full"}  # y − t and hᵀ are clearer than any name


class Derivation:
    """The gradients of `root`, from the graph's structure alone.

    `names` has a name for every node. Those of the `named` nodes are the learner's own, so the
    formulas use them without defining them.
    """

    def __init__(self, root: Node, names: dict[Node, str], named: set[Node]) -> None:
        self.root, self.names, self.named = root, names, named
        short = len(names[root]) == 1 or any(name == "L" for name in names.values())
        self.loss = names[root] if short else "L"

    @cached_property
    def _trace(self) -> "Trace":
        return Trace(self.root, self.names, self.named)

    def formulas(self) -> str:
        """One equation for each gradient and each term that several of them share."""
        return self._print(Unicode)

    def latex(self) -> str:
        """The same equations as an `aligned` environment, to go between $$ and $$."""
        return self._print(Latex)

    def numpy_source(self) -> str:
        """The same equations as a function of the leaves that returns the loss and gradients."""
        trace = self._trace
        for problem in trace.problems:
            refuse(problem)
        gradients = {self.names[leaf]: gradient for leaf, gradient in trace.results.items()}
        loss = trace.values[self.root]
        return numpy_source(trace.inputs, loss, gradients, trace.labels, trace.given | trace.deltas)

    def forward_text(self, node: Node) -> str:
        """What one node computes, in its inputs' names."""
        return self._alone(forward(node, self._arguments(node, {})))

    def rule_text(self, node: Node, position: int) -> str:
        """What one rule returns, before the engine sums over any broadcast."""
        table: dict[Any, Any] = {}
        arguments, out = self._arguments(node, table), given(Name(self.names[node]), node, table)
        grad = given(Name(self.names[node], "grad"), node, table)
        grad = full(1, node.shape, out) if node is self.root else grad
        return self._alone(backward(node, position, [*arguments, out, grad], {}, fitted=False))

    def _arguments(self, node: Node, table: dict[Any, Any]) -> list[Any]:
        return [
            given(Name(self.names[each]), each, table) if isinstance(each, Node) else each
            for each in node.inputs
        ]

    def _alone(self, result: Expression) -> str:
        inputs = [x for x in result.table.values() if getattr(x, "kind", None) == "input"]
        layout = Layout([result], shown, {x: x.args[0] for x in inputs}, cheap=CHEAP)
        printer = Unicode(layout, self.loss)
        terms = [x for x in layout.order if x in layout.lines]
        where = ", ".join(f"{printer.text(x)} = {printer.definitions[x]}" for x in terms)
        return printer.text(result) + (where and f", where {where}")

    def _print(self, notation: type[Unicode]) -> str:
        trace, layout = self._trace, self._layout
        printer = notation(layout, self.loss)
        leaves: dict[Expression, list[Node]] = {}
        for leaf, gradient in trace.results.items():
            leaves.setdefault(shown(gradient), []).append(leaf)
        equations = []
        for x in sorted(layout.order, key=lambda x: x.serial >= trace.forward_end):
            if x in layout.lines:
                equations.append((printer.text(x), printer.definitions[x]))
            for name in (Name(self.names[leaf], "grad") for leaf in leaves.get(x, [])):
                if name != layout.names.get(x):
                    equations.append((printer.name(name), printer.text(x)))
        notes = [f"Not shown: {problem}." for problem in trace.problems]
        if any(part.kind == "reads_as" and part.args[2:] for part in trace.all_expressions()):
            notes.append("Not shown: a tiny floor under a divisor, which acts only at saturation.")
        if self.root.shape:
            notes.append(f"{self.loss} is the sum of the result's elements.")
        return printer.document(equations, notes)

    @cached_property
    def _layout(self) -> Layout:
        trace, results = self._trace, list(self._trace.results.values())
        plan = partial(Layout, resolve=shown, names=trace.labels, given=trace.given, cheap=CHEAP)
        deltas = {x for x in trace.deltas if x.kind not in CHEAP or x.size > 3}
        layout = plan(results, wanted=deltas)
        # δ_a1 means nothing until a1 has been defined.
        about = {layout.names[x].text for x in layout.lines if layout.names[x].role}
        subjects = [x for node, x in trace.values.items() if node.op and self.names[node] in about]
        if all(shown(x) in layout.names for x in subjects):
            return layout
        return plan([*subjects, *results], wanted={*deltas, *subjects})


class Trace:
    """A whole graph's forward and backward pass, as expressions."""

    def __init__(self, root: Node, names: dict[Node, str], named: set[Node]) -> None:
        self.names, self.named = names, named
        self.table: dict[Any, Any] = {}
        self.values: dict[Node, Expression] = {}
        self.inputs: list[Expression] = []
        self.labels: dict[Expression, Name] = {}  # what to call a term, should it need a name
        self.given: set[Expression] = set()  # the values that the learner has named
        self.deltas: set[Expression] = set()  # the gradients that enter a layer's products
        self.results: dict[Node, Expression] = {}  # for each tracked leaf, its gradient
        nodes = history([root])
        self.problems = problems(nodes, names)
        tracked = set(nodes)
        for node in nodes:
            for source in node.inputs:
                if isinstance(source, Node) and source not in tracked:
                    self.value(source)
        for node in nodes:
            self.value(node)
        self.forward_end = len(self.table)
        self.differentiate(nodes, root)

    def all_expressions(self) -> list[Expression]:
        return [x for x in self.table.values() if type(x) is Expression]

    def value(self, node: Any) -> Any:
        """A node's expression, once those of its tracked inputs are known."""
        if not isinstance(node, Node):
            return node
        if node not in self.values:
            name = Name(self.names.get(node, ""))
            if node.op and all(source in self.values for _, source in node.edges):
                x = forward(node, list(map(self.value, node.inputs)))
            elif difference := self.difference(node):
                x = simplified(np.subtract, difference[0], self.value(difference[1]))
            else:
                self.inputs.append(x := given(name, node, self.table))
            self.values[node] = x
            if node in self.named and x.kind not in ("input", "full") and x not in self.given:
                self.labels[x], x.opaque = name, True
                self.given.add(x)
            self.labels.setdefault(x, name)
        return self.values[node]

    def difference(self, node: Node) -> Any:
        """For an untracked 1 − t, which no node records: 1 and t, if neither has changed since."""
        number, source = (node.terms or {}).get("difference", (None, None))
        if source not in self.names or node in self.named or source.dtype != node.dtype:
            return None
        changed = max(source.time, source.memory.written, node.memory.written) > node.time
        return None if changed else (number, source)

    def differentiate(self, nodes: list[Node], root: Node) -> None:
        """The engine's backward pass, except that a rule that fails becomes one named step."""
        uses = Counter(source for node in nodes for _, source in node.edges)
        feeds = {node.edges[0][1]: node for node in nodes if is_activation(node)}
        pending = {root: full(1, root.shape, self.values[root])}
        for node in reversed(nodes):
            if not node.op:
                continue
            grad = pending.pop(node)
            if node in feeds and uses[node] == 1 and node not in self.named:
                self.labels.setdefault(grad, Name(self.names[feeds[node]], "delta"))
            role = "grad" if is_activation(node) else "delta"
            self.labels.setdefault(grad, Name(self.names[node], role))
            is_layer = node.op in (ops.matmul, ops.linear)
            if grad.kind not in ("full", "spread") and (is_layer or len(node.edges) > 1):
                grad.opaque = True
                self.deltas |= {grad} if is_layer else set()

            values, terms = [*map(self.value, node.inputs), self.values[node], grad], {}
            for position, source in node.edges:
                part = backward(node, position, values, terms, fitted=True)
                pending[source] = (
                    simplified(np.add, pending[source], part) if source in pending else part
                )
                uses[source] -= source.op is None
                if not uses[source]:
                    self.results[source] = pending[source]
        self.results = self.results or pending
        for leaf, grad in self.results.items():
            self.labels.setdefault(grad, Name(self.names[leaf], "grad"))


def is_activation(node: Node) -> bool:
    return (
        node.op is not None
        and len(node.edges) == 1
        and node.op not in LINEAR
        and (
            sum(isinstance(each, Node) for each in node.inputs) == 1
            and node.edges[0][1].shape == node.shape
        )
    )


LINEAR = {ops.add, ops.subtract, ops.multiply, ops.divide, ops.negative, ops.copy, ops.assign}


def problems(nodes: list[Node], names: dict[Node, str]) -> list[str]:
    """What backward() takes into account, but the graph's structure does not show."""
    found = [f"a hook can change the gradient of {names[node]!r}" for node in nodes if node.hooks]
    first_use: dict[Node, int] = {}
    for node in nodes:
        for source in node.inputs:
            if isinstance(source, Node) and node.op not in (ops.put, ops.assign):
                since = source.time if source.op else first_use.setdefault(source, node.time)
                if since < source.memory.written < node.time:
                    found.append(f"{names[source]!r} was changed in place without being recorded")
    return list(dict.fromkeys(found))


def given(name: Name, like: Node, table: dict[Any, Any]) -> Any:
    return make("input", (name,), like.shape, like.dtype, table)


def shown(x: Expression) -> Any:
    return x.args[0] if x.kind == "reads_as" else x


def forward(node: Node, arguments: list[Any]) -> Any:
    """A node's value, as an expression of its arguments."""
    op, args = node.op, mapped(unwrapped, tuple(arguments))
    assert op is not None
    if op in PRIMITIVES and op not in (ops.spread, ops.cast):
        return make(op.name, args, node.shape, node.dtype)  # a mask's count is only known here
    if op in SAME_AS or op in WRITTEN_OUT or op in PRIMITIVES:
        like = args[node.edges[0][0]]
        x = traced(lambda: op.apply(mapped(wrapped, args)), like, repeat=False)
        if x and (x.shape, x.dtype) == (node.shape, node.dtype):
            return x
    return make("op", (op, *args), node.shape, node.dtype)


def backward(node: Node, position: int, values: list[Any], terms: Any, fitted: bool) -> Any:
    """What a rule makes of `values`: the node's arguments, its result and its gradient."""
    op, source, grad = node.op, node.inputs[position], values[-1]
    assert op is not None
    rule = op.rule_at(position)

    def run() -> Any:
        part = rule.run(mapped(wrapped, values), terms, position)
        return ops.scatter(part.values, source.shape, *part.key) if type(part) is Patch else part

    if part := traced(run, grad, op.guarded):
        return unwrapped(fit(Symbol(part), node, position)) if fitted else part
    title = f"{op.name}_backward"
    if len(node.edges) > 1:
        title += f"_{op.parameter_at(position) if position < len(op.parameters) else position}"
    read = [values[i] for i, each in enumerate(node.inputs) if isinstance(each, Node)]
    return make("step", (title, grad, *read), source.shape, source.dtype)
