"""Printing a tensor as PyTorch does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .tensor import Tensor


def text(self: Tensor) -> str:
    return f"tensor({np.array2string(self._array, separator=', ', precision=4, prefix='tensor(')})"


def grad_fn(self: Tensor) -> Any:
    return self._history()
