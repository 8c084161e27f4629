"""A gradient rule, and how it gets the values that it names."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from operator import itemgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .op import Op


class Rule:
    """A function whose parameter names say what it needs from a node.

    A pass lays those out as one list of values: the op's arguments, then `out`, then `grad`.
    """

    def __init__(self, op: Op, function: Callable[..., Any]) -> None:
        self.op = op
        self.function = function
        parameters = inspect.signature(function).parameters
        if any(each.kind > each.POSITIONAL_OR_KEYWORD for each in parameters.values()):
            raise TypeError(f"A rule of {op.name} must name its parameters plainly, without *.")
        self.names = list(parameters)
        self.reads: set[str] = set()  # the values that must not change before it runs
        self.still_reads: set[str] = set()  # of those, what forward's own terms do not cover
        for name in self.names:
            if name in op.slots:
                self.reads.add(name)
                self.still_reads.add(name)
            elif name in op.terms:
                self.reads |= op.terms[name].reads
                if name not in op.forward_terms:
                    self.still_reads |= op.terms[name].still_reads
            elif name != "position" and name.removesuffix("_shape") not in op.slots:
                raise TypeError(
                    f"A rule of {op.name} asks for '{name}', which {op.name} does not have. It "
                    f"can ask for {', '.join([*op.slots, *op.terms])}, or for a shape by adding "
                    "_shape to a name."
                )
        # Most rules name only entries of the list, and one quick call picks those out.
        self.pick: Callable[[list[Any]], Any] | None = None
        if self.names == ["grad"]:
            self.pick = itemgetter(slice(-1, None))
        elif len(self.names) > 1 and op.slots.keys() >= set(self.names):
            self.pick = itemgetter(*[op.slots[name] for name in self.names])

    def run(self, values: list[Any], terms: dict[str, Any], position: int = 0) -> Any:
        """Call the function. `terms` keeps what the rules of one node share."""
        op = self.op
        arguments = []
        for name in self.names:
            if name in op.slots:
                arguments.append(values[op.slots[name]])
            elif name in op.terms:
                if name not in terms:
                    terms[name] = op.terms[name].run(values, terms)
                arguments.append(terms[name])
            elif name == "position":
                arguments.append(position - len(op.parameters))
            else:
                arguments.append(shape_of(values[op.slots[name.removesuffix("_shape")]]))
        return self.function(*arguments)


def shape_of(value: Any) -> Any:
    if type(value) is list:  # the arguments that *args collected
        return [shape_of(item) for item in value]
    return getattr(value, "shape", ())
