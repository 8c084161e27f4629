"""autograd.grad, autograd.backward and Variable."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu.autograd import Variable, backward, grad


def leaf(values):
    return tg.tensor(values, requires_grad=True)


def test_grad_changes_no_dot_grad_and_stops_at_its_inputs():
    x = leaf(2.0)
    h = x * x
    h.retain_grad()
    assert [g.item() for g in grad(h * h, h)] == [8]
    assert (x.grad, h.grad) == (None, None)
    h.backward()  # the part of the graph below the input was not released
    assert x.grad.item() == 4


def test_an_input_may_lie_between_the_output_and_another_input_or_be_the_output():
    x = leaf(2.0)
    h = x * x
    y = h * x
    assert [g.item() for g in grad(y, [y, h, x])] == [1, 2, 12]


@pytest.mark.parametrize("create_graph", [False, True])
def test_gradients_share_no_memory(create_graph):
    a, b, seed = leaf([1.0]), leaf([2.0]), tg.ones(1)
    found = grad(a + b, iter([a, a, b]), seed, create_graph=create_graph)
    for i, each in enumerate(found):
        each += i + 1
    assert [each.item() for each in (seed, *found)] == [1, 2, 3, 4]


def test_several_outputs_are_weighted_and_summed():
    x = leaf([1.0, 2.0])
    h = x * x
    outputs, weights = [h, h.sum(), h], [tg.tensor([1.0, 10.0]), None, tg.ones(2)]
    assert grad(outputs, x, weights, retain_graph=True)[0].tolist() == [6, 48]
    backward(outputs, weights)
    assert x.grad.tolist() == [6, 48]


def test_unused_inputs():
    x, unused = leaf(1.0), leaf([1.0, 2.0])
    with pytest.raises(tg.InputError, match=r"Input 1 .* \(2,\).* allow_unused"):
        grad(x * 2, [x, unused])
    assert grad(x * 2, [x, unused], allow_unused=True)[1] is None
    assert grad(x * 2, unused, materialize_grads=True)[0].tolist() == [0, 0]


def test_the_graph_is_kept_only_on_request():
    x = leaf(3.0)
    y = x * x
    assert not grad(y, x, retain_graph=True)[0].requires_grad
    with tg.no_grad():
        assert grad(y, x, create_graph=True)[0].requires_grad
    grad(y, x)
    with pytest.raises(RuntimeError, match="retain_graph"):
        grad(y, x)


def test_a_gradient_is_differentiable_in_its_weights():
    x, v = leaf(3.0), leaf(5.0)
    (slope,) = grad(x * x, x, v, create_graph=True)
    assert [g.item() for g in grad(slope, (x, v))] == [10, 6]


def test_backward_fills_only_the_given_inputs():
    a, b = leaf(2.0), leaf(3.0)
    backward(a * b, inputs=a)
    assert (a.grad.item(), b.grad) == (3, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: grad(x * 2, x), "scalar outputs"),
        (lambda x: grad(x * 2, x, tg.ones(3)), r"\(3,\).*\(2,\)"),
        (lambda x: grad([x * 2, x * 3], x, tg.ones(2)), "1 for 2"),
        (lambda x: grad(x.sum(), [x, tg.ones(1)]), "Input 1 .* requires grad"),
        (lambda x: grad(x.sum().detach(), x), "does not require grad"),
        (lambda x: grad(x.sum(), []), "inputs is empty"),
        (lambda x: grad(x.sum(), [1.0]), "not float"),
        (lambda x: grad(x.sum(), x, allow_unused=False, materialize_grads=True), "allow_unused"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((tg.InputError, TypeError), match=message):
        call(leaf([1.0, 2.0]))


def test_variable_makes_a_leaf_on_the_same_memory():
    data = tg.ones(2)
    variable = Variable(data, requires_grad=True)
    data += 1
    assert (variable.tolist(), variable.is_leaf, variable.requires_grad) == ([2, 2], True, True)
    assert not data.requires_grad
    assert not Variable(variable * 2).requires_grad
    assert isinstance(data, Variable)
    assert not isinstance([1.0], Variable)
    with pytest.raises(TypeError, match="not list"):
        Variable([1.0])


def test_only_inputs_has_its_place_among_the_arguments():
    x, unused = tg.ones(1, requires_grad=True), tg.ones(1, requires_grad=True)
    assert grad(2 * x, x, only_inputs=True)[0].item() == 2
    assert grad(2 * x, unused, None, None, False, True, True) == (None,)


def test_volatile_has_no_effect():
    x = Variable(tg.ones(1), volatile=True)
    assert (x * tg.ones(1, requires_grad=True)).requires_grad
