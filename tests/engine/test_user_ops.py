"""Ops that a user declares with `@tg.op`."""

import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu.autograd import grad

X = np.array([0.5, -1.5, 2.0])


def leaf(values=X):
    return tg.tensor(values, dtype=tg.float64, requires_grad=True)


def named(name, function):
    function.__name__ = name
    return function


def square_with(rule):
    @tg.op
    def my_square(x):
        return x * x

    my_square.grad("x")(rule)
    return my_square


def slope(function, order=1):
    """A derivative at X of a function that works element by element."""
    x = leaf()
    y = function(x)
    for remaining in reversed(range(order)):
        (y,) = grad(y.sum(), x, create_graph=remaining > 0)
    return y


@tg.op
def softplus(x):
    return np.logaddexp(0, x)


@softplus.grad("x")
def _(grad, x):
    return grad * tg.sigmoid(x)


def test_one_rule_gives_every_order_and_forward_mode():
    s = special.expit(X)
    for order, expected in enumerate([s, s * (1 - s), s * (1 - s) * (1 - 2 * s)], 1):
        assert_allclose(slope(softplus, order), expected)
    assert_allclose(tg.func.jvp(softplus, (tg.tensor(X),), (tg.tensor(X),))[1], X * s)


def test_it_works_in_a_model():
    first, second, data = tg.nn.Linear(2, 3), tg.nn.Linear(3, 1), tg.randn(4, 2)
    ours, built_in = (second(f(first(data))).sum() for f in (softplus, F.softplus))
    assert ours.dtype == tg.float32
    assert_allclose(grad(ours, first.weight)[0], grad(built_in, first.weight)[0], atol=1e-6)


def test_arrays_in_give_an_array_out_and_parameters_give_a_tensor():
    assert type(softplus(X)) is np.ndarray
    assert type(softplus(tg.nn.Parameter(tg.ones(1)))) is tg.Tensor


def test_several_inputs_broadcast_and_only_wanted_rules_run():
    ran = []

    @tg.op
    def scale(x, factor):
        return x * factor

    @scale.grad("x")
    def _(grad, factor):
        ran.append("x")
        return grad * factor

    @scale.grad("factor")
    def _(x, grad):
        ran.append("factor")
        return grad * x

    x, factor = leaf(), tg.tensor([[1.0], [2.0]], requires_grad=True)
    scale(factor=factor, x=x).sum().backward()
    assert (x.grad.tolist(), factor.grad.tolist()) == ([3, 3, 3], [[1], [1]])
    assert factor.grad.dtype == tg.float32
    scale(x, 2).sum().backward()
    grad(scale(x, factor).sum(), factor)
    assert ran == ["x", "factor", "x", "factor"]


def test_settings_by_position_by_keyword_and_by_default():
    @tg.op
    def power_sum(x, axis=-1, *, power=2):
        return (x**power).sum(axis)

    @power_sum.grad("x")
    def _(grad, x, axis, power):
        return np.expand_dims(grad, axis) * power * x ** (power - 1)

    x = leaf([[1.0, 2.0], [3.0, 4.0]])
    assert grad(power_sum(x)[0], x)[0].tolist() == [[2, 4], [0, 0]]
    assert grad(power_sum(x, 0, power=3)[0], x)[0].tolist() == [[3, 0], [27, 0]]
    assert_allclose(slope(lambda x: power_sum(x, power=3), 2), 6 * X)
    with pytest.raises(TypeError, match=r"power_sum.*too many"):
        power_sum(x, 0, 3)


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_setting_may_change_after_the_call(kind):
    @tg.op
    def scale(x, factors):
        return x * factors[0]

    scale.grad("x")(lambda grad, factors: grad * factors[0])
    x, factors = leaf(1.0), kind([2.0])
    y = scale(x, factors)
    factors[0] = 5
    assert grad(y, x)[0].item() == 2


