"""Loaders give PyTorch's batches, and leave the random streams where PyTorch leaves them."""

import collections
import inspect
import random
import types

import numpy as np
import pytest
import torch

import tinygrad_edu as tg

pytestmark = pytest.mark.filterwarnings("ignore:.*(worker processes|fork)")

LOADERS = {
    "in order": lambda data, rows, g: {"generator": g},
    "shuffled": lambda data, rows, g: {"shuffle": True, "generator": g},
    "drop_last": lambda data, rows, g: {"shuffle": True, "drop_last": True, "generator": g},
    "unbatched": lambda data, rows, g: {"shuffle": True, "batch_size": None, "generator": g},
    "a worker": lambda data, rows, g: {"shuffle": True, "num_workers": 1, "generator": g},
    "persistent": lambda data, rows, g: {
        "shuffle": True,
        "num_workers": 1,
        "persistent_workers": True,
        "generator": g,
    },
    "replacement": lambda data, rows, g: {"sampler": data.RandomSampler(rows, True, 70, g)},
    "oversampled": lambda data, rows, g: {"sampler": data.RandomSampler(rows, False, 30, g)},
    "subset": lambda data, rows, g: {"sampler": data.SubsetRandomSampler([9, 3, 5, 1, 0], g)},
    "weighted": lambda data, rows, g: {
        "sampler": data.WeightedRandomSampler([0.1, 3, 2, 1], 9, generator=g)
    },
    "weighted once": lambda data, rows, g: {
        "sampler": data.WeightedRandomSampler([0.1, 3, 2, 1], 3, False, g)
    },
    "batch_sampler": lambda data, rows, g: {
        "batch_size": 1,
        "batch_sampler": data.BatchSampler(data.RandomSampler(rows, generator=g), 5, False),
    },
}


@pytest.mark.parametrize("own_generator", [False, True])
@pytest.mark.parametrize("name", LOADERS)
def test_batches_and_later_draws(name, own_generator):
    def run(library):
        library.manual_seed(3)
        data = library.utils.data
        generator = library.Generator().manual_seed(4) if own_generator else None
        rows = data.TensorDataset(library.rand(13, 2), library.arange(13))
        loader = data.DataLoader(rows, **{"batch_size": 4} | LOADERS[name](data, rows, generator))
        seen = [len(loader), list(loader)]
        batches = iter(loader)
        seen += [library.rand(1), next(batches), library.rand(1), list(loader)]
        return repr([*seen, library.rand(1), library.rand(1, generator=generator)])

    assert run(tg) == run(torch)


@pytest.mark.parametrize("lengths", [[8, 3], [0.3, 0.3, 0.4], [0.5, 0.5], [1], [0, 11]])
def test_random_split(lengths):
    def run(library):
        library.manual_seed(1)
        parts = library.utils.data.random_split(range(11), lengths)
        return [part.indices for part in parts], library.rand(1).item()

    assert run(tg) == run(torch)


@pytest.mark.parametrize("batch_size", [None, 2])
def test_collating_every_kind_of_field(batch_size):
    point = collections.namedtuple("point", "x y")

    def run(library):
        examples = [
            (
                *(n, n / 3, "text", b"bytes", n > 1, np.float32(n), np.float64(n), np.uint8(n)),
                *(np.ones(2), np.ones((1, 2), np.float32), {"a": [n, 2]}, point(n, 2.0)),
                *(library.tensor(n), library.tensor([n]), library.tensor([1, 2.5][n - 1])),
            )
            for n in (1, 2)
        ]
        return repr(list(library.utils.data.DataLoader(examples, batch_size)))

    assert run(tg) == run(torch)


class Row(list):
    pass


