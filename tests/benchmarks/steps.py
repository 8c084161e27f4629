"""A whole training step on both libraries, from the same source and the same seed."""

import math
import sys

import torch

import tinygrad_edu as tg

from .timing import header, pretty, ratio, row, seconds
from .workloads import WORKLOADS


def started(build, lib):
    """The step, and its result after three updates."""
    lib.manual_seed(0)
    step = build(lib)
    return step, [step().item() for _ in range(4)][-1]


if __name__ == "__main__":
    header("Work", "PyTorch", "tinygrad_edu", "Speed")
    for title, build in WORKLOADS.items():
        if all(word in title for word in sys.argv[1:]):
            (theirs, expected), (ours, result) = started(build, torch), started(build, tg)
            assert math.isclose(result, expected, rel_tol=1e-3), (title, result, expected)
            slow, fast = seconds(theirs, ours, rounds=3 if "10,000" in title else 15)
            row(title, pretty(slow), pretty(fast), ratio(slow, fast))
