"""A gradient rule, and how it gets the values that it names."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .declaration import Declaration


class Rule:
    """A function whose parameter names say what it needs from a node.

    A pass calls `rule.run(values, grad, terms, position)`, with the op's arguments and result in
    `values`, and what the node's rules share in `terms`.
    """

    def __init__(self, op: Declaration, function: Callable[..., Any]) -> None:
        self.op = op
        self.function = function
        parameters = inspect.signature(function).parameters
        if any(each.kind > each.POSITIONAL_OR_KEYWORD for each in parameters.values()):
            raise TypeError(f"A rule of {op.name} must name its parameters plainly, without *.")
        self.names = list(parameters)
        for name in self.names:
            self._find(name)  # so that a wrong name fails where it is written

    @functools.cached_property
    def run(self) -> Any:
        arguments = [self._find(name) for name in self.names]
        return caller(self.op, self.function, "values, grad, terms, position", arguments)

    @functools.cached_property
    def reads(self) -> set[str]:
        """The values that must not change before it runs."""
        return self.asks_for() & self.op.places.keys()

    @functools.cached_property
    def still_reads(self) -> set[str]:
        """Of those, what forward's own terms do not cover."""
        return self.asks_for(given=self.op.forward_terms) & self.op.places.keys()

    def asks_for(self, given: Collection[str] = ()) -> set[str]:
        """Its names, and those of the terms that it needs and that are not `given`."""
        terms = [name for name in self.names if name in self.op.terms and name not in given]
        return set(self.names).union(*[self.op.terms[name].asks_for(given) for name in terms])

    def forget(self) -> None:
        """Look the names up afresh when next needed, since their meanings may have changed."""
        for name in ("run", "reads", "still_reads"):
            vars(self).pop(name, None)

    def _find(self, name: str) -> str:
        """Where a pass has the value of this name, as Python source."""
        op, bare = self.op, name.removesuffix("_shape")
        if name in op.places:
            return op.places[name]
        if name in op.terms:
            return f"term({name!r}, values, grad, terms)"
        if name == "position":
            return f"position - {len(op.parameters)}"
        if bare in op.places:
            return f"shape_of({op.places[bare]})"
        raise TypeError(
            f"A rule of {op.name} asks for '{name}', which {op.name} does not have. It can ask "
            f"for {', '.join([*op.places, *op.terms])}, or for a shape by adding _shape to a name."
        )


def caller(op: Declaration, function: Any, parameters: str, arguments: list[str]) -> Any:
    """Write out a call once, so that no pass has to look its names up.

    The sigmoid's `def _(grad, out)` is called as `function(grad, values[-1])`.
    """
    source = f"lambda {parameters}: function({', '.join(arguments)})"
    return eval(source, {"function": function, "term": op.term_value, "shape_of": shape_of})


def shape_of(value: Any) -> Any:
    if type(value) is list:  # such as the arguments that *args collected
        return [shape_of(item) for item in value]
    return getattr(value, "shape", ())
