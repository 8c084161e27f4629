"""func and autograd.functional, against derivatives worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu import func
from tinygrad_edu.autograd import functional

A = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
X, V = np.array([0.5, -1.0, 2.0]), np.array([1.0, 10.0, 100.0])
JACOBIAN = A * np.cos(X)
HESSIAN = 2 * np.outer(V, V) + np.diag(6 * X)


def vector(x):
    return tg.tensor(A) @ x.sin()


def scalar(x):
    return (x @ tg.tensor(V)) ** 2 + (x**3).sum()


def one(value):
    return tg.tensor(float(value))


def test_grad_nests_to_any_order_and_ends_in_zeros():
    function, found = lambda x: x**3, []
    for _ in range(5):
        function = func.grad(function)
        found.append(function(one(2)))
    assert [each.item() for each in found] == [12, 12, 6, 0, 0]
    assert not any(each.requires_grad for each in found)


@pytest.mark.parametrize("outer", [func.grad, func.jacrev])
@pytest.mark.parametrize(
    "inner",
    [lambda f, x: func.grad(f)(x), lambda f, x: func.jvp(f, (x,), (one(1),))[1]],
)
def test_an_inner_derivative_never_mistakes_the_outer_variable_for_its_own(outer, inner):
    cases = [
        (lambda x: x * inner(lambda y: x + y, one(1)), 1),
        (lambda x: x * inner(lambda y: x + y, x), 1),
        (lambda x: x * inner(lambda y: x * y, one(1)), 6),
        (lambda x: inner(lambda y: x * y * y, x), 12),
    ]
    for function, slope in cases:
        found = outer(function)(one(3))
        assert (found.item(), found.requires_grad) == (slope, False)


def test_one_tensor_as_two_arguments_gets_two_partial_derivatives():
    x = one(3).requires_grad_()
    assert [g.item() for g in func.grad(lambda a, b: a * b * b, (1, 0))(x, x)] == [18, 9]
    assert x.grad is None


def test_results_stay_joined_to_tracked_inputs_and_closures():
    w, x = one(3).requires_grad_(), one(2).requires_grad_()
    func.grad(lambda x: w * w * x)(one(2)).backward()
    func.grad(lambda x: x**3)(x).backward()
    assert (w.grad.item(), x.grad.item()) == (6, 12)


def test_inside_no_grad_results_are_right_and_untracked():
    x = tg.tensor(X, requires_grad=True)
    with tg.no_grad():
        found = func.hessian(scalar)(x)
        assert not tg.is_grad_enabled()
    assert not found.requires_grad
    assert_allclose(found, HESSIAN)


def test_containers_keywords_and_aux():
    def loss(scale, params, *, power):
        return scale * (params["w"][0] * params["w"][1]) ** power, {"seen": params["w"][0] * 2}

    params = {"w": [one(2), one(3)], "unused": tg.ones(2)}
    slopes, (value, aux) = func.grad_and_value(loss, -1, has_aux=True)(10, params, power=2)
    assert [each.item() for each in slopes["w"]] == [360, 240]
    assert slopes["unused"].tolist() == [0, 0]
    assert (value.item(), aux["seen"].item()) == (360, 4)
    assert not (value.requires_grad or aux["seen"].requires_grad)
    assert func.grad(loss, 1, True)(10, params, power=2)[1]["seen"].item() == 4


def test_a_function_may_change_its_argument():
    x = one(3)
    assert func.grad(lambda x: x.mul_(2).square())(x).item() == 24
    assert x.item() == 3


def test_the_pull_back_is_reusable_and_differentiable():
    value, pull_back = func.vjp(vector, tg.tensor(X))
    assert_allclose(value, A @ np.sin(X))
    assert_allclose([pull_back(row)[0].tolist() for row in tg.eye(2)], JACOBIAN)
    assert_allclose(func.jacrev(pull_back)(tg.ones(2).double())[0], JACOBIAN.T)


def test_forward_mode_nests():
    def along(function):
        return lambda x: func.jvp(function, (x,), (tg.tensor(V),))[1]

    assert_allclose(along(vector)(tg.tensor(X)), JACOBIAN @ V)
    assert_allclose(along(along(scalar))(tg.tensor(X)), V @ HESSIAN @ V)
    assert_allclose(along(func.grad(scalar))(tg.tensor(X)), HESSIAN @ V)


def test_forward_mode_gives_zero_for_whole_numbers():
    _, tangents = func.jvp(lambda x: x.max(0), (tg.tensor(X),), (tg.tensor(V),))
    assert (tangents.values.item(), tangents.indices.item()) == (100, 0)


def test_jacobians_nest_as_outputs_then_inputs():
    found = func.jacrev(lambda a, b: {"y": vector(a) * b, "top": a.max(0)}, (0, 1))(
        tg.tensor(X), tg.tensor([2.0])
    )
    assert_allclose(found["y"][0], 2 * JACOBIAN)
    assert_allclose(found["y"][1], A @ np.sin(X)[:, None], rtol=1e-6)
    assert found["top"].values[0].tolist() == [0, 0, 1]
    assert func.jacrev(lambda x: x[:0])(tg.ones(2, 3)).shape == (0, 3, 2, 3)


def test_functional_gives_constants_unless_asked():
    x, v = tg.tensor(X, requires_grad=True), tg.tensor(V)
    expected = [
        (lambda **flag: functional.jacobian(vector, x, **flag), JACOBIAN),
        (lambda **flag: functional.hessian(scalar, x, **flag), HESSIAN),
        (lambda **flag: functional.vjp(vector, x, v[:2], **flag)[1], V[:2] @ JACOBIAN),
        (lambda **flag: functional.vjp(scalar, x, **flag)[1], 2 * (X @ V) * V + 3 * X**2),
        (lambda **flag: functional.jvp(vector, x, v, **flag)[1], JACOBIAN @ V),
        (lambda **flag: functional.hvp(scalar, x, v, **flag)[1], HESSIAN @ V),
    ]
    for call, value in expected:
        assert (call().requires_grad, call(create_graph=True).requires_grad) == (False, True)
        assert_allclose(call(), value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: func.grad(vector)(x), r"one number.*\(2,\)"),
        (lambda x: functional.hessian(vector, x), "one number"),
        (lambda x: func.grad(lambda x: x.sum().item())(x), "Expected a tensor"),
        (lambda x: func.grad(scalar)(2.0), "Expected a tensor"),
        (lambda x: func.grad(scalar)(x.long()), "floating point"),
        (lambda x: func.grad(scalar, 1)(x), "argnums=1"),
        (lambda x: func.grad(scalar, (0, -1))(x), "once each"),
        (lambda x: func.grad(scalar, has_aux=True)(x), "pair"),
        (lambda x: func.jvp(vector, x, x), "as tuples"),
        (lambda x: func.jvp(vector, (x,), (x, x)), "nested"),
        (lambda x: func.jvp(vector, (x,), (x[:1],)), r"\(1,\).*\(3,\)"),
        (lambda x: functional.vjp(vector, x), "left out"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((tg.InputError, TypeError), match=message):
        call(tg.tensor(X))
