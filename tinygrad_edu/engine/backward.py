"""The backward pass."""

from collections.abc import Callable, Collection
from heapq import heapify, heappop, heappush
from typing import Any

import numpy as np

from .gradient import Patch, fit
from .memory import clock
from .node import Edge, Node, history
from .value import Array


@np.errstate(all="ignore")
def backpropagate(
    seeds: dict[Node, Array],
    wanted: Collection[Node] | None = None,
    lift: Callable[[Node, list[Edge], Array], list[Any]] | None = None,
    watch: Callable[[Node, int, Array, Array], None] | None = None,
    hooks: bool = True,
) -> tuple[dict[Node, Array], list[Node]]:
    """Carry gradients from the seeds back through the graph. Nothing in the graph changes.

    Returns the gradients of the leaves and of the nodes that are `wanted` or retain theirs, and
    the nodes whose rules ran. With `wanted`, only the rules that lead there run.
    `lift(node, edges, grad)` replaces the arrays that rules get, for higher orders and formulas.
    `watch(node, position, grad, part)` sees what each rule returns.
    """
    useful = None if wanted is None else leading_to(wanted, seeds)
    pending = dict(seeds)  # for each node, the sum of the gradients that have reached it so far
    owned: set[Node] = set()  # the sums whose arrays this pass made, and so may add into
    kept: dict[Node, Array] = {}
    visited = []

    # Every use of a value is younger than the value. So when the youngest waiting node's turn
    # comes, all of its uses have reported, and its gradient is complete.
    queue = [(-node.time, node) for node in seeds if node.op]
    heapify(queue)
    while queue:
        node = heappop(queue)[1]
        grad = pending.pop(node)
        if node.hooks and hooks:
            grad = after_hooks(node, grad, lift)
        if node.owner or (wanted and node in wanted):
            kept[node] = grad
        edges = node.edges
        if useful is not None and not (edges := [edge for edge in edges if edge[1] in useful]):
            continue
        visited.append(node)

        if lift:
            values, terms = lift(node, edges, grad), {}
        else:
            saved = node.values
            if saved is None or clock.last_change > node.time:
                saved = node.saved_values(edges)
            values, terms = [*saved, grad], dict(node.terms) if node.terms else {}

        op: Any = node.op
        for position, source in edges:
            rule = op.by_position.get(position) or op.rule_at(position)
            pick = rule.pick
            part = rule.function(*pick(values)) if pick else rule.run(values, terms, position)
            if part is None:  # an autograd.Function's way to say that there is none
                continue
            if watch:
                watch(node, position, grad, part)
            total = pending.get(source)
            if total is None and source.op:
                heappush(queue, (-source.time, source))

            if type(part) is Patch:
                if total is None:
                    total = np.zeros(source.shape, source.dtype)
                elif source not in owned or type(total) is not np.ndarray:
                    total = np.array(total)
                part.add_to(total)
                owned.add(source)
            else:
                if part.shape != source.shape or part.dtype is not source.dtype:
                    part = fit(part, node, position)
                if total is None:
                    total = part
                elif source in owned and type(part) is np.ndarray:
                    total += part
                elif type(total := total + part) is np.ndarray:
                    owned.add(source)
            pending[source] = total

    for leaf, grad in pending.items():
        kept[leaf] = after_hooks(leaf, grad, lift) if leaf.hooks and hooks else grad
    return kept, visited


def after_hooks(node: Node, grad: Array, lift: object) -> Array:
    for hook in list((node.hooks or {}).values()):
        grad = hook(grad, lift is not None)
    return grad


def leading_to(wanted: Collection[Node], roots: Collection[Node]) -> set[Node]:
    """The wanted nodes, and all through which a gradient can reach one."""
    useful = set(wanted)
    for node in history(roots):
        for _, source in node.edges:
            if source in useful:
                useful.add(node)
                break
    return useful
