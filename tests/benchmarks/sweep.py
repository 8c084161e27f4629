"""Every op record, function, method, layer, optimizer and loader, on a small and a large input.

Rows are sorted with our worst ratio first. Calls that give a tracked result include backward.
"""

import math
import sys

import numpy as np
import torch

import tinygrad_edu as tg
from tests.ops.records import RECORDS, leaves

from .timing import header, pretty, row, seconds

SIZES = {"small": (5, 7, 6), "large": (301, 413, 257)}
IMAGES = {"small": (3, 9, 7), "large": (45, 37, 41)}  # also for sequences: (batch, length, width)

# On x and y, which are (a, b), and labels, which has a whole number below b for each row.
EXPRESSIONS = """
    x + y; x - 2; 2 / y; x * y; x @ y.T; x ** 2; x ** 0.5; -x; x > y; (x > 0.5) & (y > 0.5)
    labels // 3; x.exp(); x.sigmoid(); x.rsqrt(); x.sign(); x.round(); x.erf()
    x.masked_fill(y > 0.5, 0); x.sum(1); x.mean(0); x.var(0); x.max(); x.min(0)[0]; x.argmax(1)
    x.argmax(0); x.norm(1, 1); x.sort()[0]; x.argsort(0); x.topk(3)[0]; x.median(1)[0]; x.cumprod(1)
    labels.unique(); (x > 0.5).sum(); (x > 0.5).any(1); (x > 0.5).nonzero()
    (x > 0.5).float().mean(); x.isnan(); lib.allclose(x, y); lib.equal(x, x); x.view(-1); x.t()
    x.t().contiguous(); x.unsqueeze(1); x[None].squeeze(); x.flatten(); x.flip(1); x.roll(1, 1)
    x.repeat_interleave(2, 0); x.diag(); x[1]; x[1, 2]; x[labels % 3]; x[lib.arange(len(x)), labels]
    x.index_select(1, labels); x.split(2, 1)[0]; x.chunk(3)[1]; lib.stack(x.unbind())
    lib.outer(x[0], y[0]); x[0].dot(y[0]); x.scatter(1, labels[:, None], 1.0); x.clone().mul_(y)
    x.clone().__setitem__(y > 0.5, 0); x.detach().clone().add_(1); x.detach().clone().zero_()
    x.detach().numpy(); x.tolist(); x.long(); x.shape; x.size(0); x[0, 0].item(); repr(x)
    lib.tensor(rows); lib.tensor(array); lib.eye(len(x)); lib.from_numpy(array); lib.zeros(x.shape)
    lib.ones_like(x); lib.arange(x.numel()); lib.linspace(0, 1, x.numel()); lib.rand(x.shape)
    lib.randn(x.shape); lib.randint(9, x.shape); lib.randperm(x.numel()); lib.bernoulli(x.detach())
    lib.multinomial(x, 1); lib.multinomial(x, 9, True); F.one_hot(labels); F.normalize(x)
    F.cosine_similarity(x, y); F.pad(x, (1, 2)); nn.init.kaiming_normal_(y.detach().clone())
    nn.Linear(*x.shape).bias; F.cross_entropy(x, labels, label_smoothing=0.1)
    F.cross_entropy(x, labels, y[0].detach()); nn.utils.rnn.pad_sequence([x, y[1:]])
    lib.func.grad(lambda v: v.sin().sum())(array_tensor); lib.vmap(lib.dot)(x, y)
    lib.distributions.Normal(x, y + 1).rsample(); lib.distributions.Normal(x, y + 1).log_prob(y)
    lib.distributions.Categorical(logits=x).log_prob(labels)
    lib.distributions.Categorical(logits=x).sample(); lib.distributions.Categorical(x).entropy()
    F.interpolate(x[None, None], scale_factor=2); F.interpolate(x[None, None], 9, mode="bilinear")
    nn.utils.rnn.pack_sequence([x, y[1:]]).data
"""
# A layer, and what it is called on.
LAYERS = """
    nn.Linear(b, a): x; nn.ReLU(): x; nn.Sigmoid(): x; nn.Tanh(): x; nn.GELU(): x; nn.SiLU(): x
    nn.ELU(): x; nn.LeakyReLU(): x; nn.Softplus(): x; nn.Softmax(1): x; nn.LogSoftmax(1): x
    nn.Dropout(0.2): x; nn.Flatten(): images; nn.Embedding(b, 48): labels; nn.LayerNorm(b): x
    nn.BatchNorm1d(b): x; nn.BatchNorm1d(b).eval(): x; nn.BatchNorm2d(3): images
    nn.Conv1d(n, 12, 3): sequences; nn.Conv2d(3, 12, 5, padding=2): images
    nn.Conv2d(3, 12, 3, stride=2): images; nn.ConvTranspose2d(3, 5, 4, 2): images
    nn.MaxPool2d(2): images; nn.MaxPool2d(3, 2): images; nn.AvgPool2d(2): images
    nn.AdaptiveAvgPool2d(1): images; nn.AdaptiveAvgPool2d((3, 4)): images
    nn.RNN(w, w, 2): sequences; nn.LSTM(w, w, bidirectional=True): sequences
    nn.GRU(w, w, batch_first=True): sequences; nn.RNNCell(b, a): x; nn.LSTMCell(b, a): x
    nn.GRUCell(b, a): x; nn.MultiheadAttention(w, 1): sequences, sequences, sequences
    nn.TransformerEncoderLayer(w, 1, 64): sequences; nn.MSELoss(): x, y; nn.L1Loss(): x, y
    nn.SmoothL1Loss(): x, y; nn.BCELoss(): x, y; nn.BCEWithLogitsLoss(): x, y
    nn.GroupNorm(1, 3): images; nn.SELU(): x
    nn.Conv2d(3, 5, 3, 1, 1, padding_mode='reflect'): images
    nn.TransformerDecoderLayer(w, 1, 64): sequences, sequences
    nn.NLLLoss(): x, labels; nn.CrossEntropyLoss(): x, labels
"""
OPTIMIZERS = "SGD(momentum=0.9) SGD() Adam() AdamW() RMSprop() Adagrad() Adadelta()"


