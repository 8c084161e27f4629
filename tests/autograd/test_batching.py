"""`vmap` and `functional_call`. The script meta_learning.py compares them with PyTorch."""

import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.func import functional_call, grad, vmap
from tinygrad_edu.testing import assert_close


def test_dimensions_can_be_nested_as_the_values_are():
    x, y = tg.randn(2, 3), tg.randn(3, 2)

    def function(data, scale, *, shift):
        return {"sum": scale * data["x"] + data["y"][0] + shift, "rest": (scale, data["x"])}

    batched = vmap(function, ({"y": 0, "x": -1}, None), {"rest": (None, 1), "sum": 0})
    result = batched({"x": x, "y": [y]}, 2, shift=1)
    assert_close(result["sum"], 2 * x.T + y + 1)
    assert result["rest"][0] == 2 and result["rest"][1].equal(x)


def test_vmap_nests_and_is_differentiable():
    outer = vmap(vmap(tg.mul, (None, 0)), (0, None))
    x, y = tg.randn(2, requires_grad=True), tg.randn(3, requires_grad=True)
    assert_close(outer(x, y), tg.outer(x, y))
    assert tg.autograd.gradgradcheck(outer, (x, y))


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: nn.functional.dropout(x),
        lambda x: tg.bernoulli(x / 2),
        lambda x, source=tg.Generator(): tg.randn(64, generator=source),  # noqa: B008
    ],
)
def test_randomness(draw):
    x = tg.ones(2, 64)
    with pytest.raises(RuntimeError, match="randomness='different'"):
        vmap(draw)(x)
    same = vmap(draw, randomness="same")
    assert tg.equal(*same(x)) and not tg.equal(same(x), same(x))
    assert not tg.equal(*vmap(draw, randomness="different")(x))


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda: vmap(tg.add)(tg.ones(2), tg.ones(3)), r"one batch size.*\(2,\), \(3,\)"),
        (lambda: vmap(tg.add)(tg.ones(2), 1.0), "None in in_dims"),
        (lambda: vmap(tg.neg)(tg.ones(0)), "above 0"),
        (lambda: vmap(tg.add, (0,))(tg.ones(2), tg.ones(2)), "for 2 values"),
        (lambda: vmap(tg.neg, out_dims=None)(tg.eye(2)), "same for every example"),
        (lambda: vmap(tg.neg, randomness="any"), "randomness must be one of"),
    ],
)
def test_vmap_refuses(call, words):
    with pytest.raises(tg.InputError, match=words):
        call()


def tied():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    model[1].weight = model[0].weight
    return model


def test_a_tied_weight_is_replaced_everywhere_and_comes_back():
    model, x, new = tied(), tg.ones(2), {"0.weight": 3 * tg.eye(2)}
    weight = model[0].weight
    assert_close(functional_call(model, new, x, strict=True), 9 * x)
    assert_close(functional_call(model, new, x, tie_weights=False), 3 * model[1](x))
    with pytest.raises(tg.InputError, match="shape"):
        functional_call(model, new, tg.ones(3))
    assert model[0].weight is model[1].weight is weight and list(new) == ["0.weight"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(4, 2),
        lambda: nn.TransformerEncoderLayer(4, 2, 4, 0.0),
        lambda: nn.Sequential(nn.Conv1d(3, 2, 2), nn.BatchNorm1d(2), nn.Tanh()),
    ],
)
def test_gradients_are_those_of_the_module(make):
    model, other, x = make(), make(), tg.randn(2, 3, 4)
    model(x)[0].cos().sum().backward()
    weights = {name: each.detach() for name, each in model.named_parameters()}
    found = grad(lambda weights: functional_call(other, weights, x)[0].cos().sum())(weights)
    assert_close(found, {name: each.grad for name, each in model.named_parameters()})
    assert all(each.grad is None for each in other.parameters())


def test_a_buffer_that_forward_assigns_goes_to_the_callers_dict():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.steps = nn.ParameterList([nn.Parameter(tg.tensor(1.0))])
            self.register_buffer("count", tg.tensor(0.0))

        def forward(self):
            self.count = self.count + self.steps[0]

    counter, buffers = Counter(), {"count": tg.tensor(5.0)}
    functional_call(counter, ({"steps.0": tg.tensor(2.0)}, buffers))
    assert (buffers["count"], counter.count) == (7, 0)


@pytest.mark.parametrize(
    "given, options, words",
    [
        ({"0.wieght": tg.eye(2)}, {}, r"no tensors named \['0.wieght'\]"),
        ({"0.weight": tg.eye(2), "1.weight": tg.eye(2)}, {}, "are tied"),
        ([{"0.weight": tg.eye(2)}] * 2, {}, "more than one dict"),
        ({}, {"strict": True}, "also needs .'0.weight'"),
    ],
)
def test_functional_call_refuses(given, options, words):
    with pytest.raises(tg.InputError, match=words):
        functional_call(tied(), given, tg.ones(2), **options)
