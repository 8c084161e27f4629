"""Loading a state dict: everything is checked before anything is changed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..engine import InputError
from ..tensors import Tensor
from ..tensors.creation import tensor


class IncompatibleKeys(NamedTuple):
    """The names that `load_state_dict` could not match."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def load_into(
    targets: Mapping[str, Tensor], state: Mapping[str, Any], strict: bool, model: str
) -> IncompatibleKeys:
    if not isinstance(state, Mapping):
        raise TypeError(
            f"load_state_dict needs a dict of tensors, not {type(state).__name__}. Pass "
            "other.state_dict(), or load(path)."
        )
    unmatched = IncompatibleKeys(
        [name for name in targets if name not in state],
        [name for name in state if name not in targets],
    )
    problems = [
        f"{kind} key(s) in state_dict: {', '.join(map(repr, names))}."
        for kind, names in zip(("Missing", "Unexpected"), unmatched)
        if names and strict
    ]
    values = {}
    for name, target in targets.items():
        if name not in state:
            continue
        if not isinstance(value := state[name], Tensor | np.ndarray):
            problems.append(f"{name} must be a tensor, not {type(value).__name__}.")
        elif value.shape != target.shape:
            problems.append(
                f"size mismatch for {name}: the saved shape is {tuple(value.shape)}, and the "
                f"model's is {tuple(target.shape)}."
            )
        else:  # a copy, since the value may be another of the targets
            values[target] = tensor(value, dtype=target.dtype)
    if problems:
        heading = f"Error(s) in loading state_dict for {model}, which was left as it was:"
        raise InputError("\n\t".join([heading, *problems]))
    for target, value in values.items():
        if target._array.flags.writeable:
            target.detach().copy_(value)
        else:  # a buffer made by expand()
            target.data = value
    return unmatched
