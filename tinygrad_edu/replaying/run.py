"""One eager run of a step on a tape, and whether two such runs have computed the same."""

import functools
from collections.abc import Callable, Collection
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..nested import leaves, mapped, parts_of
from ..reach import ATOMS, fingerprint
from ..tensors import Tensor
from ..tensors.base import alias
from . import ReplayError
from .results import awaits_backward, cut_off, lazy_tensor
from .tape import Blame, Line, Tape, Variable


class Run:
    """The step gets aliases of its tensor arguments, except for those that are `fixed`.

    So an argument is never mistaken for another, or for a captured tensor that it happens to be.
    """

    def __init__(self, tape: Tape, args: Any, kwargs: Any, fixed: Collection[Tensor]) -> None:
        self.tape, self.fixed = tape, fixed
        self.originals: dict[Tensor, Tensor] = {}  # by their aliases
        self.args, self.kwargs = self.stand_in((args, kwargs))

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            raise ReplayError("A replayed step takes tensors. Pass from_numpy(array) for an array.")
        if is_plain_container(value):
            parts = {key: self.stand_in(x) for key, x in parts_of(value).items()}
            make = getattr(value, "_make", type(value))
            return parts if type(value) is dict else make(parts.values())
        if not isinstance(value, Tensor) or value in self.fixed:
            return value
        twin = alias(Tensor, value).requires_grad_(value.requires_grad)
        twin._array, twin._grad = twin._array.view(), value._grad
        self.tape.define(twin._array, "given")
        self.originals[twin] = value
        return twin

    def of(self, function: Callable[..., Any]) -> None:
        try:
            with self.tape:
                self.result = function(*self.args, **self.kwargs)
                self.returned = list(map(self.tape.noted, leaves(self.result)))
        finally:
            for twin, original in self.originals.items():
                original._grad = twin._grad
        if self.tape.refusal:
            raise self.tape.refusal

    def as_replayed(self) -> Any:
        """The result as it would come from a replay, so that the first call is like the others."""

        def converted(x: Tensor) -> Tensor:
            is_new = x._node.time >= self.tape.start and x not in self.originals
            if (
                is_new
                and not x.requires_grad
                and any(np.may_share_memory(x._array, a) for a in given)
            ):
                return lazy_tensor(x._array.copy("K"), x._node.time)
            if not x._node.op:
                return self.originals.get(x, x)
            return cut_off(x._array.copy("K"), 0) if awaits_backward(x) else x.detach()

        given = [each.example for each in self.tape.all if each.kind == "given"]
        self.tape.let_go()
        return mapped(converted, self.result, only=Tensor)

    def signature(self, gradients: Collection[Tensor]) -> list[Any]:
        """An entry for each line, and one for the rest. Gradients are new tensors at each step."""
        captured = [id(tensor) for tensor in self.tape.captured if tensor not in gradients]
        return [*map(signature, self.tape.lines), (captured, signature(self.returned))]


def is_plain_container(value: Any) -> bool:
    is_named_tuple = isinstance(value, tuple) and hasattr(value, "_make")
    return type(value) in (tuple, list, dict) or is_named_tuple


def arguments_in(value: Any) -> list[Any]:
    """What plain containers hold. Any other container is an object like the rest."""
    if not is_plain_container(value):
        return [value]
    return [each for part in parts_of(value).values() for each in arguments_in(part)]


def signature(value: Any) -> Any:
    """Something that is equal for two tapes' lines if they compute the same."""
    if isinstance(value, Variable):
        return value.number, signature(value.frozen), getattr(value.example, "shape", None)
    if isinstance(value, Line):
        return signature((value.function, value.args))
    if isinstance(value, tuple | list) and not isinstance(value, Blame):
        return [*map(signature, value)]
    if isinstance(value, np.ndarray | np.generic):
        return value.shape, value.dtype, fingerprint(value)
    if isinstance(value, FunctionType):  # a closure is made anew by each run
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, signature([each for each in cells if not callable(each)])
    if isinstance(value, functools.partial):
        return signature((value.func, value.args, [*value.keywords.items()]))
    if isinstance(value, MethodType):
        return value.__func__
    return repr(value) if type(value) in ATOMS or isinstance(value, np.ufunc) else type(value)
