"""Cases in which PyTorch 2.13 silently gives a wrong number. Ours is right, or refuses."""

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tests.cases.support import check, check_right_or_refused, leaf


def test_leaves_never_share_gradient_memory():
    a, b = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    for _ in range(2):
        ((a.view(2, 1) + b.view(2, 1)) * 2).sum().backward()
    check(a.grad, [4, 4])
    check(b.grad, [4, 4])


def test_the_callers_seed_is_never_adopted_as_a_gradient():
    a, seed = leaf([1.0, 2.0]), tg.ones(2, 1)
    a.view(2, 1).backward(seed)
    (5 * a).sum().backward()
    check(seed, [[1], [1]])


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.data.mul_(10),
        lambda x: setattr(x, "data", tg.tensor([30.0])),
    ],
    ids=["in-place", "rebound"],
)
def test_change_through_data_after_forward(change):
    x = leaf([3.0])
    y = (x * x).sum()

    def finish():
        change(x)
        y.backward()

    check_right_or_refused(finish, x, [6], match="input 'a' .* was modified")


def test_change_through_a_numpy_view_after_forward():
    x = leaf([3.0])
    y = (x * x).sum()
    x.detach().numpy()[0] = 30
    check_right_or_refused(y.backward, x, [6], match="input 'a' .* was modified")


def test_numpy_buffer_refilled_between_uses():
    w, buffer = leaf([1.0]), np.zeros(1, dtype=np.float32)
    total = 0
    for value in (1, 2, 3):
        buffer[0] = value
        total = total + (w * tg.from_numpy(buffer)).sum()
    total.backward()
    check(w.grad, [6])


def test_numpy_index_changed_after_forward():
    x, index = leaf([1.0, 2.0, 3.0]), np.array([0])
    y = x[index].sum()
    index[0] = 2
    y.backward()
    check(x.grad, [1, 0, 0])


def test_overwritten_duplicate_gets_no_gradient():
    values, target = leaf([1.0, 2.0]), tg.zeros(1)
    target[tg.tensor([0, 0])] = values
    target.sum().backward()
    check(values.grad, [0, 1])


def custom_identity(rule):
    class Identity(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, grad):
            return rule(grad)

    return Identity.apply


def test_rule_that_edits_its_gradient_cannot_corrupt_a_sibling():
    a, b = leaf([1.0, 1.0]), leaf([1.0, 1.0])
    sibling = b * 1
    total = ((custom_identity(lambda g: g.mul_(2))(a) + sibling) * tg.ones(2)).sum()
    total.backward()
    check(b.grad, [1, 1])


def test_oversized_gradient_from_a_custom_function_is_refused():
    y = custom_identity(lambda g: g.expand(5, 2))(leaf([1.0, 1.0]))
    with pytest.raises(tg.InputError, match="backward of Identity returned a gradient of shape"):
        y.sum().backward()


def test_optimizers_do_not_share_loaded_state():
    a, b = leaf([0.0]), leaf([0.0])
    first = tg.optim.SGD([a], lr=1.0, momentum=0.5)
    second = tg.optim.SGD([b], lr=1.0, momentum=0.5)
    (a + b).sum().backward()
    first.step()
    second.load_state_dict(first.state_dict())
    second.step()
    first.step()
    check(a, [-2.5])


def test_column_against_flat_targets_is_refused():
    with pytest.raises(tg.InputError, match="every prediction meets every target"):
        F.mse_loss(tg.ones(4, 1), tg.ones(4))


def test_negative_clipping_norm_is_refused():
    w = leaf([1.0])
    w.sum().backward()
    with pytest.raises(tg.InputError, match="0 or more"):
        tg.nn.utils.clip_grad_norm_([w], max_norm=-1.0)
