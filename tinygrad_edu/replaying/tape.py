"""The tape: every call that a step makes on arrays, in order, with a variable for each array."""

import contextlib
import linecache
import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .. import ops
from ..autograd.function import FunctionOp
from ..engine import Array, Node, Value, chain_rule
from ..engine.backward import Parts
from ..engine.graph import tick
from ..engine.memory import intact_values
from ..nested import leaves, mapped, parts_of
from ..ops.kinds import Several
from ..ops.kinds.door import Function, Observer, change, might, peek, plain, run, touch
from ..ops.kinds.fused import Terms
from ..passes.traced import Observed, recast
from ..tensors import Tensor
from ..tensors.generator import Generator
from ..tensors.not_finite import check_finite
from . import ReplayError


class Variable:
    """A value of the step. It is `given` from outside, a `constant`, or the result of a line."""

    def __init__(self, number: int, example: Any, kind: str = "result") -> None:
        self.number, self.example, self.kind = number, example, kind
        self.frozen = example.copy("K") if kind == "constant" else None  # as it was at first
        self.early: Line | None = None  # how to compute it before the step begins, if one can


class Line(NamedTuple):
    result: Variable | None
    function: Function
    args: tuple[Any, ...]
    name: str
    place: str = ""  # in the user's code


class Tape(Observer):
    def __init__(self, around_users_op: Callable[[], Any] = contextlib.nullcontext) -> None:
        self.start, self.around_users_op = tick(), around_users_op
        self.lines: list[Line] = []
        self.tests: list[tuple[Line, Any]] = []  # what must give the same answer at each replay
        self.variables: dict[Any, Variable] = {}  # by the id of an array, and by its node
        self.all: list[Variable] = []
        self.captured: dict[Tensor, Variable] = {}  # the tensors that were there before
        self.gradients: dict[Tensor, Any] = {}  # and their `.grad`s when they were first used
        self.written: list[Array] = []
        self.graph: dict[Node, Any] = {}  # each node that took a turn, and its values
        self.refusal: ReplayError | None = None
        self.depth = 0  # above 0 inside an op, whose work is not recorded piece by piece

    def refuse(self, what: str, fix: str, place: str = "") -> NoReturn:
        message = f"This step cannot be replayed: it {what}.\n{place or users_line()}\n{fix}"
        self.refusal = self.refusal or ReplayError(message)  # in case the step catches it
        raise self.refusal

    def define(self, value: Any, kind: str = "result") -> Variable:
        variable = self.variables[id(value)] = Variable(len(self.all), value, kind)
        self.all.append(variable)  # which keeps the value alive, so no other can take its id
        return variable

    def noted(self, arg: Any) -> Any:
        """An argument with variables in place of its arrays."""
        array = plain(arg)
        variable = self.variables.get(id(array))
        if variable is None and type(arg) in (list, tuple):
            return type(arg)(map(self.noted, arg))
        if variable is None and type(arg) is Terms:
            return self.emit(Terms, (), "Terms", arg)
        if variable is None and isinstance(arg, Tensor) and arg._node.time < self.start:
            variable = self.captured[arg] = self.define(array, "given")
            self.gradients[arg] = arg._grad
        elif variable is None and isinstance(array, np.ndarray):
            variable = self.define(array, "constant")
        if isinstance(arg, Value):
            self.variables[arg._node] = variable  # type: ignore[assignment]
        return variable or arg

    def emit(self, function: Function, args: Any, name: str, result: Any) -> Any:
        variable = None if result is None else self.define(result)
        self.lines.append(Line(variable, function, args, name, users_line()))
        for key, part in parts_of(result).items() if type(result) in (list, tuple) else ():
            if isinstance(part, np.ndarray) and id(part) not in self.variables:
                self.emit(item, (variable, key), "item", part)
        return variable

    def pass_on(self, function: Function, *args: Any, **options: Any) -> Any:
        self.depth += 1
        try:
            return super().pass_on(function, *args, **options)
        finally:
            self.depth -= 1

    def around(self, op: Any) -> Any:
        return contextlib.nullcontext() if op.is_built_in else self.around_users_op()

    def apply(self, op: Any, args: Sequence[Any]) -> Any:
        given = tuple(map(self.noted, args))
        for mask in given[1:] if op is ops.index else ():
            is_mask = isinstance(mask, Variable) and mask.example.dtype == bool
            if is_mask and not self.test(np.count_nonzero, (mask,), np.count_nonzero(mask.example)):
                self.refuse(
                    "selects by a mask that it has computed, so shapes depend on the numbers",
                    "Use where(mask, x, 0) or masked_fill, which keep the shape.",
                )
        with self.around(op):
            result = super().apply(op, args)
        variable = self.emit(op.forward, given, op.name, plain(result))
        if op.is_built_in and all(map(self.is_early, given)) and depth_of(self.lines[-1]) < 4:
            variable.early = self.lines[-1]
        if isinstance(result, Value):
            self.variables[result._node] = variable
            for source, arg in zip(result._node.inputs, given):  # a plain array gets a node too
                self.variables |= {source: arg} if type(source) is Node else {}
        return result

    def call(self, door: Function, *args: Any, **options: Any) -> Any:
        if door is peek:
            self.refuse(
                "looks at a tensor's numbers, as item(), if, print, numpy() and nonzero do",
                "Return the tensor, and look at it outside. To choose between values, use where.",
            )
        if door is touch:
            return self.noted(args[0])
        function, given = args[0], tuple(map(self.noted, args[1:]))
        result = mapped(np.asarray, found := super().call(door, *args, **options), only=np.generic)
        if door is might:  # if the guards cannot ask too, the general way is right in any case
            return result if self.test(function, given, result) else True
        if isinstance(result, int | float):
            self.call(peek)
        if door is change:
            self.written += map(plain, args[1 : 1 + options["targets"]])
        result = found if type(found) is list else result
        name = getattr(function, "__name__", "call").removeprefix("_tinygrad_")
        self.emit(function, given, name, result)
        return result

    def let_go(self) -> None:
        """Drop the run's arrays now. The variables form cycles, and may live on in a program."""
        for variable in self.all:
            variable.example = None
        self.written, self.captured, self.gradients, self.graph = [], {}, {}, {}

    def is_early(self, arg: Any) -> bool:
        """Whether its value now can be known before the step begins."""
        if not isinstance(arg, Variable):
            return not leaves(arg, Variable | Generator)
        is_intact = not any(np.may_share_memory(arg.example, each) for each in self.written)
        return (arg.kind != "result" or arg.early is not None) and is_intact

    def test(self, function: Function, args: tuple[Any, ...], answer: Any) -> bool:
        """Have the guards ask a question again, if they can."""
        if can := all(map(self.is_early, args)):
            self.tests.append((Line(None, function, args, function.__name__), answer))
        return can

    def differentiate(self, run_pass: Function, seeds: Any, step: Any, wanted: Any) -> Any:
        """A pass whose parts are recorded values, so that their sums come through the door too."""
        if step is not chain_rule:  # at higher order they are anyway
            return run_pass(seeds, step, wanted)
        seeds = {node: recast(Observed, seed) for node, seed in seeds.items()}
        found, visited = run_pass(seeds, self.step, wanted)
        self.graph |= {node: self.saved(node, node.values) for node in visited if node.values}
        return {node: gradient._array for node, gradient in found.items()}, visited

    def saved(self, node: Node, values: list[Any]) -> Any:
        """A node's values as variables. Some may be copies, which their nodes identify."""
        if node.time < self.start:
            self.refuse(
                "differentiates through a result that was computed before it",
                "Compute that inside the step, or detach() it.",
            )
        for source, value in zip(node.inputs, values):
            if type(source) is Node and source in self.variables:
                self.variables.setdefault(id(value), self.variables[source])
                self.all.append(Variable(-1, value, "copy"))
        return self.noted(values)

    def step(self, node: Node, grad: Observed, edges: Any) -> Parts:
        op, values = node.op, intact_values(node, edges)
        self.saved(node, values)
        # A Function's backward works on tensors, and so is seen as it is.
        is_plain = op.is_built_in and not (getattr(op, "terms", None) or isinstance(op, Several))
        has_terms = not (is_plain or isinstance(op, FunctionOp))
        known = run(gather, *values, grad) if has_terms else None

        def recorded(rule: Any) -> Any:
            def function(*args: Any) -> Any:
                if isinstance(op, FunctionOp):
                    part = rule.function(*args)
                    return part if part is None else recast(Observed, part)
                with self.around(op):
                    part = run(run_rule, rule, known) if has_terms else run(rule.function, *args)
                name = f"{op.name}_grad_{op.parameter_at(rule.position)}"
                self.lines[-1] = self.lines[-1]._replace(name=name)
                return recast(Observed, part)

            pick = (lambda _: ()) if has_terms else rule.pick
            return SimpleNamespace(function=function, pick=pick)

        return chain_rule(node, grad._array, [(recorded(rule), x) for rule, x in edges], values)

    def check_finite(
        self, check: Function, outputs: Any, seeds: Any, found: Any, wanted: Any
    ) -> None:
        """The check for NaN. Only if that finds one does a replay need a graph, to name the op."""
        self.pass_on(check, outputs, seeds, found, wanted)
        numbers = [each for each in outputs if each._array.size == 1]
        noted = [{node: self.noted(x) for node, x in each.items()} for each in (seeds, found)]
        blame: Any = Blame(self.graph, [each._node for each in outputs], noted[0], noted[1], wanted)
        self.emit(blame, self.noted((*numbers, *found.values())), "all_finite", None)
        self.graph = {}


