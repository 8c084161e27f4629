"""The values of a forward pass. Nodes hold them by reference, so some may have changed since."""

from typing import Any

import numpy as np

from .. import ops
from ..engine import Array, Node, Op, quietly

Uses = dict[Node, list[tuple[Node, int]]]  # for each node: the ops that took it, and where


def input_value(source: Node, uses: Uses) -> Array | None:
    """A value as the ops that took it saw it, if they are known to have seen the same."""
    first, *others = [as_seen_by(node, position, uses) for node, position in uses[source]]
    return first if all(each is first or same(each, first) for each in others) else None


def result_value(node: Node, uses: Uses) -> Array | None:
    """An op's result. If that has since been overwritten, it is computed again."""
    if node.values is None:
        return None
    if exposed(node, node.time):
        return input_value(node, uses)
    *arguments, result = node.values
    if not node.changed_since(node.time, result):
        return result
    pairs = [pair for pair in zip(node.inputs, arguments) if isinstance(pair[0], Node)]
    changed = [s.memory.shared or s.changed_since(node.time, array) for s, array in pairs]
    intact = not any(changed)
    # After a write that the graph did not record, its users saw something else.
    times = [user.time for user, position in uses[node] if not overwrites(user, position)]
    unrecorded = node.time < node.memory.written < max(times, default=0)
    return run_again(node) if intact and not unrecorded else None


def as_seen_by(node: Node, position: int, uses: Uses) -> Array | None:
    """The array that an op was given, or None if it may have changed since."""
    assert node.op
    source = node.inputs[position]
    if overwrites(node, position):
        return None
    if node.values is None:
        owner = tensor_of(source)
        array = None if owner is None or exposed(source, node.time) else owner._array
    else:
        array = node.values[position]
        copied = node.op.parameter_at(position) in node.op.reads(node.edges)
        if exposed(source, node.time) and not copied:
            # Only the op's result can tell. A view changes along, so ask the ops that took it.
            is_view = node.memory is source.memory and uses[node]
            if not same(input_value(node, uses) if is_view else run_again(node), node.values[-1]):
                return None
    return None if array is None or source.changed_since(node.time, array) else array


def exposed(node: Node, time: int) -> bool:
    """Whether NumPy could write to this value unseen, at that time and ever since."""
    return node.memory.shared and node.memory.exported < time


def overwrites(node: Node, position: int) -> bool:
    """`x[key] = values` is recorded after the write, when the old x is gone."""
    return node.op is ops.put and position == 0


def run_again(node: Node) -> Array | None:
    """A built-in op's result. A user's op may be random, or have effects, so it is left alone."""
    if type(node.op) is not Op or node.op.guarded or node.values is None:
        return None
    return quietly(node.op.compute, node.values[:-1], {})


def same(a: Array | None, b: Array | None) -> bool:
    return a is not None and b is not None and np.array_equal(a, b, equal_nan=True)


def tensor_of(leaf: Node) -> Any:
    return leaf.owner and leaf.owner()
