"""What the tests of the lessons share. The formulas that they compare with are plain NumPy."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import tinygrad_edu as tg

sizes = st.integers(1, 6)


def numbers(*shape, low=-2, high=2):
    """Float64 arrays with each entry drawn on its own, so that a wrong transpose shows."""
    return arrays(np.float64, shape, elements=st.floats(low, high), fill=st.nothing())


def labels(count, choices):
    return arrays(np.int64, count, elements=st.sampled_from(choices), fill=st.nothing())


def tracked(*values):
    return [tg.tensor(value, dtype=tg.float64, requires_grad=True) for value in values]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def assert_same(actual, expected, tolerance=1e-12):
    if isinstance(actual, tg.Tensor):
        actual = actual.detach().numpy()
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)
