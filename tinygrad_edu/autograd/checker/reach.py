"""The objects that a function can reach, and the names that its author gave them."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from ...engine.op import SETTINGS
from ...tensors import Tensor
from ..function import Function
from ..trees import CONTAINERS, parts_of

ATOMS = SETTINGS - {tuple}
LIBRARIES = {"tinygrad_edu", *sys.stdlib_module_names}


def within_reach(roots: Iterable[Any]) -> Iterator[tuple[str, Any]]:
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
            queue += [(f"{path}.{key}".strip("."), member) for key, member in members(item)]


def members(item: Any) -> list[tuple[Any, Any]]:
    if isinstance(item, CONTAINERS):
        return list(parts_of(item).items())
    if isinstance(item, FunctionType):
        return captured_by(item)
    if isinstance(item, MethodType):
        return [("", item.__self__), ("", item.__func__)]
    if isinstance(item, staticmethod | classmethod):
        return [("", item.__func__)]
    if isinstance(item, functools.partial):
        return [("", item.func), ("", item.args), ("", item.keywords)]
    if isinstance(item, type):
        classes = [each for each in item.__mro__ if is_users(each.__module__)]
        return [member for each in classes for member in vars(each).items()]
    return [] if isinstance(item, Tensor) else [*attributes_of(item).items(), ("", type(item))]


def attributes_of(item: Any) -> dict[str, Any]:
    """What an object holds, in its dictionary or in slots. A Python module leads too far."""
    if isinstance(item, ModuleType):
        return {}
    declared = vars(type(item)).items() if hasattr(type(item), "__slots__") else ()
    slots = [name for name, each in declared if isinstance(each, MemberDescriptorType)]
    return {name: getattr(item, name, None) for name in slots} | dict(getattr(item, "__dict__", {}))


def captured_by(function: FunctionType) -> list[tuple[Any, Any]]:
    """A function's defaults, the variables that it closes over, and the globals that it names."""
    found: list[tuple[Any, Any]] = [("", function.__defaults__), ("", function.__kwdefaults__)]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # not assigned yet
            found += [(name, cell.cell_contents), (name, cell)]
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


def parameters_of(func: Any) -> list[inspect.Parameter] | None:
    """The named parameters of a function, module or Function; None if it takes nothing."""
    owner = getattr(func, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, Function):
        func = owner.forward if owner.setup_context else functools.partial(owner.forward, "ctx")
    try:
        signature = inspect.signature(getattr(func, "forward", func))
    except ValueError:  # a function written in C may not say
        return []
    every = signature.parameters.values()
    return [p for p in every if p.kind < p.VAR_POSITIONAL] if every else None


def parameter_names(func: Any, count: int) -> list[str]:
    names = [each.name for each in parameters_of(func) or ()]
    return [*names, *(f"input{i}" for i in range(len(names), count))]
