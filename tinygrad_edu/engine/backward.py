"""The backward pass."""

from collections.abc import Callable, Collection
from heapq import heappop, heappush
from typing import Any

from .errors import quiet
from .gradient import Patch, added, fit
from .node import Edge, Node, history
from .value import Array


@quiet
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
    `lift(node, edges, grad)` replaces the arrays that rules get, for higher orders.
    `watch(node, position, grad, part)` sees what each rule returns.
    """
    useful = leading_to(wanted, seeds) if wanted else set()
    pending = seeds.copy()  # for each node, the sum of the gradients that have reached it so far
    owned: set[Node] = set()  # the sums whose arrays this pass made, and so may add into
    kept: dict[Node, Array] = {}
    visited = []
    terms: dict[str, Any]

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
        if wanted:
            if node in wanted:
                kept[node] = grad
            if not (edges := towards(edges, useful)):
                continue
        visited.append(node)

        if lift is not None:
            values, terms = lift(node, edges, grad), {}
        else:
            values = [*node.saved_values(edges), grad]
            terms = {} if node.terms is None else node.terms.copy()

        for position, source in edges:
            rule = node.op.by_position.get(position) or node.op.rule_at(position)
            if rule.derived:
                if node in owned and node not in kept and lift is None and watch is None:
                    terms["spare_grad"] = grad  # nobody else has it, so it needs no copy
                part = rule.run(values, terms, position)
                if part is None:  # an autograd.Function's way to say that there is none
                    continue
            else:
                part = rule.function(*rule.pick(values))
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

    for leaf, grad in pending.items():
        kept[leaf] = grad if leaf.hooks is None or not hooks else after_hooks(leaf, grad, lift)
    return kept, visited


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
