"""A user's op that hands values to its rule by a side channel has no second derivative."""

import functools
import math
import types

import numpy as np
import pytest

import tinygrad_edu as tg

store, holder, buffer, latest = {}, types.SimpleNamespace(), np.zeros(2), None


def in_global(value):
    global latest
    latest = value


CHANNELS = {
    r"store\['cosine'\]": (lambda x: store.update(cosine=x), lambda: store["cosine"]),
    r"holder\.cosine": (lambda x: setattr(holder, "cosine", x), lambda: holder.cosine),
    "buffer": (lambda x: np.copyto(buffer, x), lambda: buffer),
    "latest": (in_global, lambda: latest),
}


def derivatives(function):
    x = tg.tensor([0.5, 1.0], dtype=tg.float64, requires_grad=True)
    (slope,) = tg.autograd.grad(function(x).sum(), x, create_graph=True)
    yield slope.tolist()
    yield tg.autograd.grad((slope + x).sum(), x)[0].tolist()


@pytest.mark.parametrize("place", CHANNELS)
def test_a_value_left_for_the_rule_refuses_the_second_derivative(place):
    put, get = CHANNELS[place]

    @tg.op
    def sine(x):
        put(np.cos(x))
        return np.sin(x)

    @sine.grad("x")
    def _(grad):
        return grad * get()

    for _ in range(2):
        orders = derivatives(sine)
        assert next(orders) == pytest.approx([math.cos(0.5), math.cos(1)])
        with pytest.raises(RuntimeError, match=f"sine can be differentiated only once.*{place}"):
            next(orders)
    ones = tg.ones(2, dtype=tg.float64)
    assert tg.func.jvp(sine, (ones,), (ones,))[1].tolist() == pytest.approx([math.cos(1)] * 2)


def test_constants_masks_and_a_log_of_calls_are_no_obstacle():
    scale, calls, masks = np.array([2.0, 3.0]), [], {}
    half = functools.cache(lambda size: np.full(size, 0.5))

    @tg.op
    def grow(x):
        calls.append(x)
        masks["kept"] = x > 0
        return np.exp(x) * scale * half(len(x))

    @grow.grad("x")
    def _(grad, x):
        return grad * grow(x) * masks["kept"] * (scale / scale) * 2 * half(len(x))

    _, bend = derivatives(grow)
    assert bend == pytest.approx([1 + math.exp(0.5), 1 + 1.5 * math.e])