def test_any_number_of_inputs():
    @tg.op
    def weighted(*parts, first=1):
        return sum((first + i) * part for i, part in enumerate(parts))

    weighted.grad("parts")(lambda grad, position, first: (first + position) * grad)
    a, b = leaf(1.0), leaf(1.0)
    assert [g.item() for g in grad(weighted(a, 7.0, b, first=10), (a, b))] == [10, 12]


def test_a_term_is_computed_once_and_keeps_second_derivatives_right():
    runs = []

    @tg.op
    def gated(x, y, *, gate):
        return gate * y

    @gated.term
    def gate(x):
        runs.append(1)
        return np.exp(x)

    gated.grad("x")(lambda grad, y, gate: grad * y * gate)
    gated.grad("y")(lambda grad, gate: grad * gate)
    assert_allclose(slope(lambda x: gated(x, x)), (X + 1) * np.exp(X))
    assert len(runs) == 1
    assert_allclose(slope(lambda x: gated(x, x), 2), (X + 2) * np.exp(X))


def test_a_term_may_read_the_gradient_and_is_fresh_in_each_pass():
    @tg.op
    def twice(x):
        return 2 * x

    @twice.term
    def doubled(grad):
        return 2 * grad

    twice.grad("x")(lambda doubled: doubled)
    x = leaf(1.0)
    y = twice(x)
    assert [grad(y * k, x, retain_graph=True)[0].item() for k in (1, 5)] == [2, 10]


def test_parameters_may_have_the_names_that_the_engine_uses_in_its_calls():
    @tg.op
    def scale(values, *function, term, terms):
        return values * sum(function) * term * terms

    @scale.term
    def terms(function, term):
        return len(function) * term

    @scale.grad("values")
    def _(grad, function, term, terms, values_shape, function_shape):
        assert (values_shape, function_shape) == ((3,), [(), ()])
        return grad * sum(function) * term * terms

    x = leaf()
    y = scale(x, 2, 3, term=4)
    assert_allclose(y.detach(), 160 * X)
    assert grad(y.sum(), x)[0].tolist() == [160] * 3


def test_a_term_and_a_rule_can_be_declared_after_the_op_has_run():
    @tg.op
    def shift(x, *, offset):
        return x + offset

    x = leaf()
    assert_allclose(shift(x.detach(), offset=1), X + 1)

    @shift.term
    def offset(x):
        return 2 * x

    def times(slope):
        return lambda grad: slope * grad

    for slope in (1, 3):  # as in a notebook, where a cell is corrected and run again
        shift.grad("x")(times(slope))
        y = shift(x)
        assert_allclose(y.detach(), 3 * X)
        assert grad(y.sum(), x)[0].tolist() == [slope] * 3


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_terms_and_rules_mean_the_same_in_any_order(order):
    @tg.op
    def mean_square(*xs, total, count):
        return total / count

    def total(xs):
        return sum(x * x for x in xs)

    def count(xs):
        return len(xs)

    def rule(grad, xs, position, count):
        return grad * 2 * xs[position] / count

    declarations = [
        lambda: mean_square.term(total),
        lambda: mean_square.term(count),
        lambda: mean_square.grad("xs")(rule),
    ]
    for turn in order:
        declarations[turn]()
    xs = [leaf(3.0), leaf(6.0), leaf(9.0)]
    y = mean_square(*xs)
    assert y.item() == 42
    assert [each.item() for each in grad(y, xs)] == [2, 4, 6]


def test_a_term_that_is_declared_again_is_watched_for_what_it_now_reads():
    @tg.op
    def square(x):
        return x * x

    @square.term
    def slope(out):
        return 2 * np.sqrt(out)

    square.grad("x")(lambda grad, slope: grad * slope)

    def after_a_write():
        x = leaf(3.0)
        y = square(x)
        x.data += 1
        return grad(y, x)[0].item()

    assert after_a_write() == 6

    @square.term
    def slope(x):  # noqa: F811
        return 2 * x

    with pytest.raises(RuntimeError, match="needs its input 'x'"):
        after_a_write()


