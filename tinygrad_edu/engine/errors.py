"""The error for bad arguments, and keeping NumPy's floating-point warnings to ourselves."""

import contextvars
from collections.abc import Callable
from typing import Any

import numpy as np


class InputError(RuntimeError, ValueError):
    """Bad shapes, dtypes or values. Code written for PyTorch or for NumPy catches it."""


# Overflow on the way to a finite result is normal, and backward() reports a NaN that matters.
# Running in a copy of this context is five times cheaper than entering np.errstate.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")
quiet_context = QUIET.copy


def quietly(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function with NumPy's floating-point warnings off."""
    return quiet_context().run(function, *args)
