"""A number that was made an array computes what the plain number does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tinygrad_edu.ops.constants import Constants, constant


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint8])
@pytest.mark.parametrize("number", [0, 1, 2, 1e-12, 0.1])
def test_a_constant_gives_the_same_values_and_dtype(number, dtype):
    x = np.array([0, 1, 3], dtype)
    for operand in (x, x[1, ...], x[1]):
        assert_array_equal(operand * constant(number, operand), operand * number, strict=True)


def test_negative_zero_does_not_take_the_place_of_zero():
    constants = Constants(np.dtype(np.float32))
    assert not np.signbit([constants[-0.0], constants[0]]).any()


def test_a_constant_is_shared_and_so_cannot_be_changed():
    one = constant(1, np.zeros(2))
    assert one is constant(1, np.ones(3))
    with pytest.raises(ValueError, match="read-only"):
        one += 1
