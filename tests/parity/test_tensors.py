"""Indexing, dtype promotion and everyday idioms give what they give in PyTorch."""

import copy
import itertools
import operator
import pickle
import re

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:tests", "ignore:.*is now deprecated")

POSITION = st.integers(-3, 2)
ENTRIES = st.one_of(
    POSITION,
    st.builds(slice, st.none() | POSITION, st.none() | POSITION, st.none() | st.integers(1, 2)),
    st.sampled_from([None, ..., slice(None), True, range(2)]),
    st.lists(POSITION, min_size=2, max_size=2),
    st.sampled_from([np.array(1), np.array([[0], [2]]), np.array([True, False, True])]),
    st.just(np.eye(3, dtype=bool)[::-1] & [True, True, False]),
)


@settings(max_examples=600)
@given(st.lists(ENTRIES, max_size=4), st.booleans())
def test_reading_and_writing_by_index(entries, as_tensors):
    def run(lib):
        wrapped = [lib.tensor(e.copy()) if isinstance(e, np.ndarray) else e for e in entries]
        key = tuple(wrapped if as_tensors or lib is torch else entries)
        x = lib.arange(81.0).reshape(3, 3, 3, 3).requires_grad_()
        part = x[key]
        (part * lib.arange(part.numel()).reshape(part.shape)).sum().backward()
        written = x.detach().clone()
        written[key] = -part.detach()
        return part.tolist(), tuple(part.shape), x.grad.tolist(), written.tolist()

    assume(sum(entry is ... for entry in entries) < 2)
    try:
        expected = run(torch)
    except IndexError:
        with pytest.raises(IndexError, match=r"too many indices|out of bounds|mismatch|not match"):
            run(tg)
    else:
        assert run(tg) == expected


NAMES = ["bool", "uint8", "int8", "int32", "int64", "float16", "float32", "float64"]
OPERANDS = [True, 2, 2.5, *itertools.product(NAMES, [(), (2,)])]


@pytest.mark.parametrize("name", ["add", "mul", "truediv", "floordiv", "mod", "pow", "lt"])
def test_promotion(name):
    def run(lib, *descriptions):
        a, b = (
            lib.full(each[1], 2).to(getattr(lib, each[0])) if isinstance(each, tuple) else each
            for each in descriptions
        )
        return repr(getattr(operator, name)(a, b))

    for a, b in itertools.product(OPERANDS, OPERANDS[3:]):
        for operands in ((a, b), (b, a)):
            try:
                expected = run(torch, *operands)
            except RuntimeError:  # arithmetic that PyTorch does not define on booleans
                continue
            assert run(tg, *operands) == expected, operands


