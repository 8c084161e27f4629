import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.utils import data
from tinygrad_edu.utils.data import DataLoader, Subset, TensorDataset


@pytest.fixture
def pairs():
    return TensorDataset(tg.arange(20.0).reshape(2, 10).T, tg.arange(10))


@pytest.mark.parametrize("indices", [[7, -1, 2, 2], range(3, 9), np.arange(5), tg.arange(5)])
def test_taking_rows_at_once_equals_taking_them_one_by_one(pairs, indices):
    dataset = Subset(Subset(pairs, range(9, -1, -1)), indices)
    one_by_one = [dataset[index] for index in range(len(dataset))]
    assert repr(list(DataLoader(dataset, 3))) == repr(list(DataLoader(one_by_one, 3)))
    assert all(x.is_contiguous() for x, _ in DataLoader(dataset, 3))


def test_rows_are_taken_at_once(pairs, monkeypatch):
    monkeypatch.setattr(TensorDataset, "__getitem__", None)
    assert [y.tolist() for _, y in DataLoader(Subset(pairs, [4, 5]), 2)] == [[4, 5]]


@pytest.mark.parametrize("base", [TensorDataset, Subset])
def test_a_subclass_that_transforms_is_heard(pairs, base):
    class Negated(base):
        def __getitem__(self, index):
            return -super().__getitem__(index)[1]

    dataset = Negated(*pairs.tensors) if base is TensorDataset else Negated(pairs, range(10))
    assert next(iter(DataLoader(Subset(dataset, [1, 2]), 2))).tolist() == [-1, -2]


@pytest.mark.parametrize("batch_size", [1, 10])
@pytest.mark.parametrize("wrap", [lambda d: d, list, lambda d: [(x.numpy(), y) for x, y in d]])
def test_batches_never_alias_the_dataset(pairs, wrap, batch_size):
    for x, y in DataLoader(wrap(pairs), batch_size):
        x.zero_()
        y.zero_()
    assert [tensor.sum().item() for tensor in pairs.tensors] == [190, 45]


@pytest.mark.parametrize("wrap", [lambda d: d, list])
def test_gradients_flow_through_batches(wrap):
    x = tg.ones(3, requires_grad=True)
    sum(batch.sum() for (batch,) in DataLoader(wrap(TensorDataset(x)), 2, True)).backward()
    assert x.grad.tolist() == [1, 1, 1]


def test_each_pass_is_a_new_shuffle_of_everything():
    loader = DataLoader(range(20), 6, shuffle=True, num_workers=2)
    first, second = (tg.cat(list(loader)).tolist() for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second) == list(range(20))
    assert (len(iter(loader)), len(DataLoader(range(20), 6, drop_last=True))) == (4, 3)


def test_a_stream():
    class Stream(data.IterableDataset[int]):
        def __iter__(self):
            return iter(range(5))

    assert [batch.tolist() for batch in DataLoader(Stream(), 2)] == [[0, 1], [2, 3], [4]]
    assert list(DataLoader(Stream(), None)) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="only one of"):
        DataLoader(Stream(), shuffle=True)


def test_joined_datasets(pairs):
    joined = data.ConcatDataset([[1, 2], [], [3]])
    assert (list(joined), joined[-1], len(pairs + pairs)) == ([1, 2, 3], 3, 20)


def test_arrays_are_accepted_as_tensors():
    ((batch,),) = DataLoader(TensorDataset(np.arange(3)), 3)
    assert batch.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: TensorDataset(tg.ones(3, 2), tg.ones(4)), ValueError, r"\(3, 2\), \(4,\)"),
        (lambda: data.random_split(range(5), [2, 2]), ValueError, "5 examples"),
        (lambda: data.random_split(range(5), [6, -1]), ValueError, "5 examples"),
        (lambda: DataLoader([1], 0), ValueError, "batch_size"),
        (lambda: DataLoader([1], 2.0), ValueError, "batch_size"),
        (lambda: DataLoader([], shuffle=True), ValueError, "length of a dataset"),
        (lambda: DataLoader([1], shuffle=True, sampler=[0]), ValueError, "only one of"),
        (lambda: DataLoader([1], 2, batch_sampler=[[0]]), ValueError, "no choice"),
        (lambda: setattr(DataLoader([1]), "batch_size", 2), ValueError, "is fixed"),
        (lambda: list(DataLoader([tg.ones(1), tg.ones(2)], 2)), RuntimeError, "Pad them"),
        (lambda: list(DataLoader([[1], [1, 2]], 2)), RuntimeError, r"lengths \[1, 2\]"),
        (lambda: list(DataLoader([None])), TypeError, "NoneType"),
        (lambda: list(DataLoader([np.array(["a"])])), TypeError, "text needs an encoding"),
        (lambda: list(DataLoader(Subset(TensorDataset([1]), [1]))), IndexError, "bounds"),
    ],
)
def test_bad_input(action, error, message):
    with pytest.raises(error, match=message):
        action()
