"""Tensors nested in tuples, lists and dicts, such as a model's parameters by name."""

from collections.abc import Callable
from typing import Any

from ..engine import InputError
from ..tensors import Tensor


def map_tree(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply a function to each tensor in nested containers, with its counterparts in `others`."""
    if not isinstance(tree, Tensor | tuple | list | dict):
        raise TypeError(f"Expected a tensor, or a tuple, list or dict of them, not {tree!r}.")
    if any(keys_of(other) != keys_of(tree) for other in others):
        raise InputError("The vectors must be tensors, nested just as those they belong to.")
    if isinstance(tree, Tensor):
        return function(tree, *others)
    parts = {k: map_tree(function, tree[k], *[other[k] for other in others]) for k in keys_of(tree)}
    if isinstance(tree, dict):
        return parts
    return getattr(tree, "_make", type(tree))(parts.values())  # a named tuple has _make


def keys_of(tree: Any) -> Any:
    if isinstance(tree, tuple | list):
        return range(len(tree))
    return tree.keys() if isinstance(tree, dict) else isinstance(tree, Tensor)


def leaves(tree: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_tree(found.append, tree)
    return found


def replaced(tree: Any, old: Tensor, new: Tensor) -> Any:
    return map_tree(lambda each: new if each is old else each, tree)
