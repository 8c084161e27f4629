"""Training a copy of a graph on its one batch: its ops run again, on tensors of their own."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..engine import Array, Node, wrap
from ..passes.visiting import run_pass
from ..tensors import Tensor
from .graph import kind, sources
from .network import Group, Network

SECONDS = 2.0
# Work is counted in rough microseconds. It runs out before the time does, so a report repeats.
WORK = 1_400_000
RUNS = 12  # that share it
FEWEST_STEPS, MOST_STEPS = 20, 1000

Values = dict[Node, Tensor]
Edit = Callable[[Values], Tensor]  # computes a node in place of its op


class Setup(NamedTuple):
    """All that an experiment can vary."""

    leaves: Mapping[Node, Array]  # the parameters and the data
    groups: list[Group]
    edits: Mapping[Node, Edit]

    def edited(self, edits: Mapping[Node, Edit]) -> "Setup":
        return self._replace(edits={**self.edits, **edits})

    def given(self, leaves: Mapping[Node, Array]) -> "Setup":
        return self._replace(leaves={**self.leaves, **leaves})

    def learning(self, parameters: Mapping[Node, Array]) -> "Setup":
        groups = [*self.groups, self.groups[0]._replace(nodes=list(parameters))]
        return self.given(parameters)._replace(groups=groups)

    def tuned(self, **settings: Any) -> "Setup":
        groups = [each._replace(settings=each.settings | settings) for each in self.groups]
        return self._replace(groups=groups)


class Run(NamedTuple):
    first: float
    last: float
    level: float  # the mean of the last few losses, or infinity
    steps: int
    overshoots: bool  # whether some step raised the loss by much
    leaves: Mapping[Node, Array]  # as they ended

    def __str__(self) -> str:
        verb = "falls" if self.level < 0.9 * self.first else "goes"
        count = f"{self.steps:,} step{'s' * (self.steps != 1)}"
        return f"this batch's loss {verb} from {self.first:.3g} to {self.last:.3g} in {count}"


class Exhausted(Exception):
    """The work or the time for experiments is used up."""


class Trials:
    def __init__(self, net: Network) -> None:
        self.net, self.graph = net, net.graph
        self.deadline, self.work_left = time.monotonic() + SECONDS, float(WORK)
        self.cost = work(self.graph.ops) + sum(4 + size(p) / 500 for p in self.graph.parameters)
        self.cost += sum(20 + size(mask) / 50 for mask in net.dropouts)
        steps = min(MOST_STEPS, WORK / RUNS / self.cost)
        self.steps = max(FEWEST_STEPS, int(float(f"{steps:.1g}")))

    def spend(self, amount: float) -> None:
        self.work_left -= amount
        if self.work_left < 0 or time.monotonic() > self.deadline:
            raise Exhausted

    def values(self, setup: Setup) -> Values:
        """Every node's value, from one forward pass."""
        self.spend(self.cost)
        values = {node: tensor(x, node not in self.net.data) for node, x in setup.leaves.items()}
        forward(self.graph.ops, values, setup.edits)
        return values

    def train(self, setup: Setup, goal: float, patience: int = 1) -> Run:
        """Train until the loss is at the goal, is not finite, or has come to rest."""
        learning = [node for group in setup.groups for node in group.nodes]
        values = {node: tensor(x, node in learning) for node, x in setup.leaves.items()}
        for node in learning:
            values[node].grad = tensor(np.zeros_like(setup.leaves[node]))
        optimizers = [
            cls([{**settings, "params": [values[node] for node in nodes]}])
            for cls, settings, nodes in setup.groups
        ]
        slopes = [(values[node]._node, values[node]._grad) for node in learning]
        random, losses, level = np.random.default_rng(0), [], math.inf
        steps, window = patience * self.steps, 25 if self.steps >= 200 else 5
        for step in range(steps + 1):
            self.spend(self.cost)
            for mask in self.net.dropouts:  # the same share is dropped, but elsewhere
                values[mask] = tensor(random.permuted(setup.leaves[mask])) if step else values[mask]
            loss = forward(self.graph.ops, values, setup.edits)
            losses.append(float(loss._array.item()))
            if not math.isfinite(losses[-1]):
                level = math.inf
                break
            if step and not step % window:
                before, level = level, sum(losses[-window:]) / window
                if level <= goal or abs(before - level) < 1e-6 * abs(level):
                    break
            if step < steps:
                found = gradients(loss)
                for node, slope in slopes:
                    slope._array[...] = found.get(node, 0)  # type: ignore[union-attr]
                for optimizer in optimizers:
                    optimizer.step()
        ended = {node: values[node]._array for node in learning}
        overshoots = not (np.diff(losses) < 0.05 * abs(losses[0])).all()
        return Run(losses[0], losses[-1], level, step, overshoots, {**setup.leaves, **ended})

    def lowest(self, setup: Setup, alike: bool) -> tuple[float, dict[Node, Array]]:
        """The lowest loss that the last layers could give by any outputs, and those outputs.

        With `alike`, all examples get the same output, which is the best guess. The search is
        Rprop: a step grows while its slope keeps its sign, so it suits targets of any size.
        """
        net, values = self.net, self.values(setup)
        values = {node: tensor(value._array) for node, value in values.items()}
        outputs = net.outputs
        shapes = {node: net.one_example(node) if alike else node.shape for node in outputs}
        free = {node: tensor(np.full(shapes[node], 0.1, node.dtype), True) for node in outputs}
        steps = {node: np.full(shapes[node], 0.05) for node in outputs}
        signs: dict[Node, Array] = dict.fromkeys(outputs, 0)
        best: tuple[float, dict[Node, Array]] = math.inf, {}
        cost = work([*outputs, *net.tail], products=False) + sum(map(size, outputs)) / 100
        for _ in range(60):
            self.spend(cost)
            values |= {node: free[node].expand(node.shape) for node in outputs}
            loss = forward(net.tail, values, setup.edits)
            if loss.item() < best[0]:
                best = loss.item(), {node: free[node]._array.copy() for node in outputs}
            found = gradients(loss)
            for node, each in free.items():
                sign = np.sign(np.nan_to_num(found.get(each._node, 0)))
                steps[node] *= np.where(sign * signs[node] < 0, 0.4, 1.5)
                signs[node] = np.where(sign * signs[node] < 0, 0, sign)
                each._array -= sign * steps[node]
        return best


