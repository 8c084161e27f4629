"""autograd.Function: PyTorch's interface, and second derivatives that are right or refused."""

import copy
import gc
import types
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu.autograd import Function, grad
from tinygrad_edu.autograd.function import once_differentiable

X = np.array([0.5, -1.5, 2.0])


def leaf(values=X):
    return tg.tensor(values, dtype=tg.float64, requires_grad=True)


def custom(forward, backward=None):
    methods = {"forward": forward, "backward": backward}
    return type("Custom", (Function,), {k: staticmethod(f) for k, f in methods.items() if f}).apply


def derivatives(function, order):
    """The first few derivatives, at X, of a function that works element by element."""
    x, found = leaf(), []
    y = function(x)
    for _ in range(order):
        (y,) = grad(y.sum(), x, create_graph=True)
        found.append(y.tolist())
    return found


class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return grad * 3 * ctx.saved_tensors[0] ** 2


class Exp(Function):
    @staticmethod
    def forward(x, rate=1.0):
        return (rate * x).exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.rate = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.rate * ctx.saved_tensors[0], None


class SineAndCosine(Function):
    @staticmethod
    def forward(ctx, x):
        sine, cosine = x.sin(), x.cos()[None]
        ctx.save_for_backward(sine, cosine)
        return sine, "text", x.argmax(), cosine

    @staticmethod
    def backward(ctx, of_sine, of_text, of_index, of_cosine):
        assert of_text is None
        assert of_index.item() == 0
        sine, cosine = ctx.saved_tensors
        return (of_sine * cosine - of_cosine * sine)[0]


class Doubled(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.mul_(2).exp_())
        return x

    @staticmethod
    def backward(ctx, grad):
        return grad * 2 * ctx.saved_tensors[0]


def test_saved_inputs_stay_in_the_graph():
    assert_allclose(derivatives(Cube.apply, 3), [3 * X**2, 6 * X, [6, 6, 6]])


def test_saved_outputs_stay_in_the_graph_and_setup_context_sees_defaults():
    assert_allclose(derivatives(Exp.apply, 3), [np.exp(X)] * 3)
    assert_allclose(derivatives(lambda x: Exp.apply(x, rate=2.0), 2)[1], 4 * np.exp(2 * X))


def test_several_outputs_of_which_some_are_unused():
    sine, text, index, cosine = SineAndCosine.apply(leaf())
    assert (text, index.item(), index.requires_grad, cosine.shape) == ("text", 2, False, (1, 3))
    assert repr(sine).endswith("grad_fn=<SineAndCosineBackward>)")
    found = derivatives(lambda x: SineAndCosine.apply(x)[3], 3)
    assert_allclose(found, [-np.sin(X), -np.cos(X), np.sin(X)])


def test_several_outputs_keep_their_dtypes_and_can_be_changed_apart():
    def backward(ctx, narrow, wide):
        assert (narrow.dtype, wide.dtype, wide.shape) == (tg.float32, tg.float64, ())
        return narrow + wide

    x = leaf()
    narrow, wide = custom(lambda ctx, x: (x.float(), x.sum()), backward)(x)
    assert (narrow.dtype, wide.dtype) == (tg.float32, tg.float64)
    squared = wide * wide
    narrow *= 10
    (narrow.sum() + squared).backward()
    assert x.grad.tolist() == [12, 12, 12]


def test_backward_runs_once_and_knows_what_is_needed():
    seen = []

    def backward(ctx, grad):
        seen.append((ctx.needs_input_grad, tg.is_grad_enabled()))
        return grad, grad, None, None, None

    a, b = leaf(), leaf(2.0)
    custom(lambda ctx, a, b, c, n: a + b + c + n, backward)(a, b, tg.ones(3), 1).sum().backward()
    assert seen == [((True, True, False, False), False)]
    assert (a.grad.tolist(), b.grad.item()) == ([1, 1, 1], 3)


