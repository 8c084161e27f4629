import collections.abc
import itertools
import random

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
    monkeypatch.setattr(data.collate, "examples_at", None)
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


class Rewinding(data.IterableDataset):
    """Its own iterator, which starts again once it has ended."""

    given = 0

    def __iter__(self):
        return self

    def __next__(self):
        self.given = (self.given + 1) % 4
        if not self.given:
            raise StopIteration
        return self.given


class Restarting(Rewinding):
    def __iter__(self):
        self.given = 0
        return self


class Bare(Rewinding):
    """Its iterator has only `__next__`, which is all that a loop asks for."""

    def __iter__(self):
        return type("Cursor", (), {"__next__": lambda _: next(self)})()


def first_batches(batches):
    return [tg.as_tensor(batch).tolist() for batch in itertools.islice(batches, 9)]


@pytest.mark.parametrize("num_workers", [0, 2])
@pytest.mark.parametrize(
    ("size", "epoch"), [(None, [1, 2, 3]), (2, [[1, 2], [3]]), (3, [[1, 2, 3]])]
)
@pytest.mark.parametrize("kind", [Rewinding, Restarting, Bare])
def test_an_object_that_is_its_own_iterator_gives_one_epoch(kind, size, epoch, num_workers):
    for source in ({"dataset": kind()}, {"dataset": range(9), "sampler": kind()}):
        loader = DataLoader(**source, batch_size=size, num_workers=num_workers)
        batches = iter(loader)
        assert first_batches(batches) == epoch
        assert first_batches(batches) == []
        assert first_batches(loader) == epoch


def test_a_pass_goes_on_after_a_bad_example():
    batches = iter(DataLoader([None, 1], num_workers=1))
    with pytest.raises(TypeError, match="NoneType"):
        next(batches)
    assert data.get_worker_info() is None
    assert first_batches(batches) == [[1]]


def test_workers_leave_the_random_streams_and_the_dataset_alone():
    def prepare(number):
        for seed in (tg.manual_seed, random.seed, np.random.seed):
            seed(number)
        dataset.indices = [number] * 2

    def draws(work):
        random.seed(7), np.random.seed(7), np.random.randn()  # half of a pair is left waiting
        work()
        return random.random(), np.random.randn()

    dataset, seen = Subset([10, 20], [0, 0]), []
    loader = DataLoader(dataset, num_workers=2, worker_init_fn=prepare)
    assert draws(lambda: seen.extend(first_batches(loader))) == draws(list)
    assert (seen, dataset.indices, tg.initial_seed()) == ([[10], [20]], [0, 0], 0)


def test_getitems_is_used_only_where_it_skips_nothing():
    class Plain(list):
        __getitems__ = None

    class Negated:
        def __getattr__(self, name):
            return getattr(Subset([1, 2], [0, 1]), name)

        def __getitem__(self, index):
            return -self.dataset[index]

    assert first_batches(DataLoader(Plain([1, 2]), 2)) == [[1, 2]]
    assert first_batches(DataLoader(Subset(Negated(), [0, 1]), 2)) == [[-1, -2]]


def test_a_subclass_may_use_any_private_name():
    class Loader(DataLoader):
        def __init__(self):
            self.dataset = self.batch_size = None
            super().__init__(range(3), 2)
            self._order = self._load = self._started = self._workers = self._built = "mine"

    assert first_batches(Loader()) == [[0, 1], [2]]


def test_collating_keeps_a_class_of_dict_and_leaves_the_examples_alone():
    class Attributes(dict):
        def __init__(self, x):
            super().__init__(x=x)
            self.__dict__ = self

    class Wrapper(collections.abc.MutableMapping):
        def __init__(self, entries):
            self.entries = entries

        def __getitem__(self, key):
            return self.entries[key]

        def __setitem__(self, key, value):
            self.entries[key] = value

        def __iter__(self):
            return iter(self.entries)

        def __len__(self):
            return len(self.entries)

        __delitem__ = None

    assert data.default_collate([Attributes(1), Attributes(2)]).x.tolist() == [1, 2]
    examples = [Wrapper({"x": 1}), Wrapper({"x": 2})]
    assert data.default_collate(examples).entries["x"].tolist() == [1, 2]
    assert repr(examples[0].entries) == "{'x': 1}"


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
        (lambda: list(DataLoader([{"a": 1}, {"b": 1, "a": 1}], 2)), ValueError, "lack {'b'}"),
        (lambda: list(DataLoader([1, None], 2)), TypeError, "NoneType"),
        (lambda: TensorDataset(tg.tensor(1)), ValueError, "one row per example"),
        (lambda: data.random_split(range(5), [2.5, 3.5]), ValueError, "must be counts"),
        (lambda: DataLoader(n for n in [1]), TypeError, "__iter__ of an IterableDataset"),
        (
            lambda: DataLoader([1], None, drop_last=True),
            ValueError,
            "^drop_last needs a batch_size",
        ),
        (lambda: DataLoader([1], num_workers=-1), ValueError, "^num_workers cannot be negative"),
        (lambda: setattr(DataLoader([1]), "batch_sampler", []), ValueError, "is fixed"),
        (lambda: data.ConcatDataset([Rewinding()]), ValueError, "ChainDataset joins streams"),
        (lambda: Rewinding() + Subset([1], [0]), ValueError, "ConcatDataset joins indexed"),
        (lambda: list(DataLoader([None])), TypeError, "NoneType"),
        (lambda: list(DataLoader([np.array(["a"])])), TypeError, "text needs an encoding"),
        (lambda: list(DataLoader(Subset(TensorDataset([1]), [1]))), IndexError, "bounds"),
    ],
)
def test_bad_input(action, error, message):
    with pytest.raises(error, match=message):
        action()
