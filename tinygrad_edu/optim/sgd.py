"""Stochastic gradient descent."""

from collections.abc import Iterable

from ..tensors import Tensor


class SGD:
    def __init__(self, params: Iterable[Tensor], lr: float = 1e-3) -> None:
        self.params, self.lr = list(params), lr

    def zero_grad(self) -> None:
        for parameter in self.params:
            parameter._grad = None

    def step(self) -> None:
        for parameter in self.params:
            if (grad := parameter._grad) is not None:
                parameter._array -= self.lr * grad._array
                parameter._memory.note_write()
