"""A graph's gradients as formulas, found by running its ordinary rules on symbols.

expressions.py  calls that have a shape and no numbers
symbols.py      expressions that act like arrays, so that ops and rules run on them
simplify.py     folding constants and cancelling, as each expression is made
tracing.py      the two passes over a graph, on symbols
unrecorded.py   hooks and writes, which no op shows
lines.py        which terms get a name
notation.py     printing as Unicode and LaTeX
source.py       printing as NumPy code
"""

from functools import cached_property, partial
from typing import Any

from ..engine import Node, history
from .expressions import Expression
from .lines import Layout, Name
from .notation import Latex, Unicode
from .simplify import full
from .source import numpy_source
from .tracing import Trace, backward, forward, given
from .unrecorded import Unrecorded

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
        self._nodes = history([root])
        self._unrecorded = Unrecorded(self._nodes, names)

    @cached_property
    def _trace(self) -> Trace:
        return Trace(self._nodes, self.names, self.named, self._unrecorded)

    def formulas(self) -> str:
        """One equation for each gradient and each term that several of them share."""
        return self._print(Unicode)

    def latex(self) -> str:
        """The same equations as an `aligned` environment, to go between $$ and $$."""
        return self._print(Latex)

    def numpy_source(self) -> str:
        """The same equations as a function of the leaves that returns the loss and gradients."""
        return numpy_source(self._trace)

    def forward_text(self, node: Node) -> str:
        """What one node computes, in its inputs' names."""
        return self._alone(forward(node, self._arguments(node, {})))

    def rule_text(self, node: Node, position: int) -> str:
        """What one rule gives an input, summed over any broadcast."""
        table: dict[Any, Any] = {}
        arguments, out = self._arguments(node, table), given(Name(self.names[node]), node, table)
        grad = given(Name(self.names[node], "grad"), node, table)
        grad = full(1, node.shape, out) if node is self.root else grad
        return self._alone(backward(node, position, [*arguments, out, grad], {}))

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
        for leaf, gradient in trace.gradients.items():
            leaves.setdefault(shown(gradient), []).append(leaf)
        equations = []
        for x in sorted(layout.order, key=lambda x: x.serial >= trace.forward_end):
            if x in layout.lines:
                equations.append((printer.text(x), printer.definitions[x]))
            for name in (Name(self.names[leaf], "grad") for leaf in leaves.get(x, [])):
                if name != layout.names.get(x):
                    equations.append((printer.name(name), printer.text(x)))
        notes = [f"Not shown: {problem}." for problem in self._unrecorded.problems]
        used = (part for x in layout.order if x not in layout.given for part in x.parts)
        if any(x.kind == "reads_as" and x.args[2:] for x in [*used, *trace.gradients.values()]):
            notes.append("Not shown: a tiny floor under a divisor, which acts only at saturation.")
        return printer.document(equations, notes)

    @cached_property
    def _layout(self) -> Layout:
        trace, results = self._trace, list(self._trace.gradients.values())
        plan = partial(Layout, resolve=shown, names=trace.labels, given=trace.given, cheap=CHEAP)
        layout = plan(results, wanted=trace.deltas)
        # δ_a1 means nothing until a1 has been defined.
        about = {layout.names[x].text for x in layout.lines if layout.names[x].role}
        subjects = [x for node, x in trace.values.items() if node.op and self.names[node] in about]
        if all(shown(x) in layout.names for x in subjects):
            return layout
        return plan([*subjects, *results], wanted={*trace.deltas, *subjects})


def shown(x: Expression) -> Any:
    return x.args[0] if x.kind == "reads_as" else x
