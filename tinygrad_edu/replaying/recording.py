"""A step's first run, and the program that repeats it for as long as nothing else changes."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..nested import leaves, parts_of
from ..nn import Parameter
from ..reach import ATOMS
from ..tensors import Tensor
from .program import Program
from .run import Run, arguments_in, is_plain_container
from .survey import Survey
from .tape import Tape
from .watch import Watch

Step = Callable[..., Any]


class Recording:
    uses = 1

    def record(self, step: Step, args: Any, kwargs: Any, native: bool, may_change: bool) -> Any:
        """Run the step. It `may_change` what it reads, as in setting up an optimizer's state."""
        objects = [x for x in arguments_in((args, kwargs)) if not isinstance(x, Tensor)]
        roots = [("", x) for x in (step, *objects)]
        before = Survey(roots)
        self.fixed = must_stay_the_same(leaves((args, kwargs)), before)
        watch = Watch(before)
        run, tape = Run(watch.tape, args, kwargs, self.fixed), watch.tape
        owners = [*before.tensors, *self.fixed, *run.originals]
        gradients = {x: x._grad for x in owners}
        states = {x: (x._array, x.requires_grad) for x in owners}
        with watch:
            run.of(step)
        after = Survey([*roots, *[("", x) for x in tape.captured]], watch.ran)
        rebound = [
            x for x, (array, tracked) in states.items()
            if x not in run.originals and (x._array is not array or x.requires_grad != tracked)
        ]  # fmt: skip
        changes = after.changed_since(before)
        watch.refuse_changes(changes, rebound, before, may_change)
        self.is_reusable = not (changes or rebound)

        gradients = tape.gradients | gradients
        old_gradients = {each for each in gradients.values() if each is not None}
        self.signature, self.tensors = run.signature(old_gradients), after.tensors
        self.program = program = Program(tape, after.paths | before.paths)
        program.guards.append(f"len(args) == {len(args)} and len(kwargs) == {len(kwargs)}")
        program.guards += [f"[*kwargs] == {program.name([*kwargs])}"] * (len(kwargs) > 1)
        for name, part in ("args", run.args), ("kwargs", run.kwargs):
            for key, value in parts_of(part).items():
                self.guard_argument(run, value, f"{name}[{key!r}]", states)
        for place in after.places.values():
            program.guard_place(place)
        for tensor in dict.fromkeys([*after.tensors, *self.fixed]):
            if tensor not in old_gradients or id(tensor) in before.paths:
                program.guard_tensor(tensor)
        for tensor in [x for x in gradients if id(x) in program.known]:
            program.follow_gradient(tensor, gradients[tensor])
        written = [
            x for x in [*run.originals, *tape.captured] if x._node.memory.written > tape.start
        ]
        program.finish(run.result, written)
        if native:
            from .native import Compiler

            Compiler(program, watch).install()
        del program.tape, program.paths  # which only the writing needed
        self.run = program.run
        return run.as_replayed()

    def guard_argument(self, run: Run, value: Any, source: str, states: Any) -> None:
        program = self.program
        if is_plain_container(value):
            kind = program.name(type(value))
            program.guards.append(f"type({source}) is {kind} and len({source}) == {len(value)}")
            if type(value) is dict:  # whose order the step may follow
                program.guards.append(f"[*{source}] == {program.name([*value])}")
            for key, part in parts_of(value).items():
                self.guard_argument(run, part, f"{source}[{program.text(key)}]", states)
        elif isinstance(value, Tensor) and value in run.originals:
            array, tracked = states[value]
            others = [program.known[id(x)] for x in run.originals if id(x) in program.known]
            program.guard_input(value, run.tape.variables[id(array)], source, tracked)
            if tracked:  # its gradient would be a sum, if it were also another input
                program.guards.append(
                    f"id({source}) not in {program.name({*map(id, self.tensors)})}"
                )
                program.guards += [f"{source} is not {other}" for other in others]
        elif type(value) in ATOMS or isinstance(value, np.generic):
            same = f"type({source}) is {program.name(type(value))}"
            program.guards.append(f"{same} and {source} == {program.text(value)}")
        else:
            program.guards.append(f"{source} is {program.name(value)}")

    def verify(self, step: Step, args: Any, kwargs: Any) -> Any:
        """Run the step itself, and check that it still does what was recorded."""
        run = Run(tape := Tape(), args, kwargs, self.fixed)
        owners = [*self.tensors, *self.fixed, *run.originals]
        gradients = {x._grad for x in owners if x._grad is not None}
        run.of(step)
        pairs = itertools.zip_longest(run.signature(gradients), self.signature)
        if (first := next((i for i, (a, b) in enumerate(pairs) if a != b), None)) is not None:
            doubt = f" The last {self.uses // 2 - 1} calls may have used an old value."
            tape.refuse(
                "has computed something else than when it was recorded, although nothing that it "
                "was seen to read has changed",
                "It may take a value from an iterator, a file or another library. Pass that in as "
                f"an argument.{doubt * (self.uses > 2)}",
                tape.lines[min(first, len(tape.lines) - 1)].place if tape.lines else "",
            )
        return run.as_replayed()


def must_stay_the_same(given: list[Any], survey: Survey) -> set[Tensor]:
    """The arguments that no alias could stand for, since their gradients come by other ways too."""
    tracked = [x for x in given if isinstance(x, Tensor) and x.requires_grad]

    def is_reached_twice(x: Tensor) -> bool:
        return id(x) in survey.paths or sum(x is other for other in tracked) > 1

    return {
        x for x in tracked
        if isinstance(x, Parameter) or not x.is_leaf or x._node.hooks or is_reached_twice(x)
    }  # fmt: skip
