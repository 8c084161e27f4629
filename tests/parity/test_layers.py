"""Convolution, pooling, normalisation, recurrence and attention, beside PyTorch's."""

import inspect
import itertools

import numpy as np
import pytest
import torch

import tinygrad_edu as tg

IMAGES, SIGNALS, SEQUENCES = (3, 4, 7, 6), (3, 4, 9), (5, 3, 4)
LAYERS = [
    ("Conv2d(4, 6, 3)", IMAGES),
    ("Conv2d(4, 6, 1, 2, bias=False)", IMAGES),
    ("Conv2d(4, 6, (3, 2), (2, 1), (1, 3), (1, 2), groups=2)", IMAGES),
    ("Conv2d(4, 4, (2, 3), padding='same', dilation=(1, 2), groups=4)", IMAGES),
    ("Conv2d(4, 2, 3, padding='valid')", IMAGES[1:]),
    ("Conv2d(4, 2, 5, padding=2)", (2, 4, 1, 2)),
    ("Conv2d(4, 2, 3)", (0, 4, 5, 5)),
    ("Conv1d(4, 5, 3, 2, 1)", SIGNALS),
    ("Conv1d(4, 5, 4, padding='same')", SIGNALS[1:]),
    *[
        (f"{start}, padding_mode={mode!r})", shape)
        for mode in ("reflect", "replicate", "circular")
        for start, shape in [
            ("Conv2d(4, 2, 3, 2, (1, 2), bias=False", IMAGES),
            ("Conv2d(4, 2, (2, 4), padding='same', dilation=(3, 1)", IMAGES[1:]),
            ("Conv1d(4, 2, 3, padding=2", SIGNALS),
            ("Conv1d(4, 2, 3, padding='valid'", SIGNALS),
        ]
    ],
    ("ConvTranspose2d(4, 3, 2, 2)", IMAGES),
    ("ConvTranspose2d(4, 6, 3, 2, 1, 1, 2, False, 2)", IMAGES[1:]),
    ("MaxPool2d(2)", IMAGES),
    ("MaxPool2d(3, 2, 1, ceil_mode=True)", IMAGES),
    ("MaxPool2d((2, 3), 1, (1, 0), 2)", IMAGES[1:]),
    ("MaxPool1d(2, ceil_mode=True)", SIGNALS),
    ("MaxPool1d(2, 3, 1)", SIGNALS[1:]),
    ("AvgPool2d(2)", IMAGES),
    ("AvgPool2d(3, 2, 1, ceil_mode=True)", IMAGES),
    ("AvgPool2d(3, 2, 1, True, False)", IMAGES[1:]),
    ("AvgPool2d(2, divisor_override=3)", IMAGES),
    ("AvgPool1d(4, 3, 2, count_include_pad=False)", SIGNALS),
    ("AdaptiveAvgPool2d(1)", IMAGES),
    ("AdaptiveAvgPool2d((None, 2))", IMAGES),
    ("AdaptiveAvgPool2d((3, 8))", IMAGES[1:]),
    ("BatchNorm1d(4)", (6, 4)),
    ("BatchNorm1d(4, momentum=None, affine=False)", SIGNALS),
    ("BatchNorm2d(4, 1e-3, 0.5, bias=False)", IMAGES),
    ("BatchNorm2d(4, track_running_stats=False)", IMAGES),
    ("BatchNorm1d(4)", (0, 4, 3)),
    ("LayerNorm(9)", SIGNALS),
    ("LayerNorm(9, bias=False)", (9,)),
    ("LayerNorm([7, 6], 1e-3, elementwise_affine=False)", IMAGES),
    ("GroupNorm(2, 4)", IMAGES),
    ("GroupNorm(4, 4, 1e-3, bias=False)", SIGNALS),
    ("GroupNorm(1, 4, affine=False)", (6, 4)),
    ("SELU()", SIGNALS),
    ("Sequential(Linear(9, 3), SELU(True))", SIGNALS),
    ("DataParallel(Linear(9, 3))", SIGNALS),
    *[
        (f"Upsample({target}{mode})", IMAGES)
        for target in (
            "1",
            "(10, 4)",
            "None, 2",
            "None, (1.7, 0.6)",
            "None, (1.1, 2.1)",
            "None, 1.1",
        )
        for mode in (
            "",
            ", mode='bilinear'",
            ", mode='bilinear', align_corners=True",
        )
    ],
    ("Upsample(scale_factor=2.5, mode='linear')", SIGNALS),
    ("Upsample(scale_factor=1.7, recompute_scale_factor=True)", IMAGES),
    ("Upsample(scale_factor=1.3)", SIGNALS),
    ("Upsample(3, mode='trilinear')", (2, *IMAGES)),
    ("RNN(4, 5, 2, 'relu', False, True)", SEQUENCES),
    *itertools.product(
        [
            f"{kind}(4, 5{options})"
            for kind in ("RNN", "GRU", "LSTM")
            for options in (
                "",
                ", bias=False, bidirectional=True",
                ", 3, batch_first=True, dropout=0.3, bidirectional=True",
                ", 2, dropout=0.5",
            )
        ],
        [SEQUENCES, (6, 4)],
    ),
    *itertools.product(
        ["RNNCell(4, 5)", "RNNCell(4, 5, False, 'relu')", "GRUCell(4, 5)", "LSTMCell(4, 5, False)"],
        [(3, 4), (4,)],
    ),
    ("TransformerEncoderLayer(4, 2, 8)", SEQUENCES),
    ("TransformerEncoderLayer(4, 2, 8, 0.2, 'gelu', batch_first=True)", SEQUENCES),
    ("TransformerEncoderLayer(4, 2, 8, batch_first=True, norm_first=True, bias=False)", SEQUENCES),
    ("TransformerEncoder(TransformerEncoderLayer(4, 1, 8), 2, LayerNorm(4), False)", (5, 4)),
]


