"""Calls of assert_close on a library's tensors, and whether each should pass."""

import numpy as np

NAN, INF = float("nan"), float("inf")


def cases(lib):
    t = lib.tensor
    return [
        (True, t([1.0]), t([1.00001]), {}),
        (False, t([1.0]), t([1.00002]), {}),
        (False, t([1.0]).double(), t([1.00001]).double(), {}),
        (True, t([1.0]).half(), t([1.001]).half(), {}),
        (True, t([1.0]), t([1.1]), {"rtol": 0.1, "atol": 0}),
        (False, t([2**60]), t([2**60 + 1]), {}),
        (True, t([True]), t([True]), {}),
        (False, t([1.0]), t([[1.0]]), {}),
        (False, t([1.0]), t([1.0]).double(), {}),
        (True, t([1.0]), t([1.0]).double(), {"check_dtype": False}),
        (False, t([1.0]), t([1.00001]).double(), {"check_dtype": False, "rtol": 0, "atol": 0}),
        (False, lib.eye(2), lib.eye(2).T, {"check_stride": True}),
        (False, t([NAN]), t([NAN]), {}),
        (True, t([NAN, INF]), t([NAN, INF]), {"equal_nan": True}),
        (False, t([INF]), t([-INF]), {}),
        (True, t([1.0], requires_grad=True), t([1.0]), {}),
        (True, {"a": [t(1.0), None]}, {"a": (t(1.0), None)}, {}),
        (False, {"a": [t(1.0)]}, {"a": [t(2.0)]}, {}),
        (False, {"a": t(1.0)}, {"b": t(1.0)}, {}),
        (False, [t(1.0)], [t(1.0), t(1.0)], {}),
        (True, 0.1 + 0.2, 0.3, {}),
        (False, 1, 2, {}),
        (True, np.ones(2), np.ones(2), {}),
        (True, lib.zeros(0), lib.zeros(0), {}),
    ]


def outcomes(lib, assert_close):
    """For each case, whether it passed and whether it should have."""
    found = []
    for expected, actual, reference, options in cases(lib):
        try:
            assert_close(actual, reference, **options)
            found.append((True, expected))
        except AssertionError:
            found.append((False, expected))
    return zip(*found)
