"""The tensors that a module learns."""

from typing import Any, Self

from ..tensors import Tensor
from ..tensors.base import alias, as_tensor


class Parameter(Tensor):
    """A leaf that a module lists in `parameters()` once it is assigned to an attribute.

    >>> nn.Parameter(tg.zeros(2))
    Parameter containing:
    tensor([0., 0.], requires_grad=True)
    """

    def __new__(cls, data: Any = (), requires_grad: bool = True) -> Self:
        data = as_tensor(data)
        if not data._array.flags.writeable:  # as from pandas. Training must be able to change it.
            data = data.detach().clone()
        return alias(cls, data).requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
