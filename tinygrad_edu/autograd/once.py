"""Refusing a Function's second derivative where it would be wrong.

Forward runs outside the graph. So if backward uses a number that forward computed from the inputs,
the graph takes that number for a constant.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Array, grad_mode, no_grad, op
from ..engine.memory import tick
from ..tensors import Tensor
from ..tensors.base import new
from ..tensors.dtypes import device, dtype
from .context import FunctionCtx, among
from .trees import leaves

if TYPE_CHECKING:
    from .function import Function


def once_differentiable(backward: Callable[..., Any]) -> Any:
    """Mark a `backward` that works outside the graph. Its second derivative is refused."""
    return no_grad()(backward)


@op
def doubtful(gradient: Array, refuse: Callable[[], None], *sources: Array) -> Array:
    """A gradient that may depend on the sources in a way that the graph does not show"""
    return gradient.copy()


@doubtful.grad("gradient")
def _(grad: Array) -> Array:
    return grad


@doubtful.grad("sources")
def _(refuse: Callable[[], None], position: int) -> None:
    refuse()  # or else there is nothing to add for the source at this position


def held_by(value: Any) -> list[Any]:
    """The things in a container, and the attributes of those."""
    things = leaves(value)
    objects = [each for each in things if not isinstance(each, Tensor | type | dtype | device)]
    return things + [part for each in objects for part in getattr(each, "__dict__", {}).values()]


def computed(
    ctx: FunctionCtx, given: list[Any], outputs: Sequence[Any], start: int
) -> dict[str, list[Any]]:
    """For each name on ctx, the values that forward made or changed and that can vary smoothly."""
    known = {id(x) for x in given if not (isinstance(x, Tensor) and x._memory.written > start)}
    saved = [x for x in ctx._saved if not among(x, outputs)]
    found = {
        name: [x for x in held_by(value) if id(x) not in known and not is_discrete(x)]
        for name, value in (vars(ctx) | {"saved_tensors": saved}).items()
    }
    return {name: values for name, values in found.items() if values}


def is_discrete(value: Any) -> bool:
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return np.dtype(value.dtype).kind in "biu"
    return isinstance(value, int | str | slice | dtype | device | None)


def refuse_leaving(name: str) -> None:
    raise RuntimeError(
        f"{name} can be differentiated only once: its backward leaves the graph, by detach(), "
        ".data, numpy(), item(), no_grad or once_differentiable. For higher orders and forward "
        "mode, write it with tensor functions."
    )


def refuse_intermediates(function: "type[Function]", names: list[str], args: list[Any]) -> None:
    if not keeps_constants(function, args):
        raise RuntimeError(
            f"{function.__name__} can be differentiated only once: ctx.{' and ctx.'.join(names)} "
            "holds a value that forward computed outside the graph. Save the inputs or outputs "
            "with save_for_backward, and compute that value again in backward. Keep a mask as bool."
        )


def keeps_constants(function: "type[Function]", args: list[Any]) -> bool:
    """Run forward again, this time in the graph, to see whether what it keeps depends on inputs."""
    from .checker.sandbox import sandbox

    args = [new(x._array).requires_grad_(x._tracked) if isinstance(x, Tensor) else x for x in args]
    # A forward that cannot run in the graph, as when it calls numpy(), proves nothing.
    with sandbox(function, args), contextlib.suppress(Exception):
        args = [x.clone() if isinstance(x, Tensor) else x for x in args]
        ctx, given, cuts, start = FunctionCtx(args), held_by(args), grad_mode.cuts, tick()
        outputs = leaves(function._run_forward(ctx, args))
        outputs = [x for x in outputs if not among(x, ctx._constant)]
        kept = leaves(computed(ctx, given, outputs, start))
        return grad_mode.cuts == cuts and all(map(is_constant, kept))
    return False


def is_constant(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not value.requires_grad
    return isinstance(value, float | np.ndarray | np.generic)  # any other object may hide a tensor
