"""`@op`: a NumPy function that records itself in the graph, with one gradient rule per input."""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, overload

import numpy as np
from numpy import ndarray

from . import guard
from .errors import InputError
from .mode import grad_mode
from .node import Edge, Node
from .rule import Rule
from .value import V, Value, wrap

Declared = TypeVar("Declared", bound=Callable[..., Any])

SETTINGS = {int, float, bool, str, tuple, slice, type(None), type(...)}
FLOATS = {np.dtype(each) for each in (np.float16, np.float32, np.float64)}

# Overflow on the way to a finite result is normal, and backward() reports a NaN that matters.
# Running in a copy of this context is five times cheaper than entering np.errstate.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")


def quietly(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function with NumPy's floating-point warnings off."""
    return QUIET.copy().run(function, *args)


class StandIn:
    """Something that takes an array's place and decides for itself what an op on it means."""

    def stand_in_for(self, op: Op, args: Sequence[Any]) -> Any:
        raise NotImplementedError


class Op:
    """A function of arrays, with the rules that differentiate it. `op` makes one."""

    # What every call reads is quicker to reach in slots.
    __slots__ = ("__dict__", "arity", "by_position", "forward", "guarded", "plain", "view")

    def __init__(self, function: Callable[..., Any], *, view: bool = False) -> None:
        if not inspect.isfunction(function):
            raise TypeError(f"An op is made from a def. Write one that calls {function!r}.")
        functools.update_wrapper(self, function)
        self.name: str = function.__name__
        self.view = view
        self.guarded = not function.__module__.startswith("tinygrad_edu.")
        self.forward = guard.forward(function) if self.guarded else function
        self.rules: dict[str, Rule | None] = {}
        self.by_position: dict[int, Rule] = {}  # the same rules, quicker to find
        self.terms: dict[str, Rule] = {}
        self.forward_terms: list[str] = []
        self._lay_out(inspect.signature(function))

    def _lay_out(self, signature: inspect.Signature) -> None:
        """Give each parameter its slot in a node's values. Those that *args collects go last."""
        kinds = {name: parameter.kind.name for name, parameter in signature.parameters.items()}
        if kinds.keys() & {"out", "grad", "position"} or "VAR_KEYWORD" in kinds.values():
            raise TypeError(
                f"{self.name} cannot take **keywords, or a parameter named out, grad or position, "
                "because rules ask for values by name."
            )
        self.signature = signature
        self.variadic = next((name for name in kinds if kinds[name] == "VAR_POSITIONAL"), None)
        self.parameters = [name for name in kinds if name != self.variadic]
        self.keywords = [name for name in kinds if kinds[name] == "KEYWORD_ONLY"]
        self.arity = -1 if self.keywords else len(self.parameters)
        self.plain = not (self.keywords or self.forward_terms)
        self.slots: dict[str, int | slice] = {"grad": -1, "out": -2}
        self.slots |= {name: position for position, name in enumerate(self.parameters)}
        if self.variadic:
            self.slots[self.variadic] = slice(len(self.parameters), -2)

    def parameter_at(self, position: int) -> str:
        return self.parameters[position] if position < len(self.parameters) else self.variadic or ""

    def grad(self, *inputs: str) -> Callable[[Declared], Declared]:
        """Declare the rule that turns `grad`, the result's gradient, into that of an input."""
        self._check_names(inputs)

        def declare(function: Declared) -> Declared:
            for name in inputs:
                checked = guard.rule(function, self.name, name) if self.guarded else function
                self.rules[name] = rule = Rule(self, checked)
                if name != self.variadic:
                    self.by_position[self.parameters.index(name)] = rule
            return function

        return declare

    def no_grad(self, *inputs: str) -> None:
        """Declare that no gradient flows to these inputs, even if they are tracked."""
        self._check_names(inputs)
        self.rules |= dict.fromkeys(inputs)

    def term(self, function: Declared) -> Declared:
        """Declare a named value that rules can ask for, computed once for each node.

        The op itself can ask too, by a keyword-only parameter, and backward then reuses the value.
        At higher order it is computed again, in the graph, which keeps second derivatives right.
        """
        name = function.__name__
        if name in self.keywords:
            self.forward_terms.append(name)
            others = [each for each in self.signature.parameters.values() if each.name != name]
            self._lay_out(self.signature.replace(parameters=others))
        self.terms[name] = Rule(self, guard.term(function, self.name) if self.guarded else function)
        return function

    def _check_names(self, inputs: Sequence[Any]) -> None:
        if not inputs or not all(name in self.signature.parameters for name in inputs):
            known = ", ".join(map(repr, self.signature.parameters))
            raise TypeError(f"Name an input of {self.name} ({known}), not {list(inputs)}.")

    @overload
    def __call__(self, first: V, /, *args: Any, **kwargs: Any) -> V: ...
    @overload
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or (len(args) != self.arity and (self.keywords or not self.variadic)):
            args = self._bind(args, kwargs)
        return Op.apply(self, args)

    def apply(self, args: Sequence[Any], result: Any = None) -> Any:
        """Run the op on all its arguments, in order, and record a node if one wants a gradient.

        A write in place has its `result` already, and comes here only for the node.
        """
        values = [*args]  # with each recorded value replaced by its array,
        inputs = [*args]  # and by its node
        edges: list[Edge] = []
        first = None
        terms: dict[str, Any] | None = None
        unusual = self.guarded
        position = 0
        for arg in args:
            if isinstance(arg, Value):
                if arg._view is not None:
                    arg._follow_base()
                if first is None:
                    first = arg
                values[position] = arg._array
                inputs[position] = source = arg._node
                if source is None or arg._memory.shared:
                    unusual = True
                if arg._tracked:
                    edges.append((position, source or arg._source()))
            elif type(arg) not in SETTINGS:
                if isinstance(arg, StandIn):
                    return arg.stand_in_for(self, args)
                unusual = True
            position += 1  # noqa: SIM113 (enumerate would cost a tenth of the call)

        if result is None:
            try:
                if self.plain:
                    out = QUIET.copy().run(self.forward, *values)
                else:
                    out = quietly(self.compute, values, terms := {})
            except ValueError as error:
                if type(error) is not ValueError:
                    raise
                raise InputError(self._complaint(error, values)) from error
            if first is None:  # only arrays, as when a rule calls an op
                return out
            # NumPy turns 0-d results into scalars, which cannot be written to.
            result = wrap(first._result_class, out if type(out) is ndarray else np.asarray(out))
            if self.view and is_view_of(result._array, first._array):
                base = first._view[0] if first._view else first
                result._memory = first._memory
                result._view = (base, base._node)

        if edges and grad_mode.enabled and result._array.dtype in FLOATS:
            if unusual and not (edges := self._complete(args, values, inputs, edges)):
                return result
            values.append(result._array)
            result._node = Node(self, inputs, edges, values, terms, result)
            result._tracked = True
        return result

    def _complete(
        self, args: Sequence[Any], values: list[Any], inputs: list[Any], edges: list[Edge]
    ) -> list[Edge]:
        """Give new leaves their nodes, and copy what other code could change behind our back."""
        if self.guarded:
            edges = [edge for edge in edges if self.rule_at(edge[0])]
        for position, arg in enumerate(args):
            if isinstance(arg, Value):
                inputs[position] = arg._source()
                exposed = arg._memory.shared
            elif exposed := isinstance(arg, ndarray):
                inputs[position] = wrap(Value, arg)._source()
            elif self.guarded:
                inputs[position] = values[position] = guard.setting(arg)
            if exposed and self.parameter_at(position) in self.reads(edges):
                values[position] = values[position].copy("K")
        return edges

    def reads(self, edges: Iterable[Edge], with_terms: bool = False) -> set[str]:
        """The names of the values that these edges' rules read, given forward's terms or not."""
        rules = [self.rule_at(position) for position, _ in edges]
        return set().union(*[rule.still_reads if with_terms else rule.reads for rule in rules])

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        collected = bound.arguments[self.variadic] if self.variadic else ()
        return (*[bound.arguments[name] for name in self.parameters], *collected)

    def compute(self, arguments: Sequence[Any], terms: dict[str, Any]) -> Any:
        """The forward function alone, on arguments in the order of a node's values."""
        for name in self.forward_terms:
            if name not in terms:
                terms[name] = self.terms[name].run([*arguments, None, None], terms)
        named = {name: terms[name] for name in self.forward_terms}
        end = len(self.parameters)
        start = end - len(self.keywords)
        named.update(zip(self.keywords, arguments[start:end]))
        return self.forward(*arguments[:start], *arguments[end:], **named)

    def rule_at(self, position: int) -> Any:
        """The rule for an argument, or None if it was declared to have no gradient."""
        name = self.parameter_at(position)
        if name not in self.rules:
            raise TypeError(
                f"{self.name} has no gradient rule for '{name}', which requires grad. Declare one "
                f'with @{self.name}.grad("{name}"), or that it has none with '
                f'{self.name}.no_grad("{name}"), or detach() the input.'
            )
        return self.rules[name]

    def _complaint(self, error: ValueError, values: list[Any]) -> str:
        shapes = " and ".join(str(value.shape) for value in values if hasattr(value, "shape"))
        cause = str(error).strip()
        if cause.startswith("operands could not be broadcast"):
            cause = (
                "they do not broadcast. Lined up from the right, sizes must be equal or 1; "
                "reshape, transpose or unsqueeze one of them"
            )
        return f"{self.name} cannot work on {shapes}: {cause}."

    def __repr__(self) -> str:
        return f"<op {self.name}{self.signature}>"

    def __reduce__(self) -> str:
        return self.name  # copied and pickled by name, as a function is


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
