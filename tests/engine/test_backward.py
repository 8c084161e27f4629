"""The backward pass: accumulation, refusals, hooks, grad mode, and graphs of any size."""

import gc
import itertools
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_edu as tg


def leaf(values):
    return tg.tensor(values, requires_grad=True)


def test_gradients_accumulate_in_place_in_leaves_and_in_retained_results():
    x = leaf([1.0, 2.0])
    h = 3 * x
    h.retain_grad()
    h.backward(tg.tensor([1.0, 10.0]), retain_graph=True)
    first = x.grad
    h.sum().backward()
    assert x.grad is first
    assert (h.grad.tolist(), x.grad.tolist()) == ([2, 11], [6, 33])


def test_a_retained_gradient_follows_a_write():
    x = leaf([3.0, 1.0])
    h = x * 1
    h.retain_grad()
    h[0] *= 2
    (h * h).sum().backward()
    assert (h.grad.tolist(), x.grad.tolist()) == ([12, 2], [24, 2])


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_scalar_that_is_both_indexed_and_used_whole(create_graph):
    for uses in itertools.product(["v[None].sum()", "v", "v * 1", "v.sum()"], repeat=3):
        x = leaf(1.0)
        eval(" + ".join(uses), {"v": x * 1}).backward(create_graph=create_graph)
        assert x.grad.item() == 3


def test_a_step_that_saves_no_values_serves_many_passes():
    w = leaf([1.0, 2.0])
    shared = (w + 1).view(2, 1)
    for _ in range(2):
        (shared * shared).sum().backward()
    assert w.grad.tolist() == [8, 12]


def test_an_empty_write_through_a_view_of_a_scalar():
    x = leaf(1.0)
    v = x * 2
    v[None, None][..., 1:] += x
    v.backward()
    assert x.grad.item() == 2


def test_reshaping_a_constant_that_no_rule_reads_is_harmless():
    x, constant = leaf(1.0), tg.ones(2, 3)
    y = constant - x
    constant.t_()
    y.sum().backward()
    assert x.grad.item() == -6


def test_detached_and_frozen_tensors_get_nothing():
    x, frozen = leaf(3.0), leaf(2.0)
    y = x * x.detach() * frozen
    frozen.requires_grad_(False)
    y.backward()
    assert (x.grad.item(), frozen.grad) == (6, None)


def test_create_graph_accumulates_differentiable_gradients():
    x = leaf(2.0)
    for _ in range(2):
        (x**3).backward(create_graph=True)
    assert (x.grad.item(), tg.autograd.grad(x.grad, x)[0].item()) == (24, 24)


def test_three_ways_to_update_a_leaf_and_one_that_is_refused():
    w = leaf([1.0])
    with tg.no_grad():
        w -= 0.25
    w.data -= 0.25
    w.detach().numpy()[0] -= 0.25
    with pytest.raises(tg.InputError, match="no_grad"):
        w -= 0.25
    assert (w.item(), w.is_leaf, w.requires_grad) == (0.25, True, True)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda early: early.data.mul_(2),
        lambda early: early.detach().numpy().fill(7),
        lambda early: np.copyto(early.detach(), 7),
        lambda early: early.register_hook(lambda grad: grad.expand(2)),
    ],
)
def test_a_refused_backward_leaves_every_gradient_as_it_was(spoil):
    a, b, c = leaf([1.0]), leaf([2.0]), leaf([3.0])
    b.grad = tg.ones(1)
    early = a.exp()
    late = early + b * c
    late.retain_grad()
    spoil(early)
    with pytest.raises(RuntimeError, match=r"exp needs its result|hook"):
        late.backward()
    assert (a.grad, b.grad.item(), c.grad, late.grad) == (None, 1, None, None)
    late.backward(inputs=[b, c])  # and it has released nothing
    assert (b.grad.item(), c.grad.item()) == (4, 2)


def test_a_second_backward_says_what_to_do():
    y = leaf(1.0).exp()
    y.backward()
    with pytest.raises(RuntimeError, match=r"through this exp.*training loop"):
        y.backward()


def test_reading_through_numpy_is_harmless():
    x = leaf([3.0])
    y = x * x
    assert x.detach().numpy().tolist() == [3]
    y.backward()
    assert x.grad.item() == 6


def test_memory_shared_with_numpy_gives_the_derivatives_of_the_forward_pass():
    array, factor = np.array([3.0]), np.array([2.0])
    x = tg.from_numpy(array).requires_grad_()
    y = factor * x**3
    array[0] = factor[0] = 7
    (slope,) = tg.autograd.grad(y, x, create_graph=True)
    array[0] = 8
    assert (slope.item(), tg.autograd.grad(slope, x)[0].item()) == (54, 36)


def test_a_change_between_the_first_and_second_derivative_is_refused():
    x = leaf([3.0])
    (slope,) = tg.autograd.grad(x**3, x, create_graph=True)
    x.data.mul_(2)
    with pytest.raises(RuntimeError, match="inplace"):
        slope.backward()


def test_hooks_see_the_complete_gradient_in_order_and_can_be_removed():
    x, seen = leaf(1.0), []
    h = x * 1
    handle = h.register_hook(lambda grad: grad * 10)
    h.register_hook(lambda grad: seen.append(grad.item()))
    x.register_hook(lambda grad: grad + 1)
    y = 2 * h + 3 * h
    y.backward(retain_graph=True)
    handle.remove()
    handle.remove()
    y.backward()
    assert (seen, x.grad.item()) == ([50, 5], 57)


