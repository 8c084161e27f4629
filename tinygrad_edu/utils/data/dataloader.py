"""The loop over a dataset."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, cast

from numpy.typing import NDArray

from ...engine import InputError
from ...tensors import Tensor
from ...tensors.generator import Generator
from .collate import default_collate, default_convert, fetch
from .dataset import Dataset, Example, IterableDataset
from .sampler import BatchSampler, RandomSampler, SequentialSampler, draw_seed


class DataLoader(Generic[Example]):
    """A dataset's examples in batches, shuffled afresh for each pass if `shuffle` is set.

    >>> data = tg.utils.data.TensorDataset(tg.arange(5), 10 * tg.arange(5))
    >>> for x, y in tg.utils.data.DataLoader(data, batch_size=3):
    ...     print(x, y)
    tensor([0, 1, 2]) tensor([ 0, 10, 20])
    tensor([3, 4]) tensor([30, 40])

    It always loads in this process. The arguments about workers and pinned memory are accepted,
    and the order of the examples is the one that PyTorch gives with them. Random draws inside
    a dataset are those of `num_workers=0`, and `worker_init_fn` is never called.
    """

    def __init__(
        self,
        dataset: Dataset[Example] | Sequence[Example] | Tensor | NDArray[Any],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:
        self.dataset = cast(Any, dataset)
        self._streaming = isinstance(dataset, IterableDataset)
        orders = [self._streaming, shuffle, sampler is not None, batch_sampler is not None]
        if sum(map(bool, orders)) > 1:
            raise InputError(
                "Give only one of shuffle, sampler, batch_sampler and an IterableDataset, since "
                "each of them decides the order."
            )
        if batch_sampler is not None:
            batch_size = None if batch_size == 1 else batch_size
            if batch_size is not None or drop_last:
                raise InputError("A batch_sampler leaves no choice of batch_size or drop_last.")
        if (batch_size is None and drop_last) or num_workers < 0:
            raise InputError("drop_last needs a batch_size, and num_workers cannot be negative.")
        if self._streaming:
            sampler = self.dataset  # it gives the examples themselves, in place of their indices
        elif shuffle:
            sampler = RandomSampler(self.dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(self.dataset)
        assert sampler is not None
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.sampler, self.batch_sampler = sampler, batch_sampler
        self.batch_size, self.drop_last, self.generator = batch_size, drop_last, generator
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.num_workers, self.pin_memory = num_workers, pin_memory
        self.prefetch_factor, self.persistent_workers = prefetch_factor, persistent_workers
        self._started = False

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("dataset", "sampler", "batch_size", "drop_last") and name in vars(self):
            raise InputError(f"A loader's {name} is fixed. Make a new DataLoader.")
        super().__setattr__(name, value)

    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._order())

    def __iter__(self) -> Iterator[Any]:
        # PyTorch draws a seed for its workers, and they then read ahead. The same draws at the
        # same moments keep every later random number the same.
        order = iter(self._order())
        if not (self._started and self.persistent_workers):
            draw_seed(self.generator)
        self._started = True
        if self._streaming:
            return Pass(self, map(self.collate_fn, order))
        ahead = list(itertools.islice(order, self.num_workers * (self.prefetch_factor or 2)))
        return Pass(self, map(self._load, itertools.chain(ahead, order)))

    def _load(self, index: Any) -> Any:
        if self.batch_sampler is None:
            return self.collate_fn(self.dataset[index])
        return fetch(self.dataset, index, self.collate_fn)


class Pass(Iterator[Any]):
    """One pass through a loader, which knows its length, so that a progress bar can show it."""

    def __init__(self, loader: DataLoader[Any], batches: Iterator[Any]) -> None:
        self.loader, self.batches = loader, batches

    def __next__(self) -> Any:
        return next(self.batches)

    def __len__(self) -> int:
        return len(self.loader)


def get_worker_info() -> None:
    """None, which tells a dataset that it is in the main process."""
