"""A snapshot of a graph and of a backward pass through it, which later training cannot change."""

from typing import Any, NamedTuple

import numpy as np

from ..engine import Array, InputError, Node, Op, Patch, backpropagate, fit, history, quietly
from ..tensors import Tensor
from ..tensors.gradients import seed_for
from .text import cut

MOST_NODES = 120  # of a larger graph, only the two ends are shown
NODES_AT_EACH_END = 30

RELEASED = (
    "backward() has released this graph's values, so only the structure, the formulas and the "
    "leaves are shown. For the rest, compute the loss again and explain it before backward(), or "
    "call backward(retain_graph=True)."
)
CHANGED = (
    "A value that the backward pass needs was changed in place after the forward pass, as by "
    "optimizer.step(), so the pass is shown without numbers. Explain the loss before the change."
)


class Part(NamedTuple):
    """What one use of a value adds to its gradient."""

    gradient: Array
    shape: tuple[int, ...] | None  # as the rule returned it; None if it is for some elements only


class Graph:
    """The nodes behind a loss, with copies of the values and gradients that can be known."""

    def __init__(self, loss: Tensor) -> None:
        if not isinstance(loss, Tensor):
            raise TypeError(f"explain needs the loss as a Tensor, not {type(loss).__name__}.")
        if loss._array.size != 1:
            raise InputError(
                f"explain needs a single number, and this tensor has shape {loss._array.shape}. "
                "Explain the loss, or this tensor's sum() or mean()."
            )
        seed = seed_for(loss, None, create_graph=False)
        self.root = loss._source()
        reached = history([self.root])
        self.tracked = set(reached)
        self.ops = [node for node in reached if node.op]
        self.parameters = [node for node in reached if not node.op]
        # In the order of the forward pass, with each input just before its first use.
        in_order = [each for node in self.ops for each in (*sources(node), node)]
        self.nodes = list(dict.fromkeys([*in_order, self.root]))
        self.uses: dict[Node, list[tuple[Node, int]]] = {node: [] for node in self.nodes}
        for node in self.ops:
            for position, source in enumerate(node.inputs):
                if isinstance(source, Node):
                    self.uses[source].append((node, position))
        self.shown = self._ends() if len(self.nodes) > MOST_NODES else self.nodes

        self.values: dict[Node, Array] = {}
        for node in self.nodes[:-1]:
            (self._copy_result if self.inputs(node) else self._copy_leaf)(node)
        if not self.ops or not self.root.changed_since(self.root.time, loss._array):
            self.values[self.root] = loss._array.copy()
        self.data: dict[tuple[int, ...], list[Node]] = {}  # the untracked inputs, by shape
        for node in self.shown:
            if node in self.values and node not in self.tracked:
                self.data.setdefault(node.shape, []).append(node)

        self.gradients: dict[Node, Array] = {}
        self.parts: dict[tuple[Node, int], Part] = {}
        self.stored: dict[Node, Array] = {}  # each leaf's .grad, if the pass cannot be run
        self.hooked = [node for node in reached if node.hooks]
        self.obstacle = self._obstacle()
        if self.obstacle:
            for leaf in self.parameters:
                if (owner := tensor_of(leaf)) is not None and owner._grad is not None:
                    self.stored[leaf] = owner._grad._array.copy()
        else:
            self._run_backward(seed)

    def inputs(self, node: Node) -> list[Node]:
        """The nodes that this one was computed from; none if no gradient goes back through it."""
        return sources(node) if node in self.tracked else []

    def note_on_hooks(self, names: dict[Node, str]) -> str | None:
        if not self.hooked or self.obstacle:
            return None
        return (
            f"The hooks on {', '.join(cut([names[node] for node in self.hooked], 6))} were not "
            "run. If one changes its gradient, backward() gives other numbers from there on."
        )

    def _ends(self) -> list[Node]:
        first, last = self.nodes[:NODES_AT_EACH_END], self.nodes[-NODES_AT_EACH_END:]
        while first and not self.inputs(first[-1]):  # an input whose first use was cut off
            first.pop()
        return first + last

    def _copy_leaf(self, leaf: Node) -> None:
        """Keep a leaf's value, if every op that used it is known to have seen the same."""
        first, *others = [as_seen_by(node, position) for node, position in self.uses[leaf]]
        if first is not None and all(each is first or same(each, first) for each in others):
            self.values[leaf] = np.array(first)

    def _copy_result(self, node: Node) -> None:
        """Keep an op's result. If that has since been overwritten, compute it again."""
        if node.values is None:
            return
        *arguments, result = node.values
        if node.changed_since(node.time, result):
            pairs = [pair for pair in zip(node.inputs, arguments) if isinstance(pair[0], Node)]
            intact = not any(s.memory.shared or s.changed_since(node.time, a) for s, a in pairs)
            # After a write that the graph did not record, its users saw something else.
            times = [user.time for user, _ in self.uses[node] if kind(user) != "put"]
            unrecorded = node.time < node.memory.written < max(times, default=0)
            result = run_again(node, arguments) if intact and not unrecorded else None
        if result is not None:
            self.values[node] = np.array(result)

    def _obstacle(self) -> str | None:
        """Why backward() would refuse this graph, if it would."""
        if any(node.values is None for node in self.ops):
            return RELEASED
        try:
            for node in self.ops:
                node.saved_values(node.edges)
        except RuntimeError:
            return CHANGED
        return None

    def _run_backward(self, seed: Array) -> None:
        shown = set(self.shown)

        def watch(node: Node, position: int, grad: Array, part: Array) -> None:
            self.gradients[node] = grad
            if node in shown and isinstance(part, Patch):
                self.parts[node, position] = Part(part.values, None)
            elif node in shown:
                self.parts[node, position] = Part(fit(part, node, position), part.shape)

        # Hooks are the user's code, and may print, count or clip. An explanation changes nothing.
        self.gradients |= backpropagate({self.root: seed}, watch=watch, hooks=False)[0]


def sources(node: Node) -> list[Node]:
    return [each for each in node.inputs if isinstance(each, Node)]


def kind(node: Node) -> str:
    return node.op.name if node.op else ""


def tensor_of(leaf: Node) -> Any:
    return leaf.owner and leaf.owner()


def as_seen_by(node: Node, position: int) -> Array | None:
    """The array that an op was given, or None if it may have changed since."""
    assert node.op
    leaf = node.inputs[position]
    exposed = leaf.memory.shared and leaf.memory.exported < node.time  # NumPy can write unseen
    if node.values is None:
        owner = tensor_of(leaf)
        array = None if owner is None or exposed else owner._array
    else:
        array = node.values[position]
        copied = node.op.parameter_at(position) in node.op.reads(node.edges)
        if exposed and not copied and not same(run_again(node, node.values[:-1]), node.values[-1]):
            return None
    return None if array is None or leaf.changed_since(node.time, array) else array


def run_again(node: Node, arguments: list[Any]) -> Array | None:
    """A built-in op's result. A user's op may be random, or have effects, so it is left alone."""
    assert node.op
    built_in = type(node.op) is Op and not node.op.guarded
    return np.array(quietly(node.op.compute, arguments, {})) if built_in else None


def same(a: Array | None, b: Array) -> bool:
    return a is not None and np.array_equal(a, b, equal_nan=True)