IDIOMS = """
    lib.tensor([np.float64(1), 2.0]); lib.tensor([np.float32(1), 2.0]); lib.tensor([[1, 2.5]])
    lib.tensor(np.arange(3)); lib.tensor(np.ones(2)); lib.tensor(range(3)); lib.tensor([])
    lib.tensor([lib.tensor(1), lib.tensor(2.0)]); lib.tensor([True, 2]); lib.tensor(np.float64(2))
    lib.tensor([1.7, -1.7], dtype=lib.long); lib.tensor([1, 2], dtype=float); lib.tensor(m)
    lib.tensor([0.1], dtype=lib.float64).item(); lib.zeros(2, dtype=int); lib.ones(2, dtype=bool)
    lib.Tensor([1, 2]); lib.Tensor(2, 3).shape; lib.Tensor(); lib.Tensor(np.arange(3))
    lib.Tensor(m); lib.Tensor(m.shape).shape; lib.zeros(m.shape); lib.zeros(size=(1, 2))
    lib.zeros(()); lib.eye(2, 3); lib.full((2,), 7); lib.full((2,), True); lib.full_like(m, 2)
    lib.ones_like(m, dtype=lib.int32); lib.arange(0, 1, 0.1); lib.arange(start=2, end=5)
    lib.arange(end=3); lib.linspace(-1, 1, steps=5); lib.arange(lib.tensor(3)); m.new_zeros(2)
    m.new_ones((1, 2)); m.new_tensor([1]); lib.as_tensor([1.5]); m.sum(axis=0, keepdims=True)
    lib.cat((m, m), axis=1); m.argmax(axis=1); m.mean(dim=[0, 1]); m.std(0, unbiased=False)
    m.max(dim=1, keepdim=True); m.max(1)[1]; lib.max(input=m, dim=0).values
    lib.add(m, m, out=lib.empty(0)); lib.rand(2, out=lib.empty(2))
    lib.matmul(m, m.T, out=lib.empty(2, 2)); lib.mul(2, m); lib.pow(2, m); lib.add(m, 1, alpha=2)
    lib.where(m > 2, 1.0, 0.0); lib.where(m > 2); lib.where(m > 2, 1, 0)
    lib.cat([lib.tensor([]), m]); lib.stack([m, m.long()]); m.split([1, 2], 1); m.view(-1, 2)
    m.view((6,)); m.view(m.size(0), -1); m.size()[-1]; m.shape == (2, 3); len(m); m.shape.numel()
    m.shape + (1,); m.expand(2, -1, -1); m.repeat(2, 1); m.numel(); m.stride(); m.to(lib.int32)
    m.to("cpu", lib.float64); m.to(device=lib.device("cpu")); m.type(lib.int64)
    m.type_as(lib.tensor(1)); m.type(lib.LongTensor); m.type("torch.DoubleTensor"); m.to(m.double())
    m.clone().unsqueeze_(0); m.clone().t_(); m.clone().clamp_(min=2)
    m.clone().fill_(2).mul_(m).sub_(1); lib.zeros(2, 3).scatter_(1, lib.tensor([[2], [0]]), 1)
    m.clone().masked_fill_(m > 2, -lib.inf)
    lib.zeros(2, 3).scatter_(dim=1, index=lib.tensor([[2], [0]]), value=2)
    m.masked_fill(m > 2, 0.5); (m > 2).sum(); (m > 2).float().mean(); ~(m > 2) & (m > 0); m == None
    3 in m; (m > 2).nonzero(); [1, 2, 3][lib.tensor(1)]; list(range(lib.tensor(2))); int(m[1, 1])
    float(m[0, 1]); m.tolist(); np.sin(m); np.asarray(m); m * np.ones(3); np.float64(2) * m
    m / np.sqrt(2); np.concatenate([m, m]); np.array([m[0, 0], m[0, 1]]); np.argmax(m.numpy())
    np.shape(m) == (2, 3); np.arange(5)[lib.tensor([1, 2])]; np.allclose(m, m); np.round(m.numpy())
    sum(m); max(m[0]); copy.deepcopy(m.requires_grad_())
    pickle.loads(pickle.dumps([m, m.dtype, m.shape])); round(m[0, 1].item())
    lib.unique(lib.tensor([2, 1, 2]), return_counts=True)
    lib.meshgrid(m[0], m[:, 0], indexing="xy"); lib.device("cuda:0"); lib.device("cpu").type
    f"{m.device} {m.dtype} {m.shape}"; lib.is_tensor(m); m.new(1, 2).zero_(); m.long().new([1])
    m.clone().resize_(3, 2); m.median(1); m.clamp_min(2); m[:, lib.tensor(1) :]; m[[0, 1], [1, 2]]
    m[range(2), lib.tensor([1, 2])]; m[m[:, 0] > 1]; m[[]]; m[[[0, 1], [1, 2]]]
    m[[range(2), lib.tensor([1, 2])]]; m[[lib.tensor(1), lib.tensor(0)]]; m[[np.int64(1), 0]]
    lib.tensor([m[0, :1], m[1, :1]]); lib.LongTensor([[m[:1, 2:].long()]]); lib.tensor([np.ones(1)])
    lib.tensor([m[0, :1].double(), 2.0]); reversed(m)
    m.add_(2, m); m.sub_(2, m); m.addcmul_(0.5, m, m); m.addcdiv_(-2, m, m + 1)
    tuple(lib.histogram(m, 4, density=True))
    lib.nn.init.xavier_uniform(m); lib.nn.init.normal(m, std=2); lib.nn.init.constant(m, 2)
    lib.no_grad()(lambda w: (w[0], w.T, w * 2, w.data[0]))(m.clone().requires_grad_())
    [repr(getattr(lib.nn.ReLU(), name)()).split()[2] for name in ("parameters", "children")]
"""


@pytest.mark.parametrize("source", re.findall(r"[^;\s][^;\n]*", IDIOMS))
def test_idiom(source):
    def printed(lib):
        lib.manual_seed(0)
        m = lib.arange(6.0).reshape(2, 3)
        return repr(eval(source, {"lib": lib, "np": np, "m": m, "copy": copy, "pickle": pickle}))

    assert printed(tg) == printed(torch)


@pytest.mark.parametrize("ends", [(-1, 1), (-3, 3), (0, 2 * np.pi), (10, -0.3)])
def test_linspace_to_the_last_bit(ends):
    for steps in (0, 1, 2, 7, 11, 21, 25, 100, 2000):
        assert tg.linspace(*ends, steps).tolist() == torch.linspace(*ends, steps).tolist()
