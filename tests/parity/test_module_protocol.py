"""Subclasses and hooks are called when PyTorch calls them, and with the same values."""

import inspect

import numpy as np
import pytest
import torch

import tinygrad_edu as tg

pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook is firing")


def is_module(kind):
    return isinstance(kind, type) and issubclass(kind, tg.nn.Module)


def example(lib, name):
    """An instance, with 2 for each size that it needs."""
    kind = getattr(lib.nn, name)
    if name in ("TransformerEncoder", "TransformerDecoder", "DataParallel"):
        layer = example(lib, "TransformerEncoderLayer")
        return kind(layer) if name == "DataParallel" else kind(layer, 1)
    every = inspect.signature(getattr(tg.nn, name).__init__).parameters.values()
    needed = [x for x in every if x.default is x.empty and x.kind is x.POSITIONAL_OR_KEYWORD][1:]
    sizes = [(2,) if x.name == "unflattened_size" else 2 for x in needed]
    return kind(2, 2, 1, 1, 2) if name == "Transformer" else kind(*sizes)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("name", [name for name, _ in inspect.getmembers(tg.nn, is_module)])
def test_every_private_name_is_pytorchs_or_has_our_prefix(name):
    ours, theirs = example(tg, name), example(torch, name)
    ours.register_buffer("buffer", None)
    ours.register_forward_hook(print)
    private = {each for each in {*dir(ours)} - {*dir(theirs)} if each.startswith("_")}
    assert not {x for x in private if not x.startswith(("_tinygrad_", "__", "_abc_", "_Mutable"))}


@pytest.mark.parametrize("name", ["Module", "save", "load"])
def test_keywords_have_pytorchs_defaults(name):
    def defaults(function):
        parameters = inspect.signature(function).parameters.values()
        return {each.name: each.default for each in parameters if each.default is not each.empty}

    ours, theirs = (each.nn.Module if name == "Module" else each for each in (tg, torch))
    for method in dir(ours) if name == "Module" else [name]:
        if inspect.isfunction(other := getattr(theirs, method, None)):
            found, expected = defaults(getattr(ours, method)), defaults(other)
            assert expected.keys() <= found.keys(), method
            assert all(found[key] == expected[key] for key in expected if "pickle" not in key)


# A class, some lines that use `m`, and the overrides that those must go through.
OVERRIDES = [
    ("Module", "parent.state_dict()", "state_dict _save_to_state_dict"),
    ("Module", "parent.load_state_dict({})", "_load_from_state_dict"),
    ("Module", "parent.double()", "_apply children named_children"),
    ("Module", "m.float(); m.half(); m.cpu()", "_apply"),
    ("Module", "parent.eval()", "train children"),
    ("Module", "parent.apply(id)", "apply children"),
    ("Module", "parent.zero_grad()", "named_modules"),
    ("Module", "m.zero_grad()", "parameters named_parameters"),
    ("Module", "m.requires_grad_()", "parameters named_parameters"),
    ("Module", "list(m.buffers())", "named_buffers"),
    ("Module", "repr(parent)", "_get_name extra_repr"),
    ("Module", "m.w = nn.Parameter(library.ones(1))", "register_parameter"),
    ("Sequential", "m.__init__(nn.ReLU())", "add_module"),
    ("Sequential", "m.extend([nn.ReLU()])", "append add_module"),
    ("Sequential", "m(1)", "__iter__"),
    ("Sequential", "m.append(nn.ReLU()); m.pop(0)", "__getitem__ __delitem__"),
    ("ModuleList", "m.__init__([nn.ReLU()])", "extend add_module"),
    ("ModuleList", "m += [nn.ReLU()]", "extend"),
    ("ModuleList", "m.append(nn.ReLU())", "add_module"),
    ("ParameterList", "m += [library.ones(1)]", "extend append register_parameter"),
    ("ModuleDict", "m.__init__({'a': nn.ReLU()})", "update __setitem__ add_module"),
]


@pytest.mark.parametrize(("name", "lines", "expected"), OVERRIDES)
def test_overrides_are_called(name, lines, expected):
    def called(library):
        base, seen = getattr(library.nn, name), set()

        def noting(method):
            return lambda *a, **k: seen.add(method) or getattr(base, method)(*a, **k)

        watched = [*expected.split(), "to", "load_state_dict", "append", "extend"]
        m = type("Subclass", (base,), {x: noting(x) for x in watched if hasattr(base, x)})()
        parent = library.nn.Sequential(m)
        seen.clear()
        exec(lines, {"m": m, "parent": parent, "nn": library.nn, "library": library})
        return seen

    assert called(tg) == called(torch) >= {*expected.split()}


def test_forward_hooks_and_their_options():
    def run(library):
        layer, seen = library.nn.Identity(), []
        layer.forward = lambda x, by=1: x / by
        layer.register_forward_pre_hook(
            lambda _, args, kwargs: (args, {"by": 2 * kwargs["by"]}), with_kwargs=True
        )
        layer.register_forward_pre_hook(lambda _, args: args[0] + 1, prepend=True)
        layer.register_forward_hook(lambda _, *rest: seen.append(rest), with_kwargs=True)
        layer.register_forward_hook(lambda _, *rest: seen.append(rest), always_call=True)
        layer.register_forward_hook(lambda _, args, output: -output, prepend=True)
        seen.append(layer(3, by=4))
        with pytest.raises(ZeroDivisionError):
            layer(3, by=0)
        return seen

    assert run(tg) == run(torch)


def plain(values):
    return [x if x is None else np.round(x.tolist(), 10).tolist() for x in values]


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("tracked", [True, False])
def test_backward_hooks_see_and_replace_the_same_gradients(tracked, order):
    def run(library):
        class Several(library.nn.Module):
            def forward(self, x, text, constant, unused, *, scale):
                return (x * scale).tanh() * constant, text, x * scale

        def note(module, *grads):
            seen.append([type(module).__name__, *map(plain, grads)])

        def doubled(module, grads, *_):
            return tuple(x if x is None else 2 * x for x in grads)

        seen, first, second = [], library.nn.Tanh(), Several()
        for layer in (first, second):
            layer.register_full_backward_hook(note)
            layer.register_full_backward_hook(doubled, prepend=True)
            layer.register_full_backward_pre_hook(note)
            layer.register_full_backward_pre_hook(doubled)
        x, scale, unused = (
            library.tensor([0.3, -0.7], dtype=library.float64, requires_grad=flag)
            for flag in (tracked, True, tracked)
        )
        y, _, _ = second(first(first(x)), "text", library.ones(2), unused, scale=scale)
        if order == 2:
            (y,) = library.autograd.grad(y.sum(), x if tracked else scale, create_graph=True)
        y.square().sum().backward()
        return seen, plain([x.grad, scale.grad, unused.grad])

    assert run(tg) == run(torch)
