import subprocess
import sys

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.autograd import GradcheckError
from tinygrad_edu.testing import (
    broadcastable_pairs,
    check_gradients,
    invertible_matrices,
    matmul_pairs,
    positive_definite_matrices,
    shapes,
    tensors,
)


@given(tensors(shapes(min_dims=2, max_dims=2, min_side=0), min_value=1e-6, max_value=2e-6))
def test_tensors_keep_to_their_bounds(x):
    assert x.ndim == 2 and x.dtype == tg.float64 and x.requires_grad and x.is_leaf
    assert ((x >= 1e-6) & (x <= 2e-6)).all()


@given(tensors(3, dtype=tg.uint8, max_value=4), tensors((2,), dtype=tg.bool), tensors(min_value=9))
def test_other_dtypes_and_one_sided_bounds(labels, mask, large):
    assert labels.shape == (3,) and labels.max() <= 4 and not labels.requires_grad
    assert mask.dtype == tg.bool and large.min() >= 9


@given(broadcastable_pairs(), matmul_pairs(dtype=tg.float32))
def test_pairs_fit(summands, factors):
    assert tg.add(*summands).requires_grad and tg.matmul(*factors).dtype == tg.float32


@settings(max_examples=10)
@given(
    tensors((4, 1, 28, 28), min_value=0, max_value=1, dtype=tg.float32),
    tensors(500, dtype=tg.uint8, min_value=254),
    tensors(500, dtype=tg.bool),
)
def test_large_tensors_can_be_drawn(images, labels, mask):
    assert images.shape == (4, 1, 28, 28) and images.dtype == tg.float32 and images.requires_grad
    assert 0 <= images.min() < 0.1 and 0.9 < images.max() <= 1
    assert labels.unique().tolist() == [254, 255] and mask.unique().tolist() == [False, True]


@given(invertible_matrices(batch=(2,)), positive_definite_matrices(3, dtype=tg.float32))
def test_matrices_are_far_from_singular(invertible, definite):
    assert len(invertible) == 2 and tg.linalg.svdvals(invertible).min() > 0.499
    assert definite.dtype == tg.float32 and definite.shape == (3, 3) and definite.equal(definite.T)
    assert tg.linalg.eigvalsh(definite).min() > 0.499
    assert invertible.requires_grad and definite.requires_grad


def test_every_kind_of_input_turns_up():
    for strategy, wanted in [  # `find` raises if there is none
        (tensors(), lambda x: x.ndim == 0),
        (tensors((2, 2)), lambda x: x.T.is_contiguous()),
        (tensors(2), lambda x: not x.is_contiguous()),
        (broadcastable_pairs(), lambda pair: pair[0].shape != pair[1].shape),
        (matmul_pairs(), lambda pair: (pair[0].ndim, pair[1].ndim) == (1, 3)),
    ]:
        first = settings(max_examples=500, phases=[Phase.generate])
        assert wanted(find(strategy, wanted, settings=first))


@pytest.mark.parametrize("options", [{"min_value": 2, "max_value": 1}, {"layouts": ("diagonal",)}])
def test_impossible_strategies_are_refused(options):
    with pytest.raises(tg.InputError, match="needs finite values"):
        tensors(**options)


@pytest.mark.parametrize("function", [tg.relu, tg.log, tg.asin, tg.pow, tg.matmul, tg.nn.Tanh()])
def test_without_strategies_it_finds_inputs_that_fit(function):
    assert check_gradients(function, max_examples=10) == 10


def test_settings_come_from_strategies_too():
    matrices = tensors(shapes(min_dims=2, max_dims=2))
    assert check_gradients(tg.softmax, matrices, st.integers(0, 1), order=2, max_examples=5) == 5
    assert check_gradients(tg.permute, matrices, st.just((1, 0)), max_examples=5) == 5


@tg.op
def leaky(x):
    return np.maximum(x, x / 10)


leaky.grad("x")(lambda grad, x: grad * (x > 0))


@tg.op
def same(x):
    return x


same.grad("x")(lambda grad, x: grad.ravel().reshape(x.shape, order="A" if x.flags.carray else "F"))


@pytest.mark.parametrize("fn, strategy, size", [(leaky, tensors(), 1), (same, tensors((2, 2)), 4)])
def test_a_failure_shrinks_and_can_be_replayed(fn, strategy, size):
    with pytest.raises(GradcheckError) as first:
        check_gradients(fn, strategy, rtol=0.01)
    code = first.value.__notes__[-1].partition(":\n\n")[2]
    with pytest.raises(GradcheckError) as again:
        exec(code, namespace := {"tg": tg, "fn": fn})
    assert str(again.value) == str(first.value)
    assert namespace["inputs"][0].numel() == size and "rtol=0.01" in code


def test_a_batch_of_images_is_checked():
    images = tensors((4, 1, 28, 28))
    assert check_gradients(tg.nn.Conv2d(1, 2, 3), images, max_examples=5) == 5
    with pytest.raises(GradcheckError, match="leaky"):
        check_gradients(leaky, tensors((28, 28)))


def test_inputs_that_forward_refuses_are_skipped_but_a_failing_rule_is_not():
    @tg.op
    def inverse(a):
        return np.linalg.inv(a)

    inverse.grad("a")(lambda grad, out: -out.T @ grad @ out.T)
    assert check_gradients(inverse, tensors((3, 3)), max_examples=20) == 20
    with pytest.raises(GradcheckError, match=r"(?s)Nothing was checked.*Singular"):
        check_gradients(inverse, tensors((2, 2), min_value=1, max_value=1), max_examples=2)
    inverse.grad("a")(lambda grad: np.linalg.inv(0 * grad))
    with pytest.raises(Exception, match="Singular") as caught:
        check_gradients(inverse, invertible_matrices(2))
    assert "smallest failure" in caught.value.__notes__[-1]


def test_it_never_passes_with_nothing_checked():
    with pytest.raises(GradcheckError, match=r"(?s)Nothing was checked.*log gave nan"):
        check_gradients(tg.log, tensors((), min_value=-1, max_value=-1), max_examples=2)
    with pytest.raises(GradcheckError, match=r"(?s)Nothing was checked.*30"):
        check_gradients(tg.nn.Linear(30, 1), max_examples=2)
    with pytest.raises(tg.InputError, match="requires grad"):
        check_gradients(tg.sin, tensors((), requires_grad=False))
    with pytest.raises(TypeError, match="raise_exception"):
        check_gradients(leaky, raise_exception=False)


def test_hypothesis_is_needed_only_for_strategies():
    script = """import sys; sys.modules["hypothesis"] = None
from tinygrad_edu.testing import assert_close, tensors
assert_close(1.0, 1.0)
tensors()"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "line 4" in result.stderr and "tinygrad_edu[testing]" in result.stderr.splitlines()[-1]
