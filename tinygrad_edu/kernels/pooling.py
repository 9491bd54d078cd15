"""Pooling, without a copy of each window.

Windows are many and small, so we loop over the rows, columns or single places of a window: a step
handles, say, the top left pixel of every window at once. Padding is never made, only skipped.
A pooling window has no dilation. `arranged` and `blank` give images in the layout of layout.py.
"""

import functools
import math
import weakref
from typing import Any

import numpy as np

from ..core import Array, Shape, mode
from ..ops import images
from ..ops.windows import NO_PADDING, Index, Window
from .elementwise import bits
from .layout import arranged, blank, in_memory_order, with_short_buffers
from .registry import kernel_for, kernel_for_rule

MANY_PLACES = 16  # in a larger window, `argmax` is faster than the loop
BLOCK = 2**14  # so many windows, with their pixels and indices, stay in the processor's cache
SAVED: dict[int, Any] = {}  # what `_tournament` has found out, by the id of its result


@kernel_for(images.max_pool2d_op)
def maxima(x: Array, window: Window) -> Array:
    may_go_backward = mode.grad_enabled and not x.flags.writeable  # a tensor's array is read-only
    if may_go_backward and x.dtype.char in "fd" and _is_2x2(window, x.shape):
        return _tournament(x, window)
    return _reduce(arranged(x), np.maximum, images.lowest(x.dtype), window)


@kernel_for(images.avg_pool2d_op)
def means(x: Array, window: Window) -> Array:
    sums = _reduce(arranged(x), np.add, 0, window)
    sums /= math.prod(window.kernel)
    return sums


@with_short_buffers
def _reduce(x: Array, combine: np.ufunc, initial: float, window: Window) -> Array:
    """Combine the rows of each window, and then its columns."""
    for axis, (shape, lines) in enumerate(_passes(window, x.shape)):
        if len(lines) > 1 and window.padding[axis] == (0, 0):  # no need for a pass to fill `out`
            out, lines = combine(x[lines[0][1]], x[lines[1][1]]), lines[2:]
        else:
            out = blank(shape, x.dtype, fill=initial)
        for windows, pixels in lines:
            part = out[windows]
            combine(part, x[pixels], out=part)
        x = out
    return x


@kernel_for(images.avg_unpool)
def spread(dy: Array, window: Window, shape: Shape) -> Array:
    """The steps of `means`, backwards."""
    (between, rows), (_, columns) = _passes(window, shape)
    dy, overlap = arranged(dy / math.prod(window.kernel)), _overlap(window, shape)
    for size, lines in (between, columns), (shape, rows):
        out = blank(size, dy.dtype, fill=0)
        for windows, pixels in lines:
            if overlap:
                out[pixels] += dy[windows]
            else:
                out[pixels] = dy[windows]
        dy = out
    return dy


def _tournament(x: Array, window: Window) -> Array:
    """The maxima of 2x2 windows: left against right in each row, then upper against lower.

    In a tie the first wins. We save who won each of the three, until the gradient is asked for or
    the images or their maxima are freed.
    """
    source = arranged(x)
    corners = [source[pixels].copy("K") for _, pixels in _places(window, x.shape)]
    upper, upper_right, lower, lower_right = corners
    right_above, right_below = upper_right > upper, lower_right > lower
    np.maximum(upper, upper_right, out=upper)
    np.maximum(lower, lower_right, out=lower)
    below = lower > upper
    out = np.maximum(upper, lower, out=upper)
    if not np.isnan(out).any():  # a nan is the maximum, but wins no comparison
        key = id(out)
        watched = [weakref.ref(each, lambda _: SAVED.pop(key, None)) for each in (x, out)]
        SAVED[key] = right_above, right_below, below, watched
    return out


@kernel_for_rule(images.max_pool2d_op, "x")
def to_the_winner(dy: Array, maxima: Array, x: Array, window: Window) -> Array | None:
    """Each window's gradient goes to the pixel that won `_tournament`, and the others get 0."""
    if (saved := SAVED.pop(id(maxima), None)) is None:
        return None
    right_above, right_below, below, _ = saved
    above = ~below
    wins = above & ~right_above, above & right_above, below & ~right_below, below & right_below
    dy_bits, out = bits(arranged(dy)), blank(x.shape, dy.dtype)
    for (_, pixels), won in zip(_places(window, x.shape), wins, strict=True):
        np.multiply(dy_bits, won, bits(out)[pixels])
    return out


