"""PyTorch's own samples for every op that we share: each agrees, or is refused with an error.

op_db_agreeing.txt has the least number of each op's samples that must agree, so that an op cannot
pass by refusing them. `python -m tests.parity.test_op_db` writes the present numbers there.
"""

import collections
import functools
import types
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

import tinygrad_edu as tg

DTYPES = [torch.float32, torch.float64, torch.int64, torch.bool]
REFUSALS = (tg.InputError, TypeError, IndexError, NotImplementedError, ZeroDivisionError)
UNINITIALISED = {"empty", "empty_like", "new_empty"}  # we give zeros, so only shapes compare
PINNED = Path(__file__).with_name("op_db_agreeing.txt")
AGREEING = {name: int(count) for name, count in map(str.split, PINNED.read_text().splitlines())}


def find(name):
    """Our function, or else our method, of that name."""
    for root in (tg, tg.Tensor):
        try:
            found = functools.reduce(getattr, name.split("."), root)
        except AttributeError:
            continue
        if isinstance(found, property):
            return found.fget
        if callable(found) and not isinstance(found, tg.dtype | types.ModuleType):
            return found
    return None


# The entries whose samples are not simply the arguments of the function of that name.
ADAPTED = {
    "uniform": tg.Tensor.uniform_,
    "normal.in_place": tg.Tensor.normal_,
    "normal.number_mean": lambda std, mean, *args, **kwargs: tg.normal(mean, std, *args, **kwargs),
    "rand_like": tg.randn_like,  # the entry calls randn_like
    "einsum": lambda operands, equation: tg.einsum(equation, operands),
    "nn.functional.embedding": lambda weight, indices, **kwargs: tg.nn.functional.embedding(
        indices, weight, **kwargs
    ),
    "where": tg.Tensor.where,
    "linalg.pinv.singular": lambda a, b: tg.linalg.pinv(a @ b.mT),
    "linalg.lstsq.grad_oriented": lambda a, b, driver: tg.linalg.lstsq(a, b, driver=driver)[:2],
    "zero_": lambda x: x.clone().zero_(),
}
SHARED = [
    op
    for op in op_db
    if (op.full_name in ADAPTED or find(op.name)) and op.supported_dtypes("cpu") & {*DTYPES}
]


def translate(value, leaves):
    """A sample's argument in our types. `leaves` collects the pairs that want gradients."""
    if isinstance(value, torch.Tensor):
        for theirs, ours in leaves:
            if theirs is value:
                return ours
        ours = tg.tensor(value.detach().numpy(), requires_grad=value.requires_grad)
        if value.requires_grad:
            leaves.append((value, ours))
        return ours
    if isinstance(value, torch.dtype):
        return getattr(tg, str(value).removeprefix("torch."))
    if isinstance(value, torch.device):
        return tg.device(str(value))
    if isinstance(value, dict):
        return {key: translate(item, leaves) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(translate(v, leaves) for v in value)
    return value


def flat(result):
    return (
        [x for item in result for x in flat(item)] if isinstance(result, list | tuple) else [result]
    )


def assert_same(ours, theirs, what):
    if not isinstance(theirs, torch.Tensor):
        np.testing.assert_equal(ours, theirs, err_msg=what)
        return
    expected = theirs.detach().numpy()
    tolerance = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-7}.get(expected.dtype.name, 0)
    scale = max(1, np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=0))
    np.testing.assert_allclose(
        ours.detach().numpy(),
        expected,
        tolerance,
        tolerance * scale / 10,
        err_msg=what,
        strict=True,
    )


def differs_on_purpose(op, sample):
    """Where PyTorch's own answer is off. docs/pytorch.md lists both."""
    if "avg_pool" in op.name:  # it truncates the average of integers
        return not sample.input.is_floating_point()
    # One normalised element is constant, and PyTorch's slope of 0 has rounding noise of 2e-5.
    return (
        op.name.endswith("layer_norm")
        and sample.input.shape == (1,)
        and sample.input.dtype == torch.float32
    )


