"""nn.functional against PyTorch: values, dtypes, and first and second derivatives."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import tinygrad_edu as tg

# In each call, x and y are tracked scores of shape (4, 3), and p and q tracked probabilities.
ACTIVATIONS = """
    F.relu(x)
    F.relu(x * 1, inplace=True)
    F.leaky_relu(x)
    F.leaky_relu(x, 2.5)
    F.leaky_relu(x * 1, np.float64(0.2), inplace=True)
    F.elu(x)
    F.elu(x * 1, 0.3, True)
    F.elu(x * (x > 0))
    F.silu(x)
    F.silu(x * 1, inplace=True)
    F.gelu(x)
    F.gelu(x[0, 0])
    F.gelu(x.T, approximate="tanh")
    F.softplus(x)
    F.softplus(x * 20)
    F.softplus(x, beta=2, threshold=1)
    F.softplus(x, beta=-0.5)
    F.softplus(x).add_(1) * F.gelu(x).add_(1) * F.silu(x).add_(1)
    F.elu(x).add_(1) * F.leaky_relu(x).add_(1)
    F.softmax(x, dim=0)
    F.softmax(x)
    F.softmax(x[0])
    F.log_softmax(x.view(2, 2, 3))
    F.log_softmax(x.view(2, 2, 3, 1))
"""
OTHERS = """
    F.linear(x, y)
    F.linear(x, y, p[:, 0])
    F.linear(x[0], y, p[:, 0])
    F.linear(x.view(2, 2, 3), y, p[:, 0])
    F.linear(x, y[0])
    F.linear(x, y, p[:, :1])
    F.linear(x, y, p[0, :1])
    F.embedding(labels, x)
    F.embedding(labels[0], x).add_(1) * x
    F.embedding(labels.view(2, 2).int(), x, padding_idx=-2)
    F.one_hot(labels)
    F.one_hot(labels.view(2, 2), 5)
    F.normalize(x)
    F.normalize(x, p=1, dim=0)
    F.normalize(x, eps=2.5)
    F.cosine_similarity(x, y)
    F.cosine_similarity(x[:, None], y[None], dim=-1)
    F.cosine_similarity(x, y[:, :1])
    F.pad(x, (1, 2))
    F.pad(x, (1, -1, -2, 2), value=7.5)
    F.pad(x, (-3, 2))
    F.pad(labels, (0, 2), value=-100)
    F.pad(x[None], (2, 1, 1, 3), "reflect")
    F.pad(x[None], (-1, 2), "reflect")
    F.pad(x[None], (4, 1, -1, 3), "replicate")
    F.pad(x[None], (2, 1, 1, 3), "circular")
    F.pad(x[None], (-1, 2), "circular")
    F.dropout(x)
    F.dropout(x.T, 0.3)
    F.dropout(x * 1, 0.1, inplace=True)
    F.dropout(x, 1.0) + F.dropout(x, 0.0) + F.dropout(x, training=False) + F.dropout(x)
    F.dropout2d(x.view(2, 3, 2, 1))
    F.dropout2d(x.view(2, 3, 2), 0.4)
    nn.utils.rnn.pad_sequence([x[:2], y, p[:1]])
    nn.utils.rnn.pad_sequence([labels[:2], labels], True, -1, "left")
    F.mse_loss(x, y, size_average=False)
    F.l1_loss(x, y, reduce=False)
    F.nll_loss(x, labels, size_average=True, reduction="sum")
    F.kl_div(p.log(), q, reduction="batchmean")
