"""What bears on a graph's gradients, but is not among its ops. Later training blurs the signs."""

from .. import ops
from ..engine import Node
from .graph import sources

WRITES = {ops.put, ops.assign}


class Unrecorded:
    """The state of a graph's nodes (leaves first, then ops as they ran) at one moment."""

    def __init__(self, nodes: list[Node], names: dict[Node, str]) -> None:
        self.tracked = set(nodes)
        self.start = next((node.time for node in nodes if node.op), 0)
        self.users: dict[Node, list[Node]] = {}
        for node in nodes:
            for source in sources(node):
                self.users.setdefault(source, []).append(node)
        # What backward() takes into account, and no formula can.
        self.problems = [
            f"a hook can change the gradient of {names[node]!r}" for node in nodes if node.hooks
        ] + [
            f"{names[node]!r} was changed in place without being recorded"
            for node in filter(self._was_changed, self.users)
        ]
        self.differences = {node: found for node in self.users if (found := self._difference(node))}

    def _was_changed(self, node: Node) -> bool:
        users, written = self.users[node], node.memory.written
        if written < (node.time if node.op else users[0].time):
            return False
        # Only the last write's time is known, and it may hide one between two uses. A parameter's
        # is taken to be the optimizer's step.
        if node not in self.tracked and users[0] is not users[-1]:
            return True
        # A recorded write comes just before its own node.
        readers = [
            user for user in users if user.op not in WRITES or user.memory is not node.memory
        ]
        return any(written < reader.time for reader in readers)

    def _difference(self, node: Node) -> tuple[float, Node] | None:
        """For an untracked 1 − t: 1 and t, if the graph has t too and neither has changed."""
        if node.op or not node.terms or "difference" not in node.terms:
            return None
        number, t = node.terms["difference"]
        if t not in self.users or t.dtype != node.dtype or {node, t} & self.tracked:
            return None
        changed = max(t.time, t.memory.written, node.memory.written) > node.time
        # NumPy can refill shared memory unseen, as it may between one forward pass and the next.
        stale = node.memory.shared or (t.memory.shared and node.time < self.start)
        return None if changed or stale else (number, t)
