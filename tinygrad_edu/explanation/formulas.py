"""The equations for a whole graph's gradients, or the formula for one node or one rule."""

from functools import partial
from typing import Any

from ..engine import Node
from ..nested import mapped
from ..symbolic.expressions import Expression
from ..symbolic.simplify import full
from ..symbolic.symbols import symbol_of
from .derivation import Derivation, backward, forward, given
from .lines import Layout, Name
from .names import loss_letter
from .notation import Unicode

CHEAP = {"add", "subtract", "transpose", "full", "cast"}  # y − t and hᵀ are clearer than any name


def formulas(derivation: Derivation, notation: type[Unicode] = Unicode) -> str:
    """One equation for each gradient, and for each term that several of them share."""
    names, layout = derivation.names, lay_out(derivation)
    printer = notation(layout, loss_letter(derivation.graph, names))
    leaves: dict[Expression, list[Node]] = {}
    for leaf, gradient in derivation.gradients.items():
        leaves.setdefault(shown(gradient), []).append(leaf)
    equations = []
    for x in sorted(layout.order, key=lambda x: x.serial >= derivation.forward_end):
        if x in layout.lines:
            equations.append((printer.text(x), printer.definitions[x]))
        for name in (Name(names[leaf], "grad") for leaf in leaves.get(x, [])):
            if name != layout.names.get(x):
                equations.append((printer.name(name), printer.text(x)))
    notes = [f"Not shown: {problem}." for problem in derivation.problems]
    used = (part for x in layout.order if x not in layout.given for part in x.parts)
    if any(x.kind == "reads_as" and x.args[2:] for x in [*used, *derivation.gradients.values()]):
        notes.append("Not shown: a tiny floor under a divisor, which acts only at saturation.")
    return printer.document(equations, notes)


def lay_out(derivation: Derivation) -> Layout:
    plan = partial(
        Layout, resolve=shown, names=derivation.labels, given=derivation.given, cheap=CHEAP
    )
    results = list(derivation.gradients.values())
    layout = plan(results, wanted=derivation.deltas)
    # δ_a1 means nothing until a1 has been defined.
    about = {layout.names[x].text for x in layout.lines if layout.names[x].role}
    subjects = [derivation.values[n] for n in derivation.graph.ops if derivation.names[n] in about]
    if all(shown(x) in layout.names for x in subjects):
        return layout
    return plan([*subjects, *results], wanted={*derivation.deltas, *subjects})


def shown(x: Expression) -> Any:
    return x.args[0] if x.kind == "reads_as" else x


def forward_text(node: Node, names: dict[Node, str]) -> str:
    """What one node computes, in its inputs' names."""
    return one_line(forward(node, inputs(node.inputs, names, {})), loss="")


def rule_text(node: Node, position: int, names: dict[Node, str], loss: str, is_loss: bool) -> str:
    """What one rule gives an input, summed over any broadcast."""
    table: dict[Any, Any] = {}
    values = inputs([*node.inputs, node], names, table)
    grad = given(Name(names[node], "grad"), node, table)
    grad = full(1, node.shape, grad) if is_loss else grad
    values.append(grad)
    return one_line(backward(node, position, values, mapped(symbol_of, values)), loss)


def inputs(args: list[Any], names: dict[Node, str], table: dict[Any, Any]) -> list[Any]:
    return [given(Name(names[arg]), arg, table) if isinstance(arg, Node) else arg for arg in args]


def one_line(result: Expression, loss: str) -> str:
    names = {x: x.args[0] for x in result.table.values() if getattr(x, "kind", None) == "input"}
    layout = Layout([result], shown, names, cheap=CHEAP)
    printer = Unicode(layout, loss)
    terms = [x for x in layout.order if x in layout.lines]
    where = ", ".join(f"{printer.text(x)} = {printer.definitions[x]}" for x in terms)
    return printer.text(result) + (where and f", where {where}")