def test_a_rule_stays_with_its_input_when_a_term_takes_a_parameters_place():
    @tg.op
    def gated(x, *, gate, a, b):
        return gate * (2 * a + 3 * b)

    gated.grad("a")(lambda grad, gate: 2 * grad * gate)
    gated.grad("b")(lambda grad, gate: 3 * grad * gate)

    @gated.term
    def gate(x):
        return x * x

    a, b = leaf(1.0), leaf(1.0)
    assert [each.item() for each in grad(gated(tg.tensor(2.0), a=a, b=b), [a, b])] == [8, 12]


def test_a_default_before_any_number_of_inputs():
    @tg.op
    def scaled(x, scale=2.0, *rest):
        return x * scale + sum(rest)

    scaled.grad("x")(lambda grad, scale: grad * scale)
    x = leaf(5.0)
    for args, value, slope in [((), 10, 2), ((3,), 15, 3), ((3, 1, 1), 17, 3)]:
        y = scaled(x, *args)
        assert (y.item(), grad(y, x)[0].item()) == (value, slope)
    with pytest.raises(TypeError, match="missing a required argument: 'x'"):
        scaled()


def test_an_op_may_wrap_another_that_has_run():
    @tg.op
    def double(x):
        return 2 * x

    assert double(leaf(1.0).detach()).item() == 2
    assert tg.op(functools.wraps(double)(lambda x: 3 * x))(leaf(1.0).detach()).item() == 3


def test_the_shape_of_a_list_is_the_shapes_of_its_items():
    @tg.op
    def counted(x, masks):
        return x * len(masks)

    counted.grad("x")(lambda grad, masks_shape: grad * len(masks_shape))
    x = leaf(1.0)
    assert grad(counted(x, [X, X]), x)[0].item() == 2


@pytest.mark.parametrize(
    "declare",
    [
        lambda op: op.grad("a")(lambda grad, w: grad * w),
        lambda op: op.no_grad("a"),
        lambda op: op.term(named("unit", lambda: 1.0)),
    ],
)
def test_a_graph_keeps_the_rules_of_its_forward_pass(declare):
    @tg.op
    def weigh(a, w, *, unit=1.0):
        return a * w * unit

    weigh.grad("a")(lambda grad: 3 * grad)
    x = leaf(1.0)
    y = weigh(x, np.array(5.0))
    declare(weigh)
    assert grad(y, x)[0].item() == 3


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda op: op.term(named("weight", lambda position: position)), "Only the rule for"),
        (lambda op: op.grad("x")(lambda grad, position: grad), "Only the rule for"),
        (lambda op: op.term(named("x", lambda x: x)), "cannot be named 'x'"),
        (lambda op: op.term(named("rest", lambda x: x)), "cannot be named 'rest'"),
        (lambda op: op.term(named("out", lambda x: x)), "cannot be named 'out'"),
        (lambda op: op.term(named("position", lambda x: x)), "cannot be named 'position'"),
        (lambda op: op.term(named("n", lambda n: n)), "would need its own value"),
        (lambda op: op.term(named("n", lambda out_shape: 1)) and op(X), "ask for out_shape"),
        (lambda op: op.term(named("n", lambda grad: 1)) and op(X), "ask for grad"),
    ],
)
def test_a_name_that_could_only_mislead_is_refused(declare, message):
    @tg.op
    def share(x, *rest, n):
        return x / n

    with pytest.raises(TypeError, match=message):
        declare(share)


def test_a_term_may_have_the_name_of_a_built_in_ops():
    @tg.op
    def double(x):
        return 2 * x

    double.term(named("spare_grad", lambda grad: 2 * grad))
    double.grad("x")(lambda spare_grad: spare_grad)
    x = leaf()
    y = double(x)
    assert grad((y * 1 + y * 1).sum(), x)[0].tolist() == [4] * 3


