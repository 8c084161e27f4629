"""Derivatives of any order: rules run on values that act like arrays and record what happens."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .. import ops
from ..engine import Array, Node, Op, Shape, Value, wrap
from . import numpy_functions
from .numpy_functions import operand


def method(function: Any) -> Any:
    return lambda self, *args, **kwargs: function(self, *args, **kwargs)


def in_place(ufunc: np.ufunc) -> Any:
    return lambda self, other: self._become(ufunc(self, other))


def entries(key: Any) -> list[Any]:
    given = key if isinstance(key, tuple) else (key,)
    return [np.array(entry) if isinstance(entry, list) else entry for entry in given]


def operator(op: Op, reflected: bool = False) -> Any:
    """A short cut past NumPy's dispatch, for the operators that rules use most."""
    if reflected:
        return lambda self, other: op.apply((operand(other), self))
    return lambda self, other: op.apply((self, operand(other)))


class Traced(Value, NDArrayOperatorsMixin):
    """A recorded value with an array's interface, where a Tensor has PyTorch's."""

    def __array_ufunc__(self, ufunc: Any, how: str, *args: Any, **kwargs: Any) -> Any:
        if how != "__call__" or kwargs:
            raise TypeError(f"{ufunc.__name__} is recorded only as a plain call, never in place.")
        return numpy_functions.call(ufunc, args, {})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return numpy_functions.call(function, args, kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if self._tracked:
            raise TypeError("turning a value into a plain array or number would cut the graph.")
        return np.array(self._array, dtype)

    def __float__(self) -> float:
        return float(self.__array__())

    def _become(self, result: Any) -> "Traced":
        """A write in place: this value takes the result's memory and history."""
        if self._view is not None:
            raise TypeError("a write through a view is not recorded; write to the whole array.")
        result = ops.cast(result, self.dtype)
        self._array, self._memory = result._array, result._memory
        self._node, self._tracked = result._node, result._tracked
        return self

    def _follow_base(self) -> None:
        if self._view and self._view[0]._memory is not self._memory:
            raise TypeError("a view was used after a write to its base; take the view again.")

    def __setitem__(self, key: Any, values: Array) -> None:
        self._become(ops.put(self, values, *entries(key)))

    __add__, __sub__, __mul__ = map(operator, (ops.add, ops.subtract, ops.multiply))
    __rsub__, __rmul__ = operator(ops.subtract, True), operator(ops.multiply, True)
    __iadd__, __isub__ = in_place(np.add), in_place(np.subtract)
    __imul__, __itruediv__ = in_place(np.multiply), in_place(np.divide)

    mean, prod, max, min = map(method, (np.mean, np.prod, np.max, np.min))
    var, std, cumsum, clip = map(method, (np.var, np.std, np.cumsum, np.clip))
    squeeze, swapaxes, repeat, copy = map(method, (np.squeeze, np.swapaxes, np.repeat, np.copy))
    argmax, argmin, any, all = map(method, (np.argmax, np.argmin, np.any, np.all))
    ravel = flatten = method(np.ravel)
    T, mT = property(numpy_functions.transpose), property(method(np.matrix_transpose))
    dot, sum = numpy_functions.dot, numpy_functions.reduction(ops.sum)

    @property
    def shape(self) -> Shape:
        return self._array.shape

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return self._array.size

    @property
    def dtype(self) -> Any:
        return self._array.dtype

    def reshape(self, *shape: Any) -> Array:
        return ops.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Array:
        return numpy_functions.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def astype(self, dtype: Any) -> Array:
        return ops.cast(self, dtype) if np.dtype(dtype).kind == "f" else self._array.astype(dtype)

    def __getitem__(self, key: Any) -> Array:
        return ops.index(self, *entries(key))

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._array)


Traced._result_class = Traced


def at_node(cls: type[Any], array: Any, node: Node) -> Any:
    """A value that stands at a node of an existing graph."""
    value = wrap(cls, array, node.memory)
    value._node, value._tracked = node, True
    return value


def recast(cls: type[Any], value: Array) -> Any:
    """An array or a recorded value as an instance of `cls`, with the same history."""
    if not isinstance(value, Value):
        return wrap(cls, np.asarray(value))
    if value._view is not None:
        value._follow_base()
    if value._tracked:
        return at_node(cls, value._array, value._source())
    return wrap(cls, value._array, value._memory)


def lift(node: Node, saved: list[Any], grad: Array) -> tuple[list[Any], Array, dict[str, Any]]:
    """A node's values, joined to the graph, so that its rules can be differentiated in turn."""
    values = list(saved)
    tracked = dict(node.edges)
    for position, source in enumerate(node.inputs):
        if position in tracked:
            values[position] = at_node(Traced, values[position], source)
        elif isinstance(source, Node) and source.dtype.kind == "f":  # as array.dot(Traced) fails
            values[position] = wrap(Traced, values[position], source.memory)
    values[-1] = at_node(Traced, values[-1], node)
    terms = Recomputed(node.op, node.terms) if node.terms and node.op and node.op.guarded else {}
    return values, grad if type(grad) is Traced else recast(Traced, grad), terms


class Recomputed(dict[str, Any]):
    """A user's terms, which are computed again in the graph. One that is random keeps its draw."""

    def __init__(self, op: Op, in_forward: dict[str, Any]) -> None:
        self.op, self.in_forward = op, in_forward

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self.in_forward:
            value = self.as_before(name, value, self.in_forward[name])
        super().__setitem__(name, value)

    def as_before(self, name: str, value: Any, before: Any) -> Any:
        if type(value) is dict:
            return {key: self.as_before(name, value[key], before[key]) for key in value}
        if type(value) in (list, tuple):
            return type(value)(self.as_before(name, *pair) for pair in zip(value, before))
        if isinstance(value, Value) and not agree(value._array, numpy_functions.plain(before)):
            raise RuntimeError(
                f"The term '{name}' of {self.op.name} has another value than in the forward pass, "
                "so higher derivatives would be wrong. If it is random, make the draw a term of "
                "its own that asks only for shapes, or pass the draw in as an argument."
            )
        return before if isinstance(value, np.ndarray | np.generic | int | float) else value


def agree(a: Array, b: Array) -> bool:
    """Whether two arrays differ by no more than rounding does."""
    tolerance = math.sqrt(np.finfo(a.dtype).eps) if a.dtype.kind == "f" else 0
    scale = np.abs(a[np.isfinite(a)]).max(initial=1)
    return a.shape == np.shape(b) and np.allclose(a, b, 0, tolerance * scale, equal_nan=True)
