"""Pooling: one number for each window of each channel. Padding takes no part in it."""

from typing import Any

import numpy as np

from ..engine import Array
from .convolution import Window, batch_first, batch_last, overlap_add, stops, taps
from .kinds import Flat, op, shown_as
from .selection import masked
from .shapes import copy


def combined(x: Array, window: Window, combine: np.ufunc, start: Any) -> Array:
    """Each window's elements combined, by one call for each tap."""
    image = np.ascontiguousarray(batch_last(x))
    out = np.full((len(image), *stops(window), len(x)), start, x.dtype)
    for stop, pixel in taps(window):
        part = out[stop]
        combine(part, image[pixel], out=part)
    return batch_first(out)


def for_every_tap(grad: Array) -> Array:
    """A gradient laid out like `windows`, with an axis of size 1 for the taps."""
    return copy(batch_last(grad), "C")[:, None]


@shown_as("one step")
@op
def avg_pool(x: Array, window: Window, divisor: Array) -> Array:
    """The sum of each window over a divisor, which is a number or an array with one per stop"""
    out = combined(x, window, np.add, 0)
    out /= divisor
    return out


@avg_pool.grad("x")
def _(grad: Array, window: Window, divisor: Array) -> Array:
    share = for_every_tap(grad / divisor)
    shape = (share.shape[0], len(taps(window)), *share.shape[2:])
    return overlap_add(np.broadcast_to(share, shape), window)


@shown_as("one step")
@Flat
def window_max(x: Array, window: Window) -> Array:
    """The largest element of each window, as a constant"""
    return combined(x, window, np.maximum, -np.inf if x.dtype.kind == "f" else x.min(initial=0))


@shown_as("one step")
@Flat
def first_peaks(x: Array, peaks: Array, window: Window) -> Array:
    """True at the first element of each window that equals its peak, laid out like `windows`"""
    image, peaks, places = np.ascontiguousarray(batch_last(x)), batch_last(peaks), taps(window)
    won = np.zeros((len(image), len(places), *peaks.shape[1:]), bool)
    undecided, any_nan = np.ones(peaks.shape, bool), np.isnan(peaks).any()
    for tap, (stop, pixel) in zip(won.swapaxes(0, 1), places):
        np.equal(image[pixel], peaks[stop], out=tap[stop])
        if any_nan:
            tap[stop] |= np.isnan(image[pixel])
        tap &= undecided
        undecided ^= tap
    return won


@shown_as("one step")
@op
def max_pool(x: Array, window: Window, *, peaks: Array) -> Array:
    """The largest element of each window. In a tie, the first one gets the gradient."""
    return peaks.copy("K")  # which the caller is free to change


@max_pool.term
def peaks(x: Array, window: Window) -> Array:
    return window_max(x, window)


@max_pool.grad("x")
def _(grad: Array, x: Array, peaks: Array, window: Window) -> Array:
    return overlap_add(masked(for_every_tap(grad), first_peaks(x, peaks, window)), window)
