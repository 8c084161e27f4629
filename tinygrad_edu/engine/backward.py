"""The backward pass."""

from collections.abc import Callable, Collection
from heapq import heappop, heappush
from typing import Any

from .errors import quiet_context
from .gradient import Patch, added, fit
from .memory import clock
from .node import Edge, Node, history
from .value import Array

Gradients = dict[Node, Array]
Outcome = tuple[Gradients, list[Node]]


def backpropagate(
    seeds: Gradients,
    wanted: Collection[Node] | None = None,
    lift: Callable[[Node, list[Any], Array], tuple[Any, Array, Any]] | None = None,
    watch: Callable[[Node, int, Array, Array], None] | None = None,
    hooks: bool = True,
) -> Outcome:
    """Carry gradients from the seeds back through the graph. Nothing in the graph changes.

    Returns the gradients of the leaves and of the nodes that are `wanted` or retain theirs, and
    the nodes whose rules ran. With `wanted`, only the rules that lead there run.
    `lift(node, values, grad)` replaces the values, gradient and terms, for higher orders.
    `watch(node, position, grad, part)` sees what each rule returns.
    """
    return quiet_context().run(walk, seeds, wanted, lift, watch, hooks)


def walk(seeds: Gradients, wanted: Any, lift: Any, watch: Any, hooks: bool) -> Outcome:
    """The pass itself, which runs with NumPy's warnings off."""
    useful = leading_to(wanted, seeds) if wanted else None
    pending = seeds.copy()  # for each node, the sum of the gradients that have reached it so far
    owned: set[Node] = set()  # the sums whose arrays this pass made, and so may add into
    kept: Gradients = {}
    visited = []

    # Every use of a value is younger than the value. So when the youngest waiting node's turn
    # comes, all of its uses have reported, and its gradient is complete.
    queue: list[tuple[int, Any]] = []
    for node in seeds:
        if node.op is not None:
            heappush(queue, (-node.time, node))
    while queue:
        node = heappop(queue)[1]
        grad = pending.pop(node)
        if node.hooks and hooks:
            grad = after_hooks(node, grad, lift)
        if node.owner:
            kept[node] = grad
        edges = node.edges
        if useful is not None:
            if node in wanted:
                kept[node] = grad
            if not (edges := towards(edges, useful)):
                continue
        visited.append(node)

        values = node.values
        if values is None or clock.last_change > node.time:  # released, or perhaps changed
            values = node.saved_values(edges, with_terms=lift is None)
        op, terms = node.op, None
        if lift is not None:
            values, grad, terms = lift(node, values, grad)
        elif op.terms:
            terms = {} if node.terms is None else node.terms.copy()
            ours = node in owned and node not in kept and watch is None
            if ours and "spare_grad" in op.terms and not op.guarded:
                terms["spare_grad"] = grad  # `put` may write in it without making a copy

        for position, source in edges:
            rule = op.by_position.get(position) or op.rule_at(position)
            part = rule.run(values, grad, terms, position)
            if part is None:  # an autograd.Function's way to say that there is none
                continue
            if watch is not None:
                watch(node, position, grad, part)
            if type(part) is not Patch and (
                part.shape != source.shape or part.dtype is not source.dtype
            ):
                part = fit(part, node, position)

            if source in pending:
                part = added(pending[source], part, source, owned)
            else:
                if type(part) is Patch:
                    part = added(None, part, source, owned)
                elif terms and part is terms.get("spare_grad"):
                    owned.add(source)
                if source.op is not None:
                    heappush(queue, (-source.time, source))
            pending[source] = part

    for leaf in pending:  # only leaves are left there
        if leaf.hooks and hooks:
            pending[leaf] = after_hooks(leaf, pending[leaf], lift)
    return kept | pending, visited


def after_hooks(node: Node, grad: Array, lift: object) -> Array:
    for hook in list((node.hooks or {}).values()):
        grad = hook(grad, lift is not None)
    return grad


def towards(edges: list[Edge], useful: set[Node]) -> list[Edge]:
    return [edge for edge in edges if edge[1] in useful]


def leading_to(wanted: Collection[Node], roots: Collection[Node]) -> set[Node]:
    """The wanted nodes, and all through which a gradient can reach one."""
    useful = set(wanted)
    for node in history(roots):
        for _, source in node.edges:
            if source in useful:
                useful.add(node)
                break
    return useful
