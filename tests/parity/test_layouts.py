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


IMAGES = [
    "nn.Conv2d(2, 3, 2)(x)",
    "nn.Conv2d(2, 3, 2)(x[:1])",
    "nn.Conv2d(2, 3, 2).half()(x.half())",
    "F.max_pool2d(x, 2)",
    "F.adaptive_avg_pool2d(x, 3)",
    "nn.BatchNorm2d(2)(x)",
]
STEPS = """
    y; y.relu(); y + lib.ones(y.shape); y * y[None]; y.sum(1, True); y.max(1)[0]; y.cumprod(1)
    y.softmax(1); lib.cat([y, y], 1); lib.stack([y, y]); y[:, [0, 0]]; y.mT * 2
    y.index_select(1, lib.tensor([0, 0])); F.interpolate(y, scale_factor=2); lib.ones_like(y.mT)
    F.one_hot((y > 0).long(), 2).float(); y @ y.mT; F.pad(y, (1, 1))
"""
LOOKS = [
    "y.is_contiguous()",
    "[step for step, size in zip(y.stride(), y.shape) if size > 1]",
    "y.numpy().flags.c_contiguous",
    "(y.reshape(-1).zero_(), y)[1]",
    "F.dropout(y)",
    "y.normal_()",
]


@pytest.mark.parametrize("source", IMAGES)
def test_nothing_shows_that_images_have_the_batch_last(source):
    def seen(lib, *lines):
        lib.manual_seed(0)
        names = {"lib": lib, "nn": lib.nn, "F": lib.nn.functional, "x": lib.rand(3, 2, 4, 5)}
        with lib.no_grad():
            for line in lines:
                names["y"] = eval(line, names)
        return lib.as_tensor(names["y"]).double().numpy()

    for step in STEPS.strip().replace("\n", ";").split(";"):
        for look in LOOKS:
            ours, theirs = (seen(lib, source, step, look) for lib in (tg, torch))
            limit = 0.02 if "half" in source else 1e-4
            np.testing.assert_allclose(ours, theirs, limit, limit, err_msg=f"{step}, {look}")
