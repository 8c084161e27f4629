"""PyTorch's worker processes, played in turn by this one, so that they give the same batches."""

import contextlib
import copy
import random
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from ...tensors.generator import Generator, default_generator
from .dataset import IterableDataset

at_work: ContextVar["Worker | None"] = ContextVar("at_work", default=None)


def get_worker_info() -> "Worker | None":
    """The `id`, `num_workers`, `seed` and `dataset` of the worker that is loading, if one is."""
    return at_work.get()


class Worker:
    """What a process would have to itself, which is swapped in for each of its jobs.

    That is the random streams of this library, Python and NumPy and, if `prepare` may set them for
    each worker, the dataset's attributes.
    """

    def __init__(
        self, number: int, count: int, seed: int, dataset: Any, prepare: Callable[..., Any] | None
    ) -> None:
        self.id, self.num_workers, self.seed, self.dataset = number, count, seed + number, dataset
        shared = getattr(dataset, "__dict__", {}) if prepare else {}
        own = dict(shared)
        if isinstance(dataset, IterableDataset):  # a stream may keep its place at any depth
            copies = {id(dataset): dataset}
            for name in own:
                with contextlib.suppress(TypeError):  # an open file is shared, as by processes
                    own[name] = copy.deepcopy(own[name], copies)
        generator = Generator().manual_seed(self.seed)
        self._places, self._waiting = [shared, vars(default_generator)], [own, vars(generator)]
        mixed = np.random.SeedSequence([number, seed % 2**32, seed >> 32, 0]).generate_state(4)
        self._python = random.Random(self.seed).getstate()
        self._numpy: Any = np.random.RandomState(mixed).get_state()
        if prepare:
            self.run(prepare, number)

    def _swap(self) -> None:
        arriving, self._waiting = self._waiting, [*map(dict, self._places)]
        for place, attributes in zip(self._places, arriving):
            place.update(attributes)  # without clearing it first, as another thread may be reading
            for name in place.keys() - attributes.keys():
                place.pop(name, None)
        python, (name, key, *rest) = self._python, self._numpy
        self._python, self._numpy = random.getstate(), np.random.get_state()
        random.setstate(python)
        np.random.set_state((name, key.tolist(), *rest))  # it reads a list faster

    def run(self, job: Callable[..., Any], *args: Any) -> Any:
        self._swap()
        token = at_work.set(self)
        try:
            return job(*args)
        finally:
            at_work.reset(token)
            self._swap()
