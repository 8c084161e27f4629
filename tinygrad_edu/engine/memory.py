"""Nodes hold arrays without copying them, so a pass must notice if one has changed since.

Ops and writes take their times from one counter, so "changed after it was saved" is a comparison.
"""

import zlib
from typing import Any

from numpy import ndarray

from .errors import refuse_changed, refuse_released
from .graph import Array, Node, tick


class Clock:
    last_write = 0  # to any memory. A node that is younger than this needs no checks.


clock = Clock()


def note_writes(values: Any) -> None:
    for value in values:
        clock.last_write = value._node.memory.written = tick()


def checksum(block: Array) -> int:
    return zlib.crc32(block.ravel("K").data)


def changed_since(time: int, node: Node) -> bool:
    """Whether a node's array was written to, or replaced, or changed by NumPy code that got it."""
    memory = node.memory
    if memory.written > time or node.time > time:
        return True
    block = memory.seal[0]() if memory.shared > time else None
    return block is not None and checksum(block) != memory.seal[1]


def arrays_read(node: Node, edges: Any) -> list[tuple[int, Node]]:
    """The arrays that these edges' rules read: the place of each in `values`, and its node."""
    places = node.op.reads(node, edges)
    sources = [*enumerate(node.inputs), (-1, node)]
    return [(place, each) for place, each in sources if place in places and type(each) is Node]


# --8<-- [start:intact_values]
def intact_values(node: Node, edges: Any) -> Any:
    """A node's values, if all that these edges' rules read is as the forward pass left it."""
    if node.values and node.time > clock.last_write:
        return node.values
    for place, source in arrays_read(node, edges):
        if not node.values:
            refuse_released(node)
        if changed_since(node.time, source):
            refuse_changed(node, place)
    return node.values or [*node.inputs, node]  # without arrays, shapes and settings will do


# --8<-- [end:intact_values]
def copy_shared(node: Node) -> None:
    """What NumPy code could change unseen is saved as a copy."""
    for place, each in enumerate(node.inputs):
        if type(each) is ndarray:
            node.inputs[place] = source = Node(each)
            source.time = source.memory.shared = node.time
    for place, source in arrays_read(node, node.edges):
        if source.memory.shared:
            node.values[place] = node.values[place].copy("K")
