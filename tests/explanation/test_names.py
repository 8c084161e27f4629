import gc
import io
import weakref

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn


def names_in(explanation):
    forward = explanation.steps().split("Backward pass")[0].split("\n\n")[1:-1]
    return [step.split("    [")[0].split(" = ")[0] for step in forward]


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(2, 2, bias=False)

    def forward(self, x):
        return self.fc1(x)


def test_variables_are_found_and_the_rest_get_letters():
    z1 = tg.ones(2, 2, requires_grad=True)
    loss = ((tg.ones(2, 2) @ z1).tanh() * tg.ones(2, requires_grad=True)).sum()
    assert names_in(tg.explain(loss)) == ["c1", "z1", "z2", "a1", "p1", "v1", "loss"]


def test_parameters_go_by_their_names_in_the_model_and_not_by_a_loop_variable():
    model = Net()
    for parameter in model.parameters():
        parameter.grad = None
    assert "fc1.weight" in names_in(tg.explain(model(tg.ones(2)).sum()))


def test_two_models_are_told_apart():
    generator, critic = Net(), nn.Sequential(nn.Tanh(), nn.Linear(2, 1))
    names = names_in(tg.explain(critic(generator(tg.ones(2)))))
    assert {"generator.fc1.weight", "critic[1].weight", "critic[1].bias"} <= set(names)


def test_lists_dicts_and_plain_objects_are_searched():
    class Neuron:
        def __init__(self):
            self.w = tg.ones(1, requires_grad=True)

    weights, table, neurons = [Neuron().w], {"b": Neuron().w}, [Neuron()]
    weights.append(weights)
    names = names_in(tg.explain(weights[0] * table["b"] * neurons[0].w))
    assert names == ["weights[0]", "table['b']", "v1", "neurons[0].w", "L"]


def test_the_callers_of_the_caller_are_searched_and_no_name_is_used_twice():
    def inner(given):
        h = given().cos()
        return tg.explain(h)

    w = tg.ones(1, requires_grad=True)
    h = w.sin()
    assert names_in(inner([h].pop)) == ["w", "v1", "h"]


def test_a_name_is_never_guessed_from_contents():
    twin, w = np.float32([[1, 2]]), tg.ones(2, requires_grad=True)
    assert names_in(tg.explain(twin.copy() @ w))[:2] == ["c1", "w"]


@pytest.mark.parametrize("convert", [lambda x: x, tg.tensor, tg.from_numpy, tg.as_tensor])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numpy_arrays_are_known_by_their_identity(convert, dtype):
    arrays, w = [np.ones((1, 2), dtype), np.ones((1, 2), dtype)], tg.ones(2, requires_grad=True)
    loss = convert(arrays[1]) @ w
    assert "arrays[1]" in names_in(tg.explain(loss))
    assert "X" in names_in(tg.explain(loss, names={"X": arrays[1]}))
    arrays[1][0] = 7
    assert "c1" in names_in(tg.explain(loss))


def test_an_array_of_labels_keeps_its_name_and_its_place():
    y, w = np.arange(3), tg.ones(3, 3, requires_grad=True)
    assert tg.explain(w[np.arange(3), y].sum()).formulas().startswith("∂L/∂w = one_hot(y, 3)")


def test_subscripts_are_spelled_out_on_a_plain_console(monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    text = str(tg.explain(tg.ones(2, requires_grad=True).norm()).formulas())
    assert text.startswith("dL/dp1 = p1 / ||p1||")


def test_data_without_a_name_goes_by_its_formula():
    x, w = tg.rand(3, 2), tg.ones(2, requires_grad=True)
    names = names_in(tg.explain((x[2] * w * (w > 0) * (1 - x)).sum()))
    assert {"x[2]", "[w > 0]", "(1 − x)"} <= set(names)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("when", ["never", "before", "after", "result"])
def test_an_origin_that_a_write_has_outdated_is_not_followed(when, shared):
    t, w = tg.rand(2), tg.ones(2, requires_grad=True)

    def write(tensor, now):
        if when == now:
            (tensor.numpy() if shared else tensor)[...] = 5
        return tensor

    first = w + t
    write(t, "before")
    loss = (first + w * write(1 - t, "result")).sum()
    write(t, "after")
    assert ("1 − t" in tg.explain(loss).formulas()) == (when == "never")


def test_data_keeps_its_name_when_it_is_promoted():
    x, w = tg.tensor([[0, 1]]), tg.ones(2, requires_grad=True)
    assert names_in(tg.explain(x @ w))[0] == "x"
    assert names_in(tg.explain(x @ w, names={"X": x}))[0] == "X"


def test_given_names_come_first():
    w = tg.ones(1, requires_grad=True)
    h = w.sin()
    assert names_in(tg.explain(h.cos(), names={"w": h})) == ["p1", "w", "L"]
    assert names_in(tg.explain(h, names={"a\nb": w})) == ["a\\nb", "h"]


def test_a_name_for_something_else_is_refused():
    w = tg.ones(1, requires_grad=True)
    with pytest.raises(tg.InputError, match="'h' is not in this loss's graph"):
        tg.explain(w.sin(), names={"h": w.cos()})
    with pytest.raises(TypeError, match="maps each name to a tensor"):
        tg.explain(w.sin(), names={w: "w"})


def test_the_search_runs_no_code_of_a_proxy_and_keeps_no_variable_alive():
    class Proxy:
        def __getattribute__(self, name):
            raise AssertionError(name)

    held = [Proxy(), Net()]
    model = weakref.ref(held[1])
    told = tg.explain(tg.ones(1, requires_grad=True).sin())
    held.clear()
    gc.collect()
    assert model() is None and names_in(told) == ["p1", "L"]
