"""The tensors that a module learns."""

from typing import Any, Self

from ..engine import wrap
from ..tensors import Tensor
from ..tensors.base import as_tensor


class Parameter(Tensor):
    """A leaf that a module lists in `parameters()` once it is assigned to an attribute."""

    def __new__(cls, data: Any = (), requires_grad: bool = True) -> Self:
        data = as_tensor(data)
        return wrap(cls, data._array, data._memory).requires_grad_(requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
