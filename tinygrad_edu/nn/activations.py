"""The nonlinearities, as modules."""

from ..tensors import Tensor
from .module import Module


class Sigmoid(Module):
    def forward(self, input: Tensor) -> Tensor:
        return input.sigmoid()


class Tanh(Module):
    def forward(self, input: Tensor) -> Tensor:
        return input.tanh()


class ReLU(Module):
    def forward(self, input: Tensor) -> Tensor:
        return input.relu()
