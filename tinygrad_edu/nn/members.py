"""A module's members seen as a dictionary, and the layers that it cannot see."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

from ..tensors.mistakes import warn
from .parameter import Parameter

if TYPE_CHECKING:
    from .module import Module

COLLECTIONS = (list, tuple, set, dict)


class Members(MutableMapping[str, Any]):
    """What `_modules`, `_parameters` and `_buffers` are. A change goes through to the module."""

    def __init__(self, owner: Module, kind: type, register: Callable[[str, Any], None]) -> None:
        self.owner, self.kind, self.register = owner, kind, register

    def __getitem__(self, name: str) -> Any:
        return self.owner._own(self.kind)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self:  # a buffer stays as persistent as it was
            setattr(self.owner, name, value)
        else:
            self.register(name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        delattr(self.owner, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.owner._own(self.kind))

    def __len__(self) -> int:
        return len(self.owner._own(self.kind))

    def __repr__(self) -> str:
        return repr(self.owner._own(self.kind))


def warn_of_hidden_layers(model: Module, owner: Module, module_class: type[Module]) -> None:
    """Warn if a plain list or dict of `owner` holds something trainable that the model misses."""
    for name, value in vars(owner).items():
        if not isinstance(value, COLLECTIONS):
            continue
        held = set()
        for item in first_items(value):
            if isinstance(item, Parameter):
                held.add(item)
            elif isinstance(item, module_class) and model not in item.modules():  # not its parent
                held.update(parameter for _, parameter in item._named(Parameter))
        if held:
            held.difference_update(parameter for _, parameter in model._named(Parameter))
        if any(parameter.requires_grad for parameter in held):
            warn(
                f"{type(owner).__name__}.{name} is a plain {type(value).__name__}, so parameters() "
                "misses the weights in it, and they will be neither trained nor saved. Keep layers "
                "in nn.ModuleList or nn.ModuleDict, and parameters in nn.ParameterList."
            )


def first_items(collection: Any, depth: int = 2) -> Iterator[Any]:
    """Enough items to tell what a collection is for. It may be a vocabulary, or a long log."""
    for item in itertools.islice(
        collection.values() if isinstance(collection, dict) else collection, 8
    ):
        if not isinstance(item, COLLECTIONS):
            yield item
        elif depth > 1:
            yield from first_items(item, depth - 1)
