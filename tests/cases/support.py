"""What the cases share. Where refusing is as sound as answering, they accept either."""

import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg

INF = math.inf
NAN = math.nan
LN2 = math.log(2.0)

# NumPy reports overflow and 0/0 as RuntimeWarning; a stable formula triggers none.
no_numpy_warnings = pytest.mark.filterwarnings("error::RuntimeWarning")


def leaf(values):
    return tg.tensor(values, dtype=tg.float32, requires_grad=True)


def check(tensor, expected, rtol=1e-5, atol=1e-6):
    """Compare shape and values; a NaN never counts as a match."""
    expected = np.asarray(expected, dtype=np.float64)
    assert tuple(tensor.shape) == expected.shape
    assert_allclose(tensor.detach().numpy(), expected, rtol=rtol, atol=atol, equal_nan=False)


def check_right_or_refused(finish, x, expected_grad, *, match):
    """Run finish(); x.grad must be right, unless it raises a RuntimeError that matches."""
    try:
        finish()
    except RuntimeError as error:
        if not re.search(match, str(error)):
            raise
        return
    check(x.grad, expected_grad)
