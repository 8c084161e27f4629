"""Where autograd engines go wrong: modules, optimizers, layers and losses."""

import copy
import math
import pickle
import threading

import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tests.cases.support import (
    LN2,
    check,
    leaf,
    no_numpy_warnings,
)
from tinygrad_edu import nn


def tied_pair():
    """Two 1x1 layers with one shared weight w = 3, so the model is w * w * x."""
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False))
    model[0].weight = model[1].weight = nn.Parameter(tg.tensor([[3.0]]))
    return model


def test_shared_parameter_is_updated_once():
    """A tied weight is listed once, gets both contributions and takes a single step."""
    model = tied_pair()
    assert len(list(model.parameters())) == 1
    optimizer = tg.optim.SGD(model.parameters(), lr=0.25)
    model(tg.ones(1, 1)).sum().backward()
    optimizer.step()
    check(model[0].weight.grad, [[6]])
    check(model[1].weight, [[1.5]])


def test_deepcopy_and_pickle_give_independent_trainable_models():
    """A copy of a used model keeps its weight tying and trains without touching the original."""
    for duplicate in (copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))):
        original = tied_pair()
        original(tg.ones(1, 1)).sum().backward()
        twin = duplicate(original)
        assert twin[0].weight is twin[1].weight
        assert isinstance(twin[0].weight, nn.Parameter)
        optimizer = tg.optim.SGD(twin.parameters(), lr=0.25)
        optimizer.zero_grad()
        twin(tg.tensor([[2.0]])).sum().backward()
        optimizer.step()
        check(twin[0].weight, [[0]])
        check(original[0].weight, [[3]])
        check(original[0].weight.grad, [[6]])


def test_no_grad_belongs_to_one_thread():
    """no_grad in this thread does not switch recording off in another."""
    x = leaf(1.0)
    seen = []
    with tg.no_grad():
        worker = threading.Thread(target=lambda: seen.append((2 * x).requires_grad))
        worker.start()
        worker.join()
        seen.append((2 * x).requires_grad)
    assert seen == [True, False]


def test_sgd_state_is_separate_from_the_gradient():
    """Momentum survives zeroing .grad in place, and weight decay leaves .grad unchanged."""
    w = leaf([0.0])
    optimizer = tg.optim.SGD([w], lr=1.0, momentum=0.5)
    for _ in range(3):
        w.sum().backward()
        optimizer.step()
        w.grad.zero_()
    check(w, [-(1 + 1.5 + 1.75)])
    v = leaf([4.0])
    v.sum().backward()
    tg.optim.SGD([v], lr=1.0, weight_decay=0.5).step()
    check(v, [1])
    check(v.grad, [1])


def test_optimizer_state_moves_to_new_parameters():
    """Saved momentum and lr apply to fresh parameter objects, matched by position."""
    old = leaf([0.0])
    first = tg.optim.SGD([old], lr=1.0, momentum=0.5)
    old.sum().backward()
    first.step()
    new = leaf([-1.0])
    second = tg.optim.SGD([new], lr=0.001, momentum=0.5)
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    new.sum().backward()
    second.step()
    check(new, [-2.5])


def test_batch_norm_statistics():
    """Training normalises by the biased variance and tracks the unbiased one outside the graph."""
    layer = nn.BatchNorm1d(1, momentum=0.5)
    check(layer(leaf([[0.0], [4.0]])), [[-1], [1]], rtol=1e-4)
    check(layer.running_mean, [1])
    check(layer.running_var, [4.5])
    assert not layer.running_mean.requires_grad and not layer.running_var.requires_grad
    layer.eval()
    check(layer(tg.tensor([[4.0]])), [[math.sqrt(2)]], rtol=1e-4)
    check(layer.running_mean, [1])


@no_numpy_warnings
def test_dropout_mask_and_extreme_rate():
    """Backward reuses the scaled forward mask, and p = 1 gives zeros instead of 0/0."""
    x = tg.ones(200, requires_grad=True)
    y = F.dropout(x, p=0.5)
    y.sum().backward()
    assert set(y.tolist()) == {0.0, 2.0}
    assert x.grad.tolist() == y.tolist()
    check(F.dropout(leaf([1.0, 2.0]), p=1.0), [0, 0])


def test_max_pool_overlap_padding_and_ties():
    """Overlapping windows add up, padding never wins, and a flat window passes one gradient."""
    x = leaf([[[[-4.0, -1.0], [-3.0, -2.0]]]])
    y = F.max_pool2d(x, kernel_size=3, stride=1, padding=1)
    check(y, [[[[-1, -1], [-1, -1]]]])
    y.sum().backward()
    check(x.grad, [[[[0, 4], [0, 0]]]])
    flat = tg.zeros(1, 1, 2, 2, requires_grad=True)
    F.max_pool2d(flat, kernel_size=2).sum().backward()
    check(flat.grad.sum(), 1)


def test_cross_entropy_labels_and_weights():
    """The mean divides by the weights of the counted rows, and label -1 does not wrap around."""
    logits = tg.zeros(3, 2, requires_grad=True)
    loss = F.cross_entropy(logits, tg.tensor([0, 1, -100]), weight=tg.tensor([1.0, 3.0]))
    check(loss, LN2)
    loss.backward()
    check(logits.grad, [[-0.125, 0.125], [0.375, -0.375], [0, 0]])
    with pytest.raises(IndexError, match="labels are out of range"):
        F.cross_entropy(logits, tg.tensor([0, 1, -1]))
