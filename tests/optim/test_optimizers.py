import copy
import pickle
import warnings
import weakref

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import optim

every_optimizer = pytest.mark.parametrize(
    "make",
    [
        optim.SGD,
        lambda params, **settings: optim.SGD(params, momentum=0.9, **settings),
        lambda params, **settings: optim.SGD(params, momentum=0.9, nesterov=True, **settings),
        optim.Adam,
        optim.AdamW,
        optim.RMSprop,
        optim.Adagrad,
        optim.Adadelta,
    ],
)


def weight(values=(1.0, -2.0), dtype=None):
    return tg.tensor(values, dtype=dtype, requires_grad=True)


def descend(optimizer, w, steps=1):
    for _ in range(steps):
        optimizer.zero_grad()
        (w * w).sum().backward()
        optimizer.step()
    return w.tolist()


def test_momentum_by_hand():
    w = weight([0.0])
    optimizer = optim.SGD([w], lr=1.0, momentum=0.5)
    w.grad, path = tg.ones(1), []
    for _ in range(3):
        optimizer.step()
        path.append(w.item())
    assert path == [-1.0, -2.5, -4.25]


@every_optimizer
@pytest.mark.parametrize("lr", [np.float64(0.125), np.float32(0.125), tg.tensor(0.125)])
@pytest.mark.parametrize("values", [3.0, [3.0, 1.0]])
def test_any_kind_of_rate_keeps_float32_and_the_gradient(make, lr, values):
    w, twin = weight(values), weight(values)
    optimizer = make([w], lr=lr, weight_decay=0.5)
    assert descend(optimizer, w, 2) == descend(make([twin], lr=0.125, weight_decay=0.5), twin, 2)
    assert {each.dtype for each in [w, *optimizer.state[w].values()]} == {tg.float32}
    before = w.grad.tolist()
    optimizer.step()
    assert w.grad.tolist() == before


def test_a_tensor_rate_is_read_afresh():
    w, lr = weight([1.0]), tg.tensor(0.25)
    optimizer = optim.SGD([w], lr=lr)
    assert descend(optimizer, w) == [0.5]
    lr.zero_()
    assert descend(optimizer, w) == [0.5]


@every_optimizer
def test_a_step_before_backward_is_noticed(make):
    w = weight()
    loss = (w * w).sum()
    w.grad = tg.ones(2)
    make([w]).step()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


@every_optimizer
def test_overflow_gives_no_numpy_warning(make):
    w = weight()
    w.grad = tg.tensor([3e38, tg.inf])
    optimizer = make([w], lr=10.0)
    with warnings.catch_warnings(action="error"):
        for _ in range(64):
            optimizer.step()
    assert not w[1].isfinite()


@every_optimizer
def test_copies_go_on_alike_and_apart(make):
    w = weight()
    optimizer = make([w], lr=0.1)
    descend(optimizer, w, 3)
    fresh = weight(w.tolist())
    loaded = make([fresh], lr=5.0)
    loaded.load_state_dict(optimizer.state_dict())
    twins = [(loaded, fresh), copy.deepcopy((optimizer, w))]
    twins.append(pickle.loads(pickle.dumps((optimizer, w))))
    expected = descend(optimizer, w, 3)
    assert [descend(*twin, 3) for twin in twins] == [expected] * 3


