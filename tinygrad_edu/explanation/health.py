"""The health report: a table of gradients, a table of activations, and the likely causes."""

import math
import textwrap
from collections.abc import Iterator

import numpy as np

from .causes import FAULTS
from .diagnosis import Diagnosis
from .graph import kind
from .network import Network
from .text import cut, norm, width


@np.errstate(all="ignore")
def report(net: Network) -> str:
    graph = net.graph
    diagnosis = Diagnosis(net)
    findings = [*(finding for fault in FAULTS for finding in fault(net)), *diagnosis.causes]
    findings = cut([f"* {finding}" for finding in findings], 12)
    verdict = "Likely causes:" if findings else "The structure shows no fault."
    if diagnosis.is_complete and not findings:
        verdict = "No known cause of not learning was found."
    paragraphs = [*graph.notes(net.names), *diagnosis.notes, verdict, *findings]
    if net.bystanders:
        paragraphs.append(
            f"The loss does not reach {', '.join(cut(net.bystanders, 6))}. If that is part of "
            "this model, look for a detach(), .data or no_grad()."
        )
    blocks = (
        [f"The loss is {net.loss:.4g}{diagnosis.standing}."] if graph.root in graph.values else []
    )
    blocks += [table(parameter_rows(net)), table(activation_rows(net))]
    blocks += [textwrap.fill(p, 80, subsequent_indent="  " * (p[0] == "*")) for p in paragraphs]
    return "\n\n".join(filter(None, blocks))


def parameter_rows(net: Network) -> Iterator[list[str]]:
    graph = net.graph
    heading = ".grad norm" if graph.obstacle else "gradient norm"
    yield ["parameter", "shape", "norm", heading, "ratio"]
    for node in graph.parameters:
        size = norm(graph.values.get(node))
        slope = norm(graph.gradients.get(node, graph.stored.get(node)))
        figures = (size, slope, slope / size if size else math.nan)
        cells = ["-" if math.isnan(each) else f"{each:.3g}" for each in figures]
        yield [net.names[node], str(node.shape), *cells]


def activation_rows(net: Network) -> Iterator[list[str]]:
    yield ["activation", "function", "units", "flat units", "flat values"]
    for node, flat in net.flatness():
        shares = [f"{flat.all(axis=1).mean():.0%}", f"{flat.mean():.0%}"]
        yield [net.names[node], kind(node), str(len(flat)), *shares]


def table(rows: Iterator[list[str]]) -> str:
    cells = list(rows)
    widths = [max(map(width, column)) + 3 for column in zip(*cells)]
    lines = ["".join(c + " " * (w - width(c)) for c, w in zip(row, widths)) for row in cells]
    return "\n".join(cut([line.rstrip() for line in lines], 40)) if len(cells) > 1 else ""
