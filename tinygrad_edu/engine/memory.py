"""Noticing that a value has changed since an op saved it.

Ops and writes take their times from one clock, so "changed after it was saved" is a comparison.
"""

import itertools
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

tick = itertools.count(1).__next__


class Clock:
    last_change = 0  # of any memory. A node that is younger than this needs no checks.


clock = Clock()


class Memory:
    """The record of one block of memory, common to all the tensors that view it."""

    written = 0  # the time of the last write through a tensor
    in_graph = False
    shared = False  # NumPy code can write here unseen, so ops save a copy
    exported = 0  # when it became shared, if ops may have saved it before that
    checksum = 0  # of its contents at that time

    def note_write(self) -> None:
        clock.last_change = self.written = tick()

    def note_export(self, array: NDArray[Any]) -> None:
        if self.in_graph and not self.shared:
            self.checksum = checksum(array)
            clock.last_change = self.exported = tick()
        self.shared = True

    def changed_since(self, time: int, array: NDArray[Any]) -> bool:
        return self.written > time or (self.exported > time and checksum(array) != self.checksum)


def owner_of(array: NDArray[Any]) -> NDArray[Any]:
    """The array that holds the whole block of which `array` may be a view."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(owner_of(array).ravel("K").data)
