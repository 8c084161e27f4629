"""A tape as Python source: guards, and then a straight line of calls on bare arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import Array, mode
from ..engine.graph import tick
from ..engine.memory import clock
from ..nested import leaves
from ..nn import Parameter
from ..ops import basics
from ..ops.kinds.door import NUMPY_WARNINGS, OFF
from ..reach import ATOMS
from ..tensors import Tensor
from ..tensors.base import lazy_tensor
from ..tensors.dtypes import get_default_dtype
from ..tensors.not_finite import all_finite
from .results import awaits_backward, cut_off
from .source import Source
from .survey import Place
from .tape import Blame, Line, Tape, Variable

LARGE = 100_000  # bytes. Such an array is dropped after its last use.


class Program(Source):
    """`run` does what the step did, or returns MISS. `listing` is its straight line."""

    def __init__(self, tape: Tape, paths: dict[int, tuple[str, Any]]) -> None:
        super().__init__()
        self.tape, self.paths = tape, paths
        self.guards = [f"{self.name(mode, 'mode')}.recording is {mode.recording}"]
        self.guards.append(f"{self.name(get_default_dtype)}() is {self.name(get_default_dtype())}")
        self.inputs: dict[Variable, str] = {}  # and where each is found at a replay
        self.known: dict[int, str] = {}  # for the id of a tensor that outlasts the step, its source
        self.outputs: list[Variable] = []
        self.endings: list[str] = []
        self.kernel: Any = None

    def name(self, value: Any, hint: str = "") -> str:
        """A dict, such as an optimizer's group, goes by the user's own path to it."""
        path = self.paths.get(id(value), ("",))[0] if type(value) is dict else ""
        return super().name(value, path or hint)

    def guard_place(self, place: Place) -> None:
        read = place.read.format(
            self.name(place.holder),
            repr(place.key) if type(place.key) in (int, str) else self.name(place.key),
        )
        is_number = place.key is None  # a length or a checksum
        self.guards.append(f"{read} {'==' if is_number else 'is'} {self.name(place.value)}")

    def guard_tensor(self, tensor: Tensor) -> None:
        """A tensor that is the same one at each call."""
        path, array = self.paths.get(id(tensor), ("",))[0], tensor._array
        name = self.known[id(tensor)] = self.name(tensor)
        variable = self.tape.variables.get(id(array))
        hint = (path or "tensor") if variable else ""
        self.guards.append(f"{name}._array is {self.name(array, hint)}")
        if array.dtype.kind == "f" and (
            variable or isinstance(tensor, Parameter) or tensor._node.tracked
        ):
            self.guards.append(f"{name}._node.tracked is {tensor._node.tracked}")
        if tensor._node.tracked:
            self.guards.append(f"{name}._node.hooks is {self.text(tensor._node.hooks)}")
        if variable:
            self.names[variable] = self.name(array)

    def guard_input(self, tensor: Tensor, variable: Variable, source: str, tracked: bool) -> None:
        """A tensor that may be another at each call, if it is alike."""
        array, self.inputs[variable], self.known[id(tensor)] = variable.example, source, source
        name, flags = f"t{variable.number}", array.flags
        self.guards += [
            f"isinstance({name} := {source}, {self.name(Tensor)})",
            f"(v{variable.number} := {name}._array).shape == {array.shape}",
            f"v{variable.number}.dtype is {self.name(array.dtype, array.dtype.name)}",
            f"v{variable.number}.strides == {array.strides}",
            f"{name}._node.tracked is {tracked}",
            *[f"not ({name}._node.op or {name}._node.hooks)"] * tracked,
            *[f"v{variable.number}.flags.writeable"] * (flags.writeable and self.is_written(array)),
        ]

    def follow_gradient(self, tensor: Tensor, before: Tensor | None) -> None:
        """A `.grad` is an input if the step used the old one, and an output if it left another."""
        source, after = f"{self.known[id(tensor)]}._grad", tensor._grad
        if before is not None and (variable := self.tape.captured.get(before)):
            self.guard_input(before, variable, source, before.requires_grad)
        elif tensor.requires_grad or before is not None or after is not None:
            self.guards.append(f"{source} is{'' if before is None else ' not'} None")
        if after is not before:
            self.endings.append(f"{source} = {'None' if after is None else self.output(after)}")

    def is_written(self, array: Array) -> bool:
        return any(np.may_share_memory(array, each) for each in self.tape.written)

    def output(self, value: Any) -> Any:
        """The source of a tensor that the step leaves behind, as a result or as a gradient."""
        if id(value) not in self.known:
            variable = self.tape.noted(value)
            others = [x for x in self.tape.all if x.kind in ("given", "constant")] + self.outputs
            if any(np.may_share_memory(value._array, each.example) for each in others):
                variable = self.tape.emit(np.copy, (variable,), "copy", np.copy(value._array))
            self.outputs.append(variable)
            make = self.name(cut_off if awaits_backward(value) else lazy_tensor)
            self.endings.append(f"t{variable.number} = {make}(v{variable.number}, now)")
            self.known[id(value)] = f"t{variable.number}"
        return self.known[id(value)]

    def straight_line(self) -> list[str]:
        tape, lines = self.tape, []
        last_uses = {x: line for line in tape.lines for x in leaves(line.args, Variable)}
        # NumPy computes on its scalars far faster than on 0-d arrays, but only basics expect them.
        general = [line for line in tape.lines if line.function.__module__ != basics.__name__]
        as_arrays = {*self.outputs, *[x for line in general for x in leaves(line.args, Variable)]}
        for variable in [each for each in tape.all if each.kind == "constant"]:
            frozen = self.name(variable.frozen, "constant")
            if self.is_written(variable.example):
                lines.append(f"v{variable.number} = {frozen}.copy('K')")
            else:
                self.names[variable] = frozen
        may_blame = any(isinstance(line.function, Blame) for line in tape.lines)
        for line in tape.lines:
            if isinstance(line.function, Blame):
                found = f"{self.name(self.finder, 'values')}(locals())"
                lines.append(f"if not {self.text(line._replace(function=all_finite))}:")
                lines.append(f"    {self.name(line.function, 'name_the_op')}({found})")
                continue
            result, call = line.result, self.text(line)
            if result and result in as_arrays and getattr(result.example, "shape", None) == ():
                call = f"{self.name(np.asarray, 'asarray')}({call})"
            lines.append(f"v{result.number} = {call}" if result else call)
            for each in [] if may_blame else dict.fromkeys(leaves(line.args, Variable)):
                is_done = last_uses[each] is line and each not in self.outputs
                if (
                    is_done
                    and each.kind == "result"
                    and getattr(each.example, "nbytes", LARGE) >= LARGE
                ):
                    lines.append(f"del v{each.number}")
        parameters = ", ".join(map(self.text, self.inputs))
        return [
            f"def straight_line({parameters}):",
            *lines,
            f"return {self.text(tuple(self.outputs))}",
        ]

    def finder(self, variables: dict[str, Any]) -> Callable[[Variable], Any]:
        def value_of(variable: Variable) -> Any:
            value = (self.scope | variables)[self.text(variable)]
            return np.asarray(value) if isinstance(value, np.generic) else value

        return value_of

    def finish(self, result: Any, written: list[Tensor]) -> None:
        returned = self.returned(result)
        self.listing = "\n    ".join(lines := self.straight_line())
        self.line = self.define("straight_line", lines)
        self.scope["straight_line"] = quietly(self.line)
        self.guards += [f"{self.early(line)} == {int(answer)}" for line, answer in self.tape.tests]
        # What is written gets its time, so that a graph which has saved it notices.
        stamps = "".join(f"{self.known[id(each)]}._node.memory.written = " for each in written)
        stamps += f"{self.name(clock)}.last_write = " if written else ""
        inputs = ", ".join(map(self.text, self.inputs))
        guards = [
            "try:",
            f"    if not ({' and '.join(self.guards)}):",
            "        return MISS",
            "except (LookupError, AttributeError, TypeError, ValueError):",
            "    return MISS",
        ]
        replaying = [
            "if only_ask: return None",
            f"{stamps}now = {self.name(tick)}()",
            f"{self.text(tuple(self.outputs))} = straight_line({inputs})",
            *self.endings,
            f"return {returned}",
        ]
        self.run = self.define("run", ["def run(args, kwargs, only_ask):", *guards, *replaying])

    def early(self, value: Any) -> str:
        """The source of a value in terms of the step's inputs alone."""
        line = value.early if isinstance(value, Variable) else value
        if isinstance(line, Line):
            return f"{self.name(line.function, line.name)}({', '.join(map(self.early, line.args))})"
        is_constant = isinstance(value, Variable) and value.kind == "constant"
        return self.name(value.frozen) if is_constant else self.text(value)

    def returned(self, value: Any) -> str:
        if isinstance(value, Tensor):
            return str(self.output(value))
        if type(value) is dict:
            return (
                f"{{{', '.join(f'{self.text(k)}: {self.returned(x)}' for k, x in value.items())}}}"
            )
        if isinstance(value, tuple | list):
            make = self.name(getattr(value, "_make", type(value)))
            return f"{make}([{', '.join(map(self.returned, value))}])"
        if type(value) not in ATOMS:
            self.tape.refuse(
                f"returns a {type(value).__name__}",
                "Return tensors and numbers, alone or in tuples, lists and dicts.",
                self.tape.lines[-1].place if self.tape.lines else "",
            )
        return self.text(value)


def quietly(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        before = NUMPY_WARNINGS.set(OFF)
        try:
            return function(*args)
        finally:
            NUMPY_WARNINGS.reset(before)

    return call
