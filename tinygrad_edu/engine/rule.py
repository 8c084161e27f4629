"""A gradient rule, and how it gets the values that it names."""

from __future__ import annotations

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
        self.run: Callable[..., Any] = self._first_run
        parameters = inspect.signature(function).parameters
        if any(each.kind > each.POSITIONAL_OR_KEYWORD for each in parameters.values()):
            raise TypeError(f"A rule of {op.name} must name its parameters plainly, without *.")
        self.names = list(parameters)
        self.reads: set[str] = set()  # the values that must not change before it runs
        self.still_reads: set[str] = set()  # of those, what forward's own terms do not cover
        for name in self.names:
            if name in op.places:
                self.reads.add(name)
                self.still_reads.add(name)
            elif name in op.terms:
                self.reads |= op.terms[name].reads
                if name not in op.forward_terms:
                    self.still_reads |= op.terms[name].still_reads
            elif name != "position" and name.removesuffix("_shape") not in op.places:
                raise TypeError(
                    f"A rule of {op.name} asks for '{name}', which {op.name} does not have. It "
                    f"can ask for {', '.join([*op.places, *op.terms])}, or for a shape by adding "
                    "_shape to a name."
                )

    def _first_run(self, *args: Any) -> Any:
        """Look the names up once, and keep the call that they spell.

        For the sigmoid's `def _(grad, out)` that is `function(grad, values[-1])`.
        """
        call = f"function({', '.join(map(self._place, self.names))})"
        scope = {"function": self.function, "term": self.op.term_value}
        self.run = eval(f"lambda values, grad, terms, position: {call}", scope)
        return self.run(*args)

    def _place(self, name: str) -> str:
        if name in self.op.places:
            return self.op.places[name]
        if name in self.op.terms:
            return f"term({name!r}, values, grad, terms)"
        if name == "position":
            return f"position - {len(self.op.parameters)}"
        place = self.op.places[bare := name.removesuffix("_shape")]
        if bare == self.op.variadic:
            return f"[getattr(each, 'shape', ()) for each in {place}]"
        return f"getattr({place}, 'shape', ())"
