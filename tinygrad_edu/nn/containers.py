"""Modules that hold other modules."""

from typing import Any

from .module import Module


class Sequential(Module):
    def __init__(self, *layers: Module) -> None:
        for position, layer in enumerate(layers):
            setattr(self, str(position), layer)

    def __getitem__(self, position: int) -> Any:
        return list(self.children())[position]

    def forward(self, input: Any) -> Any:
        for layer in self._own(Module).values():
            input = layer(input)
        return input
