"""From a tensor's `backward()` to the engine's pass, and from the pass to each `.grad`."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from .. import ops
from ..engine import FLOATS, Array, InputError, Node, Value, backpropagate, enable_grad, no_grad
from ..ops.numpy_functions import each_value, plain
from ..ops.traced import Traced, lift, recast
from .base import TensorBase, as_tensor, new
from .not_finite import check_finite

if TYPE_CHECKING:
    from .tensor import Tensor

ONE = {dtype: dtype.type(1) for dtype in FLOATS}


def backward(
    self: Tensor,
    gradient: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add this tensor's gradient with respect to each leaf into that leaf's `.grad`.

    >>> x = tg.tensor(3.0, requires_grad=True)
    >>> (x * x).backward()
    >>> x.grad
    tensor(6.)

    A tensor of several elements needs `gradient`, the weight of each. The graph's values are
    released unless `retain_graph` is set. `create_graph` records the pass itself, for higher
    derivatives, and `inputs` limits the tensors that get a gradient.
    """
    accumulate([self], [gradient], retain_graph, create_graph, inputs)


def accumulate(
    outputs: Sequence[Tensor],
    gradients: Sequence[Any],
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Any,
) -> None:
    """Run a pass and add its results to `.grad`s, none of which changes if the pass is refused."""
    wanted = None
    if inputs is not None:
        tensors: list[Any] = [inputs] if isinstance(inputs, TensorBase) else list(inputs)
        if not tensors:
            raise InputError("`inputs` is empty. Was it a generator that has been read before?")
        for tensor in tensors:
            retain_grad(tensor)
        wanted = {tensor._source() for tensor in tensors}
    found = differentiate(outputs, gradients, retain_graph, create_graph, wanted)
    taken: set[int] = set()
    for node, gradient in found.items():
        owner: Any = node.owner and node.owner()
        if owner is None or not owner._tracked or (wanted and node not in wanted):
            continue
        total = owner._grad
        if total is None:
            owner._grad = own_tensor(gradient, taken)
            continue
        if total._stepped:  # see Optimizer.step
            total._stepped = 2 if total._array.any() else 0
        if create_graph or total._tracked or not total._array.flags.writeable:
            with enable_grad() if create_graph else no_grad():
                owner._grad = total + own_tensor(gradient, taken)
        else:
            total._array += gradient
            total._memory.note_write()


def differentiate(
    outputs: Sequence[Tensor],
    gradients: Sequence[Any],
    retain_graph: bool | None,
    create_graph: bool,
    wanted: set[Node] | None,
) -> dict[Node, Array]:
    """Run a backward pass and return its gradients, which may share memory (see `own_tensor`)."""
    seeds: dict[Node, Array] = {}
    for output, gradient in zip(outputs, gradients):
        seed, node = seed_for(output, gradient, create_graph), output._source()
        seeds[node] = seeds[node] + seed if node in seeds else seed
    if create_graph:
        with enable_grad():
            found, visited = backpropagate(seeds, wanted, lift)
        check_finite(outputs, each_value(plain, seeds), each_value(plain, found), wanted)
    else:
        found, visited = backpropagate(seeds, wanted)
        check_finite(outputs, seeds, found, wanted)
    if not (create_graph if retain_graph is None else retain_graph):
        for node in visited:
            node.values = node.terms = None
    return found


def seed_for(output: Tensor, gradient: Any, create_graph: bool) -> Array:
    if not output.requires_grad:
        raise InputError(
            "This tensor does not require grad and does not have a grad_fn, so there is nothing to "
            "differentiate. Either no input had requires_grad=True, or the graph was cut: by "
            "argmax, a comparison or a conversion to whole numbers, by detach(), .data, item() "
            "or numpy(), by a random draw, or by computing under no_grad(). Or it is a gradient "
            "that was taken without create_graph=True."
        )
    array = output._array
    if gradient is None:
        if array.size != 1:
            raise InputError(
                "grad can be implicitly created only for scalar outputs, and this one has shape "
                f"{array.shape}. Call backward() on its sum() or mean(), or pass a gradient of "
                "that shape."
            )
        return np.ones_like(array) if array.ndim else ONE[array.dtype]
    gradient = as_tensor(gradient, array.dtype)
    if gradient._array.shape != array.shape:
        raise InputError(
            f"The gradient has shape {gradient._array.shape}, but must have the shape of the "
            f"tensor that it belongs to, {array.shape}."
        )
    return recast(Traced, gradient) if create_graph else gradient._array.copy()


def own_tensor(gradient: Array, taken: set[int]) -> Tensor:
    """A gradient as a Tensor that shares memory with no other. `taken` is kept for one pass."""
    if type(gradient) is ndarray and gradient.base is None and id(gradient) not in taken:
        taken.add(id(gradient))
        return new(gradient)
    tensor = new(np.array(plain(gradient), order="C"))
    if isinstance(gradient, Value) and gradient._tracked:
        tensor._rewrite(ops.assign, [gradient])
    return tensor


def retain_grad(self: Tensor) -> None:
    """Keep this tensor's gradient in `.grad`, although it is not a leaf."""
    tracked_node(self, "retain_grad").owner = weakref.ref(self)


def tracked_node(tensor: Tensor, who: str) -> Node:
    if not tensor.requires_grad:
        raise InputError(f"{who} needs a tensor that requires grad, and this one does not.")
    return tensor._source()


class RemovableHandle:
    """Keeps a hook in a dictionary until `remove()`, or until the end of a `with` block."""

    def __init__(self, hooks: dict[int, Any], hook: Callable[..., Any]) -> None:
        self.hooks, self.id = hooks, max(hooks, default=0) + 1
        self.hook = hooks[self.id] = hook

    def remove(self) -> None:
        if self.hooks.get(self.id) is self.hook:
            del self.hooks[self.id]

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook(grad)` when this tensor's gradient is complete. What it returns replaces that."""

    def on_gradient(gradient: Array, recording: bool) -> Array:
        given = own_tensor(gradient, {id(gradient)})
        with enable_grad() if recording else no_grad():
            result = hook(given)
        result = given if result is None else as_tensor(result, given.dtype)
        if result.shape != gradient.shape:
            raise InputError(f"A hook turned shape {gradient.shape} into {result._array.shape}.")
        return recast(Traced, result) if recording else result._array.copy()

    node = tracked_node(self, "register_hook")
    if node.hooks is None:
        node.hooks = {}
    return RemovableHandle(node.hooks, on_gradient)
