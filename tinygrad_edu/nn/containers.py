"""Modules that hold other modules."""

from typing import Any

from .module import Module


class Sequential(Module):
    def __init__(self, *layers: Module) -> None:
        self._layers = layers
        for position, layer in enumerate(layers):
            setattr(self, str(position), layer)

    def __getitem__(self, position: int) -> Any:
        return self._layers[position]

    def forward(self, input: Any) -> Any:
        for layer in self._layers:
            input = layer(input)
        return input