def test_none_is_no_gradient():
    a, b = leaf(), leaf()
    custom(lambda ctx, a, b: a + b, lambda ctx, grad: (None, grad))(a * 2, b).sum().backward()
    assert (a.grad, b.grad.tolist()) == (None, [1, 1, 1])


def test_mark_non_differentiable():
    def forward(ctx, x):
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(signs := x.sign())
        return signs, 2 * x

    x = leaf()
    signs, twice = custom(forward, lambda ctx, zeros, grad: zeros + 2 * grad)(x)
    twice.sum().backward()
    assert (signs.requires_grad, x.grad.tolist()) == (False, [2, 2, 2])


def test_mark_dirty_gives_the_input_a_new_history():
    def function(x):
        copy = x * 1
        assert Doubled.apply(copy) is copy
        return copy

    assert_allclose(derivatives(function, 2), [2 * np.exp(2 * X), 4 * np.exp(2 * X)])
    with pytest.raises(RuntimeError, match="leaf"):
        Doubled.apply(leaf())


def test_an_argument_that_is_changed_and_returned_needs_no_mark():
    x = leaf()
    h = x * 1
    custom(lambda ctx, x: x.mul_(2), lambda ctx, grad: 2 * grad)(h)
    assert grad(h.sum(), x)[0].tolist() == [2, 2, 2]


def test_nothing_is_recorded_without_need():
    assert not Cube.apply(tg.ones(1)).requires_grad
    with tg.no_grad():
        assert not custom(lambda ctx, x: x)(leaf()).requires_grad


def test_returning_the_input_gives_a_new_tensor():
    x = leaf()
    y = custom(lambda ctx, x: x, lambda ctx, grad: -grad)(x)
    y *= 2
    y.sum().backward()
    assert (x.is_leaf, x.tolist(), x.grad.tolist()) == (True, X.tolist(), [-2, -2, -2])


@pytest.mark.parametrize("create_graph", [False, True])
def test_backward_may_change_what_it_is_handed(create_graph):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    x = leaf()
    h = x * 1
    square = custom(forward, lambda ctx, grad: grad.mul_(ctx.saved_tensors[0].mul_(2)))
    total = (h * 1 + square(h)).sum()
    for _ in range(2):
        (slope,) = grad(total, x, retain_graph=True, create_graph=create_graph)
        assert_allclose(slope.tolist(), 1 + 2 * X)
    if create_graph:
        assert grad(slope.sum(), x)[0].tolist() == [2, 2, 2]


def test_a_returned_buffer_is_not_adopted():
    x, buffer = leaf(), tg.ones(3, dtype=tg.float64)
    for _ in range(2):
        custom(lambda ctx, x: x * 1, lambda ctx, grad: buffer)(x).sum().backward()
    assert (buffer.tolist(), x.grad.tolist()) == ([1, 1, 1], [2, 2, 2])


def keeps_attribute(ctx, x):
    ctx.x = x
    return x**3


cube_by_attribute = custom(keeps_attribute, lambda ctx, grad: grad * 3 * ctx.x**2)


@pytest.mark.parametrize("cube", [Cube.apply, cube_by_attribute])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.data.mul_(2),
        lambda x: x.detach().numpy().fill(0),
        lambda x: x[0].detach().zero_(),
    ],
)
def test_a_kept_input_that_changes_is_refused(cube, change):
    x = leaf()
    y = cube(x).sum()
    change(x)
    with pytest.raises(RuntimeError, match=r"(Cube|Custom).backward .* \(3,\) .* inplace"):
        y.backward()
    assert x.grad is None


def test_only_what_was_saved_must_not_change():
    x = leaf()
    h = x * 1
    y = Exp.apply(h)
    h.zero_()
    assert_allclose(grad(y.sum(), x, retain_graph=True)[0].tolist(), np.exp(X))
    y += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


@pytest.mark.parametrize("cube", [Cube.apply, cube_by_attribute])
def test_memory_shared_with_numpy_is_copied(cube):
    array = X.copy()
    x = tg.from_numpy(array).requires_grad_()
    y = cube(x).sum()
    array[:] = 0
    y.backward()
    assert_allclose(x.grad.tolist(), 3 * X**2)


