"""Wherever PyTorch accepts a write between an op and its backward, so do we, with its numbers."""

import re

import numpy as np
import pytest
import torch

import tinygrad_edu as tg
from tests.ops.records import RECORDS, leaves

PUBLIC = {name: record for name, record in RECORDS.items() if record.public}
# Here our rules read the input, so we refuse. PyTorch happens to have copied a batch in order to
# broadcast it, and turns an einsum of one operand into other ops.
REFUSED = {
    ("matmul vector batch", 1),
    ("matmul batches", 0),
    ("matmul batches", 1),
    ("einsum diagonal", 0),
}


def outcome(lib, record, written):
    """The result and the gradients after a write to the result or to one input; None if refused."""
    originals = leaves(lib, record.arrays((2, 3, 4)))
    inputs = [each.clone() for each in originals]  # a leaf itself could not be written to
    result = record.call(lib, *inputs)
    weights = np.cos(1 + np.arange(result.numel())).reshape(result.shape)
    try:
        if written is not None:
            target = [*inputs, result][written]
            target.add_(1) if target.is_floating_point() else target.zero_()
        (result * lib.tensor(weights)).sum().backward()
    except RuntimeError as error:
        if lib is tg and not re.search(
            "modified by an inplace|cannot be changed in place", str(error)
        ):
            raise
        return None
    return [result.tolist(), *(each.grad.tolist() for each in originals if each.requires_grad)]


@pytest.mark.parametrize("name", PUBLIC)
def test_writes_that_pytorch_accepts(name):
    record = PUBLIC[name]
    for written in None, -1, *range(len(record.shapes.split(","))):
        expected = outcome(torch, record, written)
        assert expected is not None or written is not None
        if (name, written) in REFUSED:
            assert outcome(tg, record, written) is None
        elif expected is not None:
            actual = outcome(tg, record, written)
            assert actual is not None, f"a write to [*inputs, result][{written}] is refused"
            for ours, theirs in zip(actual, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, 1e-9, 1e-12, err_msg=f"{written=}")
