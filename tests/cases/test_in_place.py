"""Where autograd engines go wrong: changes in place."""

import tinygrad_edu as tg
from tests.cases.support import check, check_right_or_refused, leaf


def test_saved_value_changed_in_place():
    """Changing a saved value directly, by a view or by detach() never yields a wrong gradient."""
    for handle in (lambda t: t, lambda t: t[:1], lambda t: t.detach()):
        x = leaf([1.0, 2.0])
        h = x + 1
        loss = (h * h).sum()

        def finish(h=h, loss=loss, handle=handle):
            with tg.no_grad():
                target = handle(h)
                target *= 10
            loss.backward()

        check_right_or_refused(finish, x, [4, 6], match="input 'a' .* was modified")


def test_optimizer_step_between_forward_and_backward():
    """A graph built before step() is never differentiated with the weights from after it."""
    x, w = leaf([1.0]), leaf([3.0])
    optimizer = tg.optim.SGD([w], lr=1.0)
    early_loss = (x * w).sum()
    (2 * w).sum().backward()
    optimizer.step()
    check(w, [1])
    check_right_or_refused(early_loss.backward, x, [3], match="input 'b' .* was modified")


def test_item_assignment_reroutes_the_gradient():
    """An overwritten slot sends its gradient to the assigned value and none to the old one."""
    x, value = leaf([1.0, 2.0, 3.0]), leaf(7.0)
    h = 2 * x
    h[1] = value
    (h * tg.tensor([1.0, 10.0, 100.0])).sum().backward()
    check(x.grad, [2, 0, 200])
    check(value.grad, 10)


def test_in_place_change_of_a_view_reaches_its_base():
    """Scaling a slice in place shows in the base's value and gradient."""
    x = leaf([1.0, 2.0, 3.0])
    base = x + 0
    head = base[:2]
    head *= 5
    check(base, [5, 10, 3])
    base.sum().backward()
    check(x.grad, [5, 5, 1])
