"""Modules against PyTorch's: signatures, printing, names, and weights from the same seed."""

import inspect
from collections import OrderedDict

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_edu as tg
from tests.parity.test_nn_functions import calls

LAYERS = """
    nn.Linear(3, 2)
    nn.Linear(3, 5, bias=False)
    nn.ReLU()
    nn.ReLU(True)
    nn.LeakyReLU(0.2, inplace=True)
    nn.ELU(0.5)
    nn.GELU()
    nn.GELU("tanh")
    nn.SiLU()
    nn.Softplus(2, 1)
    nn.Softmax(dim=1)
    nn.LogSoftmax(-1)
    nn.Sigmoid()
    nn.Tanh()
    nn.Dropout(0.25)
    nn.Dropout().eval()
    nn.Sequential(nn.Unflatten(1, (2, 2)), nn.Dropout2d())
    nn.Flatten()
    nn.Identity(3, unused=True)
    nn.Sequential(nn.Linear(3, 4), nn.Sequential(nn.Tanh(), nn.Linear(4, 1)), nn.ReLU())
    nn.Sequential(OrderedDict(first=nn.Linear(3, 4), second=nn.Tanh(), third=nn.ELU()))[1:]
    nn.Sequential(nn.ReLU()).append(nn.Tanh()).insert(0, nn.ELU()) + nn.Sequential(nn.SiLU())
    nn.Sequential(*[nn.Linear(3, 3)] * 2)
"""
OTHERS = """
    nn.Linear(3, 2, dtype=library.float64)
    nn.Linear(3, 2).double()
    nn.Embedding(5, 4)
    nn.Embedding(3, 2, padding_idx=-1)
    nn.Embedding.from_pretrained(library.rand(3, 2), padding_idx=0)
    nn.Sequential()
    nn.ModuleList()
    nn.ModuleList([nn.Linear(1, 2), nn.Linear(1, 2), nn.ReLU(), nn.Linear(1, 2)])
    nn.ModuleList(nn.Sequential(nn.Linear(2, 2), nn.ReLU()) for _ in range(4))[1:]
    nn.ModuleDict({"b": nn.Linear(1, 2), "a": nn.ReLU()})
    nn.ModuleDict([["b", nn.Linear(1, 2)], ["a", nn.ReLU()]])
    nn.ModuleList([nn.ParameterList([library.rand(2, 3), nn.Parameter(library.rand(1))])])
    nn.BCEWithLogitsLoss(library.rand(2), pos_weight=library.rand(2))
    nn.CrossEntropyLoss()
    nn.MSELoss(reduction="sum")
"""
LOSSES = """
    nn.MSELoss(reduction="sum")(x, p)
    nn.L1Loss(size_average=False)(x, p)
    nn.SmoothL1Loss(beta=0.5, reduce=False)(x, p)
    nn.HuberLoss("sum", 0.5)(x, p)
    nn.BCELoss(p[0], reduction="none")(x.sigmoid(), p)
    nn.BCEWithLogitsLoss(p[0], reduction="sum", pos_weight=p[1])(x, p)
    nn.NLLLoss(p[0], ignore_index=1, reduction="sum")(x, labels)
    nn.CrossEntropyLoss(p[0], ignore_index=1, reduction="sum", label_smoothing=0.3)(x, labels)
    nn.KLDivLoss(reduction="batchmean", log_target=True)(x, p)
"""
INITS = """
    uniform_(w, -2, 3)
    normal_(w, 1, 0.02)
    constant_(w, 0.3)
    zeros_(w)
    ones_(w)
    xavier_uniform_(w, calculate_gain("tanh"))
    xavier_normal_(w, gain=calculate_gain("leaky_relu"))
    kaiming_uniform_(w, a=5**0.5)
    kaiming_uniform_(w, nonlinearity="conv2d")
    kaiming_normal_(w)
    kaiming_normal_(w, mode="fan_out", nonlinearity="relu")
"""


def made(library, source, **names):
    library.manual_seed(3)
    return eval(source, {"nn": library.nn, "library": library, "OrderedDict": OrderedDict, **names})


