"""Following Python while a step is recorded: which code runs, and whether it has effects."""

import contextlib
import dis
import random
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..nested import mapped
from ..reach import Named, is_users
from ..tensors.generator import Generator
from .survey import Place, Survey
from .tape import Tape, line_at

RESEEDING = (Generator.manual_seed.__code__, Generator.set_state.__code__)


class Watch:
    def __init__(self, before: Survey) -> None:
        self.tape = Tape(self.around_users_op)
        self.ran: dict[CodeType, bool] = {}  # and whether it is the user's
        self.calls: dict[int, str] = {}  # for each list or other object, a line that called it
        kinds: Any = random.Random
        self.dice: list[Named] = [("random", random)]
        if library := sys.modules.get("numpy.random"):
            kinds |= library.Generator | library.RandomState
            self.dice.append(("random", library))
        self.dice += [pair for pair in before.paths.values() if isinstance(pair[1], kinds)]

    def __enter__(self) -> None:
        self.states, self.profiler = self.dice_states(), sys.getprofile()
        sys.setprofile(self.on_event)

    def __exit__(self, error: object, *details: object) -> None:
        sys.setprofile(self.profiler if callable(self.profiler) else None)
        getattr(self.profiler, "enable", lambda: None)()  # which is how cProfile's is put back
        if not error:
            self.check_dice()

    def on_event(self, frame: FrameType, event: str, function: Any) -> None:
        code, tape = frame.f_code, self.tape
        if event == "call" and code not in self.ran:
            self.ran[code] = is_users(frame.f_globals.get("__name__"))
        if tape.depth:  # an op runs again at each replay, whatever it does
            return
        if event == "call" and code in RESEEDING:
            tape.refuse("restarts a random stream", "Call manual_seed before the step.")
        if event == "c_call" and self.ran.get(code):
            place = line_at(code.co_filename, frame.f_lineno)
            if function is print or function.__name__ == "write":
                tape.refuse("prints", "Return what you want to see, and print it outside.", place)
            if function.__module__ == "time":
                tape.refuse("reads the clock", "Time the step from outside.", place)
            self.calls.setdefault(id(function.__self__), place)

    def dice_states(self) -> list[Any]:
        def state(dice: Any) -> Any:
            if hasattr(dice, "getstate"):
                return dice.getstate()
            found = dice.get_state(legacy=False) if hasattr(dice, "get_state") else None
            return mapped(np.ndarray.tobytes, found or dice.bit_generator.state, only=np.ndarray)

        return [state(dice) for _, dice in self.dice]

    def check_dice(self) -> None:
        for (path, _), old, now in zip(self.dice, self.states, self.dice_states()):
            if old != now:
                self.tape.refuse(
                    "draws from Python's or NumPy's random numbers",
                    "Use rand, randn or randint of this library, or pass the draw in as a tensor.",
                    self.line_naming(path.rpartition(".")[2], ""),
                )

    @contextlib.contextmanager
    def around_users_op(self) -> Iterator[None]:
        """Such an op may draw, since it does so again at each replay."""
        self.check_dice()
        yield
        self.states = self.dice_states()

    def line_naming(self, name: Any, *verbs: str) -> str:
        """The first line of the user's that does one of these things, such as STORE, to a name."""
        users = [code for code in self.ran if self.ran[code]] or list(self.ran)
        for code in users:
            for step in dis.get_instructions(code):
                if step.argval == name and step.opname.startswith(verbs) and step.positions:
                    return line_at(code.co_filename, step.positions.lineno or 0)
        return line_at(users[0].co_filename, users[0].co_firstlineno)

    def refuse_changes(
        self, changes: list[Place], rebound: list[Any], survey: Survey, may_change: bool
    ) -> None:
        """A first run may set things up. But no step has a reason to add to a list just once."""
        for place in changes:
            if not may_change or isinstance(place.holder, list):
                path = survey.paths.get(id(place.holder), ("",))[0]
                name = place.key if isinstance(place.key, str) else path.rpartition(".")[2]
                self.tape.refuse(
                    f"changes {name or 'an object'} in Python, which a replay would not do again",
                    "Return the value, and keep it outside. Step a schedule outside too, and "
                    "change a tensor in place, as with copy_.",
                    self.calls.get(id(place.holder)) or self.line_naming(name, "STORE"),
                )
        if rebound and not may_change:
            self.tape.refuse(
                "gives a tensor other memory, or leaves its requires_grad changed",
                "Change it in place, as with copy_, or with -= under no_grad.",
                self.line_naming("data", "STORE"),
            )
