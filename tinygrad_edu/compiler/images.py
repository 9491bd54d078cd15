"""The lowerings of convolution, pooling and resizing. A sliding window is a view, not a copy."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import ops
from ..core import Array, Shape
from ..ops import images, resizing
from ..ops.indexing import ARRAY
from ..ops.windows import Window
from .index_lowering import select
from .lowerings import NoNativeForm, constant, lowers, product, require
from .values import Map, Value, assemble, compare, elementwise, literal, where

Sides = tuple[tuple[int, int], ...]
"""(top, bottom) and (left, right)."""

ALL = slice(None)


def _padded(x: Value, sides: Sides) -> Value:
    """Put zeros around the images."""
    if not np.any(sides):
        return x
    (batch, channels, height, width), ((top, bottom), (left, right)) = x.shape, sides
    rows, columns = slice(top, top + height), slice(left, left + width)
    above, below = (slice(0, top), ALL), (slice(rows.stop, None), ALL)
    beside = (rows, slice(0, left)), (rows, slice(columns.stop, None))
    parts = [((..., *border), literal(0, x.dtype)) for border in (above, below, *beside)]
    shape = batch, channels, top + height + bottom, left + width + right
    return assemble(shape, [*parts, ((..., rows, columns), x)])


def _windows(x: Value, positions: Shape, window: Window) -> Value:
    """View padded images as (batch, channel, row, column, row in window, column in window)."""
    (down, across), (tall, wide) = window.stride, window.dilation
    steps = (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, down, 0), (0, 0, 0, across)
    steps_within = (0, 0, tall, 0), (0, 0, 0, wide)
    return x.view((*x.shape[:2], *positions, *window.kernel), Map(steps + steps_within, (0,) * 4))


def _grouped(x: Value, axis: int, groups: int) -> Value:
    return x.reshape((*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :]))


def _patches(x: Value, out: Array, positions: Shape, window: Window, groups: int) -> Value:
    padded = _padded(x.astype(out.dtype), window.padding)
    return _grouped(_windows(padded, positions, window), 1, groups)


def _contraction(out: Array, subscripts: str, a: Value, b: Value) -> Value:
    """The letters: n, batch; g, group; c, channel; f, filter; y x, position; i j, in the window."""
    left, right, result = map(list, subscripts.replace("->", ",").split(","))
    value = product(out.dtype, result, (a, left), (b, right))
    # If all convolutions put vectors along the batch, none has to rearrange another's result.
    batch = result.index("n") if "n" in result else len(result)
    return replace(value, detail=value.detail._replace(preferred_axis=batch))


@lowers(images.conv2d_op)
def _conv2d(out: Array, x: Value, weight: Value, *, window: Window, groups: int) -> Value:
    patches = _patches(x, out, out.shape[2:], window, groups)
    filters = _grouped(weight, 0, groups)
    return _contraction(out, "ngcyxij,gfcij->ngfyx", patches, filters).reshape(out.shape)


@lowers(images.conv2d_weight)
def _conv2d_weight(out: Array, x: Value, dy: Value, *, window: Window, groups: int) -> Value:
    patches = _patches(x, out, dy.shape[2:], window, groups)
    dy = _grouped(dy, 1, groups)
    return _contraction(out, "ngcyxij,ngfyx->gfcij", patches, dy).reshape(out.shape)


@lowers(images.conv2d_input)
def _conv2d_input(
    out: Array, dy: Value, weight: Value, *, window: Window, groups: int, shape: Shape
) -> Value:
    """A convolution too, of a padded `dy` with flipped filters, unless most terms would be 0."""
    reaches = [(size - 1) * gap for size, gap in zip(window.kernel, window.dilation, strict=True)]
    sides = [(r - one, r - other) for r, (one, other) in zip(reaches, window.padding, strict=True)]
    is_sparse = window.stride != (1, 1) or math.prod(shape[2:]) > 1.2 * math.prod(dy.shape[2:])
    if is_sparse or np.min(sides) < 0:
        return _add_onto_windows(out, dy, weight, window, groups)
    patches = _patches(dy, out, shape[2:], window._replace(padding=(sides[0], sides[1])), groups)
    flipped = _grouped(weight, 0, groups)[..., ::-1, ::-1]
    return _contraction(out, "ngfyxij,gfcij->ngcyx", patches, flipped).reshape(out.shape)


def _add_onto_windows(out: Array, dy: Value, weight: Value, window: Window, groups: int) -> Value:
    """Add each filter, scaled by `dy`, onto its window in blank images. Then cut the padding."""
    filters = _grouped(weight, 0, groups)
    sums = _contraction(out, "ngfyx,gfcij->ngcyxij", _grouped(dy, 1, groups), filters)
    (batch, channels, height, width), ((top, bottom), (left, right)) = out.shape, window.padding
    shape = batch, channels, top + height + bottom, left + width + right
    blank = Value("input", shape, out.dtype)
    windows = _grouped(_windows(blank, dy.shape[2:], window), 1, groups)
    padded = replace(sums, shape=blank.shape, detail=sums.detail._replace(onto=windows.mapping))
    return padded[..., top : top + height, left : left + width]


def _pixels(x: Value, out: Array, window: Window) -> Iterator[Value]:
    """For each place in the window, the pixel that every window has there."""
    require(math.prod(window.kernel) <= 16)
    windows = _windows(_padded(x, window.padding), out.shape[2:], window)
    return (windows[..., i, j] for i, j in np.ndindex(window.kernel))


@lowers(images.max_pool2d_op)
def _max_pool2d(out: Array, x: Value, *, window: Window) -> Value:
    require(out.dtype.kind == "f" and not np.any(window.padding))
    return functools.reduce(functools.partial(elementwise, ops.maximum), _pixels(x, out, window))


@lowers(images.winners)
def _winners(out: Array, x: Value, maxima: Value, *, window: Window) -> Value:
    require(not np.any(window.padding))
    *earlier, _ = _pixels(x, out, window)
    winner = literal(len(earlier), out.dtype)
    for place, pixel in reversed(list(enumerate(earlier))):
        loses = compare(np.less, pixel, maxima)
        is_number = compare(np.equal, pixel, pixel)
        nan_wins = compare(np.not_equal, maxima, maxima)
        loses = where(nan_wins, is_number, loses)
        winner = where(loses, winner, literal(place, out.dtype))
    return winner.broadcast_to(out.shape)


@lowers(images.pick)
def _pick(out: Array, x: Value, places: Value, *, window: Window) -> Value:
    raise NoNativeForm  # its Python works on an array's memory, so it cannot be traced


@lowers(images.avg_pool2d_op)
def _avg_pool2d(out: Array, x: Value, *, window: Window) -> Value:
    windows = _windows(_padded(x, window.padding), out.shape[2:], window)
    count = literal(math.prod(window.kernel), out.dtype)
    return elementwise(ops.divide, windows.reduce(ops.add, (4, 5)), count)


def _to_each_pixel(x: Value, window: Window) -> Value:
    """Repeat each element over its window: (batch, channel, row, i, column, j)."""
    require(window.stride == window.kernel and not np.any(window.padding))
    batch, channels, rows, columns = x.shape
    shape = batch, channels, rows, window.kernel[0], columns, window.kernel[1]
    return x.arrange(shape, (0, 1, 2, None, 3, None))


def _as_images(tiles: Value, shape: Shape) -> Value:
    height, width = math.prod(tiles.shape[2:4]), math.prod(tiles.shape[4:])
    joined = tiles.reshape((*shape[:2], height, width), postpone=True)
    return _padded(joined, ((0, shape[2] - height), (0, shape[3] - width)))


@lowers(images.unpool)
def _unpool(out: Array, dy: Value, places: Value, *, window: Window, shape: Shape) -> Value:
    numbers = np.arange(math.prod(window.kernel), dtype=places.dtype)
    own_place = constant(numbers.reshape(window.kernel[0], 1, window.kernel[1]))
    won = compare(np.equal, _to_each_pixel(places, window), own_place)
    tiles = where(won, _to_each_pixel(dy, window), literal(0, dy.dtype))
    return _as_images(tiles, shape)


@lowers(images.avg_unpool)
def _avg_unpool(out: Array, dy: Value, *, window: Window, shape: Shape) -> Value:
    count = literal(math.prod(window.kernel), out.dtype)
    return _as_images(elementwise(ops.divide, _to_each_pixel(dy, window), count), shape)


@lowers(resizing.resize)
def _resize(out: Array, x: Value, *, axis: int, matrix: resizing.Resizing) -> Value:
    """Each new pixel is a weighted sum of a few old ones, so each term is a gather."""
    require(x.dtype != bool)
    index, terms = (*[ALL] * axis, ARRAY), []
    for sources, weights in resizing.terms_of(matrix, x.dtype):
        term = select(x.shape, [constant(sources)], index).gather(x)
        if weights is not None:
            spread = constant(weights.reshape(-1, *[1] * (x.ndim - 1 - axis)))
            term = elementwise(ops.multiply, term, spread)
        terms.append(term)
    return functools.reduce(functools.partial(elementwise, ops.add), terms)
