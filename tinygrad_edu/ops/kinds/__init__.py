"""Kinds of op. Each adds one thing to the engine's `Op`.

plain.py    what every op here has: a plain call, rules that ask for shapes, and no rules at all
fused.py    any number of inputs, and terms that the function and its rules share
several.py  more than one result
views.py    a result that shares its input's memory
guard.py    a user's op, whose functions work on copies. declaring.py is the `@op` that makes one.

door.py has the other ways to a tensor's numbers, and the observers that watch them all.
"""

from collections.abc import Callable
from inspect import CO_VARARGS
from typing import Any, cast

from .fused import Fused
from .plain import Flat, Plain, shown_as
from .several import Several
from .views import View


def op(function: Callable[..., Any]) -> Fused:
    """Declare a built-in op. One with a * in its signature is fused."""
    code = function.__code__
    kind: Any = Fused if code.co_kwonlyargcount or code.co_flags & CO_VARARGS else Plain
    return cast(Fused, kind(function))
