"""A message gives the fix for the case in hand, and not one that would fail or do harm."""

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn

ones, labels = tg.ones, tg.zeros(2, 2, dtype=tg.int64)
untracked = nn.BatchNorm1d(1, track_running_stats=False).eval()
# A mistake, what its message must say, and what it must not.
MISTAKES = [
    (lambda: tg.from_numpy(np.array([1], ">i4")), "byte order", "real numbers"),
    (lambda: tg.tensor(np.array([[1.5, True]], object), dtype=tg.float32), "astype", "encoding"),
    (lambda: ones(2) + np.array([1.5, True], object), "astype", "encoding"),
    (lambda: tg.tensor([1j]), "complex", "encoding"),
    (lambda: tg.tensor(1.0).data[0], "item", "too many"),
    (lambda: untracked(ones(1, 1)), "running statistics", "eval"),
    (lambda: nn.BatchNorm1d(1)(ones(1, 1)), "eval", "running statistics"),
    (lambda: nn.BatchNorm1d(1)(ones(2, 1, 2, 2)), "length", "unsqueeze"),
    (lambda: F.cross_entropy(tg.zeros(1, 5), tg.tensor(3)), "reshape", "Drop"),
    (lambda: F.mse_loss(ones(2, 3), ones(3, 2)), "one target for each", "view_as"),
    (lambda: F.mse_loss(ones(2, 3), ones(2)), "one target for each", "expand"),
    (lambda: F.binary_cross_entropy(ones(2), tg.tensor([-0.4, 2.8])), "Scale", "Labels"),
    (lambda: ones(2).gather(0, labels), "squeeze on the index", "unsqueeze on the index"),
    (lambda: tg.multinomial(ones(2, 2, 2), 1), "vector or rows", "softmax"),
]


@pytest.mark.parametrize(("mistake", "right", "wrong"), MISTAKES, ids=[x[1] for x in MISTAKES])
def test_advice(mistake, right, wrong):
    with pytest.raises((TypeError, ValueError, IndexError), match=right) as caught:
        mistake()
    assert wrong not in str(caught.value)
