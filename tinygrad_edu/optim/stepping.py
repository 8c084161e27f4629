"""The loop that the built-in optimizers share. Each of them adds a formula on NumPy arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import Array, InputError, enable_grad, quietly
from ..ops.constants import CONSTANTS, Constants
from ..tensors import Tensor
from ..tensors.base import new
from ..tensors.dtypes import float32, float64
from ..tensors.mistakes import warn
from .optimizer import Group, Optimizer, Parameters, State

ONE_NUMBER = np.zeros((), np.float32)


class ArrayOptimizer(Optimizer):
    """An optimizer whose `_update` changes the array `w` in place, given its gradient `g`."""

    _steps = 0
    # Its keyword-only options, in the order in which PyTorch prints them. `maximize` climbs the
    # gradient; foreach, fused and capturable choose among PyTorch's kernels, and change no result.
    _options = "maximize foreach differentiable fused"

    def __init__(self, params: Parameters, settings: Group, options: Group) -> None:
        for name, value in settings.items():
            if name != "betas" and not value >= 0:
                raise InputError(f"{name} must be 0 or more, not {value}.")
        off = {key: None if key in ("foreach", "fused") else False for key in self._options.split()}
        if unknown := sorted(options.keys() - off.keys()):
            raise TypeError(f"{type(self).__name__} has no argument {unknown[0]!r}.")
        if options.get("differentiable"):
            raise InputError("tinygrad_edu lacks differentiable=True. Write the step as ops.")
        super().__init__(params, settings | off | options)

    def _update(self, w: Array, g: Array, group: Group, key: Tensor, constant: Constants) -> None:
        """`self.state[key]` is this parameter's state. `g` must be left as it is."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move each parameter that has a gradient. A `closure` runs first, and gives the loss."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        if mistake := quietly(self._update_all):
            warn(mistake)
        self._steps += 1
        if not self._steps % 64:
            self._flush_denormals()
        return loss

    def _update_all(self) -> str | None:
        """Take the step, and describe the mistake that it revealed, if any."""
        moved, mistake = False, None
        for group in self.param_groups:
            plain = not (group["maximize"] or group["weight_decay"])
            for parameter in group["params"]:
                if (grad := parameter._grad) is None:
                    continue
                w, g = parameter._array, grad._array
                if grad._stepped == 2 and g.any():  # backward() added to it after the last step
                    mistake = FORGOT_ZERO_GRAD
                constant = CONSTANTS[w.dtype]
                if not plain:
                    g = adjusted(w, g, group, constant)
                self._update(w, g, group, parameter, constant)
                parameter._memory.note_write()
                grad._stepped, moved = 1, True
        return mistake if moved or self._idle_on_purpose() else NO_GRADIENTS

    def _idle_on_purpose(self) -> bool:
        """Whether all is frozen, or a schedule is being tried out on parameters in no graph."""
        trainable = [parameter for parameter in self._parameters() if parameter.requires_grad]
        scheduled = "initial_lr" in self.param_groups[0]
        return not trainable or (scheduled and not any(each._node for each in trainable))

    def _flush_denormals(self) -> None:
        """A dead unit's averages decay below 1e-38 and stick there, where CPUs are very slow."""
        for state in self.state.values():
            for value in state.values():
                if isinstance(value, Tensor) and value.dtype in (float32, float64):
                    array = value._array
                    array *= np.abs(array) >= np.finfo(array.dtype).tiny

    def _fitted(self, state: State, parameter: Tensor) -> State:
        for name, value in state.items():
            if name != "step" and isinstance(value, Tensor) and value.shape != parameter.shape:
                raise InputError(
                    f"The saved {name} has shape {tuple(value.shape)}, but its parameter has "
                    f"{tuple(parameter.shape)}. Give the same parameters, in the same order."
                )
        return super()._fitted(state, parameter)


def adjusted(w: Array, g: Array, group: Group, constant: Constants) -> Array:
    """The gradient after `maximize` and weight decay. A decoupled decay shrinks w instead."""
    g, decay = -g if group["maximize"] else g, group["weight_decay"]
    if decay and group.get("decoupled_weight_decay"):
        w *= constant[1 - group["lr"] * decay]
        return g
    return g + constant[decay] * w if decay else g


def buffer(state: State, name: str, like: Array, start: Array = 0) -> Array:
    """An array in a parameter's state, for the caller to change in place."""
    tensor = state.get(name)
    if tensor is None:
        tensor = state[name] = new(np.full_like(like, start))
    tensor._memory.note_write()
    return tensor._array


def count_step(state: State) -> float:
    """This step's number, from 1. It is kept in a tensor, as PyTorch keeps it."""
    count = buffer(state, "step", ONE_NUMBER)
    count[()] = step = float(count) + 1
    return step


FORGOT_ZERO_GRAD = (
    "This step used old gradients as well as new ones: backward() adds to .grad, and .grad still "
    "held what the last step had used. Call optimizer.zero_grad() before each backward()."
)
NO_GRADIENTS = (
    "step() changed nothing, because every parameter's .grad is None. The order is zero_grad(), "
    "backward(), step(). If that is your order, the loss does not depend on this optimizer's "
    "parameters: after making a new model, make a new optimizer too."
)
