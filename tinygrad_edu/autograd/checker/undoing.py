"""Taking back the tensors that a function stores, as in `self.mean = 0.9 * self.mean + x`."""

from collections.abc import Iterable
from contextlib import ExitStack
from types import CellType, FunctionType, ModuleType
from typing import Any

from ...tensors import Tensor
from ..trees import parts_of
from .reach import names_in


def protect(item: Any, undo: ExitStack) -> None:
    """Note what this variable, container or object holds now, for `undo` to put back."""
    if isinstance(item, CellType):
        undo.callback(put_attribute_back, item, "cell_contents", item.cell_contents)
    elif isinstance(item, type):
        for name, value in vars(item).items():
            if value is None or has_tensor(value):
                undo.callback(put_attribute_back, item, name, value)
    elif isinstance(item, FunctionType):
        space, names = item.__globals__, names_in(item.__code__)
        undo.callback(put_back, space, {k: space[k] for k in names if k in space}, names)
    elif isinstance(item, list):
        undo.callback(put_list_back, item, item.copy())
    elif isinstance(item, dict):
        undo.callback(put_back, item, dict(item), item)
    elif hasattr(item, "__dict__") and not isinstance(item, ModuleType):
        is_model = hasattr(type(item), "named_parameters")
        undo.callback(put_back, vars(item), dict(vars(item)), vars(item), everything=is_model)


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
