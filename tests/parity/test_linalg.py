"""`linalg` gives PyTorch's values, signs, gradients of two orders, and refusals."""

import numpy as np
import pytest
import torch

import tinygrad_edu as tg

SQUARE = [(1, 1), (4, 4), (2, 3, 3), (2, 1, 5, 5)]
ANY = [*SQUARE, (5, 3), (3, 5), (2, 4, 2), (2, 1, 3)]


def gram(a):
    return a @ a.mT


CALLS = {
    "solve": (lambda lib, a: lib.linalg.solve(a, a[..., :2].cos()), SQUARE),
    "solve vectors": (lambda lib, a: lib.linalg.solve(a, a[..., 0].cos()), SQUARE),
    "solve right": (lambda lib, a: lib.linalg.solve(a, a[..., :2, :].cos(), left=False), SQUARE),
    "lower": (lambda lib, a: lib.linalg.solve_triangular(a, a.cos(), upper=False), SQUARE),
    "inverse": (lambda lib, a: (lib.linalg.inv(a), lib.inverse(a), a.inverse()), SQUARE),
    "det": (lambda lib, a: (lib.linalg.det(a), a.det(), gram(a).logdet()), SQUARE),
    "slogdet": (lambda lib, a: (*lib.linalg.slogdet(a), *a.slogdet()), SQUARE),
    "cholesky": (lambda lib, a: lib.linalg.cholesky(gram(a)), SQUARE),
    "cholesky upper": (lambda lib, a: lib.linalg.cholesky(gram(a), upper=True), SQUARE),
    "eigvalsh": (lambda lib, a: lib.linalg.eigvalsh(gram(a)), SQUARE),
    # Two builds of LAPACK need not agree on the sign of a vector, so these results are squared.
    "eigh": (lambda lib, a: [x**2 for x in lib.linalg.eigh(gram(a))], SQUARE),
    "svd": (lambda lib, a: [x**2 for x in (*lib.linalg.svd(a, False), *a.svd())], ANY),
    "svdvals": (lambda lib, a: lib.linalg.svdvals(a), ANY),
    "qr": (lambda lib, a: lib.linalg.qr(a), ANY),
    "pinv": (lambda lib, a: lib.linalg.pinv(a), ANY),
    "lstsq": (lambda lib, a: lib.linalg.lstsq(a, a[..., :1].cos()), ANY),
    "norms": (lambda lib, a: [lib.linalg.matrix_norm(a, p) for p in (2, -2, "nuc", 1)], ANY),
    "cross": (lambda lib, a: (a.cross(a.cos(), -1), lib.linalg.cross(a, a.exp())), [(2, 3, 3)]),
}


def two_orders(lib, call, array):
    a = lib.tensor(array, requires_grad=True)
    results = call(lib, a)
    results = list(results) if isinstance(results, tuple | list) else [results]
    total = sum((x * lib.arange(x.numel()).double().cos().reshape(x.shape)).sum() for x in results)
    (slope,) = lib.autograd.grad(total**2, a, create_graph=True)
    (curvature,) = lib.autograd.grad((slope * a.detach().sin()).sum(), a)
    return [each.detach().numpy() for each in (*results, slope, curvature)]


@pytest.mark.parametrize("name", CALLS)
def test_values_and_two_orders(name):
    call, shapes = CALLS[name]
    for shape in shapes:
        array = np.random.default_rng(0).normal(size=shape)
        pairs = zip(two_orders(tg, call, array), two_orders(torch, call, array), strict=True)
        for ours, theirs in pairs:
            np.testing.assert_allclose(ours, theirs, 1e-7, 1e-9, err_msg=str(shape), strict=True)


@pytest.mark.parametrize(
    "name, matrix, words",
    [
        ("inv", [[1.0, 2.0], [2.0, 4.0]], "singular"),
        ("inv", [[[1.0]], [[0.0]]], "singular"),
        ("cholesky", [[1.0, 2.0], [2.0, 1.0]], "not positive-definite"),
        ("cholesky", [[np.nan]], "positive-definite|NaN"),
        ("svd", [[np.nan, 1.0], [0.0, 1.0]], "non-finite|NaN"),
    ],
)
@pytest.mark.parametrize("lib", [tg, torch], ids=["ours", "theirs"])
def test_the_same_matrices_are_refused(lib, name, matrix, words):
    with pytest.raises(lib.linalg.LinAlgError, match=words) as caught:
        getattr(lib.linalg, name)(lib.tensor(matrix))
    assert isinstance(caught.value, RuntimeError)


@pytest.mark.parametrize("name", ["eigh", "svd", "qr", "slogdet"])
def test_results_print_alike(name):
    ours, theirs = (getattr(lib.linalg, name)(lib.tensor([[2.0]])) for lib in (tg, torch))
    assert repr(ours) == repr(theirs)


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
@pytest.mark.parametrize("args", [(1, 4), (0, 1, 0.1), (5, 0, -2), (2, 2), (0, 0.3, 0.1)], ids=str)
def test_range_includes_its_end(args):
    np.testing.assert_allclose(tg.range(*args).numpy(), torch.range(*args).numpy(), strict=True)