class Blame(NamedTuple):
    """A pass's graph with variables for its values, from which a replay can make one of its own."""

    graph: dict[Node, Any]
    outputs: list[Node]
    seeds: dict[Node, Any]
    found: dict[Node, Any]
    wanted: Any

    def __call__(self, value_of: Callable[[Variable], Any]) -> None:
        twins: dict[Any, Node] = {}

        def twin(node: Any) -> Any:
            return twins.get(node, node) if type(node) is Node else node

        def values(noted: Any) -> Any:
            return mapped(value_of, noted, only=Variable)

        for node in sorted(self.graph, key=lambda node: node.time):
            edges = [(rule, twin(source)) for rule, source in node.edges]
            twins[node] = Node(node, node.op, list(map(twin, node.inputs)), edges)
            twins[node].values = values(self.graph[node])
        outputs = [twins[node] for node in self.outputs if node in twins]
        seeds = {twin(node): values(seed) for node, seed in self.seeds.items()}
        tensors: Any = [SimpleNamespace(_array=node.values[-1], _node=node) for node in outputs]
        check_finite(tensors, seeds, values(self.found), {twin(node) for node in self.wanted})


def gather(*values: Any) -> list[Any]:
    return list(values)


def run_rule(rule: Any, known: list[Any]) -> Any:
    """For an op with terms, which its rules share through the list of what is known."""
    return rule.function(*rule.pick(known))


def item(container: Any, key: Any) -> Any:
    return container[key]


def depth_of(line: Line) -> int:
    earlier = [each.early for each in leaves(line.args, Variable) if each.early]
    return 1 + max(map(depth_of, earlier), default=0)


def users_line() -> str:
    """The innermost line that is running outside this package."""
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("tinygrad_edu.", "numpy")
    ):
        frame = frame.f_back
    return line_at(frame.f_code.co_filename, frame.f_lineno)


def line_at(file: str, number: int) -> str:
    return f'  File "{file}", line {number}\n    {linecache.getline(file, number).strip()}'
