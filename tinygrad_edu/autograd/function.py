"""PyTorch's way to add an op, as a class with `forward` and `backward`, on the same engine."""

# mypy: implicit-reexport

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, NoReturn

import numpy as np

from .. import ops
from ..engine import Array, Edge, InputError, Op, Value, grad_mode, no_grad, set_grad_enabled
from ..engine.memory import tick
from ..ops.numpy_functions import any_tracked
from ..ops.traced import Traced, recast
from ..tensors import Tensor
from ..tensors.base import as_tensor, new
from .context import FunctionCtx, Kept, among, place_of, snapshot
from .once import computed, doubtful, held_by, refuse_intermediates, refuse_leaving
from .once import once_differentiable as once_differentiable


class Function:
    """An op written on tensors. Subclass it, and call `apply`. `tg.op` is the shorter way.

    >>> class Cube(tg.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         (x,) = ctx.saved_tensors
    ...         return grad * 3 * x**2
    >>> tg.func.grad(Cube.apply)(tg.tensor(2.0))
    tensor(12.)

    `backward` takes a gradient for each output, and returns one, or None, for each argument. With
    a `setup_context(ctx, inputs, output)`, that fills the ctx, and `forward` does not take one.
    """

    forward: ClassVar[Callable[..., Any]]
    backward: ClassVar[Callable[..., Any]]
    setup_context: ClassVar[Callable[..., Any] | None] = None
    _op: ClassVar[Op]

    def __init_subclass__(cls) -> None:
        cls._op = FunctionOp(cls.__name__)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(f"Call {type(self).__name__}.apply(...), and not an instance.")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record it as one node of the graph."""
        if kwargs or cls.setup_context:
            ctx = () if cls.setup_context else (None,)
            bound = inspect.signature(cls.forward).bind(*ctx, *args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(f"{cls.__name__}.forward cannot take keyword-only arguments.")
            args = bound.args[len(ctx) :]
        if any_tracked([arg for arg in args if not isinstance(arg, Tensor)]):
            raise InputError(
                f"{cls.__name__}.apply got a list or dict with a tensor that requires grad, whose "
                "gradient would be lost. Pass each such tensor as an argument of its own."
            )
        call = Call(cls, args)
        outputs = call.outputs(args)
        return tuple(outputs) if call.several else outputs[0]

    @classmethod
    def _run_forward(cls, ctx: FunctionCtx, args: Sequence[Any]) -> Any:
        if not cls.setup_context:
            return cls.forward(ctx, *args)
        result = cls.forward(*args)
        cls.setup_context(ctx, args, result)
        return result


class Call:
    """One run of a Function's forward, and the way back through it."""

    def __init__(self, function: type[Function], args: Sequence[Any]) -> None:
        self.function, self.name = function, function.__name__
        self.is_tensor = [isinstance(arg, Tensor) for arg in args]
        self.ctx = ctx = FunctionCtx(args)
        given, cuts, start = held_by(args), grad_mode.cuts, tick()
        with no_grad():
            result = function._run_forward(ctx, args)
        grad_mode.cuts = cuts  # those cut nothing, as the node will bridge them
        self.several = isinstance(result, tuple | list)
        self.results = list(result) if self.several else [result]
        # A result that is an argument changed in place needs a new history, marked dirty or not.
        ctx._dirty = ctx._dirty or [
            arg
            for arg in args
            if isinstance(arg, Tensor)
            and arg._memory.written > start
            and among(arg, self.results)
            and not arg.is_leaf
        ]
        self.places = [  # of the results that a gradient can flow back from
            place
            for place, each in enumerate(self.results)
            if isinstance(each, Tensor)
            and each.is_floating_point()
            and not among(each, ctx._constant)
        ]
        outputs = [self.results[place] for place in self.places]
        self.intermediates = list(computed(ctx, given, outputs, start))

    def packed(self) -> Array:
        """A node has one result, so several outputs are laid end to end in one array."""
        arrays = [self.results[place]._array for place in self.places]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=None)

    def unpacked(self, packed: Array) -> list[Array]:
        """The outputs in such an array, or their gradients in its gradient."""
        if len(self.places) == 1:
            return [packed]
        parts, end = [], 0
        for like in [self.results[place]._array for place in self.places]:
            start, end = end, end + like.size
            parts.append(ops.cast(packed[start:end].reshape(like.shape), like.dtype))
        return parts

    def record(self, args: Sequence[Any]) -> Tensor:
        """Add the node to the graph, and return its result."""
        outputs = [self.results[place] for place in self.places]
        self.kept = Kept(self.ctx, args, outputs)
        # A write to the result must never reach an input behind the graph's back.
        memories = {arg._memory for arg in args if isinstance(arg, Tensor)}
        alone = len(outputs) == 1 and outputs[0]._memory not in memories
        packed = alias(outputs[0]) if alone else new(np.array(self.packed()))
        node = self.function._op.apply((self, *args), packed)._source()
        node.label = f"{self.name}Backward"
        node.inputs[0] = self.name  # so that the ctx goes when the node's values are released
        return packed

    def outputs(self, args: Sequence[Any]) -> list[Any]:
        """Forward's results as the caller gets them: joined to the graph, if there is one."""
        recording = self.places and grad_mode.enabled and any(self.ctx.needs_input_grad)
        outputs = list(map(alias, self.results))
        if recording:
            for place, output in zip(self.places, self.unpacked(self.record(args))):
                output._source().label = f"{self.name}Backward"
                outputs[place] = output
        for tensor in self.ctx._dirty:
            if (dirty := place_of(tensor, self.results)) is None:
                raise InputError(f"{self.name}.forward must return what it marks as dirty.")
            outputs[dirty] = tensor.copy_(outputs[dirty]) if recording else tensor
        # A dirty input now leads to this call, which must not hold it in turn.
        self.results, self.ctx._dirty, self.ctx._saved = list(map(alias, self.results)), (), ()
        return outputs

    def gradients(self, grad: Array, out: Array, inputs: list[Any]) -> list[Any]:
        """Run the user's backward on copies. At higher order, the arguments are recorded values."""
        if not hasattr(self.function, "backward"):
            raise NotImplementedError(f"{self.name} has no backward, so it gives no gradient.")
        self.kept.refuse_changes(self.name)
        recording = isinstance(grad, Value)
        grads = [
            new(np.zeros_like(r._array)) if isinstance(r, Tensor) else None for r in self.results
        ]
        for place, part in zip(self.places, self.unpacked(grad)):
            grads[place] = snapshot(part)
        outputs = self.unpacked(out) if recording else []
        saved = [
            outputs[place] if recording and place is not None else each
            for each, place in zip(self.kept.saved, self.kept.places)
        ]
        self.ctx.saved_tensors = tuple(each if each is None else snapshot(each) for each in saved)
        with set_grad_enabled(recording):
            cuts = grad_mode.cuts
            parts = self.checked(self.function.backward(self.ctx, *grads))
        self.ctx.saved_tensors = ()
        self.kept.note_containers()  # backward may change its own
        if not recording:
            return [part if part is None else part._array.copy() for part in parts]

        parts = [part if part is None else recast(Traced, part.clone()) for part in parts]
        sources = [each for each in inputs if isinstance(each, Value)]
        if grad_mode.cuts != cuts:
            refuse, sources = partial(refuse_leaving, self.name), [*sources, grad]
        elif self.intermediates:
            args = [recast(Tensor, x) if flag else x for x, flag in zip(inputs, self.is_tensor)]
            refuse = partial(refuse_intermediates, self.function, self.intermediates, args)
        else:
            return parts
        return [part if part is None else doubtful(part, refuse, *sources) for part in parts]

    def checked(self, result: Any) -> list[Any]:
        """What backward returned, as a tensor or None for each argument."""
        parts = list(result) if isinstance(result, tuple | list) else [result]
        count = len(self.is_tensor)
        if len(parts) < count or any(part is not None for part in parts[count:]):
            raise InputError(
                f"{self.name}.backward returned an incorrect number of gradients (expected "
                f"{count}, got {len(parts)}). Return one, or None, for each argument of forward."
            )
        for place, (part, is_tensor) in enumerate(zip(parts, self.is_tensor)):
            if part is not None and not is_tensor:
                raise InputError(
                    f"{self.name}.backward returned a gradient for argument {place} of forward, "
                    "which is not a tensor. Return None for it, and keep to forward's order."
                )
        return [part if part is None else as_tensor(part) for part in parts]


def alias(result: Any) -> Any:
    """A tensor's `detach()`, which here does not count as leaving the graph."""
    return new(result._array, result._memory) if isinstance(result, Tensor) else result


class FunctionOp(Op):
    """The op behind a Function. Its first argument is the `Call` that it records."""

    def __init__(self, name: str) -> None:
        def forward(call: Call, *inputs: Any) -> Array:
            # `Function.apply` has its result already. This serves tools that replay a node.
            args = [snapshot(x) if flag else x for x, flag in zip(inputs, call.is_tensor)]
            return Call(call.function, args).packed()

        forward.__name__ = name
        super().__init__(forward)

        @self.term
        def gradients(call: Call, grad: Array, out: Array, inputs: list[Any]) -> list[Any]:
            return call.gradients(grad, out, inputs)

        @self.grad("inputs")
        def _(gradients: list[Any], position: int) -> Array:
            return gradients[position]

    def reads(self, edges: Iterable[Edge], with_terms: bool = False) -> set[str]:
        return set()  # backward reads only what forward kept, and `Kept` watches that