def without_signs(name, *factors):
    """What a decomposition settles: not its vectors' signs, nor which further ones fill a basis."""
    if name == "linalg.eigh":
        return [factors[0], factors[1] ** 2]
    u, s, v = factors
    u, v = u[..., : s.shape[-1]], (v if name == "svd" else v.mT)[..., : s.shape[-1]]
    return [s, u**2, v**2, u @ v.mT, *(x.new_zeros(x.shape) for x in factors)]  # and the shapes


def compare(op, sample):
    """Whether we agree or refuse; None where PyTorch refuses. A difference fails the test."""
    if differs_on_purpose(op, sample):
        return "differs on purpose"
    leaves = []
    try:
        args, kwargs = translate(([sample.input, *sample.args], sample.kwargs), leaves)
    except (TypeError, AttributeError):  # bfloat16, complex, sparse: we cannot even hold it
        return "refused"
    try:
        torch.manual_seed(42)  # the seed that op_db itself gives to random ops
        theirs = op(sample.input, *sample.args, **sample.kwargs)
    except (RuntimeError, TypeError):
        return None
    try:
        tg.manual_seed(42)
        ours = (ADAPTED.get(op.full_name) or find(op.name))(*args, **kwargs)
    except REFUSALS:
        return "refused"

    ours, theirs = flat(ours), flat(theirs)
    assert len(ours) == len(theirs)
    if op.name in UNINITIALISED:
        theirs = [each.detach().zero_().requires_grad_(each.requires_grad) for each in theirs]
    if op.name in ("sort", "argsort", "topk") and args[0].ndim and not kwargs.get("stable"):
        # PyTorch leaves the order of equal elements open, so compare what the positions point to.
        dim = kwargs.get("dim", next(iter(args[2 if op.name == "topk" else 1 :]), -1))
        ours[-1], theirs[-1] = args[0].gather(dim, ours[-1]), sample.input.gather(dim, theirs[-1])
    if op.name in ("svd", "linalg.svd", "linalg.eigh"):
        ours, theirs = without_signs(op.name, *ours), without_signs(op.name, *theirs)
    for mine, other in zip(ours, theirs):
        assert_same(mine, other, "value")
    pairs = [pair for pair in zip(ours, theirs) if getattr(pair[1], "requires_grad", False)]
    if pairs and leaves and op.supports_autograd:
        weights = [torch.rand_like(other) for _, other in pairs]
        expected = torch.autograd.grad(
            [other for _, other in pairs], [leaf for leaf, _ in leaves], weights, allow_unused=True
        )
        total = sum((mine * w.numpy()).sum() for (mine, _), w in zip(pairs, weights))
        if total.requires_grad:  # our random draws are untracked; PyTorch gives them zero slopes
            total.backward()
        for (_, leaf), gradient in zip(leaves, expected):
            if gradient is not None and (leaf.grad is not None or gradient.any()):
                assert_same(leaf.grad, gradient, "gradient")
    return "agrees"


@functools.cache
def outcomes(position):
    op, counts = SHARED[position], collections.Counter()
    for dtype in [each for each in DTYPES if each in op.supported_dtypes("cpu")]:
        torch.manual_seed(0)
        tracked = dtype.is_floating_point and op.supports_autograd
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for sample in op.sample_inputs("cpu", dtype, requires_grad=tracked):
                try:
                    counts[compare(op, sample)] += 1
                except Exception as error:
                    error.add_note(f"For {dtype}, {sample.summary()}")
                    raise
    return counts


@pytest.mark.parametrize("position", range(len(SHARED)), ids=[op.full_name for op in SHARED])
def test_no_sample_differs_silently(position):
    counts = outcomes(position)
    assert counts.total() > 0 and counts["agrees"] >= AGREEING.get(SHARED[position].full_name, 1)


def test_no_op_has_gone():
    assert not AGREEING.keys() - {op.full_name for op in SHARED}


def test_most_samples_agree():
    counts = sum(map(outcomes, range(len(SHARED))), collections.Counter())
    print(f"{len(SHARED)} ops: {dict(counts)}")
    assert counts["agrees"] >= 0.8 * (counts.total() - counts[None])


if __name__ == "__main__":
    lines = [f"{op.full_name} {outcomes(i)['agrees']}\n" for i, op in enumerate(SHARED)]
    PINNED.write_text("".join(sorted(lines)))