def flattened(result):
    if isinstance(result, tuple | list):
        return [tensor for part in result for tensor in flattened(part)]
    return [] if result is None else [result]


def with_gradients(lib, result, leaves):
    outputs = flattened(result)
    loss = sum((each * lib.randn(each.shape)).sum() for each in outputs)
    return [*outputs, *lib.autograd.grad(loss, leaves)]


def assert_same(program):
    found = []
    for lib in (tg, torch):
        lib.manual_seed(0)
        found.append([each.detach().numpy() for each in program(lib)])
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=2e-5, strict=True)


def make(lib, source):
    return eval(source, dict(vars(lib.nn)))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("source", "shape"), LAYERS, ids=str)
def test_training_and_then_evaluating(source, shape):
    ours, theirs = make(tg, source), make(torch, source)
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())

    def program(lib):
        layer = make(lib, source)
        for training in (True, True, False):
            x = lib.randn(shape, requires_grad=True)
            yield from with_gradients(lib, layer.train(training)(x), [x, *layer.parameters()])
            for parameter in layer.parameters():
                parameter.data += lib.randn(parameter.shape) / 10
        yield from layer.state_dict().values()

    assert_same(program)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell"])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_given_state(kind, batch):
    cell = kind.endswith("Cell")

    def program(lib):
        layer = make(lib, f"{kind}(4, 5)" if cell else f"{kind}(4, 5, 2, bidirectional=True)")
        x = lib.randn((*batch, 4) if cell else (6, *batch, 4))
        shape = (*batch, 5) if cell else (4, *batch, 5)
        state = [lib.randn(shape, requires_grad=True) for _ in range(1 + ("LSTM" in kind))]
        result = layer(x, tuple(state) if "LSTM" in kind else state[0])
        return with_gradients(lib, result, [*state, *layer.parameters()])

    assert_same(program)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("options", ["", "2, dropout=0.3, bidirectional=True"])
@pytest.mark.parametrize("lengths", [[5, 3, 3, 1], [2, 6, 1, 6, 4], [3, 3], [1]], ids=str)
@pytest.mark.parametrize("batch_first", [False, True])
def test_packed_sequences(kind, options, lengths, batch_first):
    def program(lib):
        rnn, layer = lib.nn.utils.rnn, make(lib, f"{kind}(4, 5, {options})")
        x = lib.randn(*(len(lengths), 6)[:: 1 if batch_first else -1], 4, requires_grad=True)
        packed = rnn.pack_padded_sequence(x, lengths, batch_first, lengths[0] == max(lengths))
        yield from flattened(packed)
        yield from flattened(layer(packed))
        shape = (4 if options else 1, len(lengths), 5)
        state = [lib.randn(shape, requires_grad=True) for _ in range(1 + (kind == "LSTM"))]
        out, last = layer(packed, tuple(state) if kind == "LSTM" else state[0])
        padded, counts = rnn.pad_packed_sequence(out, batch_first, -1.0, 7)
        yield counts
        result = lib.nn.functional.dropout(padded), last
        yield from with_gradients(lib, result, [x, *state, *layer.parameters()])

    assert_same(program)


def test_packing_a_list_of_words():
    def program(lib):
        rnn = lib.nn.utils.rnn
        packed = rnn.pack_sequence([lib.arange(n) + n for n in (2, 4, 1)], enforce_sorted=False)
        by_hand = rnn.PackedSequence(2 * packed.data, packed.batch_sizes, packed.sorted_indices)
        return *packed.to("cpu"), *rnn.pad_packed_sequence(by_hand, padding_value=9)

    assert_same(program)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize(
    "options", ["", "0.2, 'gelu', batch_first=True", "norm_first=True, bias=False"]
)
@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize("masked", [False, True])
def test_the_whole_transformer(options, batch, masked):
    source = f"Transformer(4, 2, 2, 2, 8, {options})"
    assert repr(make(tg, source)) == repr(make(torch, source))

    def program(lib):
        model = make(lib, source)
        shapes = [(*batch, n, 4) if model.batch_first else (n, *batch, 4) for n in (5, 2)]
        src, tgt = (lib.randn(shape, requires_grad=True) for shape in shapes)
        masks = {
            "src_mask": lib.eye(5).bool(),
            "tgt_mask": model.generate_square_subsequent_mask(2),
            "memory_mask": lib.eye(2, 5).bool(),
            "src_key_padding_mask": (lib.arange(5) == 4).expand(*batch, 5),
            "tgt_key_padding_mask": lib.randn(*batch, 2),
            "memory_key_padding_mask": (lib.arange(5) == 3).expand(*batch, 5),
        }
        out = model(src, tgt, **masks if masked else {})
        return with_gradients(lib, out, [src, tgt, *model.parameters()])

    assert_same(program)


