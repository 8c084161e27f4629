"""The places where Python keeps what a step reads. A recording takes those for constants."""

import contextlib
import copy
import sys
from collections.abc import Iterator
from types import BuiltinMethodType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..engine import Value
from ..nested import CONTAINERS
from ..nn import Module, Parameter
from ..nn.hooks import TABLES
from ..optim.stepping import ArrayOptimizer
from ..reach import (
    ATOMS,
    Named,
    attributes_of,
    code_in,
    fingerprint,
    is_users,
    own_dict,
    variables_of,
    within_reach,
)
from ..tensors import Tensor
from ..tensors.generator import Generator

MOST = 1000  # items of one container that are looked into
SCHEDULED = ("lr", "momentum", "betas")  # an optimizer's update reads these afresh at each step
BOOKKEEPING = ("_tinygrad_last_step", "_tinygrad_packs", "__dict__", "__weakref__")


class Place(NamedTuple):
    """Somewhere that Python keeps a value. `read` is source code, with {0} for the holder."""

    read: str
    holder: Any
    key: Any
    value: Any


class Ids(list[int]):
    """The ids of some objects, which it keeps alive so that no others can take them."""

    def __init__(self, items: list[Any]) -> None:
        super().__init__(map(id, items))
        self.items = items


def is_plain_data(item: Any, depth: int = 3) -> bool:
    """Whether it is only numbers and text, in containers."""
    if type(item) is dict:
        return all(type(key) in ATOMS | {type} for key in item) and is_plain_data(
            [*item.values()], depth
        )
    if type(item) in (list, tuple, set):
        return depth > 0 and len(item) <= MOST and all(is_plain_data(x, depth - 1) for x in item)
    return type(item) in ATOMS and item == item  # which a NaN is not


