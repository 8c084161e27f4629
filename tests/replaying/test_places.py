"""Wherever a program keeps what a step reads, a change there is followed at the very next call."""

import sys
from types import ModuleType

import pytest

import tinygrad_edu as tg
from tests.replaying.support import both_ways, compare, replays, state_of
from tinygrad_edu import nn, optim

PROGRAM = """
from collections import OrderedDict, namedtuple
from types import MappingProxyType
import tinygrad_edu as tg
from tinygrad_edu import nn
import my_package
K, layer, given = 1.0, nn.Linear(2, 2), None
{}
def step(x, given):
    return {}
"""
SETTING = "my_package.config.k = 2.0"
CASES = {
    "a module in a package": ("", "x * my_package.config.k", SETTING),
    "a module as an argument": ("given = my_package.config", "x * given.k", SETTING),
    "a new setting": ("", "x * getattr(my_package, 'k', 1)", "my_package.k = 2"),
    "a late import": ("def f():\n from my_config import k\n return k", "x * f()", SETTING),
    "a function's attribute": ("def f(): return f.k\nf.k = 1", "x * f()", "f.k = 2"),
    "reloaded code": ("def f(): return 1", "x * f()", "f.__code__ = (lambda: 2).__code__"),
    "a wrapper": (
        "import functools\n@functools.wraps(tg.tanh)\ndef f(x): return x * K", "f(x)", "K = 2",
    ),
    "a dict's method": ("d = dict(k=1)\nget = d.get", "x * get('k')", "d['k'] = 2"),
    "a default": ("def f(k=1): return k", "x * f()", "f.__defaults__ = (2,)"),
    "a dict with dots": (
        "class D(dict): __getattr__ = dict.__getitem__\nd = D(k=1)", "x * d.k", "d['k'] = 2",
    ),
    "a dict's attribute": ("class D(dict): k = 1\nd = D()", "x * d.k", "d.k = 2"),
    "a tuple's method": (
        "class T(namedtuple('T', 'a')):\n def f(self): return K\nt = T(1)", "x * t.f()", "K = 2",
    ),
    "a read-only dict": ("d = dict(k=1)\nv = MappingProxyType(d)", "x * v['k']", "d['k'] = 2"),
    "an OrderedDict argument": ("given = OrderedDict(k=1)", "x * given['k']", "given['k'] = 2"),
    "an argument's order": (
        "given = dict(a=1, b=2)", "x * tg.tensor([*given.values()])", "given = dict(b=2, a=1)",
    ),
    "an override": (
        "class T(nn.Tanh): pass\nt = T()", "t(x)", "T.forward = lambda self, x: x * 2",
    ),
    "a static call": (
        "class A:\n @staticmethod\n def __call__(): return K\na = A()", "x * a()", "K = 2",
    ),
    "a tensor's attribute": ("layer.bias.k = 1", "x * layer.bias.k", "layer.bias.k = 2"),
    "a removed hook": (
        "h = layer.register_forward_hook(lambda m, x, y: y * 2)", "layer(x)", "h.remove()",
    ),
    "a second hook": (
        "f = lambda m, x, y: y * 2\nlayer.register_forward_hook(f)",
        "layer(x)",
        "layer.register_forward_hook(f)",
    ),
    "a listed buffer": (
        "layer.register_buffer('kept', tg.ones(2))",
        "x * sum(layer.buffers())",
        "layer.kept = tg.rand(2)",
    ),
}  # fmt: skip


@both_ways
@pytest.mark.parametrize("name", CASES)
def test_a_change_is_followed(name, native, monkeypatch):
    setup, result, change = CASES[name]

    def story(wrap):
        modules = [ModuleType(each) for each in ("my_program", "my_package", "my_config")]
        for module in modules:
            monkeypatch.setitem(sys.modules, module.__name__, module)
        space, modules[1].config, modules[2].k = vars(modules[0]), modules[2], 1.0
        exec(PROGRAM.format(setup, result), space)
        step, seen = wrap(space["step"]), []
        for call in range(7):
            exec(change if call == 5 else "", space)
            seen.append(step(tg.randn(2), space["given"]))
        return seen

    assert replays(*compare(story, native)) > 0


def trained(wrap, between, make_optimizer):
    model = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.2))
    optimizer = make_optimizer(model.parameters())

    @wrap
    def step(x):
        model.train()
        optimizer.zero_grad()
        model(x).square().sum().backward()
        optimizer.step()

    for _ in range(6):
        for _ in range(5):
            step(tg.randn(3, 2))
        between(model, optimizer)
    return state_of(model, optimizer)


@pytest.mark.parametrize(
    "between",
    [
        lambda model, optimizer: model.eval(),
        lambda model, optimizer: optimizer.state.clear(),
        lambda model, optimizer: optimizer.param_groups[0].update(momentum=0),
    ],
)
def test_what_happens_between_epochs_is_followed_and_not_refused(between):
    steps = compare(lambda wrap: trained(wrap, between, lambda p: optim.SGD(p, 0.01, 0.5)))
    assert replays(*steps) > 2


@both_ways
def test_a_returned_view_of_a_weight_keeps_its_numbers_at_every_call(native):
    w = tg.zeros(1)
    step = tg.replay(lambda: w.add_(1).detach(), native=native)
    assert tg.cat([step() for _ in range(6)]).tolist() == [1, 2, 3, 4, 5, 6]