@kernel_for(images.winners)
def winners(x: Array, maxima: Array, window: Window) -> Array:
    last = math.prod(window.kernel) - 1
    if last >= MANY_PLACES and window.padding == NO_PADDING and not _overlap(window, x.shape):
        rows = window.patches(x).reshape(*maxima.shape, last + 1)
        return rows.argmax(axis=-1).astype(np.min_scalar_type(last))
    x, maxima = arranged(x), arranged(maxima)
    has_nan = np.isnan(maxima).any()
    # A pixel that equals the maximum scores more the earlier it comes. No other pixel scores.
    best = blank(maxima.shape, np.min_scalar_type(last), fill=0)
    for place, (windows, pixels) in enumerate(_places(window, x.shape)[:-1]):  # the last scores 0
        wins = x[pixels] == maxima[windows]
        if has_nan:
            wins |= np.isnan(x[pixels])
        score, part = wins.view(np.uint8) * best.dtype.type(last - place), best[windows]
        np.maximum(part, score, out=part)
    return np.subtract(last, best, out=best)


@kernel_for(images.unpool)
def unpool(dy: Array, places: Array, window: Window, shape: Shape) -> Array:
    """In flat memory, a winner lies at its window's corner plus the offset of its place."""
    out = blank(shape, dy.dtype)
    if dy.size == 0:
        return out
    memory, values, places = _flat(out), _flat(dy), _flat(places)
    corners, offsets, length = _corners(window, shape)
    for number, start in enumerate(range(0, len(places), len(corners))):  # a few channels at a time
        windows, block = slice(start, start + len(corners)), memory[number * length :][:length]
        index = offsets.take(places[windows])
        index += corners[: len(index)]
        block.fill(0)
        if _overlap(window, shape):
            np.add.at(block, index, values[windows])
        else:
            block[index] = values[windows]
    return out


def _flat(x: Array) -> Array:
    """The elements in memory order: a view, if the images are in our layout."""
    return in_memory_order(arranged(x)).reshape(-1)


@functools.lru_cache(maxsize=16)
def _corners(window: Window, shape: Shape) -> tuple[Array, Array, int]:
    """For a block of channels in flat memory: windows' corners, places' offsets, and its size."""
    (height, width), ((top, _), (left, _)) = window.positions(shape), window.padding
    channels = min(shape[1], max(1, BLOCK // (shape[0] * height * width)))
    block = blank((shape[0], channels, *shape[2:]), np.uint8)  # so its strides count elements
    by_image, by_channel, by_row, by_column = block.strides
    image, channel, down, across = np.indices((*block.shape[:2], height, width), sparse=True)
    rows, columns = down * window.stride[0] - top, across * window.stride[1] - left
    corners = image * by_image + channel * by_channel + rows * by_row + columns * by_column
    row, column = np.indices(window.kernel)
    return _flat(corners), (row * by_row + column * by_column).ravel(), block.size


def _is_2x2(window: Window, shape: Shape) -> bool:
    """Whether this is the usual pooling, with each pixel in one window of 2x2."""
    even = shape[2] % 2 == shape[3] % 2 == 0
    return even and window.kernel == window.stride == (2, 2) and window.padding == NO_PADDING


@functools.lru_cache(maxsize=256)
def _overlap(window: Window, shape: Shape) -> bool:
    sides = zip(window.positions(shape), window.stride, window.kernel, strict=True)
    return any(count > 1 and stride < side for count, stride, side in sides)


@functools.lru_cache(maxsize=256)
def _passes(window: Window, shape: Shape) -> list[tuple[Shape, list[tuple[Index, Index]]]]:
    """For the windows' rows, then their columns: the shape once they are combined, and indices."""
    height, width = window.positions(shape)
    return [
        ((*shape[:2], height, shape[3]), window.lines(0, shape)),
        ((*shape[:2], height, width), window.lines(1, shape)),
    ]


@functools.lru_cache(maxsize=64)
def _places(window: Window, shape: Shape) -> list[tuple[Index, Index]]:
    """Like `Window.lines`, but for each single place in the window, row by row."""
    return [
        ((*down, across[-1]), (*rows, columns[-1]))
        for down, rows in window.lines(0, shape)
        for across, columns in window.lines(1, shape)
    ]
