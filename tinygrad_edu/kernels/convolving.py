"""Convolution and its two gradients as matrix products, on images in the layout of layout.py.

Copy each patch that the window sees into a column, and a convolution is `filters @ columns`
("im2col"). All the columns would be many times larger than the images, so we make a tile of them
at a time, in one buffer that stays in the processor's cache. Groups are a stack of such products.

Patches one above another have rows of pixels in common. With few filters, copying takes as long as
multiplying, so we copy those rows once and let the matrices overlap in memory: see `_bands`.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Shape
from ..ops.images import biased_conv2d, conv2d_input, conv2d_op, conv2d_weight
from ..ops.windows import NO_PADDING, Window
from .layout import arranged, blank, in_memory_order, memory_order
from .products import SMALL_PRODUCT, STRIP, strips, times_strips
from .registry import kernel_for

CACHED = 2**19  # bytes of columns that stay in the processor's cache


@kernel_for(conv2d_op)
def convolve(x: Array, weight: Array, window: Window, groups: int) -> Array:
    dtype = np.result_type(x, weight)
    out = blank((len(x), len(weight), *window.positions(x.shape)), dtype)
    banded = _bands_pay(x.shape, out.shape, window, groups)
    filters = _filter_rows(weight.swapaxes(1, 2) if banded else weight, groups, dtype)
    parts = (_bands if banded else _columns)(_pad(x, window, dtype), out, window, groups)
    for columns, rows in parts:
        _product(filters, columns, rows)
    return out


@kernel_for(biased_conv2d)
def convolve_and_add(x: Array, weight: Array, bias: Array, window: Window, groups: int) -> Array:
    """With the bias added in place, unless it would change the dtype."""
    out = convolve(x, weight, window, groups)
    return np.add(out, bias[:, None, None], out if bias.dtype == out.dtype else None)


@kernel_for(conv2d_input)
@np.errstate()  # puts the buffer size back
def stamp(dy: Array, weight: Array, window: Window, groups: int, shape: Shape) -> Array:
    """The gradient of the images: at each position, add a patch of the filters times `dy`.

    At stride 1 that is also a convolution of `dy` with the filters flipped. This copies patches
    instead of adding them, which is faster unless there is much more to copy.
    """
    np.setbufsize(1024)  # NumPy copies shorter runs than this to a buffer before it adds them
    # Convolving pads `dy` with zeros, and zero times an infinite weight would be nan.
    if (mirror := _mirror(window)) and np.isfinite(weight).all():
        copied, added = dy.shape[1] * math.prod(shape[2:]), shape[1] * math.prod(dy.shape[2:])
        by_columns = copied > added and groups == 1
        if by_columns and (out := _stamp_by_columns(dy, weight, window, mirror, shape)) is not None:
            return out
        saving = window.kernel[0] if _bands_pay(dy.shape, shape, mirror, groups) else 1
        if copied <= added * saving:
            return convolve(dy, _flipped(weight, groups), mirror, groups)
    dtype = np.result_type(dy, weight)
    padded = blank((*shape[:2], *window.padded(shape)), dtype, fill=0)
    filters, rows = _filter_rows(weight, groups, dtype), _channel_rows(arranged(dy, dtype), groups)
    for part, patches, buffer, columns in _tiles(padded, window, groups):
        _product(filters.mT, rows[..., part], columns)
        # Patches overlap, but no two of them have the same pixel at the same place.
        for row, column in itertools.product(*map(range, window.kernel)):
            pixels = patches[:, row, column]
            pixels += buffer[:, row, column]
    return arranged(_interior(padded, window, shape))


def _stamp_by_columns(
    dy: Array, weight: Array, window: Window, mirror: Window, shape: Shape
) -> Array | None:
    """Both ways of `stamp`, if that pays: convolve with each column of the filters, then add."""
    filters, channels, tall, wide = weight.shape
    column = mirror._replace(kernel=(tall, 1), padding=(mirror.padding[0], (0, 0)))
    stamps_shape = len(dy), wide * channels, shape[2], dy.shape[3]
    mostly_padding = shape[2] > 1.5 * dy.shape[2]
    if mostly_padding or not _bands_pay(dy.shape, stamps_shape, column, 1):
        return None
    flipped = weight[:, :, ::-1].transpose(3, 1, 0, 2).reshape(wide * channels, filters, tall, 1)
    stamps = convolve(dy, flipped, column, 1)
    out = blank(shape, stamps.dtype, fill=0)
    for number, (windows, pixels) in enumerate(window.lines(1, shape)):
        part = out[pixels]
        part += stamps[:, number * channels : (number + 1) * channels][windows]
    return out


@kernel_for(conv2d_weight)
def sum_patches(x: Array, dy: Array, window: Window, groups: int) -> Array:
    """The gradient of the filters: `columns @ dy.T`, added up over the tiles."""
    dtype = np.result_type(x, dy)
    filters, channels, (height, width) = dy.shape[1], x.shape[1] // groups, window.kernel
    total = np.zeros((groups, channels * height * width, filters // groups), dtype)
    banded = _bands_pay(x.shape, dy.shape, window, groups)
    worth_copying = banded and total.shape[1] >= 96 and total.shape[2] >= 16
    padded, dy = _pad(x, window, dtype), arranged(dy, dtype)
    for part in (_bands if banded else _columns)(padded, dy, window, groups):
        for columns, rows in strips(*part):
            # BLAS is faster with the long side first and, if that repays a copy, contiguous rows.
            products = columns @ (rows.mT.copy() if worth_copying else rows.mT)
            total += products.sum(tuple(range(products.ndim - 3))) if rows.ndim > 3 else products
    if banded:
        return total.mT.reshape(filters, height, channels, width).swapaxes(1, 2).copy()
    return np.ascontiguousarray(total.mT).reshape(filters, channels, height, width)


def _mirror(window: Window) -> Window | None:
    """The window for convolving `dy` back to the size of the images, if there is one."""
    (top, bottom), (left, right) = window.padding
    down, across = window.span(0) - 1, window.span(1) - 1
    if window.stride != (1, 1) or max(top, bottom) > down or max(left, right) > across:
        return None
    return window._replace(padding=((down - top, down - bottom), (across - left, across - right)))


def _flipped(weight: Array, groups: int) -> Array:
    """Flip each filter both ways and, in each group, swap filters and channels."""
    filters, channels, *kernel = weight.shape
    grouped = weight[:, :, ::-1, ::-1].reshape(groups, filters // groups, channels, *kernel)
    return grouped.swapaxes(1, 2).reshape(groups * channels, filters // groups, *kernel)


def _product(a: Array, b: Array, out: Array) -> None:
    if a.shape[-1] == 1:  # one filter to a group gives an outer product, at which matmul is slow
        np.multiply(a, b, out=out)
    else:
        times_strips(a, b, out)


def _filter_rows(weight: Array, groups: int, dtype: DTypeLike) -> Array:
    """A matrix for each group, with a row for each filter."""
    shape = (groups, len(weight) // groups, math.prod(weight.shape[1:]))
    return np.ascontiguousarray(weight, dtype).reshape(shape)


def _channel_rows(images: Array, groups: int) -> Array:
    """A matrix for each group, with a row for each channel of images in our layout: a view."""
    batch, channels, height, width = images.shape
    return in_memory_order(images).reshape(groups, channels // groups, batch * height * width)


def _pad(x: Array, window: Window, dtype: DTypeLike) -> Array:
    if window.padding == NO_PADDING:
        return arranged(x, dtype)
    padded = blank((*x.shape[:2], *window.padded(x.shape)), dtype, fill=0)
    _interior(padded, window, x.shape)[...] = x
    return padded


def _interior(padded: Array, window: Window, shape: Shape) -> Array:
    (top, _), (left, _) = window.padding
    return padded[:, :, top : top + shape[2], left : left + shape[3]]


def _bands_pay(images: Shape, results: Shape, window: Window, groups: int) -> bool:
    """Whether patches share rows, filters are few, and a row of results is wide but fits."""
    width = results[3] * _side_by_side(images[0])
    depth = images[1] * math.prod(window.kernel)
    return (
        images[0] > 0
        and window.dilation[0] == 1
        and window.stride[0] < window.kernel[0]
        and 0 < depth * results[1] // groups**2 <= SMALL_PRODUCT // STRIP
        and STRIP <= width <= CACHED // depth
    )


def _side_by_side(batch: int) -> int:
    """How many images share a row in memory."""
    return batch if memory_order(batch)[-1] == 0 else 1


def _bands(
    padded: Array, results: Array, window: Window, groups: int
) -> Iterator[tuple[Array, Array]]:
    """Like `_columns`, but with a matrix for each row of results, and a band of rows at a time.

    A column runs over the window's rows first, then over the channels and the window's columns.
    So the next row's matrix is the same memory, a little further on.
    """
    (tall, wide), down = window.kernel, window.stride[0]
    batch, filters, height, width = results.shape
    channels, together = padded.shape[1] // groups, _side_by_side(batch)
    by_image, by_channel, by_row, by_column = padded.strides
    sizes = batch // together, groups, padded.shape[2], channels, wide, width, together
    steps = by_column * window.dilation[1], by_column * window.stride[1], by_image
    strides = by_image, by_channel * channels, by_row, by_channel, *steps
    pixels = np.ndarray(sizes, padded.dtype, in_memory_order(padded), strides=strides)
    rows = in_memory_order(results).reshape(groups, filters // groups, -1, height, width * together)

    band = min(height, max(CACHED // (pixels[0, :, 0].nbytes * down), 2 * tall))
    buffer = np.empty((groups, (band - 1) * down + tall, *sizes[3:]), padded.dtype)
    by_group, by_line, _, by_place, _, _ = buffer.strides
    shape = band, groups, tall * channels * wide, width * together
    overlapping = by_line * down, by_group, by_place, buffer.itemsize
    columns = np.ndarray(shape, buffer.dtype, buffer, strides=overlapping)
    for lines, results_of_lines in zip(pixels, rows.transpose(2, 3, 0, 1, 4), strict=True):
        for top in range(0, height, band):
            count = min(band, height - top)
            needed = (count - 1) * down + tall
            buffer[:, :needed] = lines[:, top * down : top * down + needed]
            yield columns[:count], results_of_lines[top : top + count]


def _columns(
    padded: Array, results: Array, window: Window, groups: int
) -> Iterator[tuple[Array, Array]]:
    """Yield each tile's patches as columns, and a view of its results with a row per filter."""
    rows = _channel_rows(results, groups)
    for part, patches, buffer, columns in _tiles(padded, window, groups):
        buffer[...] = patches
        yield columns, rows[..., part]


