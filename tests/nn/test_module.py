"""Finding, converting, saving and hooking a module's members."""

import copy
import gc
import pickle
import weakref

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 2)
        self.rest = nn.Sequential(nn.Dropout(0.0), nn.Linear(2, 1))
        self.register_buffer("scale", tg.ones(1))
        self.register_buffer("steps", tg.tensor(0), persistent=False)

    def forward(self, x, shift=0):
        return self.rest(self.first(x)) * self.scale + shift


def contents(model):
    return {name: value.tolist() for name, value in model.state_dict().items()}


def test_members_are_found_by_name():
    model = Net()
    names = ["first.weight", "first.bias", "rest.1.weight", "rest.1.bias"]
    assert list(dict(model.named_parameters())) == names
    assert list(model.state_dict()) == ["scale", *names]
    assert list(dict(model.named_buffers())) == ["scale", "steps"]
    assert list(dict(model.named_modules())) == ["", "first", "rest", "rest.0", "rest.1"]
    assert list(model.parameters(recurse=False)) == []
    del model.first, model.scale
    assert list(model.state_dict()) == names[2:]


def test_a_child_may_refer_to_its_parent():
    model = Net()
    model.first.parent = model
    model(tg.ones(2)).backward()
    model.zero_grad()
    assert [parameter.grad for parameter in model.parameters()] == [None] * 4


def test_the_private_dictionaries_write_through():
    model, layer = Net(), nn.Identity()
    model._modules["first"] = layer
    model._parameters["extra"] = nn.Parameter(tg.ones(1))
    model._buffers["steps"] = tg.tensor(5)
    del model._modules["rest"]
    assert model.first is layer and model.steps == 5
    assert list(model.state_dict()) == ["extra", "scale"]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda m: setattr(m.first, "weight", tg.ones(2, 2)), TypeError, "nn.Parameter"),
        (lambda m: setattr(m, "first", tg.ones(1)), TypeError, "must be a Module"),
        (lambda m: setattr(m, "scale", 2.0), TypeError, "must be a Tensor"),
        (lambda m: m.register_parameter("w", tg.ones(1)), TypeError, "must be a Parameter"),
        (lambda m: m.register_buffer("first", tg.ones(1)), KeyError, "already has"),
        (lambda m: m.add_module("train", nn.ReLU()), KeyError, "already has"),
        (lambda m: m.add_module("a.b", nn.ReLU()), KeyError, "without dots"),
        (lambda m: m.rest.extend([nn.Linear(1, 1), nn.ReLU]), TypeError, r"ReLU\(\.\.\.\)"),
        (lambda m: m.rest.insert(0, None), TypeError, "must be a Module"),
        (lambda m: m.to(tg.int64), TypeError, "floating"),
        (lambda m: m.cuda(), RuntimeError, "(?i)cpu"),
        (lambda m: m.train(tg.ones(2)), ValueError, "True or False"),
    ],
)
def test_a_refused_change_loses_nothing(change, error, message):
    model = Net()
    before = contents(model)
    with pytest.raises(error, match=message):
        change(model)
    assert contents(model) == before


def test_a_parameter_can_be_updated_through_its_attribute():
    layer = nn.Linear(1, 1)
    weight, before = layer.weight, layer.weight.item()
    with tg.no_grad():
        layer.weight -= 1
    assert layer.weight is weight and weight.item() == pytest.approx(before - 1)


def test_loading_copies_into_the_same_parameters():
    source, model = Net().double(), Net()
    weight = model.first.weight
    assert repr(model.load_state_dict(source.state_dict())) == "<All keys matched successfully>"
    assert contents(model) == contents(source)
    assert model.first.weight is weight and weight.dtype == tg.float32 and weight.is_leaf


def test_loading_can_swap_a_models_own_weights():
    model = nn.ParameterList([tg.zeros(1), tg.ones(1)])
    model.load_state_dict({"0": model[1], "1": model[0]})
    assert contents(model) == {"0": [1], "1": [0]}


def test_loading_fills_an_expanded_buffer():
    model = nn.Module()
    model.register_buffer("positions", tg.arange(2).expand(1, -1))
    model.load_state_dict({"positions": tg.tensor([[5, 6]])})
    assert model.positions.tolist() == [[5, 6]]


