import io
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.optim import lr_scheduler

S = lr_scheduler
KINDS = {
    "step": lambda o, **more: S.StepLR(o, 2, 0.5, **more),
    "multi": lambda o, **more: S.MultiStepLR(o, [0, 2, 5], 0.5, **more),
    "exponential": lambda o, **more: S.ExponentialLR(o, 0.9, **more),
    "constant": lambda o, **more: S.ConstantLR(o, 0.5, 3, **more),
    "linear": lambda o, **more: S.LinearLR(o, 0.2, **more),
    "cosine": lambda o, **more: S.CosineAnnealingLR(o, 4, **more),
    "lambda": lambda o, **more: S.LambdaLR(o, lambda epoch: 1 / (epoch + 2), **more),
    "cycle": lambda o, **more: S.OneCycleLR(o, 0.1, 20, cycle_momentum=has_momentum(o), **more),
    "sequential": lambda o, **more: in_a_row(o, ["linear", "cycle", "cosine"], [2, 5], **more),
    "warm-up": lambda o, **more: in_a_row(o, ["linear", "step"], [3], **more),
    "plateau": lambda o: S.ReduceLROnPlateau(o, patience=1),
}
OPTIMIZERS = {
    "SGD": {"momentum": 0.9, "dampening": 0.1},
    "Adam": {"amsgrad": True},
    "AdamW": {},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "Adagrad": {"lr_decay": 0.1},
    "Adadelta": {},
    "LBFGS": {"max_iter": 2, "history_size": 3},
}


def has_momentum(optimizer):
    return bool({"momentum", "betas"} & optimizer.defaults.keys())


def in_a_row(optimizer, kinds, milestones, **more):
    parts = [KINDS[kind](optimizer) for kind in kinds]
    return S.SequentialLR(optimizer, parts, milestones, **more)


def fresh():
    return tg.optim.SGD([tg.zeros(1)], lr=1.0)


def advance(schedules):
    for schedule in schedules:
        schedule.step(*[1.0] * isinstance(schedule, S.ReduceLROnPlateau))


def follow(optimizer, schedules, epochs):
    rates = []
    for _ in range(epochs):
        rates.append(optimizer.param_groups[0]["lr"])
        advance(schedules)
    return rates


def through_a_file(value):
    tg.save(value, file := io.BytesIO())
    return tg.load(io.BytesIO(file.getvalue()))


def make_optimizer(name, start=(1.0, -2.0)):
    w = tg.tensor(start, dtype=tg.float64, requires_grad=True)
    return getattr(tg.optim, name)([w], lr=0.1, **OPTIMIZERS[name])


def train(optimizer, schedules, epochs):
    (w,), path = optimizer.param_groups[0]["params"], []

    def closure():
        optimizer.zero_grad()
        (loss := (1 + w**2).sqrt().sum() + w.sum().sin()).backward()
        return loss

    for _ in range(epochs):
        optimizer.step(closure)
        path.append([optimizer.param_groups[0]["lr"], *w.tolist()])
        advance(schedules)
    return path


def checkpoint(optimizer, schedules):
    (w,) = optimizer.param_groups[0]["params"]
    return through_a_file([w.tolist(), *(each.state_dict() for each in (optimizer, *schedules))])


any_optimizer = st.sampled_from(list(OPTIMIZERS))
many_examples = settings(max_examples=max(300, settings().max_examples))


@many_examples
@given(any_optimizer, st.lists(st.sampled_from(list(KINDS)), max_size=3), st.data())
def test_resuming_equals_not_stopping_in_any_order(name, kinds, data):
    optimizer = make_optimizer(name)
    schedules = [KINDS[kind](optimizer) for kind in kinds]
    train(optimizer, schedules, data.draw(st.integers(0, 8)))
    start, optimizer_state, *states = checkpoint(optimizer, schedules)
    resumed, built = make_optimizer(name, start), {}
    # A schedule's first turn builds it, and its second loads it.
    for turn in data.draw(st.permutations(["optimizer", *2 * list(range(len(kinds)))])):
        if turn == "optimizer":
            resumed.load_state_dict(optimizer_state)
        elif turn in built:
            built[turn].load_state_dict(states[turn])
        else:
            built[turn] = KINDS[kinds[turn]](resumed)
    assert train(resumed, [built[i] for i in sorted(built)], 6) == train(optimizer, schedules, 6)


@many_examples
@given(
    any_optimizer,
    st.lists(st.sampled_from([kind for kind in KINDS if kind != "plateau"]), max_size=3),
    st.lists(st.integers(0, 4), min_size=1, max_size=2),
    st.booleans(),
)
def test_resuming_by_last_epoch_equals_not_stopping(name, kinds, stretches, saves_before_step):
    whole, optimizer, finished = make_optimizer(name), make_optimizer(name), 0
    steady, schedules = ([KINDS[kind](each) for kind in kinds] for each in (whole, optimizer))
    for epochs in stretches:
        train(optimizer, schedules, epochs)
        train(optimizer, [], saves_before_step)
        finished += epochs + saves_before_step
        start, state = checkpoint(optimizer, [])
        optimizer = make_optimizer(name, start)
        optimizer.load_state_dict(state)
        schedules = [KINDS[kind](optimizer, last_epoch=finished - 1) for kind in kinds]
    assert train(optimizer, schedules, 6) == train(whole, steady, finished + 6)[finished:]


