"""In-place changes. Every one goes through `write`, which keeps the graph and the checks right."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import ops
from ..engine import InputError, grad_mode, quietly
from ..ops.numpy_functions import plain
from .arguments import KINDS
from .base import TensorBase, as_tensor, converted
from .views import coordinates

if TYPE_CHECKING:
    from .tensor import Tensor

WHOLE = (...,)


def write(target: Tensor, value: Any, key: tuple[Any, ...] = WHOLE) -> Tensor:
    """target[key] = value. If gradients are involved, the base tensor gets a new node."""
    if not isinstance(value, (TensorBase, int, float)):
        value = as_tensor(value, target._array.dtype)
    base = recorded_base(target, value)
    if not target._array.flags.writeable:
        raise InputError(
            "This tensor cannot be changed in place: it comes from expand(), from a read-only "
            "array, or from a view() that had to copy. Change a clone() of it."
        )
    plain_key = key if key is WHOLE else tuple(map(plain, key))
    try:
        quietly(target._array.__setitem__, plain_key, plain(value))
    except ValueError:
        raise InputError(
            f"A value of shape {value._array.shape} does not broadcast to the shape "
            f"{target._array[plain_key].shape} that it should fill."
        ) from None
    target._memory.note_write()
    if base is None or not (base.ndim or target._array[plain_key].size):
        return target

    if isinstance(value, TensorBase):
        value = converted(value, base._array.dtype)
        while value.ndim > target._array[plain_key].ndim:  # leading axes of size 1
            value = ops.index(value, 0, ...)
    if base is not target and base.ndim:
        key = tuple(each[(*plain_key,)] for each in coordinates(target._array, base._array))
    elif base is not target:
        key = (*[None] * target.ndim, ...)
    whole = len(key) == 1 and key[0] is ...
    if whole and isinstance(value, TensorBase) and value._tracked and value.shape == base.shape:
        base._rewrite(ops.assign, [value])
    else:
        base._rewrite(ops.put, [base, value, *key])
    return target


def recorded_base(target: Tensor, value: Any = None) -> Tensor | None:
    """The tensor whose history a write to `target` changes, or None if none is recorded."""
    if not grad_mode.enabled or target._array.dtype.kind != "f":
        return None
    tracked = target.requires_grad
    base: Tensor = target._view[0] if target._view else target
    if base._tracked and base.is_leaf:
        raise InputError(
            "A leaf tensor that requires grad, or a view of one, cannot be changed in place while "
            "ops are being recorded. To update a parameter, write\n"
            "    with torch.no_grad():\n"
            "        w -= lr * w.grad\n"
            "    w.grad = None"
        )
    if base._tracked and not tracked:
        raise InputError(
            "This view was taken under no_grad, so a change to it now could not be recorded in "
            "its base. Take the view and change it in the same mode."
        )
    return base if getattr(value, "requires_grad", False) or tracked else None


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The method that stores a function's result in its first argument, as `add_` does."""

    @functools.wraps(function)
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        before = self
        if grad_mode.enabled and any(
            getattr(each, "requires_grad", False) for each in (self, *args, *kwargs.values())
        ):
            recorded_base(self)
            before = ops.copy(self, "K")  # the rule may need the old values
            args = tuple([before if arg is self else arg for arg in args])
        return store(self, function(before, *args, **kwargs))

    return method


def store(target: Tensor, result: Tensor) -> Tensor:
    array = target._array
    if result._array.shape != array.shape:
        raise InputError(
            f"A result of shape {result._array.shape} does not fit in place into a tensor of "
            f"shape {array.shape}. Write `a = a + b` for `a += b`."
        )
    dtype = result._array.dtype
    if dtype is not array.dtype and KINDS[dtype.kind] > KINDS[array.dtype.kind]:
        raise InputError(
            f"A {result.dtype} result does not fit in place into a {target.dtype} tensor. Convert "
            "that with float() first, or write `a = a / b` for `a /= b`."
        )
    return write(target, result)


def write_out(out: Any, result: Any) -> Any:
    """Put a function's result into the tensor that was passed as `out=`, resizing that."""
    if isinstance(result, tuple):
        return tuple(map(write_out, out, result))
    if out.shape != result.shape:
        recorded_base(out)
        out.data = out.new_zeros(result.shape)
    return store(out, result)


def reshaping_in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The method that makes a tensor into one of its own views, as `unsqueeze_` does."""

    @functools.wraps(function)
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        result, view = function(self, *args, **kwargs), self._view
        if recorded_base(self) is None:
            self.data, self._view = result, view
        else:
            self._array, self._node = result._array, result._node
        return self

    return method


def copy_(self: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Overwrite with the values of `src`, broadcast and converted to fit."""
    return write(self, src)


def fill_(self: Tensor, value: Any) -> Tensor:
    """Set every element to one value."""
    return write(self, value)


def zero_(self: Tensor) -> Tensor:
    """Set every element to 0."""
    if (node := write(self, 0)._node) and node.op and grad_mode.enabled:
        node.label = "zero"
    return self