"""
LOSSES = """
    F.mse_loss(x, y, **options)
    F.mse_loss(x[:1, 0], y[0, 0], **options)
    F.mse_loss(x, y[0, 0], **options)
    F.l1_loss(x, y, **options)
    F.huber_loss(x, y, delta=1.5, **options)
    F.smooth_l1_loss(x, y, **options)
    F.smooth_l1_loss(x, y, beta=2.0, **options)
    F.smooth_l1_loss(x, y, beta=0.0, **options)
    F.binary_cross_entropy(p, q.detach(), **options)
    F.binary_cross_entropy(p, q.detach(), weight, **options)
    F.binary_cross_entropy_with_logits(x, q, **options)
    F.binary_cross_entropy_with_logits(x, q, weight, **options)
    F.binary_cross_entropy_with_logits(x, q, weight, pos_weight=weight + 1, **options)
    F.kl_div(p.log(), q, **options)
    F.kl_div(p.log(), q[0].log(), log_target=True, **options)
    F.nll_loss(x, labels, **options)
    F.nll_loss(x, labels, weight, ignore_index=1, **options)
    F.nll_loss(x.view(2, 3, 2), labels.view(2, 2), **options)
    F.cross_entropy(x, labels, **options)
    F.cross_entropy(x, labels.byte(), **options)
    F.cross_entropy(x, labels, weight, **options)
    F.cross_entropy(x, labels, ignore_index=2, **options)
    F.cross_entropy(x, labels.masked_fill(labels == 0, -100), **options)
    F.cross_entropy(x, labels, label_smoothing=0.2, **options)
    F.cross_entropy(x, labels, weight, ignore_index=0, label_smoothing=0.2, **options)
    F.cross_entropy(x[0], labels[0], **options)
    F.cross_entropy(x[0], labels[0], weight, **options)
    F.cross_entropy(x.view(2, 3, 2), labels.view(2, 2), **options)
    F.cross_entropy(x.view(1, 3, 2, 2), labels.view(1, 2, 2), weight, ignore_index=1, **options)
    F.cross_entropy(x, q, **options)
    F.cross_entropy(x, q, weight, label_smoothing=0.1, **options)
    F.cross_entropy(x[0], q[0], **options)
    F.cross_entropy(x.view(2, 3, 2), q.view(2, 3, 2), weight, **options)
"""


def calls(table):
    return [line.strip() for line in table.strip().splitlines()]


def outcome(library, call, dtype, **options):
    random = np.random.default_rng(0)
    arrays = [*2 * random.normal(size=(2, 4, 3)), *random.uniform(0.1, 0.9, (2, 4, 3))]
    leaves = [library.tensor(array.astype(dtype), requires_grad=True) for array in arrays]
    names = dict(zip("xypq", leaves), F=library.nn.functional, nn=library.nn, np=np)
    names["labels"] = library.tensor([2, 0, 1, 2])
    names["weight"] = library.tensor(np.array([0.5, 2, 1], dtype))
    library.manual_seed(1)
    result = eval(call, names | {"options": options})
    found = [result.detach().numpy().copy()]
    if not result.requires_grad:
        return found
    result = result * library.tensor(random.normal(size=result.shape).astype(dtype))
    # The square gives every call a second derivative, and the leaves' sum gives each a gradient.
    total = (result + result * result).sum() + sum((leaf * leaf).sum() for leaf in leaves)
    plain = library.autograd.grad(total, leaves, retain_graph=True)
    first = library.autograd.grad(total, leaves, create_graph=True)
    second = library.autograd.grad(sum(grad.sin().sum() for grad in first), leaves)
    return found + [grad.detach().numpy() for grad in (*plain, *first, *second)]


def compare(call, **options):
    for dtype, count, tolerance in ((np.float64, None, 1e-7), (np.float32, 5, 1e-5)):
        ours, theirs = (outcome(library, call, dtype, **options) for library in (tg, torch))
        assert len(ours) == len(theirs)
        for found, expected in zip(ours[:count], theirs):
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            assert_allclose(found, expected, tolerance, tolerance, equal_nan=False)


@pytest.mark.filterwarnings("ignore:.*(Implicit dimension|dropout2d|size_average)")
@pytest.mark.parametrize("call", calls(ACTIVATIONS) + calls(OTHERS))
def test_function(call):
    compare(call)


@pytest.mark.filterwarnings("ignore:.*(Using a target size|batchmean)")
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("call", calls(LOSSES))
def test_loss(call, reduction):
    compare(call, reduction=reduction)


@pytest.mark.parametrize("norm_type", [2, 1, 3.5, "inf"])
@pytest.mark.parametrize("limit", [0.5, 100])
def test_clipping(norm_type, limit):
    def clipped(library):
        library.manual_seed(0)
        model = library.nn.Linear(3, 2)
        model(library.randn(5, 3)).square().sum().backward()
        norm = library.nn.utils.clip_grad_norm_(model.parameters(), limit, norm_type)
        library.nn.utils.clip_grad_value_(model.weight, limit / 4)
        return [each.numpy() for each in (norm, model.weight.grad, model.bias.grad)]

    for found, expected in zip(clipped(tg), clipped(torch)):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, rtol=1e-5)
