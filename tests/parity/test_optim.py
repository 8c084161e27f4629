"""Optimizers and schedules take the same path as PyTorch's."""

import copy

import numpy as np
import pytest
import torch

import tinygrad_edu as tg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch")

OPTIMIZERS = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "maximize": True}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.1, "betas": (0.3, 0.6), "eps": 0.01, "amsgrad": True}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.2, "maximize": True, "foreach": False}),
    ("AdamW", {"lr": 0.1}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.8, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "weight_decay": 0.1}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.5, "weight_decay": 0.1, "maximize": True}),
]


def train(library, name, settings, dtype):
    draw = np.random.default_rng(0).normal
    shapes = [(3, 2), (), (4,)]
    weights = [library.tensor(draw(size=shape).astype(dtype)) for shape in shapes]
    groups = [{"params": weights[:2]}, {"params": weights[2], "lr": 0.03}]
    optimizer = getattr(library.optim, name)(groups, **settings)
    for step in range(70):
        optimizer.zero_grad()
        for weight in weights[: 2 if step % 3 == 1 else 3]:
            weight.grad = library.tensor(draw(size=weight.shape).astype(dtype))
        optimizer.step()
    return weights, optimizer


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
@pytest.mark.parametrize(("name", "settings"), OPTIMIZERS)
def test_weights_state_and_text(name, settings, dtype, tolerance):
    ours, optimizer = train(tg, name, settings, dtype)
    theirs, reference = train(torch, name, settings, dtype)
    saved, expected = optimizer.state_dict(), reference.state_dict()
    assert repr(optimizer) == repr(reference)
    assert repr(saved["param_groups"]) == repr(expected["param_groups"])
    assert saved["state"].keys() == expected["state"].keys()
    pairs = list(zip(ours, theirs))
    for position, state in expected["state"].items():
        assert saved["state"][position].keys() == state.keys()
        pairs += [(saved["state"][position][key], state[key]) for key in state]
    for actual, wanted in pairs:
        np.testing.assert_allclose(
            actual.numpy(), wanted.numpy(), rtol=tolerance, atol=tolerance, strict=True
        )


SCHEDULES = [
    ("StepLR", {"step_size": 3, "gamma": 0.7}),
    ("MultiStepLR", {"milestones": [0, 2, 6, 6], "gamma": 0.3}),
    ("ExponentialLR", {"gamma": 0.9}),
    ("ConstantLR", {"factor": 0.4, "total_iters": 4}),
    ("LinearLR", {"start_factor": 0.2, "end_factor": 0.9, "total_iters": 8}),
    ("CosineAnnealingLR", {"T_max": 5, "eta_min": 0.01}),
    ("LambdaLR", {"lr_lambda": [lambda epoch: 0.9**epoch, lambda epoch: 1 / (epoch + 2)]}),
]


def two_groups(library):
    groups = [{"params": [library.zeros(1)]}, {"params": [library.zeros(1)], "lr": 0.5}]
    return library.optim.SGD(groups, lr=0.1)


def schedule(library, optimizer, name, settings, **more):
    return getattr(library.optim.lr_scheduler, name)(optimizer, **settings, **more)


def follow(optimizer, schedules, epochs):
    rates = []
    for _ in range(epochs):
        rates.append([group["lr"] for group in optimizer.param_groups])
        rates += [each.get_last_lr() for each in schedules]
        optimizer.step()
        for each in schedules:
            each.step()
    return rates


@pytest.mark.parametrize("first", SCHEDULES)
def test_a_schedule_alone_gives_the_same_digits(first):
    def run(library):
        optimizer = two_groups(library)
        return follow(optimizer, [schedule(library, optimizer, *first)], 23)

    assert run(tg) == run(torch)


@pytest.mark.parametrize("second", SCHEDULES)
@pytest.mark.parametrize("first", SCHEDULES)
def test_chained_schedules(first, second):
    def run(library):
        optimizer = two_groups(library)
        return follow(optimizer, [schedule(library, optimizer, *s) for s in (first, second)], 14)

    np.testing.assert_allclose(run(tg), run(torch), rtol=1e-12)