@pytest.mark.parametrize(
    ("pack", "key"), [(np.array, ...), (lambda r: (r,), 0), (lambda r: {"r": r}, "r")]
)
def test_a_random_term_keeps_the_draw_of_the_forward_pass(pack, key):
    random = np.random.default_rng(0)

    @tg.op
    def noisy(x, *, noise):
        return x * noise[key]

    noisy.term(named("noise", lambda x_shape: pack(random.random(x_shape))))
    noisy.grad("x")(lambda grad, noise: grad * noise[key])
    x = leaf()
    y = noisy(x)
    for create_graph in (True, False):
        assert_allclose(grad(y.sum(), x, create_graph=create_graph)[0].detach(), y.detach() / X)
    with pytest.raises(RuntimeError, match="already run through this noisy"):
        grad(y.sum(), x)


def test_a_random_term_in_the_graph_refuses_higher_orders():
    random = np.random.default_rng(0)

    @tg.op
    def noisy_square(x, *, noisy):
        return x * noisy

    noisy_square.term(named("noisy", lambda x: x * random.random(x.shape)))
    noisy_square.grad("x")(lambda grad, noisy: 2 * grad * noisy)
    x = leaf()
    with pytest.raises(RuntimeError, match="'noisy' of noisy_square has another value"):
        grad(noisy_square(x).sum(), x, create_graph=True)


def test_an_input_with_no_gradient():
    @tg.op
    def above(x, threshold):
        return x * (x > threshold)

    above.grad("x")(lambda grad, x, threshold: grad * (x > threshold))
    above.no_grad("threshold")
    x, threshold = leaf(), leaf(1.0)
    above(x, threshold).sum().backward()
    assert (x.grad.tolist(), threshold.grad) == ([0, 0, 1], None)
    assert not above(x.detach(), threshold).requires_grad


def test_only_what_a_rule_names_must_stay_unchanged():
    @tg.op
    def total(x):
        return x.sum()

    total.grad("x")(lambda grad, x_shape: np.broadcast_to(grad, x_shape))
    x = leaf()
    summed, bent = total(x), softplus(x).sum()
    x.data.zero_()
    assert grad(summed, x)[0].tolist() == [1, 1, 1]
    with pytest.raises(RuntimeError, match="softplus needs its input 'x'"):
        bent.backward()


def test_wrong_declarations_fail_at_once():
    @tg.op
    def cube(x):
        return x**3

    with pytest.raises(TypeError, match=r"cube \('x'\), not \['y'\]"):
        cube.grad("y")
    with pytest.raises(TypeError, match="cube"):
        cube.no_grad("y")
    with pytest.raises(TypeError, match="Name an input of cube"):
        cube.grad(lambda grad: grad)
    with pytest.raises(TypeError, match="cube asks for 'g'"):
        cube.grad("x")(lambda g, x: g)
    with pytest.raises(TypeError, match="cube must name its parameters plainly"):
        cube.grad("x")(lambda grad, *, x: grad)
    with pytest.raises(TypeError, match="erf"):
        tg.op(special.erf)
    with pytest.raises(TypeError, match="cube has no gradient rule for 'x'"):
        cube(leaf())
    assert cube(tg.tensor(2.0)).item() == 8
    for function in (lambda x, out: x, lambda x, **options: x):
        with pytest.raises(TypeError, match="cannot take"):
            tg.op(function)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda grad: grad[:2], r"shape \(2,\) for an input of shape \(3,\)"),
        (lambda grad: grad.sum(), r"shape \(\) for"),
        (lambda grad: np.stack([grad] * 4), r"shape \(4, 3\) for"),
        (lambda grad: None, "not None"),
        (lambda grad: (grad, grad), "one array"),
        (lambda grad: grad * 1j, "real numbers"),
    ],
)
@pytest.mark.parametrize("order", [1, 2])
def test_an_impossible_gradient_names_the_op(rule, message, order):
    with pytest.raises((tg.InputError, TypeError), match=f"'x' of my_square .*{message}"):
        slope(square_with(rule), order)


