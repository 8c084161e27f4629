"""Batches of sequences that differ in length."""

from collections.abc import Iterable

from ...tensors import Tensor
from ...tensors.arguments import choice
from ...tensors.base import as_tensor
from ...tensors.pieces import stack
from ..functional import pad


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Pad sequences to the longest, and stack them as (time, batch, ...) or (batch, time, ...).

    >>> nn.utils.rnn.pad_sequence([tg.tensor([1, 2]), tg.tensor([3])], batch_first=True)
    tensor([[1, 2],
            [3, 0]])
    """
    before, after = choice("padding_side", padding_side, {"left": (1, 0), "right": (0, 1)})
    tensors = [as_tensor(each) for each in sequences]
    longest, padded = max(map(len, tensors), default=0), []
    for each in tensors:
        gap = longest - len(each)
        amounts = (0, 0) * (each.ndim - 1) + (before * gap, after * gap)
        padded.append(pad(each, amounts, value=padding_value))
    return stack(padded, 0 if batch_first else 1)