def test_an_input_kept_as_an_attribute_stays_in_the_graph():
    assert_allclose(derivatives(cube_by_attribute, 2)[1], 6 * X)


@pytest.mark.parametrize(
    ("keep", "read"),
    [
        (lambda ctx, t: ctx.save_for_backward(t), lambda ctx: ctx.saved_tensors[0]),
        (lambda ctx, t: setattr(ctx, "t", t), lambda ctx: ctx.t),
        (lambda ctx, t: setattr(ctx, "t", {"a": [t]}), lambda ctx: ctx.t["a"][0]),
        (lambda ctx, t: setattr(ctx, "t", t.numpy()), lambda ctx: ctx.t),
        (lambda ctx, t: setattr(ctx, "t", t.tolist()), lambda ctx: np.array(ctx.t)),
        (lambda ctx, t: setattr(ctx, "t", lambda: t), lambda ctx: ctx.t()),
    ],
)
def test_a_kept_intermediate_refuses_second_derivatives_only(keep, read):
    def forward(ctx, x):
        keep(ctx, x.cos())
        return x.sin()

    sine = custom(forward, lambda ctx, grad: grad * read(ctx))
    assert_allclose(derivatives(sine, 1)[0], np.cos(X))
    assert_allclose(tg.func.jvp(sine, (tg.tensor(X),), (tg.tensor(X),))[1], X * np.cos(X))
    with pytest.raises(RuntimeError, match=r"Custom can be differentiated only once: ctx\."):
        derivatives(sine, 2)


@pytest.mark.parametrize(
    "rule",
    [
        lambda grad, x: grad * tg.from_numpy(np.cos(x.detach().numpy())),
        lambda grad, x: grad * (x.cos() + x.data.cos()) / 2,
        lambda grad, x: grad * tg.tensor(x.cos().tolist(), dtype=x.dtype),
        lambda grad, x: (grad * x.cos()).detach(),
        lambda grad, x: tg.enable_grad(lambda: tg.autograd.grad(x.sin(), x, grad))(),
        lambda grad, x: grad * copy.copy(x).cos(),
        once_differentiable(lambda grad, x: grad * x.cos()),
    ],
)
def test_a_backward_that_leaves_the_graph_refuses_higher_orders(rule):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return tg.from_numpy(np.sin(x.numpy()))

    sine = custom(forward, lambda ctx, grad: rule(grad, *ctx.saved_tensors))
    assert_allclose(derivatives(sine, 1)[0], np.cos(X))
    with pytest.raises(RuntimeError, match=r"Custom .* leaves the graph"):
        derivatives(sine, 2)
    with pytest.raises(RuntimeError, match="only once"):
        tg.func.hessian(lambda x: sine(x).sum())(tg.tensor(X))


def test_masks_shapes_and_arguments_on_ctx_allow_second_derivatives():
    def forward(ctx, x, scale):
        ctx.mask, ctx.shape, ctx.scale, ctx.dtype = x > 0, x.shape, scale, x.dtype
        ctx.save_for_backward(x, None)
        return scale * x.relu() ** 2

    def backward(ctx, grad):
        return grad * ctx.mask.to(ctx.dtype) * 2 * ctx.scale * ctx.saved_tensors[0], None

    assert derivatives(lambda x: custom(forward, backward)(x, 1.5), 2)[1] == [3, 0, 3]


