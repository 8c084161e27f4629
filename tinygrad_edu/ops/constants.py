"""Numbers in the form that NumPy takes soonest."""

from typing import Any

import numpy as np
from numpy import ndarray

from ..engine import FLOATS, Array


class Constants(dict[Any, Array]):
    """`Constants(dtype)[0.1]` is 0.1 as a 0-d array of one dtype.

    NumPy takes half as long over that as over a Python number, and it never widens a float32.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def __missing__(self, number: Any) -> Array:
        if len(self) > 1000:  # a schedule gives a new rate at every step
            self.clear()
        array = np.array(float(number) + 0.0, self.dtype)  # −0 and 0 are one key
        array.flags.writeable = False
        if isinstance(number, int | float):  # a tensor could change
            self[number] = array
        return array


CONSTANTS = {dtype: Constants(dtype) for dtype in FLOATS}


def constant(number: float, x: Array) -> Array:
    """The number, ready to be combined with x. Only an array of floats needs it changed."""
    return CONSTANTS[x.dtype][number] if type(x) is ndarray and x.dtype in FLOATS else number