def test_a_hook_that_edits_its_gradient_cannot_reach_a_sibling():
    a, b = leaf([1.0]), leaf([1.0])
    a.register_hook(lambda grad: grad.mul_(2))
    (a + b).backward()
    assert (a.grad.item(), b.grad.item()) == (2, 1)


def test_a_hook_belongs_to_the_value_before_a_write():
    h, seen = leaf(1.0) * 1, []
    h.register_hook(lambda grad: seen.append(grad.item()))
    h *= 2
    h.backward()
    assert seen == [2]


def test_a_hook_is_differentiated_too():
    x = leaf(2.0)
    h = x * x
    with h.register_hook(lambda grad: grad * x):
        (slope,) = tg.autograd.grad(h, x, create_graph=True)
    assert (slope.item(), tg.autograd.grad(slope, x)[0].item()) == (8, 8)


def test_a_hook_that_changes_a_saved_value_is_noticed():
    x = leaf(3.0)
    y = x * x
    y.register_hook(lambda grad: x.data.mul_(2))
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_grad_mode_nests_and_survives_an_error():
    with pytest.raises(ZeroDivisionError), tg.no_grad():
        with tg.enable_grad():
            assert tg.is_grad_enabled()
        assert not tg.is_grad_enabled()
        raise ZeroDivisionError
    assert tg.is_grad_enabled()
    with tg.set_grad_enabled(False):
        assert not (leaf(1.0) * 2).requires_grad
    with tg.inference_mode(False):
        assert tg.is_grad_enabled()
    assert tg.is_grad_enabled()


@pytest.mark.parametrize(
    "make", [lambda: tg.no_grad, tg.no_grad, lambda: tg.set_grad_enabled(False)]
)
def test_grad_mode_as_a_decorator_holds_only_inside(make):
    @make()
    def steps():
        sent = yield tg.is_grad_enabled()
        yield sent, tg.is_grad_enabled()

    running = steps()
    assert (next(running), tg.is_grad_enabled(), running.send(7)) == (False, True, (7, False))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.ones(2, 3) + tg.ones(2), r"\(2, 3\) and \(2,\).*reshape"),
        (lambda: tg.ones(2, 3) @ tg.ones(2, 3), r"\(2, 3\).*\(2, 3\)"),
        (lambda: tg.tensor([[1.0], [1.0, 2.0]]), "rectangular.*Pad"),
        (lambda: tg.tensor(["a"]), "numbers"),
        (lambda: leaf([1, 2]), "int64.*1.0"),
        (lambda: (leaf([1.0, 2.0]) * 2).backward(), r"\(2,\).*sum\(\)"),
        (lambda: leaf([1.0]).argmax().backward(), "argmax.*detach.*no_grad"),
        (lambda: leaf(1.0).exp().backward(inputs=[]), "inputs"),
        (lambda: tg.tensor([leaf(1.0), leaf(2.0)]), "stack"),
        (lambda: np.ones(()).__iadd__(leaf(1.0)), "add.*graph"),
        (lambda: tg.ones(1).register_hook(print), "requires grad"),
    ],
)
def test_bad_input_gets_its_cause_and_fix(call, message):
    with pytest.raises((tg.InputError, TypeError), match=message):
        call()


def test_a_chain_of_a_million_ops_is_built_differentiated_and_dropped():
    # In a process of its own, which gives the memory back and may crash alone.
    source = """if True:
        import gc, tinygrad_edu as tg
        gc.disable()
        y = x = tg.tensor(1.0, requires_grad=True)
        for _ in range(1_000_000):
            y = y + x
        y.backward()
        del y
        print(x.grad.item())
    """
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "1000001.0\n"


@pytest.mark.parametrize("create_graph", [False, True])
def test_training_leaves_nothing_behind_with_the_collector_off(create_graph):
    model = tg.nn.Sequential(tg.nn.Linear(2, 8), tg.nn.Tanh(), tg.nn.Linear(8, 2))
    optimizer = tg.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
    data, labels = tg.randn(16, 2), tg.randint(2, (16,))

    def objects_after(steps):
        for _ in range(steps):
            scores = model(data)
            scores[:, 0] *= 2
            scores.retain_grad()
            optimizer.zero_grad()
            tg.nn.functional.cross_entropy(scores, labels).backward(create_graph=create_graph)
            optimizer.step()
        return len(gc.get_objects())

    gc.disable()
    try:
        before, after = objects_after(10), objects_after(200)
    finally:
        gc.enable()
    assert after - before < 100  # anything that stayed behind from each step would make 200


def test_writes_into_one_buffer_reuse_its_gradient_only_where_nobody_else_has_it():
    x, other = tg.ones(2, requires_grad=True), tg.ones(3, 2, requires_grad=True)
    buffer = tg.zeros(3, 2)
    for row in range(3):
        buffer[row] = x * (row + 1)
    buffer.retain_grad()
    ((buffer + other).sum() + buffer.sum()).backward()
    assert buffer.grad.tolist() == [[2, 2]] * 3
    assert other.grad.tolist() == [[1, 1]] * 3
    assert x.grad.tolist() == [12, 12]