@pytest.mark.parametrize("batch_size", [None, 2])
@pytest.mark.parametrize(
    "example",
    [
        *(kind({"a": 1}) for kind in (collections.OrderedDict, collections.UserDict)),
        *(kind({"a": 1}) for kind in (collections.ChainMap, types.MappingProxyType)),
        *(kind([1, 2]) for kind in (Row, collections.deque, collections.UserList, bytearray)),
        collections.defaultdict(list, a=1),
        range(2),
    ],
    ids=lambda example: type(example).__name__,
)
def test_collating_keeps_the_class_of_a_container(example, batch_size):
    ours, theirs = (
        next(iter(library.utils.data.DataLoader([example] * 2, batch_size)))
        for library in (tg, torch)
    )
    assert (type(ours), repr(ours)) == (type(theirs), repr(theirs))


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("streaming", [False, True])
def test_workers(streaming, prepared, persistent):
    def run(library):
        data = library.utils.data

        class Draws(data.IterableDataset if streaming else data.Dataset):
            def __init__(self):
                self.settings = {"share": slice(None)}

            def __len__(self):
                return 7

            def __getitem__(self, index):
                worker, share = data.get_worker_info(), str(self.settings)
                draws = library.rand(()), random.random(), np.random.rand()
                return index, worker.id, worker.num_workers, str(worker.seed), share, draws

            def __iter__(self):
                return map(self.__getitem__, range(7)[self.settings["share"]])

        def prepare(number):
            dataset = data.get_worker_info().dataset
            dataset.settings = dataset.settings if streaming else {}
            dataset.settings["share"] = slice(number, None, 3)
            random.seed(library.initial_seed() % 99)

        library.manual_seed(5)
        options = {
            "worker_init_fn": prepare if prepared else None,
            "persistent_workers": persistent,
        }
        count = 1 if streaming and not prepared else 3
        loader = data.DataLoader(
            Draws(), 2, not streaming, num_workers=count, multiprocessing_context="fork", **options
        )
        return repr([list(loader), list(loader), library.rand(1), loader.dataset.settings])

    assert run(tg) == run(torch)


def test_workers_read_ahead_of_the_loop():
    def run(library):
        library.manual_seed(0)
        order = (library.randint(9, ()).item() for _ in range(9))
        loader = library.utils.data.DataLoader(range(9), sampler=order, num_workers=2)
        return repr([(batch, library.rand(1)) for batch in loader])

    assert run(tg) == run(torch)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("SequentialSampler", [range(5)]),
        ("RandomSampler", [range(5)]),
        ("RandomSampler", [range(5), True]),
        ("SubsetRandomSampler", [range(5)]),
        ("WeightedRandomSampler", [[1, 2], 5]),
        ("ConcatDataset", [[[1, 2], [3, 4]]]),
    ],
)
def test_a_subclass_that_reports_another_length(name, arguments):
    def run(library):
        library.manual_seed(0)
        kind = type("Short", (getattr(library.utils.data, name),), {"__len__": lambda _: 2})
        return list(kind(*arguments))

    assert run(tg) == run(torch)


def test_what_a_dataset_may_override():
    def run(data):
        class Many(data.Dataset):
            def __getitems__(self, indices):
                return [10 * index for index in indices]

        class Negated(data.Subset):
            def __getitems__(self, indices):
                return [-each for each in super().__getitems__(indices)]

        class Firsts(data.ConcatDataset):
            @staticmethod
            def cumsum(sequence):
                return [1, 2]

        class Stream(data.IterableDataset):
            def __iter__(self):
                return iter(range(3))

        @data.IterableDataset.register
        class Registered:
            __iter__ = Stream.__iter__

        datasets = [data.Subset(Many(), [1, 2]), Negated(data.Subset(Many(), [1, 2]), [1, 0])]
        datasets += [Firsts([[1, 2], [3, 4]]), Stream() + Stream(), Registered()]
        return repr([list(data.DataLoader(dataset, 2)) for dataset in datasets])

    assert run(tg.utils.data) == run(torch.utils.data)


@pytest.mark.parametrize("name", sorted({*vars(tg.utils.data)} & {*torch.utils.data.__all__}))
def test_arguments_are_pytorchs(name):
    def arguments(library):
        listed = inspect.signature(getattr(library.utils.data, name)).parameters.values()
        defaults = {library.default_generator: None}
        return [(each.name, each.kind, defaults.get(each.default, each.default)) for each in listed]

    assert arguments(tg) == arguments(torch)
