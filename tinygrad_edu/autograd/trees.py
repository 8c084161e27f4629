"""Tensors nested in tuples, lists and dicts, such as a model's parameters by name."""

from collections.abc import Callable
from typing import Any

from ..engine import InputError
from ..tensors import Tensor

CONTAINERS = (tuple, list, dict)


def parts_of(tree: Any) -> dict[Any, Any]:
    """A container's items by key or index. Anything else has none."""
    if isinstance(tree, dict):
        return tree
    return dict(enumerate(tree)) if isinstance(tree, CONTAINERS) else {}


def nested_alike(tree: Any, other: Any) -> bool:
    if isinstance(tree, Tensor):
        return isinstance(other, Tensor)
    return isinstance(other, CONTAINERS) and parts_of(tree).keys() == parts_of(other).keys()


def map_tree(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply a function to each tensor in nested containers, with its counterparts in `others`."""
    if not isinstance(tree, (Tensor, *CONTAINERS)):
        raise TypeError(f"Expected a tensor, or a tuple, list or dict of them, not {tree!r}.")
    if not all(nested_alike(tree, other) for other in others):
        raise InputError("The vectors must be tensors, nested just as those they belong to.")
    if isinstance(tree, Tensor):
        return function(tree, *others)
    parts = {k: map_tree(function, *[each[k] for each in (tree, *others)]) for k in parts_of(tree)}
    if isinstance(tree, dict):
        return parts
    return getattr(tree, "_make", type(tree))(parts.values())  # a named tuple has _make


def leaves(tree: Any) -> list[Any]:
    """Whatever in a tree is not a container, in order."""
    if not isinstance(tree, CONTAINERS):
        return [tree]
    return [leaf for part in parts_of(tree).values() for leaf in leaves(part)]
