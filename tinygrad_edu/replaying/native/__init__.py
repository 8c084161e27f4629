"""A recording as machine code. It knows NumPy's primitives, and no op or derivative.

The recording's lines run once more, on symbols (symbols.py). Each NumPy call that an op or a rule
makes on them adds a loop to one function (loops.py), which LLVM then compiles.
"""

import threading
from typing import Any

import numpy as np

from ...nested import leaves, mapped
from ...ops.kinds.door import quietly
from ...tensors.generator import Generator
from ..program import Program
from ..survey import SCHEDULED
from ..tape import Blame, Line, Variable
from ..watch import Watch

try:
    from .loops import Kernel
    from .symbols import Symbol, given, symbol_for
except ModuleNotFoundError as error:
    raise ImportError(
        "replay(native=True) needs llvmlite. Install the native extra, or pip install llvmlite."
    ) from error

# These are NumPy's too, but do not ask their argument what they mean.
CONVERSIONS: dict[Any, Any] = {
    np.ascontiguousarray: lambda x: x.copy("C"),
    np.array: lambda x, to: x.astype(to),
}


class Compiler:
    """Replaces a program's straight line by a call to a kernel, with copies going in and out."""

    def __init__(self, program: Program, watch: Watch) -> None:
        self.program, self.kernel = program, Kernel()
        self.values: dict[Variable, Any] = {}
        self.before: list[str] = []  # lines of Python that fill the kernel's inputs
        self.after: list[str] = []
        for variable in program.inputs:
            storage = np.array(variable.example, order="K")
            self.values[variable] = given(self.kernel, storage)
            self.before.append(f"{program.name(storage)}[...] = {program.text(variable)}")
            if program.is_written(variable.example):
                self.after.append(f"{program.text(variable)}[...] = {program.name(storage)}")
        for line in program.tape.lines:
            states = watch.dice_states()
            try:
                quietly(self.trace, line)
                if states != watch.dice_states():
                    raise TypeError("it draws random numbers")
            except (TypeError, AttributeError) as error:
                what = f"has no native code for {line.name}: {error}"
                program.tape.refuse(
                    what, "Leave out native=True to replay it on NumPy.", line.place
                )

    def value_of(self, arg: Any) -> Any:
        if isinstance(arg, Variable):
            if arg not in self.values:
                is_constant = arg.frozen is not None
                make = symbol_for if is_constant else given
                self.values[arg] = make(self.kernel, arg.frozen if is_constant else arg.example)
            return self.values[arg]
        if type(arg) is dict and "params" in arg:  # an optimizer's group, which a schedule changes
            read = [key for key in SCHEDULED if key == "lr" or arg.get(key)]
            return arg | {
                key: self.setting(arg[key], f"{self.program.name(arg)}[{key!r}]") for key in read
            }
        return (
            type(arg)(map(self.value_of, arg))
            if type(arg) in (list, tuple) and leaves(arg, Variable)
            else arg
        )

    def setting(self, value: Any, source: str) -> Any:
        if isinstance(value, tuple | list):
            return [self.setting(each, f"{source}[{i}]") for i, each in enumerate(value)]
        storage: Any = np.array([float(value)])
        self.before.append(f"{self.program.name(memoryview(storage))}[0] = {source}")
        return given(self.kernel, storage).item()

    def trace(self, line: Line) -> None:
        args = list(map(self.value_of, line.args))
        if isinstance(line.function, Blame):
            for each in args:
                finite: Any = np.isfinite(symbol_for(self.kernel, each))
                finite.all().require(True)
            return
        if leaves(args, Generator):
            raise TypeError("it draws random numbers")
        result = CONVERSIONS.get(line.function, line.function)(*args)
        if line.result and isinstance(line.result.example, np.ndarray):
            result = symbol_for(self.kernel, result).astype(line.result.example.dtype, copy=False)
        if line.result:
            self.values[line.result] = result

    def install(self) -> None:
        program, results = self.program, []
        for variable in program.outputs:
            symbol: Symbol = self.value_of(variable)
            storage = np.zeros_like(variable.example)
            given(self.kernel, storage, is_output=True)[...] = symbol
            results.append(f"{program.name(storage)}.copy('K'), ")
        kernel, name = self.kernel, program.name(self.kernel, "kernel")
        inputs = ", ".join(map(program.text, program.inputs))
        lock = program.name(threading.Lock())  # the kernel has one set of buffers
        slowly = program.name(program.scope["straight_line"], "on_numpy")
        body = [
            *self.before,
            # A check that fails changes nothing. NumPy then does the step, and says what is wrong.
            f"if not {name}.run():",
            *[f"    {line}" for line in [*self.after, f"return ({''.join(results)})"]],
        ]
        lines = [f"def straight_line({inputs}):", f"with {lock}:", *[f"    {x}" for x in body]]
        program.scope["straight_line"] = program.define(
            "straight_line", [*lines, f"return {slowly}({inputs})"]
        )
        program.listing += f"\n\n# As native code, this is {kernel.loops} loops."
        program.kernel = kernel
        kernel.finish()
