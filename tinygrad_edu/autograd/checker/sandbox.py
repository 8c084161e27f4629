"""Running a function on float64 copies of every tensor that it can reach."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engine import Memory, enable_grad
from ...tensors import Tensor, dtypes
from ...tensors.generator import Generator, default_generator
from .reach import within_reach
from .undoing import protect

STATE = ("_array", "_memory", "_node", "_view", "_tracked", "_grad")
IN_USE = threading.RLock()  # held by the thread that is in a sandbox
PATIENCE = 10  # seconds for which another thread waits, as the function may be waiting for it


@contextlib.contextmanager
def sandbox(*roots: Any) -> Iterator[dict[Tensor, str]]:
    """Make each tensor within reach a new leaf with a copy of its data, and yield their names.

    The tensors stay the same objects, so it does not matter whether the function gets one as an
    argument or has captured it. Afterwards they, what held them, and the random streams are as
    they were. Another thread that needs one of those tensors or streams waits until then.
    """
    with IN_USE, contextlib.ExitStack() as undo, enable_grad():

        def restore_later(item: Any, *attributes: str) -> None:
            for attribute in attributes:
                undo.callback(setattr, item, attribute, getattr(item, attribute))

        names: dict[Tensor, str] = {}
        for name, item in list(within_reach([*roots, default_generator])):
            if isinstance(item, Tensor | Generator):
                restore_later(item, "__class__")
                item.__class__ = reserved(item.__class__)  # type: ignore[arg-type]
            if isinstance(item, Tensor):
                item._follow_base()  # while its base is still the original
                names[item] = name
            elif isinstance(item, Generator):
                state = item.get_state()
                restore_later(item, *vars(item))
                item.set_state(state)  # a copy of the stream
            else:
                protect(item, undo)
        for tensor in names:
            restore_later(tensor, *STATE)
            tensor._array, tensor._memory = widened(tensor._array), Memory()
            tensor._node = tensor._view = tensor._grad = None
        restore_later(dtypes.this_thread, "default")
        dtypes.this_thread.default = dtypes.float64
        yield names


@functools.cache
def reserved(cls: type[Any]) -> type[Any]:
    """The subclass whose instances only the thread in the sandbox can use."""

    def in_turn(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            if not IN_USE.acquire(timeout=PATIENCE):
                raise RuntimeError(f"gradcheck is using this {cls.__name__} in another thread.")
            try:
                return method(*args)
            finally:
                IN_USE.release()

        return call

    methods = {name: in_turn(getattr(cls, name)) for name in ("__getattribute__", "__setattr__")}
    return type(cls.__name__, (cls,), {"__slots__": (), **methods})


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """A copy, in float64 if it holds floats, that is transposed or has gaps if the original has."""
    copy = array.astype(np.float64 if array.dtype.kind == "f" else array.dtype)
    return copy if array.flags.forc else with_gaps(copy)


def with_gaps(array: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(array, 2, -1)[..., ::2]