def test_a_backward_may_call_a_function_whose_forward_uses_numpy():
    class Sine(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return tg.from_numpy(np.sin(x.detach().numpy()))

        @staticmethod
        def backward(ctx, grad):
            return grad * Sine.apply(ctx.saved_tensors[0] + np.pi / 2)

    assert_allclose(derivatives(Sine.apply, 3), [np.cos(X), -np.sin(X), -np.cos(X)])


def test_backward_may_run_a_pass_of_its_own():
    weight = leaf(3.0)

    def forward(ctx, x):
        ctx.x = x.detach().requires_grad_()
        with tg.enable_grad():
            ctx.y = weight * ctx.x**2
        return ctx.y.detach()

    def backward(ctx, grad):
        ctx.y.backward(grad)
        return ctx.x.grad

    x = leaf()
    custom(forward, backward)(x).sum().backward()
    assert_allclose(x.grad.tolist(), 6 * X)
    assert weight.grad.item() == (X**2).sum()


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, grad: grad, r"Custom.backward .* \(expected 2, got 1\)"),
        (lambda ctx, grad: (grad, None, grad), r"\(expected 2, got 3\)"),
        (lambda ctx, grad: (None, grad), "Custom.backward .* argument 1 .* not a tensor"),
        (lambda ctx, grad: (grad[:2], None), r"Custom .* shape \(2,\) .* shape \(3,\)"),
        (lambda ctx, grad: (grad.expand(5, 3), None), r"Custom .* shape \(5, 3\)"),
        (None, "Custom has no backward"),
    ],
)
def test_a_wrong_backward_is_named(backward, message):
    x = leaf()
    with pytest.raises(RuntimeError, match=message):
        (x + custom(lambda ctx, x, n: x * n, backward)(x, 2)).sum().backward()
    assert x.grad is None


def test_wrong_uses_are_refused():
    with pytest.raises(RuntimeError, match=r"Cube\.apply"):
        Cube()(leaf())
    with pytest.raises(TypeError, match="takes tensors, not int"):
        custom(lambda ctx, x: ctx.save_for_backward(x, 2))(leaf())
    with pytest.raises(tg.InputError, match="argument of its own"):
        custom(lambda ctx, x, more: x + more[0])(leaf(), [leaf()])


@pytest.mark.parametrize("function", [Exp.apply, Doubled.apply, cube_by_attribute])
@pytest.mark.parametrize("run_backward", [False, True])
def test_the_ctx_goes_without_the_cycle_collector(function, run_backward):
    gc.disable()
    try:
        y = function(leaf() * 1)
        probe = next(
            weakref.ref(node.values[0])
            for node in tg.engine.history([y._node])
            if node.label and node.label.endswith("Backward")
        )
        if run_backward:
            y.sum().backward()
        else:
            del y
        assert probe() is None
    finally:
        gc.enable()


def test_a_second_backward_is_refused():
    y = Cube.apply(leaf()).sum()
    y.backward()
    with pytest.raises(RuntimeError, match="already run through this Cube"):
        y.backward()


@pytest.mark.parametrize(
    "constant",
    [
        lambda x: 1 / np.sqrt(len(x)),
        lambda x: 0.25 * len(x),
        lambda x: np.linspace(1, 2, 3),
        lambda x: (x > 0).to(x.dtype),
        lambda x: tg.where(x > 0, 1.0, 0.1),
        lambda x: tg.rand_like(x),
    ],
)
def test_a_kept_constant_allows_every_order(constant):
    def forward(ctx, x):
        ctx.factor = constant(x)
        ctx.save_for_backward(x)
        return x**3 * ctx.factor

    cube = custom(forward, lambda ctx, grad: grad * 3 * ctx.saved_tensors[0] ** 2 * ctx.factor)
    tg.manual_seed(0)
    factor, next_draw = np.ones(3) * np.asarray(constant(leaf())), tg.rand(1)
    tg.manual_seed(0)
    assert_allclose(derivatives(cube, 3), [3 * X**2 * factor, 6 * X * factor, 6 * factor])
    assert tg.equal(tg.rand(1), next_draw)


@pytest.mark.parametrize(
    "slope",
    [
        lambda x: x.exp().item(),
        lambda x: x.exp(),
        lambda x: x.detach().exp(),
        lambda x: tg.tensor(np.exp(x.tolist())),
        lambda x: tg.from_numpy(np.exp(x.numpy())),
    ],
)
def test_a_kept_value_that_only_looks_like_a_constant_is_refused(slope):
    def forward(ctx, x):
        ctx.slope = slope(x)  # exactly 1, like a mask
        return x.exp()

    with pytest.raises(RuntimeError, match=r"only once: ctx\.slope"):
        tg.func.hessian(custom(forward, lambda ctx, grad: grad * ctx.slope))(tg.zeros(1))