def test_an_error_in_a_rule_names_the_op():
    with pytest.raises(ZeroDivisionError) as caught:
        slope(square_with(lambda grad: 1 / 0))
    assert "my_square" in caught.value.__notes__[0]


def test_a_tracked_tensor_cannot_slip_in_by_a_closure():
    weight = leaf()
    with pytest.raises(TypeError, match="Pass it in"):
        tg.op(lambda x: x * weight)(tg.ones(3))


def changes_everything(grad, x, out):
    grad *= 2
    grad *= x
    x -= 1
    out *= 0
    return grad


def writes_items(grad, x):
    result = grad.copy()
    result[x < 0] = 0
    result[x >= 0] *= 2
    result[x < 0] = 2 * grad[x < 0]
    return result * x


def changes_an_alias(grad, x):
    result = alias = grad * x
    alias *= 2
    return result


@pytest.mark.parametrize("rule", [changes_everything, writes_items, changes_an_alias])
def test_a_rule_may_work_in_place(rule):
    x = leaf()
    sibling = x * 1
    y = square_with(rule)(x)
    total = (sibling + y).sum()
    for create_graph in (False, False, True):
        (found,) = grad(total, x, retain_graph=True, create_graph=create_graph)
        assert_allclose(found.detach(), 1 + 2 * X)
    assert (x.tolist(), y.tolist()) == (X.tolist(), (X * X).tolist())
    assert grad(found.sum(), x)[0].tolist() == [2, 2, 2]


def test_an_op_cannot_change_or_alias_its_input():
    x = tg.ones(2)
    y = tg.op(lambda x: np.negative(x, out=x))(x)
    y *= 2
    assert (x.tolist(), y.tolist()) == ([1, 1], [-2, -2])


def test_numpy_does_not_widen_float32():
    assert tg.op(lambda x: x / np.sqrt(2))(tg.ones(1)).dtype == tg.float32


@pytest.mark.parametrize(
    "twice",
    [
        lambda x: tg.add(x, x),
        lambda x: tg.where(x > 0, 2 * tg.relu(x), -2 * tg.abs(x)),
        lambda x: tg.cat([x[:1], x[1:]]) * tg.tensor(2.0),
        lambda x: 2 * tg.max(x[None], 0).values,
        lambda x: 2 * (softplus(x) - F.softplus(-x)),
        lambda x: 2 * (F.log_softmax(x, 0) + tg.logsumexp(x, 0)),
        lambda x: 2 * tg.as_tensor(x),
    ],
)
def test_a_rule_may_call_the_librarys_functions(twice):
    square = square_with(lambda grad, x: grad * twice(x))
    assert_allclose(slope(square), 2 * X)
    assert_allclose(slope(square, 2), [2, 2, 2])


def changes_a_view(x):
    result = x * 1
    view = result[:]
    view *= 2
    return result


@pytest.mark.parametrize(
    "twice",
    [
        lambda x: 2 * special.logit(special.expit(x)),
        lambda x: x + np.asarray(x),
        lambda x: x + np.array([float(each) for each in x]),
        lambda x: x + np.array(x.tolist()),
        lambda x: x + tg.tensor(x),
        lambda x: np.add(x, x, out=np.empty(3)),
        changes_a_view,
    ],
)
def test_a_rule_for_arrays_alone_refuses_higher_orders(twice):
    square = square_with(lambda grad, x: grad * twice(x))
    assert_allclose(slope(square), 2 * X)
    assert_allclose(tg.func.jacrev(square)(tg.tensor(X)), np.diag(2 * X))
    with pytest.raises(RuntimeError, match="'x' of my_square only works on plain arrays"):
        slope(square, 2)