def items(text):
    return [item.strip() for item in text.strip().replace("\n", ";").split(";")]


def names(lib, size):
    (a, b, _), (batch, n, w) = SIZES[size], IMAGES[size]
    lib.manual_seed(0)
    shapes = {"x": (a, b), "y": (a, b), "images": (batch, 3, n, w), "sequences": (batch, n, w)}
    found = {name: lib.rand(shape, requires_grad=True) for name, shape in shapes.items()}
    array = found["x"].detach().clone().numpy()
    found |= {"labels": lib.randint(b, (a,)), "array": array, "rows": array.tolist()}
    found |= {"array_tensor": lib.tensor(array), "a": a, "b": b, "n": n, "w": w}
    return found | {"lib": lib, "nn": lib.nn, "F": lib.nn.functional}


def with_backward(lib, call, inputs):
    def result():
        out = call()
        return out[0] if isinstance(out, tuple) else out

    first = result()
    if not getattr(first, "requires_grad", False) or first.is_leaf:
        return call
    seed = lib.ones(first.shape, dtype=first.dtype)

    def step():
        for leaf in inputs:
            leaf.grad = None
        out = result()
        out.backward(seed)
        return out

    return step


def of_record(name, lib, size):
    record = RECORDS[name]
    spatial = any(word in name for word in ("conv", "pool", "RNN", "LSTM", "GRU", "linalg"))
    inputs = leaves(lib, record.arrays((IMAGES if spatial else SIZES)[size], np.float32))
    return with_backward(lib, lambda: record.call(lib, *inputs), inputs)


def of_expression(source, lib, size):
    scope = names(lib, size)
    return with_backward(lib, eval(f"lambda: {source}", scope), [scope["x"], scope["y"]])


def of_layer(source, lib, size):
    scope, (construction, arguments) = names(lib, size), source.split(": ")
    layer, inputs = eval(construction, scope), eval(f"[{arguments}]", scope)
    return with_backward(lib, lambda: layer(*inputs), [*inputs, *layer.parameters()])


def of_optimizer(source, lib, size):
    scope = names(lib, size)
    weights = scope["weights"] = [scope["x"], scope["y"]]
    optimizer = eval("lib.optim." + source.replace("(", "(weights, "), scope)

    def step():
        for weight in weights:
            weight.grad = scope["array_tensor"].detach()
        optimizer.step()
        return weights[0]

    return step


def of_loader(kind, lib, size):
    scope = names(lib, size)
    pairs = lib.utils.data.TensorDataset(scope["array_tensor"], scope["labels"])
    data = {
        "TensorDataset": pairs,
        "Subset": lib.utils.data.Subset(pairs, range(len(pairs) - 1)),
        "list of tensors": [pairs[i] for i in range(len(pairs))],
        "list of arrays": list(zip(scope["array"], scope["labels"].tolist())),
    }[kind.removeprefix("DataLoader on ")]
    loader = lib.utils.data.DataLoader(data, batch_size=24, shuffle=True)
    return lambda: [x for x, _ in loader][-1]


LOADERS = ["TensorDataset", "Subset", "list of tensors", "list of arrays"]
CASES = [
    *[(of_record, name) for name, record in RECORDS.items() if record.public],
    *[(of_expression, source) for source in items(EXPRESSIONS)],
    *[(of_layer, source) for source in items(LAYERS)],
    *[(of_optimizer, source) for source in OPTIMIZERS.split()],
    *[(of_loader, f"DataLoader on {kind}") for kind in LOADERS],
]


def first_result(lib, call):
    lib.manual_seed(1)
    result = call()
    return result.detach().numpy().astype(float) if lib.is_tensor(result) else 0


if __name__ == "__main__":
    rows = []
    for build, title in CASES:
        if sys.argv[1:] and not any(word in title for word in sys.argv[1:]):
            continue
        for size in SIZES:
            calls = {lib: build(title, lib, size) for lib in (torch, tg)}
            expected, result = (first_result(*pair) for pair in calls.items())
            if "sort" not in title:  # PyTorch leaves the order of equal elements open
                np.testing.assert_allclose(result, expected, rtol=1e-3, atol=1e-3, err_msg=title)
            slow, fast = seconds(*calls.values(), rounds=5, turn=0.003)
            rows.append((slow / fast, f"`{title}`", size, pretty(slow), pretty(fast)))
    header("Call", "Size", "PyTorch", "tinygrad_edu", "Speed")
    for ratio, *cells in sorted(rows):
        row(*cells, f"{ratio:.2f}×")
    for size in SIZES:
        ratios = [ratio for ratio, _, which, *_ in rows if which == size]
        mean = math.exp(sum(map(math.log, ratios)) / len(ratios))
        print(f"\n{len(ratios)} {size} cases: geometric mean {mean:.2f}×, worst {min(ratios):.2f}×")
