"""An XOR network, broken in each way that the report knows, and healthy ones that resemble it."""

import re

import pytest

import tinygrad_edu as tg
from tests.explanation.networks import INPUTS, TARGETS, xor
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

x, t = tg.tensor(INPUTS), tg.tensor(TARGETS)


def causes(loss):
    return re.findall(r"^\* (.*?):", tg.explain(loss).health(), re.MULTILINE)


def network(activation=nn.Sigmoid, output=nn.Sigmoid):
    return nn.Sequential(nn.Linear(2, 8), activation(), nn.Linear(8, 1), output())


def test_no_activation():
    model = network(nn.Identity)
    report = tg.explain(F.mse_loss(model(x), t)).health()
    assert "two layers: model[0].weight feeds model[2].weight" in " ".join(report.split())
    w1, b1, w2 = (tg.randn(shape, requires_grad=True) for shape in [(3, 2), (3,), (3, 1)])
    assert causes(F.mse_loss((x @ w1.T + b1) @ w2, t)) == ["No activation between two layers"]


@pytest.mark.parametrize("value", [0.0, 0.5])
def test_equal_weights(value):
    model = network()
    for parameter in model.parameters():
        nn.init.constant_(parameter, value)
    assert causes(F.mse_loss(model(x), t)) == ["Equal weights"]
    w1, w2 = (tg.full(shape, value, requires_grad=True) for shape in [(2, 3), (3, 1)])
    assert causes(F.mse_loss((x @ w1).sigmoid() @ w2, t)) == ["Equal weights"]


def test_a_classifier_may_start_from_zeros():
    w = tg.zeros(2, 2, requires_grad=True)
    assert causes(F.cross_entropy(x @ w, tg.tensor([0, 1, 1, 1]))) == []


def test_dead_relus():
    model = network(nn.ReLU)
    nn.init.constant_(model[0].bias, -5)
    loss = F.mse_loss(model(x), t)
    assert causes(loss) == ["Dead ReLUs"]
    assert re.search(r"a1 +relu +8 +100% +100%", tg.explain(loss).health())


def test_units_are_counted_in_columns_too():
    w = tg.tensor([[-1.0, -1.0], [1.0, 2.0], [2.0, 1.0]], requires_grad=True)
    assert re.search(r"a1 +relu +3 +33% +50%", tg.explain((w @ x.T).relu().sum()).health())


@pytest.mark.parametrize("activation", [nn.Sigmoid, nn.Tanh])
def test_saturated_units(activation):
    model = network(activation)
    nn.init.normal_(model[0].weight, std=100)
    assert causes(F.mse_loss(model(x), t)) == ["Saturated units"]


@pytest.mark.parametrize(("rate", "verdict"), [(1e-6, "small"), (1e4, "large")])
def test_learning_rate(rate, verdict):
    model = network()
    optimizer = tg.optim.SGD(model.parameters(), lr=rate)
    assert causes(F.mse_loss(model(x), t)) == [f"Learning rate too {verdict}"]
    optimizer.param_groups[0]["lr"] = 1
    assert causes(F.mse_loss(model(x), t)) == []


def test_a_column_against_a_vector():
    assert causes(((network()(x) - t.flatten()) ** 2).mean()) == ["Broadcast by accident"]


def test_softmax_over_one_column():
    model = network(output=lambda: nn.Softmax(dim=1))
    assert causes(F.mse_loss(model(x), t)) == ["Softmax over one column"]


def test_a_detached_layer():
    model = network()
    loss = F.mse_loss(model[2:](model[:2](x).detach()), t)
    assert causes(loss) == ["Detached or unused"]
    assert "does not reach model[0].weight, model[0].bias" in tg.explain(loss).health()
    model[0].requires_grad_(False)
    assert causes(F.mse_loss(model(x), t)) == []


def test_the_parameters_of_another_model_are_mentioned_but_not_blamed():
    generator, critic = nn.Linear(2, 2), network()
    loss = F.mse_loss(critic(generator(x).detach()), t)
    assert causes(loss) == []
    assert "does not reach generator.weight" in tg.explain(loss).health()


def test_a_loss_that_is_not_finite():
    assert causes((network()(x) - 2).log().mean()) == ["Not finite"]


def test_the_table_has_each_gradient_beside_its_parameter():
    net = xor()
    net.loss.backward()
    size, slope = net.w1.norm().item(), net.w1.grad.norm().item()
    row = ["w1", "(3,", "3)", f"{size:.3g}", f"{slope:.3g}", f"{slope / size:.3g}"]
    assert row in [line.split() for line in net.told.health().splitlines()]


def test_after_backward_it_does_not_claim_a_clean_bill():
    net = xor()
    net.loss.backward()
    assert "No known cause" not in tg.explain(net.loss).health()


@pytest.mark.parametrize("criterion", [F.mse_loss, F.binary_cross_entropy])
@pytest.mark.parametrize("activation", [nn.Sigmoid, nn.Tanh, nn.ReLU])
def test_a_healthy_network_raises_no_alarm_from_start_to_convergence(activation, criterion):
    model = network(activation)
    optimizer = tg.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
    for step in range(2001):
        loss = criterion(model(x), t)
        if step in (0, 10, 30, 100, 300, 2000):
            assert causes(loss) == []
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.002


def test_a_confident_classifier_with_a_few_mistakes_is_not_saturated():
    points, w = tg.randn(200, 1), tg.full((1, 1), 20.0, requires_grad=True)
    labels = (points + 0.2 * tg.randn(200, 1) > 0).float()
    loss = F.binary_cross_entropy((points @ w).sigmoid(), labels)
    assert loss > 0.1 and causes(loss) == []


def test_both_layers_of_a_recurrent_cell_are_examined():
    cell = nn.RNNCell(2, 3)
    assert causes(F.mse_loss(cell(x, cell(x)).sum(1, keepdim=True), t)) == []
    for parameter in cell.parameters():
        nn.init.constant_(parameter, 0.1)
    report = tg.explain(F.mse_loss(cell(x, cell(x)).sum(1, keepdim=True), t)).health()
    assert re.findall(r"units of (\S+) have", report) == ["cell.weight_ih", "cell.weight_hh"]


@pytest.mark.parametrize("name", ["softmax", "linear", "linear_pair", "relu", "cast"])
def test_a_users_op_may_have_the_name_of_a_built_in_one(name):
    def function(scale, x):
        return scale * x

    function.__name__ = name
    op = tg.op(function)
    op.grad("x")(lambda grad, scale: grad * scale)
    w = tg.randn(2, 1, requires_grad=True)
    assert causes(F.mse_loss(x @ op(2.0, w), t)) == []
