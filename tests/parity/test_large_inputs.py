"""Many ops take another path on large arrays. Values and gradients must still be PyTorch's."""

import numpy as np
import pytest
import torch

import tinygrad_edu as tg
from tests.ops.records import LABELS, RECORDS, Record, leaves

CASES = {name: record for name, record in RECORDS.items() if record.public} | {
    "topk": Record(lambda lib, x: x.topk(5, 0, largest=False).values, "a b"),
    "sort": Record(lambda lib, x: x.sort(descending=True).values, "a b"),
    "sort with ties": Record(
        lambda lib, x, ties: x.gather(1, ties.argsort(dim=1, descending=True, stable=True)),
        "a b, a b",
        ((-3, 3), LABELS),
    ),
    "columns": Record(lambda lib, x, index: x[:, index], "a b, c", ((-3, 3), LABELS)),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(name):
    def run(lib):
        inputs = leaves(lib, CASES[name].arrays((131, 37, 9)))
        out = CASES[name].call(lib, *inputs)
        out.backward(lib.tensor(np.random.default_rng(1).random(out.shape)))
        return [out.detach().numpy(), *(x.grad.numpy() for x in inputs if x.requires_grad)]

    for ours, theirs in zip(run(tg), run(torch), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9, strict=True)
