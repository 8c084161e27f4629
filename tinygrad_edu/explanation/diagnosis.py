"""Which experiments to try on a network, and whether one has helped.

A loss is judged by its shortfall: 0 at the lowest that any outputs could give, and 1 at the loss
of the best guess that ignores the inputs. A cause is named only if a copy does not learn as it is,
and does once that cause is removed.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from .. import ops
from ..engine import Array, InputError, Node
from ..engine.graph import tick
from ..optim import SGD, Adam
from ..optim.stepping import ArrayOptimizer
from ..tensors.modes import enable_grad
from . import remedies
from .causes import FATAL, signs_of_a_bad_start, vanishing
from .graph import kind, title
from .network import Group, Network
from .remedies import Remedy, fresh_weights
from .text import cut
from .trials import WORK, Exhausted, Run, Setup, Trials, applied, gradients, size

# Shortfalls. Noisy data can hold a healthy network between LEARNING and STUCK, where a change that
# merely memorises the batch would seem to help.
SOLVED, LEARNING, STUCK, GUESSING = 0.02, 0.2, 0.6, 0.9
HELPED = 0.4  # the most that a change may leave of the shortfall
BOTTOMLESS = -1e5  # a loss that can go below this is taken to have no lowest value
ENOUGH_STEPS = 500  # less is expected of a shorter run
FEWEST_EXAMPLES = 32  # for learning one half of a batch and testing the other
SPENT: list[range] = []  # the engine's times that went on experiments, and so not on training


class Diagnosis:
    """The `causes` that experiments have shown, and `notes` on those that showed none."""

    def __init__(self, net: Network) -> None:
        self.net, self.graph, self.trials = net, net.graph, Trials(net)
        self.causes: list[str] = []
        self.notes: list[str] = []
        self.standing = ""  # how the loss compares with guessing
        self.is_complete = False
        if net.graph.obstacle or not net.graph.ops or any(any(fault(net)) for fault in FATAL):
            return
        start = tick()
        try:
            with enable_grad():
                self.examine()
        except Exhausted:
            self.notes.append("The experiments were cut short. A smaller batch allows more.")
        except (InputError, np.linalg.LinAlgError) as error:  # other weights may not suit an op
            self.notes.append(f"The experiments were cut short by an error: {error}")
        if self.trials.work_left < WORK and (frozen := net.derived_data()):
            names = ", ".join(cut([net.names[node] for node in frozen], 4))
            self.notes.append(
                f"The copies hold {names} fixed. In your network that follows the weights, so "
                "your numbers will differ."
            )
        SPENT.append(range(start, tick()))

    def examine(self) -> None:
        net, graph = self.net, self.graph
        if obstacle := self.obstacle():
            self.notes.append(f"No experiment was tried, because {obstacle}.")
            return
        self.knows_optimizer = bool(net.groups) and all(
            issubclass(cls, ArrayOptimizer) and cls.__module__.startswith("tinygrad_edu.")
            for cls, _, _ in net.groups
        )
        groups = net.groups if self.knows_optimizer else [Group(SGD, {"lr": 1}, graph.parameters)]
        leaves = {node: graph.values[node] for node in [*graph.parameters, *graph.data]}
        self.setup = Setup(leaves, groups, {})
        self.fresh = self.setup.given(fresh_weights(net, seed=0))
        self.floor, self.guess = self.bounds(self.setup)
        if cause := next(self.faults_of_the_loss(), None):
            self.causes.append(cause)
            return
        if self.guesses and self.floor >= 0 and math.isfinite(net.loss):
            is_guessing = not self.shortfall(net.loss) < GUESSING
            relation = ", no better than guessing, which" if is_guessing else ". Guessing"
            self.standing = f"{relation} gives {self.guess:.4g}"
        if self.floor < BOTTOMLESS:
            self.notes.append("This loss has no lowest value, so no experiment can judge it.")
            return
        if not self.shortfall(net.loss) <= SOLVED:
            self.run = self.as_it_is()
            learns = self.shortfall(self.run.level) < self.expected(LEARNING)
            found = self.faults_of_the_loop() if learns else self.faults_of_the_network()
            if cause := next(self.squashing(), None) or next(found, None):
                self.causes.append(cause)
        self.is_complete = True

    def obstacle(self) -> str | None:
        graph = self.graph
        for node in graph.ops:
            if not node.op.is_built_in:
                return f"{title(node)} is your own code, which may be random or have effects"
        leaves = [*graph.parameters, *graph.data]
        if graph.changed or any(node not in graph.values for node in leaves):
            return "a value has been changed in place"
        return None

    # Judging

    def bounds(self, setup: Setup) -> tuple[float, float]:
        """The lowest loss that there can be, and that of guessing."""
        blank = setup.given(fresh_weights(self.net, seed=0, spread=0))
        floor, guess, self.guesses = 0.0, math.nan, dict[Node, Array]()
        if self.net.outputs:
            floor, _ = self.trials.lowest(blank, alike=False)
            guess, self.guesses = self.trials.lowest(blank, alike=True)
        if not guess - floor > 1e-3 * abs(guess):  # as for one example. Weights of 0 stand in.
            guess, self.guesses = self.trials.values(blank)[self.graph.root].item(), {}
        if not guess > floor:
            guess = self.net.loss if self.net.loss > floor else floor + 1
        return min(floor, guess), guess

    def shortfall(self, loss: float) -> float:
        return (loss - self.floor) / (self.guess - self.floor)

    def expected(self, shortfall: float) -> float:
        return 1 - (1 - shortfall) * min(1, self.trials.steps / ENOUGH_STEPS)

    def train(self, setup: Setup, patience: int = 1) -> Run:
        return self.trials.train(setup, self.floor + SOLVED * (self.guess - self.floor), patience)

    def helps(self, run: Run, share: float = HELPED) -> bool:
        return self.shortfall(run.level) < share * min(1, self.shortfall(self.run.level))

    def tried(self, remedy: Remedy, share: float = HELPED) -> Iterator[str]:
        if self.helps(run := self.train(remedy.setup), share):
            yield f"{remedy.cause} {remedy.change}, {run}."

    def afresh(self, remedy: Remedy, adam: bool = False) -> Remedy:
        """The remedy for a network that may have been trained into a corner."""
        setup, change = remedy.setup.given(fresh_weights(self.net, seed=0)), remedy.change
        if adam:
            nodes = [node for group in setup.groups for node in group.nodes]
            setup = setup._replace(groups=[Group(Adam, {"lr": 0.01}, nodes)])
            change = f"by Adam at a rate of 0.01 {change}".rstrip()
        return Remedy(remedy.cause, f"In a copy trained afresh {change}".rstrip(), setup)

    def passes_between(self, start: int, end: int) -> float:
        """Roughly how many forward passes fit between two of the engine's times."""
        spent = sum(len(each) for each in SPENT if start < each.start < end)
        return (end - start - spent) / len(self.graph.nodes)

    # Experiments

    def as_it_is(self) -> Run:
        if self.knows_optimizer:
            # It gets twice the steps of any change, so that being a little slower is no fault.
            run, group = self.train(self.setup, patience=2), self.setup.groups[0]
            how = f"With your {group.optimizer.__name__} at a rate of {group.settings['lr']:g}"
        else:
            runs = {}
            for rate in (1, 0.1, 10, 0.01, 1e-3, 1e-4):
                run = runs[rate] = self.train(self.setup.tuned(lr=rate))
                if self.shortfall(run.level) < LEARNING:
                    break
            # Among rates that all fail, the difference means nothing.
            rate = min(runs, key=lambda rate: round(min(9, self.shortfall(runs[rate].level)), 1))
            run, self.setup = runs[rate], self.setup.tuned(lr=rate)
            self.fresh = self.fresh.tuned(lr=rate)
            how = f"Your way of updating is not known. With plain SGD at a rate of {rate:g}"
        if run.steps:
            self.notes.append(f"A copy was trained. {how}, {run}.")
        return run

    def faults_of_the_loss(self) -> Iterator[str]:
        """Those that no training can get past, since they move the lowest loss."""
        floor, guess, guesses = self.floor, self.guess, self.guesses
        for remedy in remedies.for_the_loss(self.net, self.setup):
            self.floor, self.guess = self.bounds(remedy.setup)
            margin = 0.05 * (self.guess - self.floor)
            if self.floor >= 0 and not -margin < floor < self.floor + margin:
                limit = f" No weights can take the loss below {floor:.3g}." if floor > 0 else ""
                ways = [self.afresh(remedy), self.afresh(remedy, adam=True)]
                for way in ways if self.knows_optimizer else ways[1:]:
                    if self.shortfall((run := self.train(way.setup)).level) < STUCK:
                        break
                yield f"{remedy.cause}{limit} {way.change}, {run}."
        self.floor, self.guess, self.guesses = floor, guess, guesses

    def squashing(self) -> Iterator[str]:
        """A ReLU before cross-entropy leaves the lowest loss as it is, but shuts classes off."""
        if self.shortfall(self.run.level) > 2 * SOLVED:
            for remedy in remedies.for_the_loss(self.net, self.setup):
                if remedy.cause.startswith("Squashed"):
                    yield from self.tried(self.afresh(remedy))

    def faults_of_the_loop(self) -> Iterator[str]:
        """The copy learns. So why is the original no better than guessing?"""
        net = self.net
        if self.shortfall(net.loss) < GUESSING:
            return
        if self.passes_between(net.changed, net.differentiated) > 20:
            yield (
                "The weights never change: backward() has run, but no update has followed for "
                "many passes. Call optimizer.step(), with its brackets, on an optimizer that was "
                "made for this model."
            )
        age = self.passes_between(net.made, net.changed)
        if age > 200 and self.on_unseen_examples(self.setup) > 1:
            yield (
                "Labels barely related to the inputs: a copy can memorise half of this batch, but "
                "is then worse than guessing on the other half. Check that the data and the labels "
                "are shuffled together."
            )
        if age > max(200, 2 * self.run.steps) and not self.knows_optimizer:
            yield (
                "Your update or its rate: the copy learns in fewer steps than you seem to have "
                "taken. Try its rate, subtract the gradient, and clear .grad after each step."
            )
        self.notes[-1] += " If your own loss stays put, check the loop's update, and train longer."

    def faults_of_the_network(self) -> Iterator[str]:
        net, setup = self.net, self.setup
        is_stuck = not self.shortfall(self.run.level) < self.expected(STUCK)
        for remedy in remedies.for_the_training(net, setup):
            yield from self.tried(self.afresh(remedy))
        sign = next(signs_of_a_bad_start(net))
        change = "From new random weights, with a deviation of 1/√inputs"
        if self.helps(fresh := self.train(self.fresh)):
            yield f"{sign} {change}, {fresh}."
        if is_stuck:
            for remedy in remedies.for_the_decay(net, setup):
                yield from self.tried(self.afresh(remedy))
            yield from self.too_deep()
        if self.knows_optimizer:
            yield from self.other_rates(is_stuck, fresh.overshoots)
        cause = "Slow optimizer: another does better on this network."
        by_adam = list(self.tried(self.afresh(Remedy(cause, "", setup), adam=True)))
        for remedy in () if by_adam else remedies.for_the_layers(net, setup):
            bent = self.afresh(remedy, adam=True)
            if not self.on_unseen_examples(bent.setup) > 0.7 * self.shortfall(self.run.level):
                yield from self.tried(bent)
        for seed in (1, 2):  # a small network often meets a local minimum
            yield from self.tried(Remedy(sign, change, setup.given(fresh_weights(net, seed))))
        if is_stuck:
            yield from by_adam
        if self.standing and not (net.unreached or self.shortfall(self.run.level) < GUESSING):
            yield (
                "No better than guessing: nothing that was tried helped. Check that each label "
                "belongs to its example, and then try more units."
            )

    def too_deep(self) -> Iterator[str]:
        values = self.trials.values(self.fresh)
        found = gradients(values[self.graph.root])
        slopes = {node: found.get(values[node]._node) for node in self.graph.parameters}
        for cause in vanishing(self.net, slopes):
            setup = remedies.with_tanh(self.net, self.setup)
            remedy = Remedy(cause, "with tanh for sigmoid" if setup.edits else "", setup)
            yield from self.tried(self.afresh(remedy))
            yield from self.tried(self.afresh(remedy, adam=True))

    def other_rates(self, is_stuck: bool, overshoots: bool) -> Iterator[str]:
        rate = max(group.settings["lr"] for group in self.setup.groups)
        larger = [x for x in max(10 * rate, 1e-3) * 10.0 ** np.arange(5) if x < 31 and is_stuck]
        smaller = min(rate / 10, 1) / 10.0 ** np.arange(5)
        if overshoots:
            cause = f"Learning rate too large: at {rate:g}, the steps overshoot."
            if any("sum" in (kind(n), str(n.inputs[-1])) for n in self.graph.ops[-2:]):
                cause += " A loss that is summed needs a smaller rate than a mean."
            for new in smaller:
                remedy = Remedy(cause, f"at a rate of {new:g}", self.setup.tuned(lr=new))
                # Small steps take time, which a large network's few steps do not give them.
                yield from self.tried(self.afresh(remedy), max(HELPED, 0.8 * self.expected(HELPED)))
        for new in larger:
            cause = f"Learning rate too small: {rate:g} is too slow."
            yield from self.tried(Remedy(cause, f"At a rate of {new:g}", self.setup.tuned(lr=new)))

    def on_unseen_examples(self, setup: Setup) -> float:
        """The shortfall on half of the batch after learning the other half, or NaN if too few."""
        if len(self.guesses) != 1:
            return math.nan
        ((output, guess),) = self.guesses.items()
        if (examples := size(output) // guess.size) < FEWEST_EXAMPLES:
            return math.nan
        shape = [1 if n > 1 else m for n, m in zip(guess.shape, output.shape)]
        half = np.random.default_rng(0).permutation(examples).reshape(shape) < examples // 2
        compute = setup.edits.get(output, partial(applied, output))

        def only(rows: Array) -> Setup:  # the other rows get the guess, whose shortfall is 1
            return setup.edited({output: lambda values: ops.where(rows, compute(values), guess)})

        learnt = self.trials.train(only(half), self.floor + 0.6 * (self.guess - self.floor))
        loss = self.trials.values(only(~half).given(learnt.leaves))[self.graph.root]
        return 2 * self.shortfall(loss.item()) - 1
