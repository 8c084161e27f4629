"""A tensor's state: its array, its gradient, and its place in the graph."""

from __future__ import annotations

import copy
import weakref
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..engine import InputError, Memory, Node, Value, grad_mode, wrap
from ..engine.memory import clock, tick
from ..ops.numpy_functions import plain
from ..ops.traced import recast
from . import dtypes
from .mistakes import warn
from .views import coordinates

if TYPE_CHECKING:
    from .tensor import Tensor

Rebuilt = TypeVar("Rebuilt", bound="TensorBase")


def new(array: Any, memory: Memory | None = None) -> Tensor:
    """An untracked Tensor around an array or NumPy scalar that nobody else will write to."""
    tensor: Tensor = wrap(TensorBase._result_class, np.asarray(array), memory)
    return tensor


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """The data as a tensor, sharing the memory and the history of what is given if it can."""
    dtypes.check_device(device)
    if isinstance(data, TensorBase):
        return converted(data, dtype)
    if isinstance(data, Value):  # in a rule, at higher order
        return converted(recast(TensorBase._result_class, data), dtype)
    if isinstance(data, np.ndarray) and (dtype is None or data.dtype == np.dtype(dtype)):
        return from_numpy(data)
    return new(array_from(data, dtype))


def from_numpy(array: NDArray[Any]) -> Tensor:
    """A tensor that shares the array's memory, so that a change to one shows in the other."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy needs an array, not {type(array).__name__}; use tensor().")
    dtypes.dtype_of(array.dtype)
    tensor = new(array.view())
    tensor._memory.shared = True
    return tensor


def converted(value: Any, dtype: Any) -> Tensor:
    """A tensor or array in the given dtype; itself if that is None or the one it has."""
    if dtype is not None and plain(value).dtype != (dtype := np.dtype(dtype)):
        value = ops.cast(value, dtypes.dtype_of(dtype).dtype)
    tensor: Tensor = value
    return tensor


def array_from(data: Any, dtype: Any = None) -> NDArray[Any]:
    """A new array of the data, in which Python's floats have the default dtype."""
    if isinstance(data, Value):
        grad_mode.cuts += data._tracked
        data = data._array
    dtypes_given: set[Any] = set()
    data = unwrapped(data, dtypes_given)
    try:
        array = np.array(data, order="K" if isinstance(data, np.ndarray) else "C")
    except ValueError as error:
        raise InputError(
            "A tensor must be rectangular, but these nested lists differ in length. Pad the short "
            f"ones, or keep a list of tensors. NumPy says: {error}"
        ) from None
    found = dtypes.dtype_of(array.dtype.newbyteorder("="))
    if dtype is None:
        narrow = found is dtypes.float64 and found.dtype not in dtypes_given
        dtype = dtypes.get_default_dtype() if narrow else found
    return array.astype(dtypes.dtype_of(dtype), copy=False)


def unwrapped(data: Any, dtypes_given: set[Any]) -> Any:
    """Nested lists with arrays for their tensors. A tensor of one element counts as a number."""
    if isinstance(data, list | tuple):
        plain = set(map(type, data)) <= {float, int, bool}
        return data if plain else [unwrapped(each, dtypes_given) for each in data]
    if isinstance(data, TensorBase) and data.requires_grad and grad_mode.enabled:
        raise InputError(
            "Building a tensor from a list of tensors that require grad would cut them off from "
            "the graph. Use stack([a, b]) to keep the gradient, or a.item() for the number alone. "
            "If this is the result of an RNN, attention or max(dim), unpack it: "
            "output, state = rnn(x)."
        )
    if isinstance(data, Value):
        data = data._array.reshape(()) if data._array.size == 1 else data._array
    if hasattr(data, "__array__"):
        dtypes_given.add(np.asarray(data).dtype)
    return data


