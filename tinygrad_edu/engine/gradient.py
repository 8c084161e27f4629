"""Making what a rule returns fit its input, and adding it to what is there."""

import functools
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError
from .node import Node
from .sums import add_at, add_up
from .value import Array, Shape


def fit(gradient: Array, node: Node, position: int) -> Array:
    """Give a gradient its input's shape and dtype.

    An input that was broadcast was used many times, so its gradient is the sum over those uses.
    """
    source: Node = node.inputs[position]
    if gradient.shape != source.shape:
        axes = broadcast_axes(source.shape, gradient.shape)
        if axes is None or (gradient.shape != node.shape and not stretched(gradient, axes, node)):
            assert node.op is not None
            raise InputError(
                f"The rule for '{node.op.parameter_at(position)}' of {node.op.name} returned a "
                f"gradient of shape {gradient.shape} for an input of shape {source.shape}. It "
                "must have the input's shape, or the shape to which the input was broadcast."
            )
        gradient = add_up(gradient, axes)
        if gradient.shape != source.shape:
            gradient = gradient.reshape(source.shape)
    return gradient if gradient.dtype == source.dtype else gradient.astype(source.dtype)


@functools.lru_cache(maxsize=1024)
def broadcast_axes(shape: Shape, wider: Shape) -> Shape | None:
    """The axes along which `shape` is repeated to become `wider`, or None if it cannot be."""
    added = len(wider) - len(shape)
    if added < 0 or any(size not in (1, wide) for size, wide in zip(shape, wider[added:])):
        return None
    return tuple(i for i, wide in enumerate(wider) if i < added or shape[i - added] != wide)


def stretched(gradient: Array, axes: Shape, node: Node) -> bool:
    """Whether the op's result or one of its inputs accounts for each of these extra axes."""
    shapes = [each.shape for each in (node, *node.inputs) if isinstance(each, Node)]
    from_right = [axis - gradient.ndim for axis in axes]
    return all(
        any(len(shape) >= -axis and shape[axis] == gradient.shape[axis] for shape in shapes)
        for axis in from_right
    )


def added(total: Array, part: Array, source: Node, owned: set[Node]) -> Array:
    """total + part. A sum in `owned` was made by this pass, so it can be changed in place."""
    in_place = source in owned and type(total) is np.ndarray
    owned.add(source)
    if type(part) is Patch:
        if not in_place:
            total = np.zeros(source.shape, source.dtype) if total is None else np.array(total)
        add_at(total, part.key, part.values)
    elif in_place and type(part) is np.ndarray:
        total += part
    else:
        total = total + part
    return total


class Patch(NamedTuple):
    """A gradient that is zero except at `[key]`. T slices of one tensor then cost T, not T²."""

    key: tuple[Any, ...]
    values: Any