@pytest.mark.parametrize("stop", [3, 5, 6])
@pytest.mark.parametrize("first", SCHEDULES)
def test_resuming_with_last_epoch_equals_pytorchs_unbroken_run(first, stop):
    old, new, whole = two_groups(tg), two_groups(tg), two_groups(torch)
    follow(old, [schedule(tg, old, *first)], stop)
    new.load_state_dict(copy.deepcopy(old.state_dict()))
    resumed = follow(new, [schedule(tg, new, *first, last_epoch=stop - 1)], 9)
    assert resumed == follow(whole, [schedule(torch, whole, *first)], stop + 9)[2 * stop :]


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize("first", SCHEDULES)
def test_stepping_to_a_given_epoch(first):
    def run(library):
        optimizer = two_groups(library)
        scheduler = schedule(library, optimizer, *first)
        optimizer.step()
        return [scheduler.step(epoch) or scheduler.get_last_lr() for epoch in (0, 1, 7, 4)]

    np.testing.assert_allclose(run(tg), run(torch), rtol=1e-12)


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("threshold_mode", ["rel", "abs"])
def test_plateau(mode, threshold_mode):
    settings = {"mode": mode, "threshold_mode": threshold_mode, "threshold": 0.1, "factor": 0.5}
    settings |= {"patience": 1, "cooldown": 2, "min_lr": [0.001, 0.1]}
    losses = np.random.default_rng(0).normal(size=60).cumsum()
    if threshold_mode == "rel":  # below 0, PyTorch counts a slightly worse value as a better one
        losses = np.abs(losses)

    def run(library):
        scheduler = schedule(library, two_groups(library), "ReduceLROnPlateau", settings)
        return [scheduler.step(library.tensor(x)) or scheduler.get_last_lr() for x in losses]

    assert run(tg) == run(torch)


@pytest.mark.parametrize("name", ["SGD", "Adam"])
@pytest.mark.parametrize(
    "settings",
    [
        {"max_lr": [1.0, 0.3], "total_steps": 17},
        {"max_lr": 0.5, "epochs": 1, "steps_per_epoch": 17, "anneal_strategy": "linear"},
        {"max_lr": 0.5, "total_steps": 17, "three_phase": True, "max_momentum": [0.9, 0.99]},
        {"max_lr": 0.5, "total_steps": 17, "cycle_momentum": False, "pct_start": 0.0},
    ],
)
def test_one_cycle(settings, name):
    def run(library):
        optimizer = getattr(library.optim, name)([{"params": library.zeros(1)} for _ in "ab"])
        scheduler = schedule(library, optimizer, "OneCycleLR", settings)
        optimizer.step()
        return [scheduler.step() or repr(optimizer) for _ in range(17)]

    assert run(tg) == run(torch)


@pytest.mark.parametrize("second", SCHEDULES)
@pytest.mark.parametrize("first", SCHEDULES)
def test_schedules_in_a_row(first, second):
    def run(library):
        optimizer = two_groups(library)
        parts = [schedule(library, optimizer, *each) for each in (first, second, first)]
        row = library.optim.lr_scheduler.SequentialLR(optimizer, parts, [4, 9])
        return follow(optimizer, [row], 16)

    np.testing.assert_allclose(run(tg), run(torch), rtol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "settings",
    [
        {"lr": 0.1, "max_iter": 4},
        {"lr": 0.3, "max_iter": 6, "max_eval": 3, "history_size": 2},
        {"line_search_fn": "strong_wolfe", "max_iter": 5},
        {"line_search_fn": "strong_wolfe", "max_iter": 1},
        {"line_search_fn": "strong_wolfe", "lr": 0.001, "max_iter": 3, "max_eval": 12},
        {"line_search_fn": "strong_wolfe", "lr": 30, "max_iter": 4, "max_eval": 30},
        {"line_search_fn": "strong_wolfe", "tolerance_grad": 0.5, "tolerance_change": 0.01},
    ],
)
def test_lbfgs_tries_the_same_points(settings, seed):
    def run(library):
        draw, tried = np.random.default_rng(seed).normal, []
        a, b, unused = (library.tensor(draw(size=x), requires_grad=True) for x in [(2, 2), (), 1])
        optimizer = library.optim.LBFGS([a, b, unused], **settings)

        def closure():
            optimizer.zero_grad()
            loss = (3 * (a[0] - a[1] ** 2) ** 2 + (b - a[1]) ** 2 + (3 * a).cos()).sum() + b.abs()
            loss.backward()
            tried.append([loss.item(), *a.flatten().tolist(), b.item()])
            return loss

        losses = [optimizer.step(closure).item() for _ in range(3)]
        closure()
        return (
            tried,
            losses,
            (repr(optimizer), *map(optimizer.state[a].get, ("n_iter", "func_evals"))),
        )

    (*ours, text), (*theirs, expected_text) = run(tg), run(torch)
    assert text == expected_text
    for found, expected in zip(ours, theirs):
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)
