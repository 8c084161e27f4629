"""Each warning with its mistake, and with correct code that resembles it (a warning fails)."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import MistakeWarning, nn, optim


@pytest.fixture
def w():
    return tg.zeros(1, requires_grad=True)


@pytest.mark.parametrize("make", [optim.SGD, optim.Adam])
def test_forgetting_zero_grad(make, w):
    optimizer = make([w])
    w.sum().backward()
    optimizer.step()
    w.sum().backward()
    with pytest.warns(MistakeWarning, match="zero_grad") as caught:
        optimizer.step()
    assert [warning.filename for warning in caught] == [__file__]


def test_zero_grad_between_backward_and_step(w):
    optimizer = optim.SGD([w])
    w.sum().backward()
    optimizer.zero_grad()
    with pytest.warns(MistakeWarning, match="The order is") as caught:
        optimizer.step()
    assert [warning.filename for warning in caught] == [__file__]


def test_an_optimizer_of_an_older_model():
    optimizer = optim.SGD(nn.Linear(1, 1).parameters())
    nn.Linear(1, 1)(tg.ones(1)).backward()
    with pytest.warns(MistakeWarning, match="new optimizer"):
        optimizer.step()


CLEARING = [
    lambda optimizer, w: optimizer.zero_grad(),
    lambda optimizer, w: optimizer.zero_grad(set_to_none=False),
    lambda optimizer, w: w.grad.data.zero_(),
    lambda optimizer, w: w.grad.detach().numpy().fill(0),
    lambda optimizer, w: setattr(w, "grad", None),
    lambda optimizer, w: setattr(w.grad, "data", tg.zeros(1)),
]


@pytest.mark.parametrize("clear", CLEARING)
def test_accumulating_and_clipping_on_purpose(clear, w):
    optimizer = optim.SGD([w], lr=1.0)
    for _ in range(3):
        for _ in range(4):
            w.sum().backward()
        nn.utils.clip_grad_value_([w], 2.0)
        optimizer.step()
        clear(optimizer, w)
    assert w.item() == -6


@pytest.mark.parametrize("clear", CLEARING)
def test_a_gan_whose_generator_pass_adds_to_the_critics_gradient(clear):
    critic, generator = tg.ones(1, requires_grad=True), tg.ones(1, requires_grad=True)
    critic_optimizer, generator_optimizer = optim.SGD([critic], 0.25), optim.SGD([generator], 0.25)
    for _ in range(3):
        (critic * generator.detach()).backward()
        critic_optimizer.step()
        generator_optimizer.zero_grad()
        (-critic * generator).backward()
        generator_optimizer.step()
        clear(critic_optimizer, critic)
    assert critic.item() < 1 < generator.item()


def test_two_optimizers_that_share_a_parameter(w):
    first, second = optim.SGD([w], lr=1.0), optim.SGD([w], lr=0.5)
    for _ in range(2):
        first.zero_grad(set_to_none=False)
        w.sum().backward()
        first.step()
        second.step()
    assert w.item() == -3


def test_unused_and_frozen_parameters(w):
    unused, frozen = tg.ones(1, requires_grad=True), tg.ones(1)
    w.sum().backward()
    optim.SGD([{"params": [w]}, {"params": [unused]}], lr=1.0, weight_decay=0.5).step()
    optim.SGD([frozen]).step()
    assert (w.item(), unused.item(), frozen.item()) == (-1, 1, 1)


def test_plotting_a_schedule_needs_no_gradients_but_training_with_one_does(w):
    optimizer = optim.SGD([w])
    optim.lr_scheduler.StepLR(optimizer, 1)
    optimizer.step()
    (2 * w).backward()
    optimizer.zero_grad()
    with pytest.warns(MistakeWarning, match="changed nothing"):
        optimizer.step()
