"""The engine, autograd and func beside PyTorch: what it accepts, we accept, with its numbers."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tests.engine.programs import programs


def assert_same(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert tuple(ours.shape) == tuple(theirs.shape)
        assert str(ours.dtype) == str(theirs.dtype)
        assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), rtol=1e-9, atol=1e-11)
    elif isinstance(theirs, dict):
        assert_same([*ours.items()], [*theirs.items()])
    elif isinstance(theirs, tuple | list):
        assert (type(ours), len(ours)) == (type(theirs), len(theirs))
        for pair in zip(ours, theirs):
            assert_same(*pair)
    else:
        assert ours == theirs


def two_orders(program, lib):
    inputs = program.inputs(lib)
    loss = program(*inputs, lib=lib)
    first = lib.autograd.grad(loss, inputs, retain_graph=True)
    recorded = lib.autograd.grad(loss, inputs, create_graph=True)
    second = lib.autograd.grad(sum((g * x).sum() for g, x in zip(recorded, inputs)), inputs)
    return loss, first, recorded, second


@settings(max_examples=4 * settings().max_examples)
@given(programs())
def test_random_programs(program):
    try:
        theirs = two_orders(program, torch)
    except RuntimeError:
        assume(False)
    assert_same(two_orders(program, tg), theirs)


def two(a, b):
    return (a @ b).tanh(), (a.sum() * b).exp()


def number(a, b):
    return (a @ b).sin().sum() * b[0]


def with_aux(a, b):
    return number(a, b), {"b": b * 2}


@pytest.mark.parametrize(
    "source",
    [
        "func.grad(number)(a, b)",
        "func.grad(with_aux, (1, 0), has_aux=True)(a, b)",
        "func.grad(lambda p: number(**p))({'a': a, 'b': b})",
        "func.grad_and_value(number, 1)(a, b)",
        "func.grad_and_value(with_aux, has_aux=True)(a, b)",
        "func.vjp(two, a, b)[1](two(a, b))",
        "func.vjp(with_aux, a, b, has_aux=True)[::2]",
        "func.jvp(two, (a, b), (a * a, -b))",
        "func.jvp(with_aux, (a, b), (a * a, -b), has_aux=True)",
        "func.jacrev(two)(a, b)",
        "func.jacrev(two, (0, 1))(a, b)",
        "func.jacrev(with_aux, (1,), has_aux=True)(a, b)",
        "func.hessian(number, (0, 1))(a, b)",
        "func.hessian(lambda b: two(a, b)[0])(b)",
        "functional.jacobian(two, (a, b))",
        "functional.jacobian(number, (a, b), vectorize=True)",
        "functional.jacobian(lambda b: two(a, b), b)",
        "functional.jacobian(lambda b: b * b, (b,))",
        "functional.hessian(number, (a, b))",
        "functional.hessian(lambda b: b.sum(), b)",
        "functional.vjp(two, (a, b), two(a, b))",
        "functional.vjp(number, (a, b))",
        "functional.jvp(two, (a, b), (a * a, -b))",
        "functional.jvp(lambda x: x * b, a[0, 0])",
        "functional.hvp(number, (a, b), (a * a, -b))",
        "functional.hvp(lambda b: number(a, b), b, -b)",
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_transforms(source):
    def run(lib):
        a, b = lib.tensor(np.cos(np.arange(6.0)).reshape(2, 3)), lib.tensor(np.array([1, 0.5, -1]))
        names = {"func": lib.func, "functional": lib.autograd.functional, "a": a, "b": b}
        return eval(source, globals() | names)

    assert_same(run(tg), run(torch))


def test_what_a_function_is_told():
    def run(lib):
        log = []

        class Scale(lib.autograd.Function):
            @staticmethod
            def forward(ctx, x, factor, name):
                log.append((ctx.needs_input_grad, x.requires_grad, lib.is_grad_enabled()))
                ctx.save_for_backward(x, factor, y := x * factor)
                ctx.mark_non_differentiable(total := x.sum())
                return y, name, x.argmax(), total, x + 1

            @staticmethod
            def backward(ctx, *grads):
                log.append((grads, ctx.saved_tensors, lib.is_grad_enabled()))
                return grads[0] * ctx.saved_tensors[1] + grads[4], None, None

        x, factor = lib.tensor([1.0, 2.0], requires_grad=True), lib.tensor(3.0)
        with lib.no_grad():
            Scale.apply(x, factor, "unrecorded")
        outputs = Scale.apply(x, factor, "recorded")
        flags = [getattr(each, "requires_grad", None) for each in outputs]
        slopes = [lib.autograd.grad(outputs[0].sum(), x, create_graph=c) for c in (True, False)]
        return log, outputs, flags, slopes, outputs[0].grad_fn.name()

    assert_same(run(tg), run(torch))


@pytest.mark.parametrize("source", ["w + 1", "w[None].T", "w[0]", "w.mean()", "lib.cat([w, -w])"])
def test_a_step_that_saves_nothing_serves_many_passes(source):
    def run(lib):
        w = lib.tensor([1.0, 2.0], requires_grad=True)
        shared = eval(source, {"lib": lib, "w": w})
        for _ in range(2):
            (shared * shared).sum().backward()
        return w.grad

    assert_same(run(tg), run(torch))
