"""Pooling in NumPy. There is nothing about gradients to learn here.

Windows are many and the places in one are few, so each loop is over the places: a step handles,
say, the top left pixel of every window at once. Padding is never made, only skipped.
A pooling window has no dilation.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core import Array, Shape
from .kernels import gate
from .layout import arranged, blank
from .windows import Window

MANY_PLACES = 16  # in a larger window, finding pixels by index is faster than the loop


def maxima(x: Array, window: Window) -> Array:
    kind = x.dtype.kind
    lowest = -np.inf if kind == "f" else False if kind == "b" else np.iinfo(x.dtype).min
    return _reduce(np.maximum, lowest, arranged(x), window)


def sums(x: Array, window: Window) -> Array:
    return _reduce(np.add, 0, arranged(x, np.promote_types(x.dtype, np.float32)), window)


def _reduce(combine: np.ufunc, initial: float, x: Array, window: Window) -> Array:
    """Combine the rows of each window, and then its columns."""
    for axis, count in enumerate(window.positions(x.shape)):
        shape, lines = (
            _resized(x.shape, axis, count),
            _lines(window, axis, x.shape[2 + axis], count),
        )
        if len(lines) > 1 and window.padding[axis] == (0, 0):  # no need for a pass to fill `out`
            (_, first), (_, second), *lines = lines
            out = combine(x[first], x[second], out=blank(shape, x.dtype))
        else:
            out = blank(shape, x.dtype, fill=initial)
        for windows, pixels in lines:
            combine(out[windows], x[pixels], out=out[windows])
        x = out
    return x


def spread(dy: Array, window: Window, shape: Shape) -> Array:
    """Add each element to every pixel of its window: `sums`, backwards."""
    dy = arranged(dy)
    for axis in (1, 0):
        out = blank(_resized(dy.shape, axis, shape[2 + axis]), dy.dtype, fill=0)
        for windows, pixels in _lines(window, axis, shape[2 + axis], dy.shape[2 + axis]):
            np.add(out[pixels], dy[windows], out=out[pixels])
        dy = out
    return dy


def winners(x: Array, maxima: Array, window: Window) -> Array:
    last = math.prod(window.kernel) - 1
    if last >= MANY_PLACES and window.padding == ((0, 0), (0, 0)) and not _overlap(window, x.shape):
        views = sliding_window_view(x, window.kernel, axis=(2, 3))
        rows = views[:, :, :: window.stride[0], :: window.stride[1]].reshape(
            *maxima.shape, last + 1
        )
        return rows.argmax(axis=-1).astype(np.min_scalar_type(last))
    x, maxima = arranged(x), arranged(maxima)
    has_nan = np.isnan(maxima).any()
    # A pixel that equals the maximum scores more the earlier it comes. No other pixel scores.
    best = blank(maxima.shape, np.min_scalar_type(last), fill=0)
    for place, windows, pixels in _places(window, x.shape):
        wins = x[pixels] == maxima[windows]
        if has_nan:
            wins |= np.isnan(x[pixels])
        score = wins.view(np.uint8) * best.dtype.type(last - place)
        np.maximum(best[windows], score, out=best[windows])
    return np.subtract(last, best, out=best)


def unpool(dy: Array, places: Array, window: Window, shape: Shape) -> Array:
    dy, places = arranged(dy), arranged(places)
    tiled = window.stride == window.kernel and shape[2:] == tuple(
        count * side for count, side in zip(dy.shape[2:], window.kernel, strict=True)
    )
    if math.prod(window.kernel) > MANY_PLACES:
        out = blank(shape, dy.dtype, fill=0)
        np.add.at(out, _index(places, window), dy)
    elif tiled and window.padding == ((0, 0), (0, 0)):  # each pixel is written exactly once
        out = blank(shape, dy.dtype)
        for place, _, pixels in _places(window, shape):
            out[pixels] = gate(dy, places == place)
    else:
        out = blank(shape, dy.dtype, fill=0)
        for place, windows, pixels in _places(window, shape):
            np.add(out[pixels], gate(dy[windows], places[windows] == place), out=out[pixels])
    return out


def pick(x: Array, places: Array, window: Window) -> Array:
    return arranged(x[_index(places, window)])


def _index(places: Array, window: Window) -> tuple[Array, ...]:
    """The image, channel, row and column of the pixel at the given place in each window."""
    image, channel, down, across = np.indices(places.shape, sparse=True)
    row, column = np.divmod(places.astype(np.intp), window.kernel[1])
    (top, _), (left, _) = window.padding
    row += down * window.stride[0] - top
    column += across * window.stride[1] - left
    return image, channel, row, column


def _overlap(window: Window, shape: Shape) -> bool:
    sides = zip(window.positions(shape), window.stride, window.kernel, strict=True)
    return any(count > 1 and stride < side for count, stride, side in sides)


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[: 2 + axis], size, *shape[3 + axis :])


@functools.lru_cache(maxsize=256)
def _lines(window: Window, axis: int, size: int, count: int) -> list[tuple[Any, Any]]:
    """For each row (axis 0) or column of the window: where it lies on pixels, and on which."""
    stride, before, lines = window.stride[axis], (slice(None),) * (2 + axis), []
    for line in range(window.kernel[axis]):
        offset = line - window.padding[axis][0]
        first = max(0, math.ceil(-offset / stride))
        end = max(first, min(count, math.ceil((size - offset) / stride)))
        pixels = slice(offset + first * stride, offset + end * stride, stride)
        lines.append(((*before, slice(first, end)), (*before, pixels)))
    return lines


def _places(window: Window, shape: Shape) -> Iterator[tuple[int, Any, Any]]:
    """For each place in the window: its number, the windows that have a pixel there, and those."""
    height, width = window.positions(shape)
    lines = itertools.product(
        _lines(window, 0, shape[2], height), _lines(window, 1, shape[3], width)
    )
    for place, ((down, rows), (across, columns)) in enumerate(lines):
        yield place, (*down, across[-1]), (*rows, columns[-1])
