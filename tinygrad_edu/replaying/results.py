"""The tensors that a replay leaves behind. It builds no graph, so they have none."""

from ..engine import Array
from ..ops.kinds import op
from ..tensors import Tensor
from ..tensors.base import lazy_tensor
from ..tensors.modes import enable_grad
from . import ReplayError


@op
def replay(x: Array) -> Array:
    """A replayed step's result"""
    return x


@replay.grad("x")
def _(grad: Array) -> Array:
    raise ReplayError("A replay builds no graph. Call backward() inside the replayed function.")


def cut_off(array: Array, now: int) -> Tensor:
    """A result that requires grad, as it does without replay, but refuses to be differentiated."""
    with enable_grad():
        return replay(lazy_tensor(array, now).requires_grad_())


def awaits_backward(tensor: Tensor) -> bool:
    return bool(tensor._node.op and tensor._node.values)
