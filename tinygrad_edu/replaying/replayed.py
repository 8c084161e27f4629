"""What `@replay` returns: a function, with a few recordings of it."""

import functools
from types import MethodType
from typing import Any

from ..engine import mode
from ..nested import leaves
from ..tensors import Tensor
from .recording import Recording, Step
from .run import Run
from .source import MISS
from .tape import Tape

MOST_RECORDINGS = 8


class Replayed:
    """A function that runs a recording of itself if it has one that fits. `print` shows that."""

    def __init__(self, step: Step, native: bool) -> None:
        functools.update_wrapper(self, step, updated=())
        self.step, self.native = step, native
        self.recordings: list[Recording] = []  # the latest first
        self.listing = f"{getattr(step, '__name__', 'This step')} has not been called yet."
        self.unsettled = 0  # how many calls in a row have changed what the step reads
        self.misses = 0  # how many calls have found no recording, since one last came to be used

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if mode.observer:  # as inside another replay, which wants to see the work itself
            return self.step(*args, **kwargs)
        for recording in self.recordings:
            uses = recording.uses + 1
            is_checked = not uses & (uses - 1)  # at its 2nd, 4th, 8th... use, the step itself runs
            if (result := recording.run(args, kwargs, is_checked)) is not MISS:
                recording.uses, self.unsettled = uses, 0
                return self.verify(recording, args, kwargs) if is_checked else result
        return self.record(args, kwargs)

    def verify(self, recording: Recording, args: Any, kwargs: Any) -> Any:
        self.misses, self.recordings = 0, [x for x in self.recordings if x is not recording]
        result = recording.verify(self.step, args, kwargs)
        self.recordings = [recording, *self.recordings]
        return result

    def record(self, args: Any, kwargs: Any) -> Any:
        self.misses += 1
        if self.misses > 2 * MOST_RECORDINGS and self.misses % 64:
            # Something changes at every call, so writing a program would only cost time.
            run = Run(Tape(), args, kwargs, set(leaves((args, kwargs), Tensor)))
            run.of(self.step)
            return run.as_replayed()
        recording = Recording()
        result = recording.record(self.step, args, kwargs, self.native, self.unsettled < 2)
        self.unsettled = 0 if recording.is_reusable else self.unsettled + 1
        self.listing = recording.program.listing
        if recording.is_reusable:
            self.recordings = [recording, *self.recordings[: MOST_RECORDINGS - 1]]
        return result

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __str__(self) -> str:
        return self.listing