def tensor(array: Array, tracked: bool = False) -> Tensor:
    array = np.array(array)
    node = Node(array)
    node.tracked = tracked
    return wrap(Tensor, array, node)


def applied(node: Node, values: Values) -> Tensor:
    """The node's op, on these values of its inputs."""
    result: Tensor = node.op.apply([values[x] if type(x) is Node else x for x in node.inputs])
    return result


def forward(nodes: list[Node], values: Values, edits: Mapping[Node, Edit]) -> Tensor:
    for node in nodes:
        values[node] = edits[node](values) if node in edits else applied(node, values)
    return values[nodes[-1]]


def gradients(loss: Tensor) -> dict[Node, Array]:
    return run_pass({loss._node: np.ones_like(loss._array)})[0]


def size(node: Node) -> int:
    return math.prod(node.shape)


def work(nodes: list[Node], products: bool = True) -> float:
    """What both passes cost: a share for each op, for each element and for each multiplication."""
    total = 20.0
    for node in nodes:
        total += 10 + size(node) / 500
        inputs = sources(node)
        if products and kind(node) == "recurrence":
            x, *rest = inputs
            total += 60 * x.shape[0] + math.prod(x.shape[:2]) * sum(map(size, rest)) / 10_000
        elif products and kind(node).endswith(("matmul", "linear", "pair", "convolution")):
            a, b = inputs[:2]  # n×k and k×m give n×m, and the three sizes multiply to (n k m)²
            count = math.sqrt(size(a) * size(b) * size(node))
            if kind(node).endswith("convolution"):
                count = 3 * size(node) * size(b) / max(1, b.shape[0])
            total += count / 20_000
    return total
