"""Random programs against finite differences."""

from hypothesis import assume, given, settings
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tests.engine.programs import finite_differences, programs

many = settings(max_examples=4 * settings().max_examples)


def gradients(function, inputs, create_graph=False):
    """The gradients, unless the program has overwritten a value that they need."""
    try:
        return tg.autograd.grad(function(*inputs), inputs, create_graph=create_graph)
    except RuntimeError as error:
        assume("modified by an inplace operation" not in str(error))
        raise


def assert_right(function, inputs):
    for found, measured in zip(gradients(function, inputs), finite_differences(function, inputs)):
        assert_allclose(found, measured, rtol=1e-5, atol=1e-6)


@many
@given(programs())
def test_gradients_are_right_or_refused(program):
    assert_right(program, program.inputs())


@given(programs())
def test_second_derivatives_are_right_or_refused(program):
    def slopes(*inputs):
        parts = zip(gradients(program, inputs, create_graph=True), inputs)
        return sum((slope * x.cos()).sum() for slope, x in parts)

    assert_right(slopes, program.inputs())


@given(programs(in_place=False))
def test_without_writes_nothing_is_refused_and_all_the_ways_agree(program):
    inputs = program.inputs()
    loss = program(*inputs)
    recorded = tg.autograd.grad(loss, inputs, create_graph=True)
    loss.backward()
    for x, slope in zip(inputs, recorded):
        assert_allclose(slope.detach(), x.grad, atol=1e-12)
    _, along = tg.func.jvp(program, tuple(inputs), tuple(x.cos() for x in inputs))
    expected = sum((x.grad * x.cos()).sum().item() for x in inputs)
    assert_allclose(along.item(), expected, atol=1e-12)