@pytest.mark.parametrize("stop", [2, 4, 5])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "plateau"])
@pytest.mark.parametrize("source", ["the same optimizer", "an unmarked state", "initial_lr alone"])
def test_last_epoch_without_a_loaded_record(source, kind, stop):
    whole, first, second = fresh(), fresh(), fresh()
    expected = follow(whole, [KINDS[kind](whole)], stop + 6)[stop:]
    follow(first, [KINDS[kind](first)], stop)
    if source == "the same optimizer":
        second = first
    elif source == "an unmarked state":
        second.load_state_dict({key: first.state_dict()[key] for key in ("state", "param_groups")})
    else:
        second.param_groups[0]["initial_lr"] = 1.0
    assert follow(second, [KINDS[kind](second, last_epoch=stop - 1)], 6) == pytest.approx(expected)


@pytest.mark.parametrize("optimizer_first", [False, True])
def test_two_schedules_resume_from_states_of_format_1(optimizer_first):
    saved = tg.load(Path(__file__).with_name("schedules_version_1.safetensors"))  # after 10 epochs
    optimizer = fresh()
    if optimizer_first:
        optimizer.load_state_dict(saved["optimizer"])
    schedules = {kind: KINDS[kind](optimizer) for kind in ("linear", "exponential")}
    if not optimizer_first:
        optimizer.load_state_dict(saved["optimizer"])
    for kind in reversed(schedules):
        schedules[kind].load_state_dict(saved[kind])
    assert follow(optimizer, schedules.values(), 2) == pytest.approx([0.9**10, 0.9**11])


def test_a_schedule_loaded_alone_uses_the_rate_that_it_reports():
    first, second = fresh(), fresh()
    running, resumed = (S.MultiStepLR(each, [2]) for each in (first, second))
    follow(first, [running], 4)
    resumed.load_state_dict(running.state_dict())
    assert [*resumed.get_last_lr(), *follow(second, [resumed], 2)] == pytest.approx([0.1] * 3)


def test_a_rate_that_is_set_after_loading_the_optimizer_stays():
    first, second = fresh(), fresh()
    follow(first, [running := S.LinearLR(first, total_iters=2)], 3)
    second.load_state_dict(first.state_dict())
    second.param_groups[0]["lr"] = 7
    (resumed := S.LinearLR(second)).load_state_dict(running.state_dict())
    assert follow(second, [resumed], 2) == [7, 7]


def test_plateau_sees_a_flat_negative_loss():
    plateau = S.ReduceLROnPlateau(fresh(), patience=1)
    assert [plateau.step(-1.0) or plateau.get_last_lr() for _ in range(3)] == [[1], [1], [0.1]]


def test_the_attributes_of_a_callable_object_are_saved():
    class Factor:
        value = 1.0

        def __call__(self, epoch):
            return self.value

    running, resumed = S.LambdaLR(fresh(), factor := Factor()), S.LambdaLR(fresh(), Factor())
    factor.value = 0.1
    running.step()
    resumed.load_state_dict(through_a_file(running.state_dict()))
    assert follow(resumed.optimizer, [resumed], 2) == [0.1, 0.1]


def test_stepping_to_an_epoch_goes_straight_there():
    schedule = S.CosineAnnealingLR(fresh(), 4)
    schedule.get_lr = None
    schedule.step(1.5)
    assert schedule.get_last_lr() == pytest.approx([0.69134], abs=1e-5)
    with pytest.raises(ValueError, match=r"from epoch 1.5 to 1.2.*Only ReduceLROnPlateau"):
        schedule.step(1.2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda o: S.OneCycleLR(o, 1, epochs=3), "epochs and steps_per_epoch"),
        (lambda o: S.OneCycleLR(o, 1, 5, anneal_strategy="sin"), "'cos' or 'linear'"),
        (lambda o: S.OneCycleLR(make_optimizer("Adagrad"), 1, 5), "cycle_momentum=False"),
        (lambda o: follow(o, [S.OneCycleLR(o, 1, 5)], 6), "made for 5 steps"),
        (lambda o: S.ConstantLR(o, 0), "factor must be"),
        (lambda o: in_a_row(o, ["step", "step"], []), "a milestone for each"),
        (lambda o: in_a_row(o, ["step", "plateau"], [1]), "other than ReduceLROnPlateau"),
        (lambda o: S.SequentialLR(o, [S.StepLR(fresh(), 1)], []), "of this optimizer"),
        (lambda o: in_a_row(o, ["step"], []).load_state_dict({}), "1 schedules in a row"),
        (lambda o: S.StepLR(o, 1).load_state_dict(o.state_dict()), "not a schedule's"),
        (lambda o: S.StepLR(o, 1, last_epoch=3), "initial_lr"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises((ValueError, KeyError), match=message):
        make(fresh())


def test_the_cosine_follows_its_formula_past_the_bottom():
    optimizer = fresh()
    rates = follow(optimizer, [lr_scheduler.CosineAnnealingLR(optimizer, 7, 0.1)], 40)
    assert rates == pytest.approx([0.55 + 0.45 * math.cos(math.pi * t / 7) for t in range(40)])


def test_a_users_subclass():
    class Inverse(lr_scheduler._LRScheduler):
        def get_lr(self):
            return [base / (self.last_epoch + 2) for base in self.base_lrs]

    optimizer = fresh()
    assert follow(optimizer, [Inverse(optimizer)], 3) == [1 / 2, 1 / 3, 1 / 4]


@pytest.mark.parametrize("loss", [0.7, tg.tensor(0.7), tg.tensor(2.0)])
def test_a_loss_is_not_taken_for_an_epoch(loss):
    with pytest.raises(ValueError, match="Only ReduceLROnPlateau"):
        lr_scheduler.StepLR(fresh(), 1).step(loss)
