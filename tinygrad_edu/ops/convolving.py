"""Convolution as a matrix product, in NumPy. There is nothing about gradients to learn here.

Copy each patch that the window sees into a column, and a convolution is `filters @ columns`
("im2col"). All the columns would be many times larger than the images, so we make a tile of them
at a time, in one buffer that stays in the processor's cache. Groups are a stack of such products.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Shape
from .layout import arranged, blank, in_memory_order, memory_order
from .windows import Window


def convolve(x: Array, weight: Array, window: Window, groups: int) -> Array:
    dtype = np.result_type(x, weight)
    out = blank((len(x), len(weight), *window.positions(x.shape)), dtype)
    filters, rows = _filter_rows(weight, groups, dtype), _channel_rows(out, groups)
    for part, patches, buffer, columns in _tiles(_pad(x, window, dtype), window, groups):
        buffer[...] = patches
        _product(filters, columns, rows[..., part])
    return out


def stamp(dy: Array, weight: Array, window: Window, groups: int, shape: Shape) -> Array:
    # Copying patches is faster than adding them up, unless there is more to copy.
    if len(weight) <= shape[1] and (mirror := _mirror(window)):
        return convolve(dy, _turned(weight, groups), mirror, groups)
    dtype = np.result_type(dy, weight)
    padded = blank((*shape[:2], *window.padded(shape)), dtype, fill=0)
    filters, rows = _filter_rows(weight, groups, dtype), _channel_rows(arranged(dy, dtype), groups)
    for part, patches, buffer, columns in _tiles(padded, window, groups):
        _product(filters.mT, rows[..., part], columns)
        # Patches overlap, but no two of them have the same pixel at the same place.
        for row in range(window.kernel[0]):
            for column in range(window.kernel[1]):
                pixels = patches[:, row, column]
                pixels += buffer[:, row, column]
    return arranged(_interior(padded, window, shape))


def sum_patches(x: Array, dy: Array, window: Window, groups: int) -> Array:
    dtype = np.result_type(x, dy)
    rows = _channel_rows(arranged(dy, dtype), groups)
    channels = x.shape[1] // groups
    total = np.zeros((groups, channels * math.prod(window.kernel), rows.shape[1]), dtype)
    for part, patches, buffer, columns in _tiles(_pad(x, window, dtype), window, groups):
        buffer[...] = patches
        total += columns @ rows[..., part].mT  # BLAS is faster with the long side first
    return np.ascontiguousarray(total.mT).reshape(dy.shape[1], channels, *window.kernel)


def _mirror(window: Window) -> Window | None:
    """The window, if there is one, through which a pixel sees the results that it is part of."""
    (top, bottom), (left, right) = window.padding
    down, across = window.span(0) - 1, window.span(1) - 1
    if window.stride != (1, 1) or max(top, bottom) > down or max(left, right) > across:
        return None
    return window._replace(padding=((down - top, down - bottom), (across - left, across - right)))


def _turned(weight: Array, groups: int) -> Array:
    """Turn each filter by half a circle and, in each group, swap filters and channels."""
    filters, channels, *kernel = weight.shape
    grouped = weight[:, :, ::-1, ::-1].reshape(groups, filters // groups, channels, *kernel)
    return grouped.swapaxes(1, 2).reshape(groups * channels, filters // groups, *kernel)


def _product(a: Array, b: Array, out: Array) -> None:
    # With one filter to a group, matmul would be given an outer product, at which it is slow.
    (np.multiply if a.shape[-1] == 1 else np.matmul)(a, b, out=out)


def _filter_rows(weight: Array, groups: int, dtype: DTypeLike) -> Array:
    """A matrix for each group, with a row for each filter."""
    shape = (groups, len(weight) // groups, math.prod(weight.shape[1:]))
    return np.ascontiguousarray(weight, dtype).reshape(shape)


def _channel_rows(images: Array, groups: int) -> Array:
    """A matrix for each group, with a row for each channel of images in our layout: a view."""
    batch, channels, height, width = images.shape
    return in_memory_order(images).reshape(groups, channels // groups, batch * height * width)


def _pad(x: Array, window: Window, dtype: DTypeLike) -> Array:
    if window.padding == ((0, 0), (0, 0)):
        return arranged(x, dtype)
    padded = blank((*x.shape[:2], *window.padded(x.shape)), dtype, fill=0)
    _interior(padded, window, x.shape)[...] = x
    return padded


def _interior(padded: Array, window: Window, shape: Shape) -> Array:
    (top, _), (left, _) = window.padding
    return padded[:, :, top : top + shape[2], left : left + shape[3]]


def _patches(padded: Array, window: Window) -> Array:
    """A view: channel, row and column in the window, then its three positions in memory order."""
    batch, channels, height, width = padded.shape
    by_image, by_channel, by_row, by_column = padded.strides
    (down, across), (gap_down, gap_across) = window.stride, window.dilation
    fits = (height - window.span(0)) // down + 1, (width - window.span(1)) // across + 1
    sizes, steps = (batch, 0, *fits), (by_image, 0, by_row * down, by_column * across)
    order = memory_order(batch)[1:]
    shape = [channels, *window.kernel, *[sizes[axis] for axis in order]]
    strides = [by_channel, by_row * gap_down, by_column * gap_across, *[steps[a] for a in order]]
    return np.ndarray(shape, padded.dtype, in_memory_order(padded), strides=strides)


def _tiles(
    padded: Array, window: Window, groups: int
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """Yield which columns a tile has, their patches, and a buffer: as patches, and as matrices."""
    if len(padded) == 0:
        return
    patches = _patches(padded, window)
    depth, positions = math.prod(patches.shape[:3]), patches.shape[3:]
    limit = _tile_width(max(depth * padded.itemsize, 1))
    memory = np.empty(depth * min(limit, math.prod(positions)), padded.dtype)
    start = 0
    for index in _blocks(positions, limit):
        tile = patches[:, :, :, *index]
        count = math.prod(tile.shape[3:])
        buffer = memory[: tile.size].reshape(tile.shape)
        yield (
            slice(start, start + count),
            tile,
            buffer,
            buffer.reshape(groups, depth // groups, count),
        )
        start += count


def _tile_width(column_bytes: int) -> int:
    """Half a megabyte of columns, or up to four to get 2,048: narrow tiles multiply slowly."""
    return max(2**19 // column_bytes, min(2**22 // column_bytes, 2048), 256)


def _blocks(shape: Shape, limit: int) -> list[tuple[int | slice, ...]]:
    """Indices that cut an array, in order, into even blocks of at most `limit` elements."""
    inner = math.prod(shape[1:])
    if inner > limit:
        rests = _blocks(shape[1:], limit)
        return [(first, *rest) for first in range(shape[0]) for rest in rests]
    step = math.ceil(shape[0] / math.ceil(shape[0] / (limit // inner)))
    return [(slice(start, start + step),) for start in range(0, shape[0], step)]
