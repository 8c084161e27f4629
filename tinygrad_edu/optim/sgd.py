"""Stochastic gradient descent."""

from typing import Any

from ..engine import Array, InputError
from ..ops.constants import Constants
from ..tensors import Tensor
from .optimizer import Group, Parameters
from .stepping import ArrayOptimizer, buffer


class SGD(ArrayOptimizer):
    """w ← w − lr · g, where g is the gradient plus weight_decay · w.

    >>> w = tg.tensor([1.0], requires_grad=True)
    >>> optimizer = tg.optim.SGD([w], lr=0.1)
    >>> (w * w).backward()
    >>> optimizer.step()
    >>> w
    tensor([0.8000], requires_grad=True)

    With momentum μ it follows a velocity, v ← μ v + (1 − dampening) g, that starts as the first
    gradient. `nesterov` looks one step ahead, and follows g + μ v. Every optimizer also takes
    `maximize=True`, to climb the gradient.
    """

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        if nesterov and (not momentum or dampening):
            raise InputError("nesterov=True needs a momentum above 0, and no dampening.")
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening}
        settings |= {"weight_decay": weight_decay, "nesterov": nesterov}
        super().__init__(params, settings, options)

    def _update(self, w: Array, g: Array, group: Group, key: Tensor, constant: Constants) -> None:
        if momentum := group["momentum"]:
            state, dampening = self.state[key], group["dampening"]
            started = state.get("momentum_buffer") is not None
            velocity = buffer(state, "momentum_buffer", w)
            velocity *= constant[momentum]
            velocity += constant[1 - dampening] * g if dampening and started else g
            g = g + constant[momentum] * velocity if group["nesterov"] else velocity
        w -= constant[group["lr"]] * g
