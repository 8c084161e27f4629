"""Modules that hold other modules, or parameters, where `parameters()` can find them."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, ClassVar, Self

from ..tensors import Tensor
from .module import Module, check_kind
from .parameter import Parameter


class Numbered(Module):
    """A list whose items are attributes named "0", "1", and so on."""

    _kind: ClassVar[type] = Module

    def _admit(self, item: Any) -> Any:
        check_kind(f"An item of {type(self).__name__}", item, Module)
        return item

    def _renumber(self, items: list[Any]) -> None:
        for name in self._own(self._kind):
            delattr(self, name)
        self.extend(items)

    def __len__(self) -> int:
        return len(self._own(self._kind))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._own(self._kind).values())

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return type(self)().extend(list(self)[position])
        return list(self._own(self._kind).values())[position]

    def __setitem__(self, position: int, item: Any) -> None:
        setattr(self, list(self._own(self._kind))[operator.index(position)], self._admit(item))

    def __delitem__(self, position: int | slice) -> None:
        self.pop(position)

    def __add__(self, items: Iterable[Any]) -> Self:
        return type(self)().extend([*self, *items])

    def extend(self, items: Iterable[Any]) -> Self:
        """Add items at the end."""
        # After a slice or an added name, the next number may be in use.
        free = (str(n) for n in itertools.count(len(self)) if str(n) not in vars(self))
        for item in [self._admit(item) for item in items]:
            setattr(self, next(free), item)
        return self

    __iadd__ = extend

    def append(self, item: Any) -> Self:
        """Add an item at the end."""
        return self.extend([item])

    def insert(self, index: int, item: Any) -> Self:
        """Add an item before the one at `index`."""
        items = list(self)
        items.insert(index, self._admit(item))
        self._renumber(items)
        return self

    def pop(self, key: int | slice = -1) -> Any:
        """Remove an item, and return it."""
        removed, items = self[key], list(self)
        del items[key]
        self._renumber(items)
        return removed


class Sequential(Numbered):
    """Layers that run one after another. Give a dict to name them.

    >>> nn.Sequential(nn.Linear(2, 3), nn.Sigmoid())
    Sequential(
      (0): Linear(in_features=2, out_features=3, bias=True)
      (1): Sigmoid()
    )
    """

    def __init__(self, *layers: Module | Mapping[str, Module]) -> None:
        if len(layers) == 1 and isinstance(layers[0], dict):
            self._modules.update(layers[0])
        else:
            self.extend(layers)

    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):  # the layers keep their names
            return Sequential(dict(list(self._own(Module).items())[position]))
        return super().__getitem__(position)

    def forward(self, input: Any) -> Any:
        for layer in (*self.__dict__.values(),):
            if isinstance(layer, Module):
                input = layer(input)
        return input


class ModuleList(Numbered):
    """A list of modules."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(() if modules is None else modules)

    def _child_lines(self) -> Iterator[str]:
        start = 0
        for text, alike in itertools.groupby(map(repr, self)):
            count = len(list(alike))
            end = start + count - 1
            yield f"({start}-{end}): {count} x {text}" if count > 1 else f"({start}): {text}"
            start += count


class ParameterList(Numbered):
    """A list of parameters. A tensor that is added becomes one."""

    _kind = Parameter

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        self.extend(() if values is None else values)

    def _admit(self, item: Any) -> Parameter:
        check_kind("An item of ParameterList", item, Tensor)
        return item if isinstance(item, Parameter) else Parameter(item)

    def _child_lines(self) -> Iterator[str]:
        for position, parameter in enumerate(self):
            size = "x".join(map(str, parameter.shape))
            yield f"  ({position}): Parameter containing: [{parameter.dtype} of size {size}]"


class ModuleDict(Module, MutableMapping[str, Any]):
    """A dictionary of modules."""

    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        self.update(() if modules is None else modules)

    def __getitem__(self, name: str) -> Any:
        return self._modules[name]

    def __setitem__(self, name: str, module: Module) -> None:
        self._modules[name] = module

    def __delitem__(self, name: str) -> None:
        del self._modules[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)

    # Modules are told apart by identity, where mappings compare their contents.
    __eq__, __hash__ = object.__eq__, object.__hash__
