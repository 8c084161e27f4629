"""Loaders give PyTorch's batches, and leave the random streams where PyTorch leaves them."""

import collections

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