class Survey:
    """The places that some roots lead to or, given the code that ran, those that it can read."""

    def __init__(self, roots: list[Named], ran: dict[CodeType, bool] | None = None) -> None:
        self.ran, self.names = ran, {name for code in ran or () for name in code.co_names}
        self.names.update(TABLES)  # which a module's call looks up by their names as text
        self.listed = Tensor if self.names & {"named_buffers", "state_dict"} else Parameter
        users = [code for code in ran or () if ran and ran[code]]
        self.words = {
            x for code in users for x in (*code.co_names, *code.co_consts) if type(x) is str
        }
        self.tags = {x for x in self.words if not (x.startswith("_") or hasattr(Tensor, x))}
        self.scheduled: set[int] = set()
        self.places: dict[tuple[str, int, Any], Place] = {}
        self.paths = {id(x): (path, x) for path, x in within_reach(roots, members=self.members)}
        self.tensors = [x for _, x in self.paths.values() if isinstance(x, Tensor)]

    def members(self, item: Any) -> Iterator[Named]:
        for place in self.places_in(item):
            if place.read:
                self.places[place.read, id(place.holder), place.key] = place
            if place.key is None:  # a summary, which leads nowhere
                continue
            is_name = isinstance(place.key, str) and not isinstance(item, dict)
            step = f"[{place.key!r}]" if type(place.key) in ATOMS and place.key != "" else ""
            yield (f".{place.key}" if is_name and place.key else step, place.value)

    def is_read(self, name: str, value: Any) -> bool:
        if self.ran is None or isinstance(value, (self.listed, Module)):
            return name not in BOOKKEEPING
        anything = self.words & {"getattr", "vars", "__dict__", "asdict"}
        function = value.fget if type(value) is property else value
        function = value.__func__ if type(value) in (staticmethod, classmethod) else function
        has_run = type(function) is FunctionType and function.__code__ in self.ran
        is_named = name in self.names or name in self.words or bool(anything) or has_run
        return is_named and name not in BOOKKEEPING

    def places_in(self, item: Any) -> Iterator[Place]:
        cls = type(item)
        if issubclass(cls, Value):
            hooks = item._node.hooks
            yield from [Place("", item, "", hooks)] if hooks is not None else ()
            for name in self.tags:  # such as weight.mask. Asking for vars would slow the tensor.
                with contextlib.suppress(AttributeError):
                    yield Place(
                        "getattr({0}, {1})", item, name, object.__getattribute__(item, name)
                    )
        elif issubclass(cls, np.ndarray) and self.ran and not item.dtype.hasobject:
            yield Place("fingerprint({0})", item, None, fingerprint(item))
        elif issubclass(cls, (*CONTAINERS, set, MappingProxyType)):
            yield from self.items_in(item)
            yield from self.attributes_in(item) if is_users(cls.__module__) else ()
        elif cls is FunctionType and (self.ran is None or item.__code__ in self.ran):
            yield from self.variables_in(item)
        elif cls is ModuleType and is_users(item.__name__):
            yield Place("len({0})", vars(item), None, len(vars(item)))
            yield from self.names_in(vars(item))
        elif issubclass(cls, type):
            for base in [each for each in item.__mro__ if is_users(each.__module__)]:
                yield Place("len({0})", vars(base), None, len(vars(base)))  # as by an override
                named = [pair for pair in vars(base).items() if self.is_read(*pair)]
                yield from (Place("vars({0})[{1}]", base, name, value) for name, value in named)
        elif cls.__module__.startswith(__package__):  # another replayed function
            yield Place("", item, "", item.step)
        elif cls in (property, BuiltinMethodType):
            yield Place("", item, "", item.fget if cls is property else item.__self__)
        elif not issubclass(cls, FunctionType | ModuleType | Generator):
            yield from self.attributes_in(item)

    def names_in(self, space: dict[str, Any]) -> Iterator[Place]:
        for name, value in space.items():
            if not name.startswith("__") and self.is_read(name, value):
                yield Place("{0}[{1}]", space, name, value)

    def variables_in(self, function: FunctionType) -> Iterator[Place]:
        # A twin has the module that the code is from, which functools.wraps overwrites.
        twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        is_own = is_users(twin.__module__)
        for name in "__code__", "__defaults__", "__kwdefaults__":  # which a notebook reloads
            if value := getattr(function, name):
                yield Place(f"{{0}}.{name}" * is_own, function, "", value)
        yield from self.names_in(vars(function))
        for space, name in variables_of(twin):
            cell = getattr(space, "cells", {}).get(name)
            read = "{0}.cell_contents" if cell else "{0}[{1}]"
            yield Place(read, cell or space, name, space[name])
        for name in function.__code__.co_names if is_own else ():  # it may import as it runs
            yield Place("", function, "", sys.modules.get(name))

    def items_in(self, item: Any) -> Iterator[Place]:
        is_dict = isinstance(item, dict | MappingProxyType)
        if type(item) is not tuple and id(item) not in self.scheduled and is_plain_data(item):
            yield Place("{0}", item, None, copy.deepcopy(item))  # which one == compares
            return
        yield from [] if isinstance(item, tuple) else [Place("len({0})", item, None, len(item))]
        if len(item) > MOST or isinstance(item, set):  # all at once, and not looked into
            ids = "[*map(id, {0}.values())]" if is_dict else "[*map(id, {0})]"
            values = list(item.values() if is_dict else item)
            yield Place(ids, item, None, Ids(values))
            return
        for key, value in item.items() if is_dict else enumerate(item):
            is_live = id(item) in self.scheduled and key in SCHEDULED and key not in self.words
            if not (is_live and (key == "lr" or value)):
                yield Place("" if isinstance(item, tuple) else "{0}[{1}]", item, key, value)
            elif key == "momentum":  # with none, an optimizer takes another way
                yield Place("(not {0}['momentum'])", item, None, False)

    def attributes_in(self, item: Any) -> Iterator[Place]:
        if isinstance(item, ArrayOptimizer):
            self.scheduled.update(map(id, item.param_groups))
        own = own_dict(item)
        yield from [Place("len({0})", own, None, len(own))] if type(item).__dictoffset__ else ()
        for name, value in attributes_of(item).items():
            if self.is_read(name, value):
                read, holder = ("{0}[{1}]", own) if name in own else ("getattr({0}, {1})", item)
                yield Place(read, holder, name, value)
        yield from (Place("", item, "", value) for _, value in code_in(item))

    def changed_since(self, before: "Survey") -> list[Place]:
        """The places that the step has written to."""

        def differs(old: Place) -> bool:
            try:
                now = eval(old.read.format("holder", "key"), {"holder": old.holder, "key": old.key})
            except (LookupError, AttributeError, ValueError):
                return True
            if old.key is None or {type(now), type(old.value)} <= ATOMS:
                return now is not old.value and bool(now != old.value)
            return now is not old.value

        holders = {
            (id(place.holder), key) for place in self.places.values() for key in (place.key, None)
        }
        return [
            x for x in before.places.values() if (id(x.holder), x.key) in holders and differs(x)
        ]
