"""Running a function on float64 copies of every tensor that it can reach."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable
from types import CellType, FunctionType, ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...engine import Memory, enable_grad
from ...tensors import Tensor, dtypes
from ...tensors.generator import Generator, default_generator
from ..trees import parts_of
from .reach import names_in, within_reach

STATE = ("_array", "_memory", "_node", "_view", "_tracked", "_grad")
IN_USE = threading.RLock()  # held by the thread that is in a sandbox
PATIENCE = 10  # seconds for which another thread waits, as the function may be waiting for it


class Sandbox(contextlib.ExitStack):
    """In this block, each tensor within reach of the roots is a new leaf with a copy of its data.

    The tensors stay the same objects, so it does not matter whether the function gets one as an
    argument or has captured it. Afterwards they, what held them, and the random streams are as
    they were. Another thread that needs one of those tensors or streams waits until then.
    """

    def __init__(self, *roots: Any) -> None:
        super().__init__()
        self.roots = [*roots, default_generator]
        self.names: dict[Tensor, str] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            self.enter_context(IN_USE)
            self.enter_context(enable_grad())
            self.restore_later(dtypes.this_thread, "default")
            dtypes.this_thread.default = dtypes.float64
            found = list(within_reach(self.roots))
            for _, item in found:
                self.protect(item)
            for name, item in found:
                if isinstance(item, Tensor):
                    self.borrow(item, name)
            on_failure.pop_all()
        return self

    def borrow(self, tensor: Tensor, name: str) -> None:
        if tensor not in self.names:
            self.names[tensor] = name
            self.reserve(tensor)
            self.restore_later(tensor, *STATE)
            tensor._array, tensor._memory = widened(tensor._array), Memory()
            tensor._node = tensor._view = tensor._grad = None

    def protect(self, item: Any) -> None:
        """Arrange to undo what the function may do to this, as by `self.mean = 0.9 * self.mean`."""
        if isinstance(item, Tensor):
            item._follow_base()  # while its base is still the original
        elif isinstance(item, Generator):
            self.reserve(item)
            state = item.get_state()
            self.restore_later(item, *vars(item))
            item.set_state(state)  # a copy of the stream
        elif isinstance(item, CellType):
            self.callback(put_attribute_back, item, "cell_contents", item.cell_contents)
        elif isinstance(item, type):
            for name, value in vars(item).items():
                if value is None or has_tensor(value):
                    self.callback(put_attribute_back, item, name, value)
        elif isinstance(item, FunctionType):
            space, names = item.__globals__, names_in(item.__code__)
            self.callback(put_back, space, {k: space[k] for k in names if k in space}, names)
        elif isinstance(item, list):
            self.callback(put_list_back, item, item.copy())
        elif isinstance(item, dict):
            self.callback(put_back, item, dict(item), item)
        elif hasattr(item, "__dict__") and not isinstance(item, ModuleType):
            is_model = hasattr(type(item), "named_parameters")
            self.callback(put_back, vars(item), dict(vars(item)), vars(item), everything=is_model)

    def reserve(self, item: Any) -> None:
        self.restore_later(item, "__class__")
        item.__class__ = reserved(item.__class__)

    def restore_later(self, item: Any, *attributes: str) -> None:
        for attribute in attributes:
            self.callback(setattr, item, attribute, getattr(item, attribute))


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


def has_tensor(value: Any) -> bool:
    return any(isinstance(each, Tensor) for each in (value, *parts_of(value).values()))


def put_back(
    mapping: dict[Any, Any], before: dict[Any, Any], keys: Iterable[Any], everything: bool = False
) -> None:
    """Undo the changes that involve tensors. Others may be a count that is meant to stay."""
    for key in [*before, *keys]:
        old, now = before.get(key), mapping.get(key)
        if old is not now and (everything or has_tensor(old) or has_tensor(now)):
            if key in before:
                mapping[key] = old
            else:
                del mapping[key]


def put_attribute_back(item: Any, name: str, before: Any) -> None:
    if has_tensor(before) or has_tensor(getattr(item, name, None)):
        setattr(item, name, before)


def put_list_back(items: list[Any], before: list[Any]) -> None:
    changed = [*map(id, items)] != [*map(id, before)]
    if changed and any(map(has_tensor, [*before, *items])):
        items[:] = before


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """A copy, in float64 if it holds floats, that is transposed or has gaps if the original has."""
    copy = array.astype(np.float64 if array.dtype.kind == "f" else array.dtype)
    return copy if array.flags.forc else with_gaps(copy)


def with_gaps(array: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(array, 2, -1)[..., ::2]