@pytest.mark.parametrize(
    ("extra", "strict", "message"),
    [
        ({"rest.1.bias": tg.ones(3)}, False, r"size mismatch for rest.1.bias.*\(3,\).*\(1,\)"),
        ({"rest.1.bias": "text"}, False, "must be a tensor"),
        ({"other": tg.ones(1)}, True, "Unexpected key.*'other'"),
    ],
)
def test_a_refused_load_changes_nothing(extra, strict, message):
    model = Net()
    before = contents(model)
    with pytest.raises(RuntimeError, match=message):
        model.load_state_dict(Net().state_dict() | extra, strict)
    assert contents(model) == before


def test_loading_between_forward_and_backward_is_noticed():
    model = Net()
    loss = model(tg.ones(2))
    model.load_state_dict(Net().state_dict())
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


def test_conversion_keeps_parameters_and_leaves_integers_alone():
    model = Net()
    weight = model.first.weight
    model(tg.ones(2)).backward()
    assert model.to("cpu", tg.float64) is model and model.first.weight is weight
    model(tg.ones(2)).backward()
    assert {weight.dtype, weight.grad.dtype, model.scale.dtype} == {tg.float64}
    assert model.steps.dtype == tg.int64


def test_modes_freezing_and_apply_reach_every_module():
    model, seen = Net().eval().requires_grad_(False), []
    model.apply(lambda module: seen.append((type(module).__name__, module.training)))
    assert seen == [(name, False) for name in ("Linear", "Dropout", "Linear", "Sequential", "Net")]
    assert not model(tg.ones(2)).requires_grad
    assert model.train().rest[0].training


def test_zero_grad_can_keep_the_tensors():
    model = Net()
    model(tg.ones(2)).backward()
    grad = model.first.bias.grad
    model.zero_grad(set_to_none=False)
    assert model.first.bias.grad is grad and grad.tolist() == [0, 0]


def test_hooks_see_and_replace_values_until_removed():
    model, other, x, seen = Net(), Net(), tg.ones(2), []
    plain, doubled = model(x).item(), model(2 * x, shift=1).item()
    with (
        model.register_forward_pre_hook(lambda module, inputs: 2 * inputs[0]),
        model.register_forward_hook(lambda *args: seen.append(args)),
        model.register_forward_hook(lambda module, inputs, output: -output),
    ):
        assert model(x, shift=1).item() == -doubled
        other(x)
    assert model(x).item() == plain
    [(module, (given,), output)] = seen
    assert (module, given.tolist(), output.item()) == (model, [2, 2], doubled)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent(duplicate):
    model = nn.ModuleDict({"net": Net(), "loss": nn.BCELoss(tg.ones(1))})
    twin, before = duplicate(model), contents(model)
    assert (repr(twin), contents(twin)) == (repr(model), before)
    nn.init.zeros_(twin["net"].first.weight)
    twin["net"].register_buffer("more", tg.ones(1))
    assert contents(model) == before


def test_a_model_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        model = Net()
        model(tg.ones(2)).backward()
        list(model.parameters())
        probe = weakref.ref(model.first.weight)
        del model
        assert probe() is None
    finally:
        gc.enable()


def test_lists_of_layers():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Sigmoid()
    layers = nn.ModuleList([a])
    layers += [b, a]
    layers[-1] = c
    assert (list(layers), layers[-2], len(layers)) == ([a, b, c], b, 3)
    del layers[0]
    assert dict(layers.named_children()) == {"0": b, "1": c}
    assert layers.pop() is c
    with pytest.raises(IndexError, match="out of range"):
        layers[1]
    assert list(nn.Sequential(a, b, c)[1:].append(a)) == [b, c, a]
    with pytest.raises(TypeError, match=r"Sequential\(\*layers\)"):
        nn.Sequential([a, b])


def test_dictionaries_of_layers():
    a, b = nn.ReLU(), nn.Tanh()
    layers = nn.ModuleDict({"a": a})
    layers["b"] = b
    assert list(layers.items()) == [("a", a), ("b", b)] and layers.b is b
    assert layers.pop("a") is a and "a" not in layers
    assert len(list(nn.Sequential(nn.ModuleDict(), nn.ModuleDict()).children())) == 2


def test_a_missing_forward_is_named():
    with pytest.raises(NotImplementedError, match="ModuleList has no forward"):
        nn.ModuleList()(tg.ones(1))
