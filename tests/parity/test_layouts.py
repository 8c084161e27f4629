"""Draws follow the order in memory, so they must land as in PyTorch whatever layout we chose."""

import numpy as np
import pytest
import torch

import tinygrad_edu as tg

SOURCES = [
    "x",
    "nn.Linear(4, 5)(x)",
    "nn.Linear(3, 5)(x.transpose(1, 2))",
    "nn.Conv1d(3, 5, 2)(x)",
    "nn.Conv1d(4, 5, 2)(x.transpose(1, 2))",
    "nn.Conv2d(1, 5, 2)(x[:, None]).flatten(2)",
    "nn.ConvTranspose2d(1, 2, 2)(x[:, None])",
    "nn.BatchNorm1d(3)(x)",
    "nn.LayerNorm(4)(x.transpose(0, 1))",
    "F.max_pool1d(x, 2)",
    "F.avg_pool2d(x[:, None], 2, 1)",
    "F.softmax(x, 1)",
    "F.softmax(x.transpose(0, 1), 2)",
    "F.log_softmax(x.transpose(1, 2), 1)",
    "F.pad(x.transpose(0, 1), (1, 1))",
    "x.transpose(0, 1) @ x[0].T",
    "x.transpose(1, 2) @ x",
    "lib.einsum('btd,bsd->bts', x, x)",
    "lib.einsum('btd,bsd->tsb', x, x)",
    "lib.cat([x.transpose(0, 1)] * 2, 2)",
    "lib.stack([x.transpose(0, 1)] * 2, 2)",
    "lib.cat([nn.Conv1d(3, 5, 2)(x)] * 2, 1)",
    "x.transpose(0, 1).masked_fill(lib.rand(4) > 0.5, 0)",
    "nn.Embedding(9, 4)(lib.randint(9, (3, 2)).T)",
    "x[:, [0, 2]]",
    "x[:, :, [0, 2]]",
    "nn.MultiheadAttention(4, 2, batch_first=True)(x, x, x)[0]",
    "F.scaled_dot_product_attention(*[x.view(2, 3, 2, 2).transpose(1, 2)] * 3)",
    *[
        f"nn.{layer}(4, 5, batch_first={first}, bidirectional={both})(x)[0]"
        for layer in ("RNN", "GRU", "LSTM")
        for first in (False, True)
        for both in (False, True)
    ],
]
AFTERWARDS = ["y", "y.relu()", "y.transpose(1, 2)", "y.transpose(1, 2) * 2", "y[:, 1:]", "y[:, 0]"]


@pytest.mark.parametrize("source", SOURCES)
def test_dropout_masks(source):
    def dropped(lib, afterwards):
        lib.manual_seed(0)
        names = {"lib": lib, "nn": lib.nn, "F": lib.nn.functional, "x": lib.rand(2, 3, 4)}
        names["y"] = eval(source, names)
        return names["F"].dropout(eval(afterwards, names)).detach().numpy()

    for each in AFTERWARDS:
        np.testing.assert_allclose(dropped(tg, each), dropped(torch, each), atol=1e-5, err_msg=each)


@pytest.mark.parametrize("lib", [tg, torch])
def test_view_joins_the_heads_after_attention(lib):
    heads = lib.ones(2, 3, 8).view(2, 3, 2, 4).transpose(1, 2)
    out = lib.nn.functional.scaled_dot_product_attention(heads, heads, heads)
    assert out.transpose(1, 2).view(2, 3, 8).shape == (2, 3, 8)
