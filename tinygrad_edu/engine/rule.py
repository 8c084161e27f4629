"""A gradient rule, and how it gets the values that it names."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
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
        self.reads: set[str] = set()  # the values that must not change before it runs
        self.still_reads: set[str] = set()  # of those, what forward's own terms do not cover
        self.arguments = [self._find(name) for name in parameters]

    @functools.cached_property
    def run(self) -> Any:
        return caller(self.op, self.function, "values, grad, terms, position", self.arguments)

    def _find(self, name: str) -> str:
        """Where a pass has the value of this name, as Python source."""
        op, bare = self.op, name.removesuffix("_shape")
        if name in op.places:
            self.reads.add(name)
            self.still_reads.add(name)
            return op.places[name]
        if name in op.terms:
            self.reads |= op.terms[name].reads
            if name not in op.forward_terms:
                self.still_reads |= op.terms[name].still_reads
            return f"term({name!r}, values, grad, terms)"
        if name == "position":
            return f"position - {len(op.parameters)}"
        if bare == op.variadic:
            return f"[getattr(each, 'shape', ()) for each in {op.places[bare]}]"
        if bare in op.places:
            return f"getattr({op.places[bare]}, 'shape', ())"
        raise TypeError(
            f"A rule of {op.name} asks for '{name}', which {op.name} does not have. It can ask "
            f"for {', '.join([*op.places, *op.terms])}, or for a shape by adding _shape to a name."
        )


def caller(op: Declaration, function: Any, parameters: str, arguments: list[str]) -> Any:
    """Write out a call once, so that no pass has to look its names up.

    The sigmoid's `def _(grad, out)` is called as `function(grad, values[-1])`.
    """
    source = f"lambda {parameters}: function({', '.join(arguments)})"
    return eval(source, {"function": function, "term": op.term_value})
