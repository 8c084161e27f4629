"""Where autograd engines go wrong: walking and freeing the graph, and gradient buffers."""

import gc
import weakref

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.cases.support import (
    check,
    leaf,
)


def test_reused_intermediate():
    """A value used by paths of different length passes its gradient on once it is complete."""
    x = leaf(2.0)
    h = 3 * x
    (h * (h * h + 1) + h).backward()  # h^3 + 2h
    check(x.grad, 330)


def test_stacked_diamonds_take_linear_time():
    """Sixty doublings make 2**60 paths, and backward must not walk them one by one."""
    x = leaf(1.0)
    y = x
    for _ in range(60):
        y = y + y
    y.backward()
    assert x.grad.item() == 2.0**60


def test_deep_chain_backward():
    """Backward handles a chain far deeper than Python's recursion limit."""
    x = leaf(1.0)
    y = x
    for _ in range(10_000):
        y = y + x
    y.backward()
    assert x.grad.item() == 10_001


def test_deep_chain_can_be_dropped():
    """Dropping a very deep graph that never ran backward does not overflow the stack."""
    x = leaf(1.0)
    y = x
    for _ in range(100_000):
        y = y * x
    assert y.item() == 1
    del y
    (5 * x).backward()
    check(x.grad, 5)


def test_graph_is_freed_without_the_cycle_collector():
    """Ops that save their own output leave no reference cycle behind."""
    x = leaf([0.5, 1.0])
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        hidden = x.exp()
        out = tg.softmax(hidden.tanh(), dim=0)
        probes = [weakref.ref(hidden), weakref.ref(out)]
        del hidden, out
        assert [probe() is None for probe in probes] == [True, True]
    finally:
        if was_enabled:
            gc.enable()


def test_backward_releases_saved_inputs():
    """Keeping a loss after backward does not keep its batch in memory."""
    w = leaf([1.0, 1.0])
    batch = np.array([3.0, 4.0], dtype=np.float32)
    probe = weakref.ref(batch)
    loss = (w * tg.from_numpy(batch)).sum()
    del batch
    loss.backward()
    gc.collect()
    assert probe() is None
    assert loss.item() == 7


def test_second_backward_on_a_freed_graph_is_refused():
    """Without retain_graph, a second backward raises and leaves the gradient alone."""
    x = leaf(3.0)
    y = x * x
    y.backward()
    with pytest.raises(RuntimeError, match="has already run through"):
        y.backward()
    check(x.grad, 6)


def test_retained_graph_accumulates_only_in_leaves():
    """Three passes over a retained graph give exactly three times the gradient."""
    x = leaf(2.0)
    y = (x * x + 1) * 5
    for _ in range(3):
        y.backward(retain_graph=True)
    check(x.grad, 60)


def test_tensors_are_told_apart_by_identity():
    """Equal tensors stay separate graph nodes and dict keys, while == compares elements."""
    a, b = leaf([2.0, 2.0]), leaf([2.0, 2.0])
    (a + 3 * b).sum().backward()
    check(a.grad, [1, 1])
    check(b.grad, [3, 3])
    assert len({a: "a", b: "b"}) == 2
    assert (a == b).tolist() == [True, True]
    assert not bool(a.sum() > 100)


def test_operands_of_add_get_separate_gradient_buffers():
    """Changing or accumulating into one operand's gradient does not reach the other's."""
    a, b = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    (a + b).sum().backward()
    a.grad *= 10
    (2 * a).sum().backward()
    check(a.grad, [12, 12])
    check(b.grad, [1, 1])
