"""Pooling, without a copy of each window.

Windows are many and the places in one are few, so each loop is over the places: a step handles,
say, the top left pixel of every window at once. Padding is never made, only skipped.
A pooling window has no dilation.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ..core import Array, Shape
from ..ops import images
from ..ops.windows import NO_PADDING, Window
from .elementwise import bits
from .layout import arranged, blank, in_memory_order, with_short_buffers
from .registry import kernel_for, kernel_for_rule
from .saved import is_recorded, save, take

MANY_PLACES = 16  # in a larger window, `argmax` is faster than the loop
BLOCK = 2**14  # so many windows, with their pixels and indices, stay in the processor's cache


@kernel_for(images.max_pool2d_op)
def maxima(x: Array, window: Window) -> Array:
    if is_recorded(x) and x.dtype.char in "fd" and _halves(window, x.shape):
        return _tournament(arranged(x), window)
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
    (half, rows), (_, columns) = _passes(window, shape)
    dy, overlap = arranged(dy / math.prod(window.kernel)), _overlap(window, shape)
    for size, lines in (half, columns), (shape, rows):
        out = blank(size, dy.dtype, fill=0)
        for windows, pixels in lines:
            if overlap:
                out[pixels] += dy[windows]
            else:
                out[pixels] = dy[windows]
        dy = out
    return dy


def _tournament(x: Array, window: Window) -> Array:
    """The maxima of 2x2 windows. We save who won each round, which in a tie is the first."""
    top, top_right, low, low_right = [x[at].copy("K") for _, _, at in _places(window, x.shape)]
    right_at_top, right_below = top_right > top, low_right > low
    np.maximum(top, top_right, out=top)
    np.maximum(low, low_right, out=low)
    below = low > top
    out = np.maximum(top, low, out=top)
    if not np.isnan(out).any():  # a nan is the maximum, but wins no comparison
        save(out, (right_at_top, right_below, below))
    return out


@kernel_for_rule(images.max_pool2d_op, "x")
def to_the_winner(dy: Array, maxima: Array, x: Array, window: Window) -> Array | None:
    """After `_tournament`, we need not look at the images again."""
    if (rounds := take(maxima)) is None:
        return None
    right_at_top, right_below, below = rounds
    above = ~below
    wins = above & ~right_at_top, above & right_at_top, below & ~right_below, below & right_below
    dy_bits, out = bits(arranged(dy)), blank(x.shape, dy.dtype)
    for (_, _, pixels), won in zip(_places(window, x.shape), wins, strict=True):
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
    for place, windows, pixels in _places(window, x.shape)[:-1]:  # the last would score 0
        wins = x[pixels] == maxima[windows]
        if has_nan:
            wins |= np.isnan(x[pixels])
        score, part = wins.view(np.uint8) * best.dtype.type(last - place), best[windows]
        np.maximum(part, score, out=part)
    return np.subtract(last, best, out=best)


@kernel_for(images.unpool)
def unpool(dy: Array, places: Array, window: Window, shape: Shape) -> Array:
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
    """In a block of channels: each window's start, the way from it to each place, and the size."""
    (height, width), ((top, _), (left, _)) = window.positions(shape), window.padding
    channels = min(shape[1], max(1, BLOCK // (shape[0] * height * width)))
    block = blank((shape[0], channels, *shape[2:]), np.uint8)
    by_image, by_channel, by_row, by_column = block.strides
    image, channel, down, across = np.indices((*block.shape[:2], height, width), sparse=True)
    rows, columns = down * window.stride[0] - top, across * window.stride[1] - left
    corners = image * by_image + channel * by_channel + rows * by_row + columns * by_column
    row, column = np.indices(window.kernel)
    return _flat(corners), (row * by_row + column * by_column).ravel(), block.size


def _halves(window: Window, shape: Shape) -> bool:
    """Whether this is the usual pooling, with each pixel in one window of 2x2."""
    even = shape[2] % 2 == shape[3] % 2 == 0
    return even and window.kernel == window.stride == (2, 2) and window.padding == NO_PADDING


@functools.lru_cache(maxsize=256)
def _overlap(window: Window, shape: Shape) -> bool:
    sides = zip(window.positions(shape), window.stride, window.kernel, strict=True)
    return any(count > 1 and stride < side for count, stride, side in sides)


@functools.lru_cache(maxsize=256)
def _passes(window: Window, shape: Shape) -> list[tuple[Shape, list[tuple[Any, Any]]]]:
    """The shape that is left after combining rows, and their lines. Then the same for columns."""
    height, width = window.positions(shape)
    return [
        ((*shape[:2], height, shape[3]), window.lines(0, shape)),
        ((*shape[:2], height, width), window.lines(1, shape)),
    ]


@functools.lru_cache(maxsize=64)
def _places(window: Window, shape: Shape) -> list[tuple[int, Any, Any]]:
    """Each place in the window, such as its top left, as a number and two indices.

    The first index picks the windows that have a pixel at that place, and the second those pixels.
    """
    lines = itertools.product(*[lines for _, lines in _passes(window, shape)])
    return [
        (place, (*down, across[-1]), (*rows, columns[-1]))
        for place, ((down, rows), (across, columns)) in enumerate(lines)
    ]
