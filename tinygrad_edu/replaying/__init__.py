"""Running a step once to record it, and from then on running the recording.

replayed.py   the decorator: which recording fits a call, and when to record again
recording.py  the making of one, and the later checks that the step still does the same
run.py        one eager run of the step, on a tape
tape.py       the observer that notes each call to an op or a rule
survey.py     what the step reads from Python, and watch.py what it must not do there
program.py    a tape as a straight line behind its guards, written with source.py
results.py    the tensors that a replay returns
native/       that line as machine code
"""

from collections.abc import Callable
from typing import Any


def replay(function: Callable[..., Any] | None = None, *, native: bool = False) -> Any:
    """Record a function of tensors when it is first called, and run the recording from then on.

    >>> w = tg.zeros(1, requires_grad=True)
    >>> optimizer = tg.optim.SGD([w], lr=0.25)
    >>> @tg.replay
    ... def step(target):
    ...     optimizer.zero_grad()
    ...     loss = F.mse_loss(w, target)
    ...     loss.backward()
    ...     optimizer.step()
    ...     return loss
    >>> [step(tg.tensor([8.0])).item() for _ in range(5)]
    [64.0, 16.0, 4.0, 1.0, 0.25]

    `print(step)` shows the recording. When something that the function reads has changed, it is
    recorded again. One that looks at a tensor's numbers, prints, or changes Python's objects is
    refused with a `ReplayError`. `native=True` compiles it, and needs the `native` extra.
    """
    from .replayed import Replayed

    if function is None:
        return lambda function: Replayed(function, native)
    return Replayed(function, native)


class ReplayError(RuntimeError):
    """A step that a recording could not stand in for."""
