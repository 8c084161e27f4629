"""A gradient rule, and how it gets the values that it names."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from operator import itemgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .declaration import Declaration


class Rule:
    """A function whose parameter names say what it needs from a node.

    A pass lays those out as one list of values: the op's arguments, then `out`, then `grad`.
    """

    def __init__(self, op: Declaration, function: Callable[..., Any]) -> None:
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
        # One quick call picks the values out of the list. Shapes and terms are filled in after.
        bare = [name if name in op.slots else name.removesuffix("_shape") for name in self.names]
        self.pick = picker([op.slots.get(name, -1) for name in bare])
        self.derived = [(i, name) for i, name in enumerate(self.names) if name not in op.slots]

    def run(self, values: list[Any], terms: dict[str, Any], position: int = 0) -> Any:
        """Call the function. `terms` keeps what the rules of one node share."""
        arguments = [*self.pick(values)]
        for i, name in self.derived:
            if name in terms:
                arguments[i] = terms[name]
            elif name in self.op.terms:
                arguments[i] = terms[name] = self.op.terms[name].run(values, terms)
            elif name == "position":
                arguments[i] = position - len(self.op.parameters)
            else:
                arguments[i] = shape_of(arguments[i])
        return self.function(*arguments)


def picker(slots: list[Any]) -> Callable[[list[Any]], Any]:
    if len(slots) == 1 and isinstance(slots[0], int):  # itemgetter(i) would not give a sequence
        return itemgetter(slice(slots[0], slots[0] + 1 or None))
    return itemgetter(*slots) if len(slots) > 1 else lambda values: [values[i] for i in slots]


def shape_of(value: Any) -> Any:
    if type(value) is list:  # the arguments that *args collected
        return [shape_of(item) for item in value]
    return getattr(value, "shape", ())
