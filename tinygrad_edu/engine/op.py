"""`@op`: a NumPy function that records itself in the graph, with one gradient rule per input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy import asarray, ndarray

from . import guard
from .declaration import Declaration
from .errors import InputError, quiet_context
from .mode import grad_mode
from .node import Edge
from .value import V, Value, wrap

# Arguments that can neither have a gradient nor change later.
SETTINGS = {int, float, bool, str, tuple, slice, type(None), type(...)}
PLAIN = SETTINGS | {ndarray, np.float32, np.float64}
FLOATS = {np.dtype(each) for each in (np.float16, np.float32, np.float64)}


class StandIn:
    """Something that takes an array's place and decides for itself what an op on it means."""

    def stand_in_for(self, op: Op, args: Sequence[Any]) -> Any:
        raise NotImplementedError


class Op(Declaration):
    """A function of arrays, with the rules that differentiate it. `op` makes one."""

    @overload
    def __call__(self, first: V, /, *args: Any, **kwargs: Any) -> V: ...
    @overload
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        complete = len(args) == self.arity or (self.variadic and 0 <= self.arity < len(args))
        if kwargs or not complete:
            args = self._bind(args, kwargs)
        if PLAIN.issuperset(map(type, args)):  # as when a rule calls an op
            return quiet_context().run(self.compute, args, {})
        return self.apply(args)

    @overload
    def apply(self, args: Sequence[V], result: None = None) -> V: ...
    @overload
    def apply(self, args: Sequence[Any], result: Any = None) -> Any: ...
    def apply(self, args: Sequence[Any], result: Any = None) -> Any:
        """Run the op on all its arguments, in order, and record a node if one wants a gradient.

        A write in place has its `result` already, and comes here only for the node. That is
        recorded in any mode, since a view catches up with its base whenever it is next used.
        """
        values: list[Any] = []  # the arguments, with each recorded value replaced by its array,
        inputs: list[Any] = []  # and by its node
        edges: list[Edge] = []
        first = None
        terms: dict[str, Any] | None = None
        unusual = self.guarded  # whether the node needs `_complete`
        for arg in args:
            if type(arg) in SETTINGS:
                values.append(arg)
                inputs.append(arg)
            elif isinstance(arg, Value):
                if arg._view:
                    arg._follow_base()
                if first is None:
                    first = arg
                source = arg._node
                if source is None or arg._memory.shared:
                    unusual = True
                if arg._tracked:
                    edges.append((len(inputs), source or arg._source()))
                values.append(arg._array)
                inputs.append(source)
            elif isinstance(arg, StandIn):
                return arg.stand_in_for(self, args)
            else:
                values.append(arg)
                inputs.append(arg)
                unusual = True

        recording = result is not None or grad_mode.enabled
        if result is None:
            terms = {} if self.forward_terms else None
            try:
                out = quiet_context().run(self.compute, values, terms)
            except ValueError as error:
                if type(error) is not ValueError:
                    raise
                raise InputError(self._complaint(error, values)) from error
            if first is None:
                return out
            # NumPy turns 0-d results into scalars, which cannot be written to.
            result = wrap(first._result_class, out if type(out) is ndarray else asarray(out))
            if self.view and is_view_of(result._array, first._array):
                base = first._view[0] if first._view else first
                result._memory = first._memory
                result._view = (base, base._node)

        if edges and recording and result._array.dtype in FLOATS:
            if unusual and not (edges := self._complete(args, values, inputs, edges)):
                return result
            values.append(result._array)
            result._record(self, inputs, edges, values, terms)
            result._tracked = True
        return result

    def _complete(
        self, args: Sequence[Any], values: list[Any], inputs: list[Any], edges: list[Edge]
    ) -> list[Edge]:
        """Give new leaves their nodes, and copy what other code could change behind our back."""
        if self.guarded:
            edges = [edge for edge in edges if self.rule_at(edge[0])]
        exposed = []
        for position, arg in enumerate(args):
            if isinstance(arg, Value):
                inputs[position] = arg._source()
                if arg._memory.shared:
                    exposed.append(position)
            elif isinstance(arg, ndarray):
                inputs[position] = wrap(Value, arg)._source()
                exposed.append(position)
            elif self.guarded:
                inputs[position] = values[position] = guard.setting(arg)
        needed = self.reads(edges) if exposed else ()
        for position in exposed:
            if self.parameter_at(position) in needed:
                values[position] = values[position].copy("K")
        return edges

    def _complaint(self, error: ValueError, values: list[Any]) -> str:
        shapes = " and ".join(str(value.shape) for value in values if hasattr(value, "shape"))
        cause = str(error).strip()
        if cause.startswith("operands could not be broadcast"):
            cause = (
                "they do not broadcast. Lined up from the right, sizes must be equal or 1; "
                "reshape, transpose or unsqueeze one of them"
            )
        return f"{self.name} cannot work on {shapes}: {cause}."


def is_view_of(out: Any, array: Any) -> bool:
    return out is array or (out.base is not None and (out.base is array or out.base is array.base))


def op(function: Callable[..., Any]) -> Op:
    """Turn a NumPy function into an op. Its rules name what they need, and get arrays.

    A rule can ask for `grad`, `out`, any argument, or just a shape such as `x_shape`.

    >>> @tg.op
    ... def softplus(x):
    ...     return np.logaddexp(0, x)
    >>> @softplus.grad("x")
    ... def _(grad, x):
    ...     return grad * tg.sigmoid(x)
    >>> x = tg.zeros(2, requires_grad=True)
    >>> softplus(x).sum().backward()
    >>> x.grad
    tensor([0.5000, 0.5000])
    """
    return Op(function)


def view_op(function: Callable[..., Any]) -> Op:
    """An op whose result may share the memory of its first argument."""
    return Op(function, view=True)
