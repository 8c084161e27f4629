"""Optimizers that are built from used groups, or load another optimizer's state."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn, optim


def one_weight(kind, **settings):
    w = tg.ones(1, requires_grad=True)
    w.grad = tg.ones(1)
    return w, kind([w], lr=0.1, **settings)


def test_group_dicts_serve_a_second_optimizer():
    layer = nn.Linear(1, 1)
    groups = [{"params": layer.parameters()}]
    optim.SGD(groups, lr=9)
    second, before = optim.SGD(groups, lr=0.5), layer.bias.item()
    layer(tg.ones(1)).sum().backward()
    second.step()
    assert layer.bias.item() == pytest.approx(before - 0.5)


def test_a_group_of_parameters_that_were_read_before_is_refused():
    optim.SGD(parameters := nn.Linear(1, 1).parameters())
    with pytest.raises(ValueError, match="read before"):
        optim.SGD([{"params": parameters}])


def test_adamw_stays_adamw_after_loading_adams_state():
    (_, adam), (w, adamw) = (one_weight(x, weight_decay=0.5) for x in (optim.Adam, optim.AdamW))
    adam.step()
    adamw.load_state_dict(adam.state_dict())
    adamw.step()
    assert w.item() == pytest.approx(0.853, abs=1e-3)


@pytest.mark.parametrize("option", ["decoupled_weight_decay", "maximize", "foreach"])
def test_a_state_without_a_newer_option_loads(option):
    w, optimizer = one_weight(optim.AdamW)
    optimizer.step()
    state = optimizer.state_dict()
    del state["param_groups"][0][option]
    optimizer.load_state_dict(state)
    optimizer.step()
    assert w.item() == pytest.approx(0.7981, abs=1e-4)


def test_a_subclass_fills_in_its_newer_settings():
    class Clipped(optim.Optimizer):
        def __setstate__(self, state):
            super().__setstate__(state)
            self.param_groups[0].setdefault("limit", 5)

    optimizer = Clipped([tg.ones(1)], {"lr": 1, "limit": 2})
    optimizer.load_state_dict({"state": {}, "param_groups": [{"lr": 3, "params": [0]}]})
    assert (optimizer.param_groups[0]["lr"], optimizer.param_groups[0]["limit"]) == (3, 5)
