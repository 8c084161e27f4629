import io
import math

import pytest

import tinygrad_edu as tg
from tinygrad_edu.optim import lr_scheduler

SCHEDULES = [
    lambda optimizer: [lr_scheduler.StepLR(optimizer, 2)],
    lambda optimizer: [lr_scheduler.MultiStepLR(optimizer, [2, 5])],
    lambda optimizer: [lr_scheduler.LinearLR(optimizer)],
    lambda optimizer: [lr_scheduler.CosineAnnealingLR(optimizer, 4)],
    lambda optimizer: [lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 / (epoch + 2))],
    lambda optimizer: [lr_scheduler.ReduceLROnPlateau(optimizer, patience=1)],
    lambda optimizer: [lr_scheduler.StepLR(optimizer, 4), lr_scheduler.LinearLR(optimizer)],
]


def fresh():
    return tg.optim.SGD([tg.zeros(1)], lr=1.0)


def follow(optimizer, schedules, epochs):
    rates = []
    for _ in range(epochs):
        rates.append(optimizer.param_groups[0]["lr"])
        for schedule in schedules:
            schedule.step(*[1.0] * isinstance(schedule, lr_scheduler.ReduceLROnPlateau))
    return rates


@pytest.mark.parametrize("optimizer_first", [False, True])
@pytest.mark.parametrize("stop", [0, 1, 3])
@pytest.mark.parametrize("make", SCHEDULES)
def test_resuming_equals_not_stopping_in_either_order(make, stop, optimizer_first):
    optimizer, resumed, file = fresh(), fresh(), io.BytesIO()
    schedules = make(optimizer)
    follow(optimizer, schedules, stop)
    tg.save([each.state_dict() for each in (optimizer, *schedules)], file)
    optimizer_state, *states = tg.load(io.BytesIO(file.getvalue()))
    if optimizer_first:
        resumed.load_state_dict(optimizer_state)
    resumed_schedules = make(resumed)
    if not optimizer_first:
        resumed.load_state_dict(optimizer_state)
    for schedule, state in zip(resumed_schedules, states):
        schedule.load_state_dict(state)
    assert follow(resumed, resumed_schedules, 6) == follow(optimizer, schedules, 6)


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
