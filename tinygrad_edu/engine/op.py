"""`@op`: a NumPy function that records itself in the graph, with one gradient rule per input."""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

import numpy as np

from . import guard
from .errors import InputError
from .mode import grad_mode
from .node import Edge, Node
from .rule import Rule
from .value import V, Value, wrap

Declared = TypeVar("Declared", bound=Callable[..., Any])

# Overflow on the way to a finite result is normal, and backward() reports a NaN that matters.
# Running in a copy of this context is five times cheaper than entering np.errstate.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")


def quietly(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function with NumPy's floating-point warnings off."""
    return QUIET.copy().run(function, *args)


class StandIn:
    """Something that takes an array's place and decides for itself what an op on it means."""

    def apply(self, op: Op, args: Sequence[Any]) -> Any:
        raise NotImplementedError


class Op:
    """A function of arrays, with the rules that differentiate it. `op` makes one."""

    def __init__(self, function: Callable[..., Any], *, view: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.name: str = function.__name__
        self.view = view
        self.guarded = not function.__module__.startswith("tinygrad_edu.")
        self.forward = guard.forward(function) if self.guarded else function
        self.rules: dict[str, Rule | None] = {}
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
                self.rules[name] = Rule(self, checked)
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
        values = []
        first = None
        tracked = False
        for arg in args:
            if isinstance(arg, Value):
                if arg._view is not None:
                    arg._follow_base()
                if first is None:
                    first = arg
                if arg._tracked:
                    tracked = True
                values.append(arg._array)
            elif isinstance(arg, StandIn):
                return arg.apply(self, args)
            else:
                values.append(arg)

        terms: dict[str, Any] | None = None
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

        if type(out) is not np.ndarray:  # NumPy turns 0-d results into scalars
            out = np.asarray(out)
        result = wrap(first._result_class, out)
        if self.view and is_view_of(out, first._array):
            base = first._view[0] if first._view else first
            result._memory = first._memory
            result._view = (base, base._node)
        if tracked and grad_mode.enabled and out.dtype.kind == "f":
            self.record(args, values, result, terms)
        return result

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

    def record(
        self, args: Sequence[Any], values: list[Any], result: Value, terms: Any = None
    ) -> None:
        """Give `result` a node that says that this op made it from `args`."""
        inputs: list[Any] = []
        edges: list[Edge] = []
        exposed = []  # the arrays that NumPy code could change behind our back
        for position, arg in enumerate(args):
            if isinstance(arg, Value):
                source = arg._node or arg._source()
                if arg._tracked and (rule := self._rule_at(position)):
                    edges.append((position, source, rule))
                if arg._memory.shared:
                    exposed.append(position)
            elif isinstance(arg, np.ndarray):
                source = wrap(Value, arg)._source()
                exposed.append(position)
            else:
                source = values[position] = guard.setting(arg) if self.guarded else arg
            inputs.append(source)
        if not edges:
            return
        if exposed:
            needed = {name for _, _, rule in edges for name in rule.reads}
            for position in exposed:
                if self.parameter_at(position) in needed:
                    values[position] = values[position].copy("K")
        values.append(result._array)
        result._node = Node(self, inputs, edges, values, result)
        result._node.terms = terms
        result._tracked = True

    def _rule_at(self, position: int) -> Rule | None:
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
