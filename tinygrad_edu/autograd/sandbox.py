"""Running a function on float64 copies of every tensor that it can reach."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine import Memory, enable_grad
from ..engine.op import SETTINGS
from ..tensors import Tensor
from ..tensors.dtypes import float64, get_default_dtype, set_default_dtype
from ..tensors.generator import Generator, default_generator

STATE = ("_array", "_memory", "_node", "_view", "_tracked", "_grad")
ATOMS = SETTINGS - {tuple}
LIBRARIES = {"tinygrad_edu", *sys.stdlib_module_names}


@contextlib.contextmanager
def sandbox(*roots: Any) -> Iterator[dict[Tensor, str]]:
    """Make each tensor within reach a new leaf with a copy of its data, and yield their names.

    The tensors stay the same objects, so it does not matter whether the function gets one as an
    argument or has captured it. Afterwards they, and the random streams, are as they were.
    """
    names: dict[Tensor, str] = {}
    with contextlib.ExitStack() as undo, enable_grad():
        found = list(within_reach([*roots, default_generator]))
        for name, item in found:
            if isinstance(item, Tensor):
                item._follow_base()
                names[item] = name
            elif isinstance(item, Generator):
                undo.callback(item.set_state, item.get_state())
            elif isinstance(item, dict):  # as after `self.mean = 0.9 * self.mean + ...`
                undo.callback(put_tensors_back, item, dict(item))
        for tensor in names:
            for attribute in STATE:
                undo.callback(setattr, tensor, attribute, getattr(tensor, attribute))
            tensor._array, tensor._memory = widened(tensor._array), Memory()
            tensor._node = tensor._view = tensor._grad = None
        undo.callback(set_default_dtype, get_default_dtype())
        set_default_dtype(float64)
        yield names


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """A copy, in float64 if it holds floats, that is transposed or has gaps if the original has."""
    copy = array.astype(np.float64 if array.dtype.kind == "f" else array.dtype)
    return copy if array.flags.forc else with_gaps(copy)


def with_gaps(array: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(array, 2, -1)[..., ::2]


def put_tensors_back(mapping: dict[Any, Any], before: dict[Any, Any]) -> None:
    for key, value in before.items():
        if isinstance(value, Tensor) or isinstance(mapping.get(key), Tensor):
            mapping[key] = value


def within_reach(roots: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each object that the roots lead to, with the shortest path there, such as model.0.bias."""
    seen = {}  # holds each object, so that no other can take its id
    for root in roots:
        queue = [("", root)]
        for path, item in queue:
            if type(item) in ATOMS or id(item) in seen:
                continue
            seen[id(item)] = item
            yield path, item
            if isinstance(item, FunctionType):
                path = ""  # what it captures goes by the name that it has there
                if is_users(item.__module__):
                    yield path, item.__globals__
            queue += [(f"{path}.{key}".strip("."), member) for key, member in members(item)]


def members(item: Any) -> list[tuple[Any, Any]]:
    if isinstance(item, dict):
        return list(item.items())
    if isinstance(item, list | tuple):
        return list(enumerate(item))
    if isinstance(item, FunctionType):
        return captured_by(item)
    if isinstance(item, MethodType):
        return [("", item.__self__), ("", item.__func__)]
    if isinstance(item, functools.partial):
        return [("", item.func), ("", item.args), ("", item.keywords)]
    if isinstance(item, type):
        classes = [each for each in item.__mro__ if is_users(each.__module__)]
        return [member for each in classes for member in vars(each).items()]
    if isinstance(item, Tensor | ModuleType):
        return []
    return [("", getattr(item, "__dict__", None)), ("", type(item))]


def captured_by(function: FunctionType) -> list[tuple[Any, Any]]:
    """A function's defaults, the variables that it closes over, and the globals that it names."""
    found: list[tuple[Any, Any]] = [("", function.__defaults__), ("", function.__kwdefaults__)]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # not assigned yet
            found.append((name, cell.cell_contents))
    if is_users(function.__module__):
        used = names_in(function.__code__)
        found += [(name, function.__globals__.get(name)) for name in used]
        for _, module in list(found):
            if isinstance(module, ModuleType) and is_users(module.__name__):
                found += [(name, vars(module).get(name)) for name in used]
    return found


def names_in(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in inner for name in names_in(each))]


def is_users(module: str | None) -> bool:
    """Whether to look through a module's globals and classes. Those of libraries lead far away."""
    path = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return str(module).partition(".")[0] not in LIBRARIES and "-packages" not in path
