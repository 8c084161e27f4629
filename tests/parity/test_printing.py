"""Tensors and their grad_fn print as in PyTorch."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tinygrad_edu as tg

SPECIAL = st.sampled_from([0.0, -0.0, np.nan, np.inf, -np.inf])
ELEMENTS = [
    st.floats(-10, 10),
    st.floats(0.5, 300) | SPECIAL,
    st.integers(-3000, 3000).map(float) | SPECIAL,
    st.floats(-1e12, 1e12),
    SPECIAL,
]
OPTIONS = [
    {},
    {"sci_mode": False},
    {"sci_mode": True, "precision": 2},
    {"threshold": 5, "edgeitems": 2, "linewidth": 40},
    {"profile": "short"},
]


@settings(max_examples=400)
@given(
    st.sampled_from(ELEMENTS).flatmap(
        lambda elements: arrays.arrays(
            np.float64, arrays.array_shapes(min_dims=0, min_side=0, max_side=13), elements=elements
        )
    ),
    st.sampled_from(["float32", "float32", "float64", "int64", "int32", "bool"]),
    st.booleans(),
    st.sampled_from(OPTIONS),
)
def test_any_tensor(values, dtype, tracked, options):
    with np.errstate(all="ignore"):
        values = values.astype(dtype)
    texts = []
    for lib in (tg, torch):
        lib.set_printoptions(**options)
        texts.append(repr(lib.tensor(values, requires_grad=tracked and "float" in dtype)))
        lib.set_printoptions(profile="default")
    assert texts[0] == texts[1]


EXPRESSIONS = """
    m + 1; 1 + m; m - m; 1 - m; m * 2; m / 2; 2 / m; -m; m ** 2; m ** 3; m ** m; 2 ** m; m % 2
    m @ m; m @ v; v @ m; v @ v; b @ b; b @ m; m.mm(m); m.mv(v); v.dot(v); b.bmm(b); v.outer(v)
    m.sum(); m.sum(0); m.mean(); m.mean(1); m.max(); m.min(); m.max(0); m.min(1); lib.max(m, m)
    m.std(); m.var(); m.norm(); m.prod(); m.cumsum(0); m.logsumexp(0); m.amax(0); m.sort()
    v.topk(2); m.exp(); m.log(); m.log2(); m.log10(); m.log1p(); m.expm1(); m.sqrt(); m.rsqrt()
    m.square(); m.sin(); m.acos(); m.tanh(); m.sigmoid(); m.relu(); m.abs(); m.floor(); m.round()
    m.sign(); m.clamp(0, 0.5); m.softmax(0); m.log_softmax(0); m.add(m); m.sub(1); m.mul(m)
    m.div(m); m.view(-1); m.reshape(1, 9); m.flatten(); m.T; m.t(); m.mT; m.transpose(0, 1)
    m.permute(1, 0); m.unsqueeze(0); m[None].squeeze(); m[None].squeeze(0); v.expand(2, 3)
    v.repeat(2); m.clone(); m.T.contiguous(); m.double(); m.flip(0); m.tril(); m.split(2)
    m.chunk(3); m.unbind(); list(m); m[0]; m[0, 1]; m[:, 0]; m[0, :]; m[1:]; m[:]; m[None]
    m[[0, 1]]; m[m > 0.5]; m[...]; m[0, 1:]; lib.cat([m, m]); lib.stack([m, m])
    lib.where(m > 0.5, m, 0); m.masked_fill(m > 0.5, 0); m.gather(0, lib.tensor([[0, 1, 2]]))
    m.index_select(0, lib.tensor([1])); m.T.reshape(9); (m * 2).add_(1); (m * 2).mul_(m)
    (m * 2).relu_(); (m * 2).zero_(); (m * 2).copy_(m); written(m * 2, 0); written(m * 2, m > 0.5)
    lib.einsum("ij,jk->ik", m, m); F.linear(m, m, v); F.linear(m, m); F.linear(v, m, v)
    F.linear(b, m, v); F.linear(v, m); F.mse_loss(m, m * 2)
    F.cross_entropy(m, lib.tensor([0, 1, 2])); F.binary_cross_entropy(v, v.data); m.shape
    m.shape[1:]; m.dtype; m.device; m.type(); f"{v[0]:.3f} {v[0]} {v}"; "%f" % v[0]
    F.logsigmoid(m * 200 - 100); F.l1_loss(m, m * 2, reduction="sum"); lib.nn.LSTM(3, 2)(b)
    F.l1_loss(m, m * 2, reduction="none"); lib.nn.GRU(3, 2, batch_first=True)(b)
    lib.nn.LSTM(3, 2, batch_first=True)(b); lib.nn.RNN(3, 2)(b)[0][-1]
    [[type(f).__name__ for f, _ in y.grad_fn.next_functions] for y in (m * 2, 2 + m.exp(), m.sum())]
"""


def written(x, key):
    x[key] = 0
    return x


@pytest.mark.parametrize(
    "source", [each.strip() for each in EXPRESSIONS.strip().replace("\n", ";").split(";")]
)
def test_results(source):
    def printed(lib):
        lib.manual_seed(3)
        names = {"lib": lib, "F": lib.nn.functional, "written": written}
        for name, shape in {"v": (3,), "m": (3, 3), "b": (2, 3, 3)}.items():
            names[name] = lib.rand(shape, requires_grad=True)
        return repr(eval(source, names))

    assert printed(tg) == printed(torch)
