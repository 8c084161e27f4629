"""Datasets: anything that gives an example for an index."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from ...engine import InputError
from ...tensors import Tensor
from ...tensors.base import as_tensor
from ...tensors.generator import Generator
from ...tensors.random import randperm

Example = TypeVar("Example", covariant=True)


class Dataset(Generic[Example]):
    """The base class. A subclass writes `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Example:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__(self, index).")

    def __add__(self, other: "Dataset[Any]") -> "ConcatDataset[Any]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Example]):
    """A stream of examples that have no indices. A subclass writes `__iter__`."""

    def __iter__(self) -> Iterator[Example]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__(self).")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Example i is row i of each tensor."""

    def __init__(self, *tensors: Any) -> None:
        self.tensors = tuple(map(as_tensor, tensors))
        if len(set(map(len, self.tensors))) != 1:
            shapes = [tuple(tensor.shape) for tensor in self.tensors]
            raise InputError(f"Size mismatch: each tensor needs one row per example, not {shapes}.")

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Example]):
    """The examples of a dataset at the given indices."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> Example:
        many = isinstance(index, list)
        example: Example = self.dataset[
            [self.indices[each] for each in index] if many else self.indices[index]
        ]
        return example

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[Example]):
    """Several datasets, end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))
        if not self.datasets:
            raise InputError("ConcatDataset needs at least one dataset.")

    def __getitem__(self, index: Any) -> Example:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no example {index} among {len(self)}.")
        index = int(index) % len(self)
        part = bisect.bisect_right(self.cumulative_sizes, index)
        start = self.cumulative_sizes[part - 1] if part else 0
        example: Example = self.datasets[part][index - start]
        return example

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Deal the examples at random into parts of the given sizes, or fractions of the whole.

    >>> [len(part) for part in tg.utils.data.random_split(range(10), [0.8, 0.2])]
    [8, 2]
    """
    total = len(dataset)
    fractions = math.isclose(sum(lengths), 1)
    sizes = [math.floor(length * total if fractions else length) for length in lengths]
    if fractions:
        for extra in range(total - sum(sizes)):
            sizes[extra % len(sizes)] += 1
    if sum(sizes) != total or min(lengths) < 0:
        raise InputError(
            f"The lengths {list(lengths)} must add up to the dataset's {total} examples, or be "
            "fractions that add up to 1."
        )
    order = iter(randperm(total, generator=generator).tolist())
    return [Subset(dataset, list(itertools.islice(order, size))) for size in sizes]
