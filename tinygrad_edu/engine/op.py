"""An op is a NumPy function, and one gradient rule for each of its inputs."""

import contextvars
import inspect
import threading
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from numpy import asarray, ndarray, sum

from .errors import refuse_arguments
from .graph import Node, Value, wrap
from .memory import copy_shared

Function = Callable[..., Any]


class Mode(threading.local):
    recording = True  # `no_grad` turns it off
    observer: Any = None  # if there is one, every op goes through it. Replay records that way.


mode = Mode()


class Rule:
    """A function whose parameter names say what it reads, as in `def _(grad, out)`."""

    def __init__(self, op: "Op", function: Function, position: int) -> None:
        self.function = function
        self.position = position  # of the input whose gradient it gives
        self.names = list(inspect.signature(function).parameters)
        self.pick = op.picker(self.names, position)


class Op:
    """A function of arrays, with the rules that differentiate it."""

    context: Any = contextvars.copy_context  # where it runs; built-in ops turn warnings off
    add_up: Any = staticmethod(sum)  # how broadcasting is undone; ops/sums.py has a faster way

    def __init__(self, forward: Function) -> None:
        self.forward = forward
        self.name = forward.__name__
        self.parameters = list(inspect.signature(forward).parameters)
        self.rules: dict[int, Rule | None] = {}

    def grad(self, *inputs: str) -> Callable[[Function], Function]:
        """Declare the rule that turns `grad`, the result's gradient, into that of an input."""

        def declare(function: Function) -> Function:
            for position in map(self.parameters.index, inputs):
                self.rules[position] = Rule(self, function, position)
            return function

        return declare

    def place(self, name: str) -> int:
        """Where a value is in the list [*arguments, out, grad]."""
        return {"out": -2, "grad": -1}.get(name) or self.parameters.index(name)

    def picker(self, names: list[str], position: int) -> Function:
        """The function that takes from that list what the rule for an input names."""
        first, *more = map(self.place, names)
        return itemgetter(first, *more) if more else itemgetter(slice(first, first + 1 or None))

    def reads(self, node: Node, edges: Any) -> set[int]:
        """The places in `node.values` that these edges' rules read, which must stay unchanged."""
        names = {name for rule, _ in edges for name in rule.names}
        return {-1 if name == "out" else self.place(name) for name in names - {"grad"}}

    # --8<-- [start:apply]
    def apply(self, args: Sequence[Any]) -> Any:
        """Run the function on the arrays and, if an input wants a gradient, record how."""
        if mode.observer:
            return mode.observer.apply(self, args)
        inputs: list[Any] = []
        values, edges = [], []
        cls = shared = None
        for arg in args:
            if isinstance(arg, Value):
                source = arg._node
                if source.tracked and (rule := self.rules[len(inputs)]):
                    edges.append((rule, source))
                values.append(arg._array)
                inputs.append(source)
                cls = cls or arg._result_class
                shared = shared or source.memory.shared
            else:
                values.append(arg)
                inputs.append(arg)
                shared = shared or type(arg) is ndarray
        try:
            out = self.context().run(self.forward, *values)
        except ValueError as error:
            refuse_arguments(self.name, values, error)
        if cls is None:  # there were only arrays, as when a rule calls an op
            return out

        values.append(out := asarray(out))  # a NumPy scalar could not be written to
        if not (edges and mode.recording and out.dtype.kind == "f"):
            return wrap(cls, out, self.leaf(out, inputs))
        node = Node(out, self, inputs, edges)
        node.values = values
        if shared:
            copy_shared(node)
        return wrap(cls, out, node)

    # --8<-- [end:apply]
    def leaf(self, out: Any, inputs: list[Any]) -> Node:
        """The node of a result through which no gradient goes back."""
        return Node(out)