@pytest.mark.parametrize(
    ("make", "write", "read"),
    [
        (dict, lambda box, t: box.update(t=t), lambda box: box["t"]),
        (lambda: tg.zeros(3).double(), tg.Tensor.copy_, lambda box: box),
        (types.SimpleNamespace, lambda box, t: setattr(box, "t", t), lambda box: box.t),
    ],
)
def test_an_intermediate_put_into_an_argument_is_refused(make, write, read):
    def forward(ctx, x, box):
        write(box, x.cos())
        ctx.box = box
        return x.sin()

    sine = custom(forward, lambda ctx, grad: (grad * read(ctx.box), None))
    with pytest.raises(RuntimeError, match=r"only once: ctx\.box"):
        derivatives(lambda x: x * sine(x, make()), 2)


def keeps_list(ctx, x, items):
    ctx.items = items
    return 2 * x


@pytest.mark.parametrize(
    "change",
    [
        lambda items: items.append(5.0),
        lambda items: items.reverse(),
        lambda items: items[1].update(a=5.0),
        lambda items: items[1]["a"].fill(5),
    ],
)
def test_a_kept_container_that_changes_is_refused(change):
    items = [2.0, {"a": np.ones(1)}]
    y = custom(keeps_list, lambda ctx, grad: (grad * ctx.items[0], None))(leaf(), items).sum()
    change(items)
    with pytest.raises(RuntimeError, match=r"Custom.backward needs ctx\.items"):
        y.backward()


def test_backward_may_report_through_a_kept_list():
    log = []
    y = custom(keeps_list, lambda ctx, grad: (2 * grad, ctx.items.append(grad.item())))
    y = y(leaf(1.0), log)
    y.backward(retain_graph=True)
    (3 * y).backward()
    assert log == [1, 3]


def test_a_tensor_inside_an_object_on_ctx_is_watched():
    box = SimpleNamespace(factor=tg.tensor(2.0))
    box.itself = box

    def forward(ctx, x):
        ctx.box = box
        return x * box.factor

    y = custom(forward, lambda ctx, grad: grad * ctx.box.factor)(tg.ones((), requires_grad=True))
    box.factor += 1
    with pytest.raises(RuntimeError, match="modified"):
        y.backward()


@pytest.mark.parametrize("place", ["ctx", "saved", "closure"])
def test_an_intermediate_in_a_parameter_is_refused_at_second_order(place):
    box = []

    class Sine(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.cosine = tg.nn.Parameter(x.cos())
            ctx.save_for_backward(ctx.cosine)
            box.append(ctx.cosine)
            return x.sin()

        @staticmethod
        def backward(ctx, grad):
            return grad * {"ctx": ctx.cosine, "saved": ctx.saved_tensors[0]}.get(place, box[-1])

    assert tg.func.grad(Sine.apply)(tg.tensor(0.0)) == 1
    with pytest.raises(RuntimeError, match="Sine can be differentiated only once"):
        tg.func.grad(tg.func.grad(Sine.apply))(tg.tensor(1.0))


@pytest.mark.parametrize("name", ["_saved", "_constant", "_dirty"])
def test_ctx_keeps_the_users_private_names(name):
    class Scaled(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            setattr(ctx, name, 3)
            return x * 3

        @staticmethod
        def backward(ctx, grad):
            return grad * getattr(ctx, name)

    x = tg.tensor(1.0, requires_grad=True)
    Scaled.apply(x).backward()
    assert x.grad == 3


@pytest.mark.parametrize("change", ["h.data = h.detach() * 10", "h.t_()"])
def test_a_saved_result_that_is_given_other_data_is_refused(change):
    class Squared(tg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return grad * 2 * ctx.saved_tensors[0]

    h = tg.rand(2, 2, requires_grad=True) * 1
    loss = Squared.apply(h).sum()
    exec(change)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
