"""The checks around a user's ops. Built-in ops go without, and the tests hold them to the same."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .gradient import Patch
from .mode import grad_mode
from .value import Value

Function = Callable[..., Any]


def private(value: Any) -> Any:
    """A copy for a user's function to keep. A read-only view would not stop `np.add.at`."""
    if type(value) in (list, tuple):
        return type(value)(map(private, value))
    if isinstance(value, Value):  # a write to it gives it new memory, so an alias will do
        value._follow_base()
        value = copy.copy(value)
        value._view = None
    return value.copy("K") if isinstance(value, np.ndarray) else value


def setting(value: Any) -> Any:
    """A snapshot of an argument that is not an array, in case the caller changes it later."""
    return copy.deepcopy(value) if isinstance(value, list | tuple | dict | set) else value


def protected(function: Function, who: str) -> Function:
    """The function, unable to change its arguments, and named in its errors."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        recording, cuts = any(isinstance(arg, Value) for arg in args), grad_mode.cuts
        try:
            result = function(*private(args), **{key: private(kwargs[key]) for key in kwargs})
            if recording and grad_mode.cuts != cuts:
                raise TypeError("it takes values out of the graph, as tensor() and no_grad do.")
            return result
        except Exception as error:
            if recording:
                raise RuntimeError(
                    f"{who} only works on plain arrays, so it gives first derivatives but not "
                    f"create_graph=True, higher orders or forward mode. The cause: {error}"
                ) from error
            error.add_note(f"{who} raised this.")
            raise

    return call


def forward(function: Function) -> Function:
    who = f"The op {function.__name__}"
    safe = protected(function, who)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = safe(*args, **kwargs)
        if hasattr(result, "stand_in_for"):  # a stand-in for an array
            return result
        out = own_array(result, who)
        given = [each.dtype for each in (*args, *kwargs.values()) if isinstance(each, np.ndarray)]
        if out.dtype == np.float64 and given and out.dtype not in given:
            return out.astype(np.float32)  # NumPy widens on `x / np.sqrt(2)` or `x * integers`
        return out

    return call


def term(function: Function, op_name: str) -> Function:
    return protected(function, f"The term '{function.__name__}' of {op_name}")


def rule(function: Function, op_name: str, input_name: str) -> Function:
    who = f"The rule for '{input_name}' of {op_name}"
    safe = protected(function, who)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        result = safe(*args)
        recording = isinstance(result, Value) and any(isinstance(arg, Value) for arg in args)
        if (
            (recording and result._array.dtype.kind != "c")
            or isinstance(result, Patch)
            or hasattr(result, "stand_in_for")
        ):
            return result
        return own_array(result, who)

    return call


def own_array(result: Any, who: str) -> Any:
    """The result as an array that nobody else can reach."""
    if isinstance(result, Value):
        if result._tracked:
            raise TypeError(
                f"{who} used a tensor that requires grad without taking it as an argument, so "
                "that tensor's gradient would be lost. Pass it in."
            )
        result = result._array
    if not isinstance(result, np.ndarray | np.generic | float | int) or np.iscomplexobj(result):
        raise TypeError(f"{who} must return one array of real numbers, not {result!r}.")
    return np.array(result)
