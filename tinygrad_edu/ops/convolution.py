"""Convolution, as one matrix product with all the windows of the images.

Results have PyTorch's shape, (batch, channels, *sizes), but keep the batch last in memory. Moving
a window then copies long runs of numbers. No user sees that order: see `pin` in kinds/views.py.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from ..engine import Array, Shape
from .kinds import op, shown_as


class Slide(NamedTuple):
    """How a window moves along one axis of an image."""

    size: int
    kernel: int
    stride: int
    padding: int  # before the image. What a window reaches beyond the end is padding too.
    dilation: int
    stops: int

    def leaves_image(self) -> bool:
        last = (self.stops - 1) * self.stride + (self.kernel - 1) * self.dilation
        return self.padding > 0 or last >= self.size

    def tap(self, k: int) -> tuple[slice, slice]:
        """The stops at which the window's k-th element is in the image, and where it is then."""
        offset = k * self.dilation - self.padding
        first = max(0, -(offset // self.stride))
        end = max(first, min(self.stops, -((offset - self.size) // self.stride)))
        start, stop = offset + first * self.stride, offset + end * self.stride
        return slice(first, end), slice(start, stop, self.stride)


Window = tuple[Slide, ...]
Key = tuple[slice, ...]


@functools.lru_cache(maxsize=256)
def taps(window: Window) -> list[tuple[Key, ...]]:
    """For each element of the window: an index into the result, and one into the image."""
    by_axis = [[slide.tap(k) for k in range(slide.kernel)] for slide in window]
    channels = (slice(None), slice(None))
    return [tuple(zip(channels, *tap)) for tap in itertools.product(*by_axis)]


def stops(window: Window) -> Shape:
    return tuple([slide.stops for slide in window])


def batch_last(x: Array) -> Array:
    return x.transpose((*range(1, x.ndim), 0))


def batch_first(x: Array) -> Array:
    return x.transpose((x.ndim - 1, *range(x.ndim - 1)))


@shown_as("one step")
@op
def windows(x: Array, window: Window) -> Array:
    """What the window sees at each stop, in the shape (channels, taps, *stops, batch)"""
    image, places = np.ascontiguousarray(batch_last(x)), taps(window)
    blank = np.zeros if any(slide.leaves_image() for slide in window) else np.empty
    out = blank((len(image), len(places), *stops(window), len(x)), x.dtype)
    for tap, (stop, pixel) in zip(out.swapaxes(0, 1), places):
        tap[stop] = image[pixel]
    return out


@windows.grad("x")
def _(grad: Array, window: Window) -> Array:
    return overlap_add(grad, window)


@shown_as("one step")
@op
def overlap_add(seen: Array, window: Window) -> Array:
    """Images made by adding windows back where they came from"""
    image = np.zeros((len(seen), *[slide.size for slide in window], seen.shape[-1]), seen.dtype)
    apart = all(slide.dilation * (slide.kernel - 1) < slide.stride for slide in window)
    for tap, (stop, pixel) in zip(seen.swapaxes(0, 1), taps(window)):
        if apart:  # as in most pooling; copying is quicker than adding
            image[pixel] = tap[stop]
        else:
            image[pixel] += tap[stop]
    return batch_first(image)


@overlap_add.grad("seen")
def _(grad: Array, window: Window) -> Array:
    return windows(grad, window)


def matrices(x: Array, groups: int, row_axes: int = 1) -> Array:
    """One matrix for each group of channels, with x's first axes as its rows."""
    rows, columns = math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])
    return x.reshape((groups, rows // groups, columns))


@shown_as("one step")
@op
def convolution(
    x: Array, weight: Array, bias: Array, window: Window, groups: int, *, columns: Array
) -> Array:
    """Each filter's dot product with each window, plus the bias, which may be None"""
    out = matrices(weight, groups) @ columns
    if bias is not None:
        out += matrices(bias, groups)
    return batch_first(out.reshape((len(weight), *stops(window), len(x))))


@convolution.term
def columns(x: Array, window: Window, groups: int) -> Array:
    return matrices(windows(x, window), groups, 2)


@convolution.term
def by_filter(grad: Array, groups: int) -> Array:
    return matrices(batch_last(grad), groups)


@convolution.grad("x")
def _(grad: Array, weight: Array, window: Window, groups: int) -> Array:
    return transposed_convolution(grad, weight, window, groups)


@convolution.grad("weight")
def _(by_filter: Array, columns: Array, weight_shape: Shape) -> Array:
    return (by_filter @ columns.mT).reshape(weight_shape)


@convolution.grad("bias")
def _(by_filter: Array, bias_shape: Shape) -> Array:
    return (by_filter @ np.ones(by_filter.shape[-1], by_filter.dtype)).reshape(bias_shape)


@shown_as("one step")
@op
def transposed_convolution(y: Array, weight: Array, window: Window, groups: int) -> Array:
    """Images made by stamping the filters at each stop, scaled by y there"""
    seen = matrices(weight, groups).mT @ matrices(batch_last(y), groups)
    shape = (weight.shape[1] * groups, math.prod(weight.shape[2:]), *stops(window), len(y))
    return overlap_add(seen.reshape(shape), window)


@transposed_convolution.grad("y")
def _(grad: Array, weight: Array, window: Window, groups: int) -> Array:
    return convolution(grad, weight, None, window, groups)


@transposed_convolution.grad("weight")
def _(grad: Array, y: Array, weight_shape: Shape, window: Window, groups: int) -> Array:
    return (by_filter(y, groups) @ columns(grad, window, groups).mT).reshape(weight_shape)