def _tiles(
    padded: Array, window: Window, groups: int
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """Yield each tile's slice of all columns, its patches, and one buffer in both those shapes."""
    if len(padded) == 0:
        return
    shape, strides, blocks = _plan(padded.shape, padded.strides, padded.itemsize, window)
    patches = np.ndarray(shape, padded.dtype, in_memory_order(padded), strides=strides)
    depth = math.prod(shape[:3])
    memory = np.empty(patches[:, :, :, *blocks[0]].size, padded.dtype)  # the first is the largest
    start = 0
    for index in blocks:
        tile = patches[:, :, :, *index]
        count = math.prod(tile.shape[3:])
        buffer = memory[: tile.size].reshape(tile.shape)
        columns = buffer.reshape(groups, depth // groups, count)
        yield slice(start, start + count), tile, buffer, columns
        start += count


@functools.lru_cache(maxsize=256)
def _plan(
    padded: Shape, strides: Shape, itemsize: int, window: Window
) -> tuple[Shape, Shape, list[tuple[int | slice, ...]]]:
    """The shape and strides of a view of all patches, and each tile's index among the positions.

    The axes are channel, row and column in the window, then its three positions in memory order.
    """
    batch, channels = padded[:2]
    by_image, by_channel, by_row, by_column = strides
    (down, across), (gap_down, gap_across) = window.stride, window.dilation
    fits = window._replace(padding=NO_PADDING).positions(padded)
    sizes, steps = (batch, 0, *fits), (by_image, 0, by_row * down, by_column * across)
    order = memory_order(batch)[1:]
    shape = channels, *window.kernel, *[sizes[axis] for axis in order]
    strides = by_channel, by_row * gap_down, by_column * gap_across, *[steps[a] for a in order]
    return shape, strides, _blocks(shape[3:], _tile_width(max(math.prod(shape[:3]) * itemsize, 1)))


def _tile_width(column_bytes: int) -> int:
    """Half a megabyte of columns, or up to four to get 2,048: narrow tiles multiply slowly."""
    return max(CACHED // column_bytes, min(8 * CACHED // column_bytes, 2048), 256)


def _blocks(shape: Shape, limit: int) -> list[tuple[int | slice, ...]]:
    """Indices that cut an array, in order, into even blocks of at most `limit` elements."""
    inner = math.prod(shape[1:])
    if inner > limit:
        rests = _blocks(shape[1:], limit)
        return [(first, *rest) for first in range(shape[0]) for rest in rests]
    step = math.ceil(shape[0] / math.ceil(shape[0] / (limit // inner)))
    return [(slice(start, start + step),) for start in range(0, shape[0], step)]
