from xml.etree import ElementTree

import tinygrad_edu as tg
from tests.explanation.networks import AWKWARD_NAMES, awkwardly_named, xor


def groups(explanation, role):
    drawing = ElementTree.fromstring(explanation.svg())
    return [each for each in drawing if role in each.get("class", "").split()]


def test_each_node_has_its_value_and_gradient_and_each_input_an_arrow():
    net = xor()
    net.loss.backward()
    cards = {card[1].text: " ".join(card.itertext()) for card in groups(net.told, "node")}
    assert len(cards) == 12 and len(groups(net.told, "link")) == 11
    for tensor in (net.w2, net.w2.grad):
        assert all(f"{each:.4f}" in cards["w2"] for each in tensor.flatten().tolist())
    assert "gradient" not in cards["x"]


def test_names_stay_text():
    titles = {card[1].text for card in groups(awkwardly_named(), "node")}
    assert {*AWKWARD_NAMES[:3], "은닉층_출력 = σ(z1)"} <= titles


def test_an_op_with_very_many_inputs_is_folded_too():
    pieces = [tg.ones(1, requires_grad=True) for _ in range(500)]
    told = tg.explain(tg.stack(pieces).sum())
    assert len(groups(told, "node")) < 70
    assert len(groups(told, "fold")) == 1
