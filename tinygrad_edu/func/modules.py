"""A module as a function of its parameters."""

from collections.abc import Mapping
from typing import Any

from ..engine import InputError
from ..tensors import Tensor


def functional_call(
    module: Any,
    parameter_and_buffer_dicts: Any,
    args: Any = (),
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """module(*args, **kwargs), with the tensors of a dict, or of several, in place of its own.

    >>> tg.func.functional_call(nn.Linear(1, 1), {"weight": tg.eye(1), "bias": None}, tg.ones(1))
    tensor([1.])

    A tied weight is replaced under all of its names. With `strict`, nothing may be left out.
    """
    given = parameter_and_buffer_dicts
    dicts: Any = [given] if isinstance(given, Mapping) else given
    new = {name: tensor for each in dicts for name, tensor in each.items()}
    if len(new) < sum(map(len, dicts)):
        raise InputError("functional_call got the same name in more than one dict.")
    places = {
        f"{path}.{name}".lstrip("."): (vars(owner), name)
        for path, owner in module.named_modules(remove_duplicate=False)
        for name, value in vars(owner).items()
        if value is None or isinstance(value, Tensor)
    }
    old = {key: attributes[name] for key, (attributes, name) in places.items()}
    if unknown := sorted(new.keys() - old.keys()):
        raise InputError(f"{type(module).__name__} has no tensors named {unknown}.")
    for key, tensor in list(new.items()):
        if not (tensor is None or isinstance(tensor, Tensor)):
            raise TypeError(f"'{key}' must be a tensor, not {type(tensor).__name__}.")
        for twin in [k for k in old if tie_weights and old[k] is old[key] is not None]:
            if new.setdefault(twin, tensor) is not tensor:
                raise InputError(f"'{key}' and '{twin}' are tied, but got different tensors.")
    if strict:
        listed = [*module.named_parameters("", True, False), *module.named_buffers("", True, False)]
        if missing := [key for key, _ in listed if key not in new]:
            raise InputError(f"With strict=True, functional_call also needs {missing}.")
    try:
        for key, tensor in new.items():
            attributes, name = places[key]
            attributes[name] = tensor
        return module(*(args if isinstance(args, tuple) else [args]), **(kwargs or {}))
    finally:
        for each in dicts:  # where forward has assigned to a buffer, the caller's dict gets that
            for key in each:
                attributes, name = places[key]
                if attributes[name] is not new[key]:
                    each[key] = attributes[name]
        for key in new:
            attributes, name = places[key]
            attributes[name] = old[key]