def check_alike(ours, theirs):
    assert repr(ours) == repr(theirs)
    for listing in ("named_modules", "named_children", "named_parameters", "named_buffers"):
        assert list(dict(getattr(ours, listing)())) == list(dict(getattr(theirs, listing)()))
    assert [p.requires_grad for p in ours.parameters()] == [
        p.requires_grad for p in theirs.parameters()
    ]
    assert repr(ours.state_dict()) == repr(theirs.state_dict())
    for found, expected in zip(ours.state_dict().values(), theirs.state_dict().values()):
        assert_allclose(found.numpy(), expected.numpy(), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("source", calls(LAYERS) + calls(OTHERS))
def test_printing_names_and_initial_weights(source):
    check_alike(made(tg, source), made(torch, source))


@pytest.mark.parametrize("source", calls(LAYERS))
def test_layer_output(source):
    ours, theirs = (made(each, source)(each.randn(2, 4, 3)).detach() for each in (tg, torch))
    assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-6, strict=True)


@pytest.mark.filterwarnings("ignore:size_average")
@pytest.mark.parametrize("source", calls(LOSSES))
def test_loss_module(source):
    def loss(library):
        library.manual_seed(0)
        x, p, labels = library.randn(4, 3), library.rand(4, 3), library.tensor([0, 1, 2, 0])
        return made(library, source, x=x, p=p, labels=labels).numpy()

    assert_allclose(loss(tg), loss(torch), rtol=1e-5, strict=True)


@pytest.mark.parametrize("shape", [(2, 3), (4, 3, 2, 2)])
@pytest.mark.parametrize("source", calls(INITS))
def test_init(source, shape):
    ours, theirs = (
        made(each, source, w=each.nn.Parameter(each.empty(shape)), **vars(each.nn.init))
        for each in (tg, torch)
    )
    assert ours.is_leaf and ours.requires_grad
    assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), rtol=1e-5, atol=1e-6)


def test_dropout_masks_are_the_same_to_the_last_bit():
    source = "nn.Dropout(0.1)(library.rand(8, 5, 20).transpose(0, 2))"
    assert_array_equal(made(tg, source).numpy(), made(torch, source).numpy())


def test_members_are_listed_in_pytorchs_order():
    def model(library):
        nn = library.nn

        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.late = self.late_layer = None
                self.register_buffer("count", library.zeros(1))
                self.layer = nn.Linear(2, 2)
                self.scale = nn.Parameter(library.ones(2))
                self.register_buffer("mask", library.ones(2), persistent=False)
                self.register_buffer("nothing", None)
                self.again, self.tied = self.layer, self.layer.bias
                self.late, self.late_layer = nn.Parameter(library.ones(1)), nn.ReLU()
                self._modules["7"] = nn.Linear(1, 1)
                self.layer = nn.Linear(2, 3)

            def extra_repr(self):
                return "first line\nsecond line"

        library.manual_seed(0)
        return Model()

    ours, theirs = model(tg), model(torch)
    check_alike(ours, theirs)
    for state in (lambda model: model.state_dict(), lambda model: {"other": model.count}):
        results = [repr(each.load_state_dict(state(each), strict=False)) for each in (ours, theirs)]
        assert results[0] == results[1]


def signatures():
    for path in ("nn", "nn.functional", "nn.init", "nn.utils", "nn.utils.rnn"):
        ours, theirs = (eval(path, vars(library)) for library in (tg, torch))
        for name, value in vars(ours).items():
            other = getattr(theirs, name, None)
            if callable(value) and inspect.isfunction(getattr(other, "forward", other)):
                yield pytest.param(value, other, id=f"{path}.{name}")


@pytest.mark.parametrize(("ours", "theirs"), list(signatures()))
def test_arguments_have_pytorchs_order_and_defaults(ours, theirs):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [
            (each.name, getattr(each.default, "__name__", each.default))
            for each in parameters
            if each.kind is each.POSITIONAL_OR_KEYWORD and each.name != "_stacklevel"
        ]

    found, expected = positional(ours), positional(theirs)
    if expected:  # some of PyTorch's take only *args
        assert found == expected[: len(found)]