class TensorBase(Value):
    _grad: Tensor | None = None
    _stepped = 0  # for a gradient: 1 once an optimizer has used it, 2 if it was added to since

    @property
    def shape(self) -> dtypes.Size:
        """The size of each dimension."""
        return dtypes.Size(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._array.ndim

    @property
    def dtype(self) -> dtypes.dtype:
        return dtypes.dtype.known[self._array.dtype]

    @property
    def device(self) -> dtypes.device:
        return dtypes.device("cpu")

    def _history(self) -> Node | None:
        """The node of the op that made this tensor; None for a leaf."""
        self._follow_base()
        return self._node if self._node and self._node.op else None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor. Only leaves keep a `.grad` unasked."""
        return self._history() is None

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded, so that it can be given a gradient."""
        self._follow_base()
        return self._tracked

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Turn tracking on or off for a leaf, and return it."""
        if not isinstance(requires_grad, bool | np.bool_):
            raise TypeError(f"requires_grad must be True or False, not {requires_grad!r}.")
        if requires_grad and self._array.dtype.kind != "f":
            raise InputError(
                f"Only floating point tensors can require gradients, and this one is {self.dtype}: "
                "whole numbers have no slope. Write 1.0 for 1, or pass dtype=float32."
            )
        if self.is_leaf:
            self._tracked = bool(requires_grad)
            if requires_grad:
                self._view = None  # gradients stop here, and not at its base
        elif not requires_grad:
            raise InputError("Only a leaf can stop requiring grad. Use detach() on a result.")
        return self

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients from every `backward()` since this was last cleared."""
        node = self._node
        if self._grad is None and node and node.op and not node.owner:
            warn(
                f"This tensor is the result of {node.label or node.op.name}, not a leaf, so its "
                ".grad stays None. Call retain_grad() on it before backward(). If it should be a "
                "parameter, call requires_grad_() after computing its starting value."
            )
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            grad = as_tensor(grad)
            if (grad.shape, grad.dtype) != (self.shape, self.dtype):
                raise InputError(
                    f"A gradient must match its tensor, which is {self.dtype} of shape "
                    f"{self._array.shape}, but this is {grad.dtype} of shape {grad._array.shape}."
                )
        self._grad = grad

    def detach(self) -> Tensor:
        """The same memory without the history, so that no gradient flows back through it."""
        grad_mode.cuts += self._tracked
        return new(self._array, self._memory)

    def detach_(self) -> Self:
        """Forget this tensor's history."""
        if self._node and self._node.op:
            self._node = None
        grad_mode.cuts += self._tracked
        self._tracked, self._view = False, None
        return self

    @property
    def data(self) -> Tensor:
        """The same as `detach()`. Assigning to it gives this tensor other memory."""
        return self.detach()

    @data.setter
    def data(self, data: Tensor) -> None:
        data, made_by = as_tensor(data), self._history()
        if data._array is self._array:  # as after `p.data -= step`
            return
        if self._tracked and not data.dtype.is_floating_point:
            raise InputError(f"A tensor that requires grad cannot be given {data.dtype} data.")
        if made_by and data.shape != self.shape:
            raise InputError(f"A result of shape {made_by.shape} cannot take data of another.")
        before = recast(Value, self)
        self._array, self._memory, self._view = data._array, data._memory, None
        if (grad := self._grad) is not None:  # a gradient for another shape means nothing now
            self._grad = converted(grad, data.dtype) if grad.shape == data.shape else None
        if made_by:
            self._rewrite(ops.assign, [before])
        elif node := self._node:
            node.shape, node.dtype = data._array.shape, data._array.dtype
            node.memory = data._memory
            node.time = clock.last_change = tick()
            node.memory.in_graph = True

    def _rewrite(self, op: Any, args: list[Any]) -> None:
        """Record that this tensor's present contents are `op(*args)`."""
        retained = self._node if self._node and self._node.op and self._node.owner else None
        op.apply(args, self)
        if retained:
            retained.owner, self._source().owner = None, weakref.ref(self)

    def _follow_base(self) -> None:
        """If this is a view and a recorded write has changed its base, take the view again."""
        if self._view is None:
            return
        base, seen = self._view
        if base._memory is not self._memory:  # the base was given other data
            self._view = None
        elif base._node is not seen and base._node is not None and base._node.op:
            self._view = (base, base._node)
            if base.ndim:
                self._rewrite(ops.index, [base, *coordinates(self._array, base._array)])
            else:
                self._rewrite(ops.broadcast_to, [base, self._array.shape])

    def __copy__(self) -> Self:
        grad_mode.cuts += self._tracked
        return wrap(type(self), self._array, self._memory).requires_grad_(self.requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if not self.is_leaf:
            raise InputError("deepcopy would cut this result off from its graph; clone() it.")
        grad_mode.cuts += self._tracked
        twin = memo[id(self)] = rebuild(type(self), self._array, self._tracked)
        vars(twin).update(copy.deepcopy(self._attributes(), memo))
        if type(self) is self._result_class:  # a copied Parameter starts with no gradient
            twin._grad = copy.deepcopy(self._grad, memo)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuild, (type(self), self._array, self.requires_grad), self._attributes()

    def _attributes(self) -> dict[str, Any]:
        """What the user has attached to this tensor."""
        ours = ("_grad", "_stepped")
        return {name: value for name, value in vars(self).items() if name not in ours}


def rebuild(cls: type[Rebuilt], array: NDArray[Any], requires_grad: bool) -> Rebuilt:
    return wrap(cls, array.astype(array.dtype.name)).requires_grad_(requires_grad)