def test_loaded_state_takes_the_parameters_dtype():
    w, wide = weight(), weight(dtype=tg.float64)
    first, second = optim.Adam([w]), optim.Adam([wide])
    descend(first, w)
    second.load_state_dict(first.state_dict())
    assert second.state[wide]["exp_avg"].dtype == tg.float64


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: optim.Adam([weight(), weight()]), r"\[1\] parameters, but these have \[2\]"),
        (lambda: optim.Adam([weight([[1.0, 2.0]] * 3)]), r"shape \(2,\).*\(3, 2\)"),
        (lambda: optim.SGD([weight()]), "not a state of SGD"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(other, message):
    w, target = weight(), other()
    source, before = optim.Adam([w], lr=0.7), target.state_dict()
    descend(source, w)
    with pytest.raises(ValueError, match=message):
        target.load_state_dict(source.state_dict())
    assert target.state_dict() == before


def test_the_closure_runs_with_gradients_on():
    w = weight([1.0])

    def closure():
        (loss := (w * w).sum()).backward()
        return loss

    with tg.no_grad():
        assert optim.SGD([w], lr=0.25).step(closure).item() == 1
    assert w.item() == 0.5


def test_groups_names_and_repeats():
    a, b = weight([1.0]), weight([1.0])
    optimizer = optim.SGD([("a", a), ("again", a)], lr=1.0)
    optimizer.add_param_group({"params": b, "lr": 0.25})
    a.grad, b.grad = tg.ones(1), tg.ones(1)
    optimizer.step()
    assert (a.item(), b.item()) == (0, 0.75)
    assert optimizer.param_groups[0]["param_names"] == ["a"]
    with pytest.raises(ValueError, match="more than one"):
        optimizer.add_param_group({"params": [a]})


def test_zero_grad_can_keep_the_tensors():
    w = weight()
    (w * w).sum().backward(create_graph=True)
    grad = w.grad
    optim.SGD([w]).zero_grad(set_to_none=False)
    assert w.grad is grad
    assert (grad.tolist(), grad.requires_grad) == ([0, 0], False)


def test_a_users_subclass():
    class Counting(optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    self.state[p]["count"] = self.state[p].get("count", 0) + 1
                    p.data.add_(p.grad.data, alpha=-group["lr"] / self.state[p]["count"])

    w = weight([1.0])
    first, second = Counting([w], 0.25), Counting([w], 9.0)
    assert descend(first, w) == [0.5]
    second.load_state_dict(first.state_dict())
    assert descend(second, w) == [0.375]


@pytest.mark.parametrize("dtype", [tg.float32, tg.float16])
def test_a_dead_units_average_does_not_stay_denormal(dtype):
    w = weight(dtype=dtype)
    optimizer = optim.SGD([w], momentum=0.9)
    w.grad = tg.tensor([1e-30, 1e-6], dtype=dtype)
    for _ in range(512):
        optimizer.step()
        w.grad[0] = 0
    dead, small = optimizer.state[w]["momentum_buffer"].tolist()
    assert dead == 0
    assert small == pytest.approx(1e-5, rel=0.05)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: optim.SGD([]), ValueError, "ModuleList"),
        (lambda: optim.SGD(weight()), TypeError, r"\[w, b\]"),
        (lambda: optim.SGD({weight()}), TypeError, "fixed order"),
        (lambda: optim.SGD(tg.nn.Linear(1, 1).parameters), TypeError, r"parameters\(\)"),
        (lambda: optim.SGD([tg.nn.Linear(1, 1)]), TypeError, "not a Linear"),
        (lambda: optim.SGD([weight() * 0.1]), ValueError, "non-leaf"),
        (lambda: optim.SGD([weight()], lr=-1), ValueError, "lr must be"),
        (lambda: optim.SGD([weight()], lr=tg.nan), ValueError, "lr must be"),
        (lambda: optim.SGD([weight()], nesterov=True), ValueError, "momentum"),
        (lambda: optim.SGD([weight()], differentiable=True), ValueError, "lacks"),
        (lambda: optim.Adam([weight()], betas=(0.9, 1)), ValueError, "betas"),
        (lambda: optim.Adam([weight()], momentum=0.9), TypeError, "no argument 'momentum'"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_a_resumed_run_clears_denormals_at_the_same_step():
    def run(stop):
        w = weight()
        optimizer, w.grad = optim.Adam([w]), tg.tensor([1e-36, 1.0])
        for step in range(64):
            if step == stop:
                saved, optimizer = optimizer.state_dict(), optim.Adam([w])
                optimizer.load_state_dict(saved)
            optimizer.step()
            w.grad[0] = 0
        return optimizer.state[w]["exp_avg"].tolist()

    assert run(stop=10) == run(stop=None)


@every_optimizer
def test_a_subclass_keeps_its_own_private_names(make):
    w, twin = weight(), weight()
    optimizer = make([w], lr=0.1)
    names = "parameters starts change move move_packs descend options fitted packs last_step"
    vars(optimizer).update({f"_{name}": "mine" for name in names.split()})
    optimizer.load_state_dict(optimizer.state_dict())
    assert descend(optimizer, w, 3) == descend(make([twin], lr=0.1), twin, 3)


def test_gradcheck_restores_what_an_optimizer_out_of_its_sight_has_cleared():
    w = weight()
    w.grad = tg.ones(2)
    optimizer = optim.SGD([w])
    hidden = weakref.ref(optimizer)
    assert tg.autograd.gradcheck(lambda x: hidden().zero_grad() or x * x, (weight(),))
    assert w.grad.tolist() == [1, 1]