def arguments(function):
    """Each one's name, kind and default. A default that is a function counts by its name."""
    return [
        (each.name, each.kind, getattr(each.default, "__name__", each.default))
        for each in inspect.signature(function).parameters.values()
        if each.name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


CLASSES = [name for name, value in vars(tg.nn).items() if isinstance(value, type)]
RECURRENT = ["RNN", "GRU", "LSTM"]  # PyTorch's take *args and **kwargs, and pass them to RNNBase


@pytest.mark.parametrize("name", [name for name in CLASSES if name not in RECURRENT])
def test_a_constructor_has_pytorchs_arguments_and_defaults(name):
    assert arguments(getattr(tg.nn, name).__init__) == arguments(getattr(torch.nn, name).__init__)


@pytest.mark.parametrize("name", RECURRENT)
def test_a_recurrent_layer_takes_pytorchs_defaults(name):
    expected = arguments(torch.nn.RNNBase)[1:]  # without its mode
    assert arguments(tg.nn.LSTM) == expected
    layer = getattr(tg.nn, name)(2, 3, **{key: default for key, _, default in expected[2:]})
    assert repr(layer) == f"{name}(2, 3)"


@pytest.mark.parametrize("layout", ["time first", "batch first", "no batch"])
@pytest.mark.parametrize("masks", ["none", "bools", "floats", "causal"])
@pytest.mark.parametrize("weights", ["none", "mean", "each"])
def test_multihead_attention(layout, masks, weights):
    def program(lib):
        layer = lib.nn.MultiheadAttention(6, 2, 0.2, batch_first=layout == "batch first")
        shape = {"time first": (-1, 3, 6), "batch first": (3, -1, 6), "no batch": (-1, 6)}[layout]
        batch = () if layout == "no batch" else (3,)
        q, k, v = (lib.randn(n, *batch, 6).view(shape).requires_grad_() for n in (4, 5, 5))
        future = lib.ones(4, 5).triu(1).bool()
        padding = (lib.arange(5) == 2).expand(*batch, 5)
        options = {
            "none": {},
            "bools": {"attn_mask": future, "key_padding_mask": padding},
            "floats": {"attn_mask": lib.randn(6 if batch else 2, 4, 5)},
            "causal": {"attn_mask": future, "is_causal": True},
        }[masks]
        options |= {"need_weights": weights != "none", "average_attn_weights": weights == "mean"}
        return with_gradients(lib, layer(q, k, v, **options), [q, k, v, *layer.parameters()])

    assert_same(program)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "is_causal=True, scale=0.3",
        "dropout_p=0.4",
        "attn_mask=randn(2, 1, 4, 5)",
        "attn_mask=ones(4, 5).tril(-1).bool()",  # the first query sees nothing
        "enable_gqa=True",
    ],
)
def test_scaled_dot_product_attention(options):
    def program(lib):
        heads = 2 if "gqa" in options else 4
        shapes = (2, 4, 4, 3), (2, heads, 5, 3), (2, heads, 5, 3)
        inputs = [lib.randn(shape, requires_grad=True) for shape in shapes]
        keywords = eval(f"dict({options})", dict(vars(lib)))
        out = lib.nn.functional.scaled_dot_product_attention(*inputs, **keywords)
        return with_gradients(lib, out, inputs)

    assert_same(program)


@pytest.mark.parametrize("source", ["MaxPool2d(2)", "MaxPool2d(3, 1, 1)"])
def test_ties_infinities_and_nan_in_max_pooling(source):
    def program(lib):
        x = lib.randint(0, 2, (2, 3, 6, 6)).float()
        x[0, 0], x[1, 1, 2, 3] = -np.inf, np.nan
        out = make(lib, source)(x.requires_grad_())
        return out, *lib.autograd.grad(out, x, lib.randn(out.shape))

    assert_same(program)


def test_dropout_after_our_own_layouts_draws_the_same_masks():
    def program(lib):
        layers = "Conv2d(4, 3, 3), Dropout(), BatchNorm2d(3), ReLU(True), MaxPool2d(2), Dropout()"
        model = make(lib, f"Sequential({layers}, Flatten(), Dropout())")
        yield model(lib.randn(IMAGES))
        for kind in ("RNN", "GRU", "LSTM"):
            output, _ = make(lib, f"{kind}(4, 5, batch_first=True)")(lib.randn(SEQUENCES))
            yield lib.nn.functional.dropout(output)
            yield lib.nn.functional.dropout(output[:, -1])

    assert_same(program)
