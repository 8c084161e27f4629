"""From a list of examples to one batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...engine import InputError
from ...ops.numpy_functions import plain
from ...tensors import Tensor
from ...tensors.base import array_from, as_tensor, new
from ...tensors.pieces import stack
from .dataset import Subset, TensorDataset


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples along a new first dimension, field by field.

    >>> tg.utils.data.default_collate([(tg.zeros(2), 7), (tg.ones(2), 8)])
    [tensor([[0., 0.],
            [1., 1.]]), tensor([7, 8])]
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.ndarray):
        arrays = [plain(each) for each in batch]
        if len(shapes := {getattr(array, "shape", ()) for array in arrays}) > 1:
            raise InputError(unequal(f"shapes {sorted(shapes)}"))
        if isinstance(first, Tensor) and any(as_tensor(each).requires_grad for each in batch):
            return stack(list(batch))
        same_dtype = len({getattr(array, "dtype", None) for array in arrays}) == 1
        return new(array_from(np.array(arrays))) if same_dtype else stack([*map(as_tensor, batch)])
    if isinstance(first, np.generic | int | float):
        return new(array_from(batch, np.float64 if isinstance(first, float) else None))
    if not isinstance(first, Mapping | Sequence):
        raise TypeError(
            f"A batch is made of tensors, arrays, numbers, strings, lists and dicts, not of "
            f"{type(first).__name__}. Convert it in __getitem__, or pass a collate_fn."
        )
    if len(lengths := set(map(len, batch))) > 1:
        raise InputError(unequal(f"lengths {sorted(lengths)}"))
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    return like(first, [default_collate(field) for field in zip(*batch)])


def default_convert(data: Any) -> Any:
    """One example with its NumPy numbers turned into tensors, for a loader without batches."""
    if isinstance(data, np.ndarray | np.generic) and data.dtype.kind in "biuf":
        return new(array_from(data))
    if isinstance(data, Mapping):
        return {key: default_convert(value) for key, value in data.items()}
    return like(data, [*map(default_convert, data)]) if isinstance(data, list | tuple) else data


def like(example: Any, fields: list[Any]) -> Any:
    """The fields as a list or, if the example is a named tuple, as one of those."""
    return type(example)(*fields) if hasattr(example, "_fields") else fields


def unequal(found: str) -> str:
    return (
        f"The examples in a batch must be of equal size, but these have {found}. Pad them in "
        "__getitem__ or in a collate_fn, or use batch_size=1."
    )


def fetch(dataset: Any, indices: Sequence[Any], collate: Callable[[Any], Any]) -> Any:
    """One batch. Rows of tensors are taken all at once, which is many times faster."""
    getitem = getattr(type(dataset), "__getitem__", None)  # a subclass may transform its examples
    if hasattr(dataset, "__getitems__"):
        return collate(dataset.__getitems__(indices))
    if getitem is Subset.__getitem__ and not isinstance(indices[0], list):
        return fetch(dataset.dataset, [dataset.indices[index] for index in indices], collate)
    if getitem is TensorDataset.__getitem__ and collate is default_collate:
        rows = np.array(indices)
        if rows.dtype.kind == "i":
            return [take(tensor, rows) for tensor in dataset.tensors]
    return collate([dataset[index] for index in indices])


def take(tensor: Tensor, rows: Any) -> Tensor:
    if tensor.requires_grad:
        return tensor[rows].contiguous()
    return new(np.ascontiguousarray(tensor._array[rows]))
