"""Hooks on modules. tests/parity/test_module_protocol.py compares what they see with PyTorch."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


def test_a_spent_handle_does_not_remove_a_later_hook():
    def triple(module, inputs, output):
        return 3 * output

    model = nn.Identity()
    old = model.register_forward_hook(triple)
    old.remove()
    model.register_forward_hook(triple)
    old.remove()
    assert model(1) == 3


def test_emptying_pytorchs_table_removes_the_hooks():
    model = nn.Identity()
    model._forward_hooks.clear()
    model.register_forward_hook(lambda *_: 0)
    model._forward_hooks = {}
    assert model(1) == 1


def test_a_layer_that_works_in_place_still_changes_its_input():
    layer, seen = nn.Identity(), []
    layer.forward = tg.Tensor.relu_
    layer.register_full_backward_hook(lambda module, given, _: seen.append(given[0].tolist()))
    x = tg.tensor([-1.0, 2.0], requires_grad=True)
    y = 3 * x
    layer(y).sum().backward()
    assert (y.tolist(), x.grad.tolist(), seen) == ([0, 6], [0, 3], [[0, 1]])


@pytest.mark.parametrize(
    ("output", "returned", "tracked", "message"),
    [
        (lambda x: [x], None, True, "need a tensor or a tuple from Identity, not a list"),
        (lambda x: x, tg.ones(1), True, "None or a tuple of 1 gradients"),
        (lambda x: x, (tg.ones(1, 1),), True, r"shape \(1,\) into \(1, 1\)"),
        (lambda x: x * tg.ones(1, requires_grad=True), (tg.ones(1),), False, "no input requires"),
    ],
)
def test_a_backward_hook_that_cannot_work_is_refused(output, returned, tracked, message):
    layer = nn.Identity()
    layer.forward = output
    layer.register_full_backward_hook(lambda *_: returned)
    with pytest.raises(RuntimeError, match=message):
        layer(tg.ones(1, requires_grad=tracked)).backward()
