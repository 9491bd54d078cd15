"""The lowerings of indexing, and of the ops that are made of it.

An index of integers and slices gives a view. One that holds arrays gives a *gather*: a view whose
start is moved, for each element, by the positions in those arrays. Its gradient is a *scatter*.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..core import Array, Op, Shape
from ..ops import indexing, reductions, resizing
from ..ops.indexing import ARRAY, Index
from .index_kernels import Picks
from .lowerings import LOWERINGS, Provided, constant, convert, lowers, require
from .values import Map, Value, assemble, compare, elementwise, literal, region, where

_add = functools.partial(elementwise, ops.add)


class Selection(NamedTuple):
    """The elements that an index picks, as long as the `conditions` hold."""

    picks: Picks
    positions: list[Value]
    conditions: list[Value]

    def gather(self, x: Value) -> Value:
        return Value("gather", self.picks.shape, x.dtype, (x, *self.positions), self.picks)


def scatter(x: Value, parts: Sequence[tuple[Selection, Value]], adds: bool) -> Provided:
    """A copy of `x` with each part written, or added, to its selection."""
    inputs, conditions = [x], []
    for selection, values in parts:
        inputs += values.broadcast_to(selection.picks.shape), *selection.positions
        conditions += selection.conditions
    detail = tuple(selection.picks for selection, _ in parts), adds
    return Provided(Value("scatter", x.shape, x.dtype, tuple(inputs), detail), conditions)


def is_basic(index: Index) -> bool:
    """Whether an index is the same on every call, and picks evenly spaced elements."""
    return type(index) is tuple and ARRAY not in index


def corner_of(shape: Shape, index: Index) -> Array:
    """Along each axis, the lowest position that the index's integer or slice picks."""
    parts = [part for part in index if part is not None]
    if ... in parts:
        at = parts.index(...)
        parts[at : at + 1] = [0] * (len(shape) - len(parts) + 1)
    corner = [0] * len(shape)
    for axis, (size, part) in enumerate(zip(shape, parts, strict=False)):
        if type(part) is int:
            corner[axis] = part + size * (part < 0)
        elif type(part) is slice and (picked := range(size)[part]):
            corner[axis] = min(picked[0], picked[-1])
    return np.array(corner, np.int64)


def select(shape: Shape, arrays: Sequence[Value], index: Any) -> Selection:
    """Read an index as NumPy does."""
    require(all(each.dtype != bool for each in arrays))
    sliced, mapping = region(shape, tuple(0 if part is ARRAY else part for part in index))
    dots = len(shape) - sum(part is not None and part is not ... for part in index)
    first_axes = np.cumsum([0, *[dots if part is ... else part is not None for part in index]])
    axes = [int(first_axes[i]) for i, part in enumerate(index) if part is ARRAY]
    # The arrays' axes stand where the arrays do or, if a slice comes between them, at the front.
    places = [i for i, part in enumerate(index) if part is ARRAY or type(part) is int]
    is_together = places and places[-1] - places[0] < len(places)
    at = sum(dots if part is ... else 1 for part in index[: places[0]]) if is_together else 0
    block = np.broadcast_shapes(*[each.shape for each in arrays])
    picked = (*sliced[:at], *block, *sliced[at:])
    steps = (*mapping.steps[:at], *[(0,) * len(shape)] * len(block), *mapping.steps[at:])

    arrays = [each.astype(np.int64) for each in arrays]
    positions = [each.reshape(each.shape + (1,) * (len(sliced) - at)) for each in arrays]
    moves = [(axis, shape[axis]) for axis in axes]
    conditions = [_in_range(each, size) for each, (_, size) in zip(arrays, moves, strict=True)]
    start = list(mapping.start)
    if type(index) is not tuple:  # it differs between calls, so its corner is a position too
        for axis, low in enumerate(index.corner.example.tolist()):
            reach = sum(abs(step[axis]) * (n - 1) for step, n in zip(steps, picked, strict=True))
            if axis not in axes and reach < shape[axis] - 1:
                start[axis] -= low
                moves.append((axis, shape[axis] - reach))
                positions.append(index.corner.traced[axis,])
    picks = Picks(picked, Map(steps, tuple(start)), tuple(moves))
    return Selection(picks, [each.broadcast_to(picked) for each in positions], conditions)


def _in_range(positions: Value, size: int) -> Value:
    too_low = compare(np.less, positions, literal(-size, np.int64))
    too_high = compare(np.greater_equal, positions, literal(size, np.int64))
    wrong = _add(too_low.astype(np.int64), too_high.astype(np.int64))
    return compare(np.equal, wrong.reduce(ops.add, range(wrong.ndim)), literal(0, np.int64))


@lowers(indexing.getitem)
def _getitem(out: Array, x: Value, *arrays: Value, index: Index) -> Value | Provided:
    if is_basic(index):
        return x[index]
    selection = select(x.shape, arrays, index)
    return Provided(selection.gather(x), selection.conditions)


@lowers(indexing.setitem)
def _setitem(out: Array, x: Value, values: Value, *arrays: Value, index: Index) -> Value | Provided:
    values = convert(values, x.dtype)
    while values.shape[:1] == (1,):  # NumPy allows more of these axes than the place has
        values = values[0,]
    if is_basic(index):
        return assemble(x.shape, [((...,), x), (index, values)])
    if len(arrays) == 1 and arrays[0].dtype == bool and not values.shape:
        return _fill(x, values, arrays[0], index)
    return scatter(x, [(select(x.shape, arrays, index), values)], adds=False)


def _fill(x: Value, number: Value, mask: Value, index: Index) -> Value:
    """`x[mask] = number` is a `where`, and so it does not matter how many elements it picks."""
    require(type(index) is tuple and mask.ndim)
    at, whole = index.index(ARRAY), (slice(None),) * mask.ndim
    before, after = index[:at], index[at + 1 :]
    part = x[(*before, *whole, *after)]
    if ... in before:
        later = sum(type(each) is not int for each in after)
    else:
        later = part.ndim - mask.ndim - sum(type(each) is not int for each in before)
    filled = where(mask.reshape(mask.shape + (1,) * later), number, part)
    if part is x:
        return filled
    return assemble(x.shape, [((...,), x), ((*before, *whole, *after), filled)])


@lowers(indexing.get_last)
def _get_last(out: Array, x: Value, *arrays: Value, index: Index) -> Provided:
    selection = select(x.shape, arrays, index)
    turn = constant(np.arange(out.size).reshape(out.shape))
    last_turn = scatter(literal(0, turn.dtype, x.shape), [(selection, turn)], adds=False).value
    is_last = compare(np.equal, selection.gather(last_turn), turn)
    return Provided(where(is_last, selection.gather(x), literal(0, x.dtype)), selection.conditions)


@lowers(indexing.scatter_add)
def _scatter_add(out: Array, *operands: Value, index: Index, shape: Shape) -> Value | Provided:
    return _scatter_all(out, *operands, indices=(index,), shape=shape)


@lowers(indexing.scatter_all)
def _scatter_all(
    out: Array, *operands: Value, indices: tuple[Index, ...], shape: Shape
) -> Value | Provided:
    """Slices that do not overlap go into one array. If some do, we add up a few such arrays."""
    require(out.dtype != bool)
    zeros, arrays = literal(0, out.dtype, shape), iter(operands[len(indices) :])
    layers: list[list[tuple[Any, Value]]] = []
    scattered: list[tuple[Selection, Value]] = []
    depth = np.zeros(shape, int)  # at each place, the first layer that is still free
    for part, index in zip(operands, indices, strict=False):
        if not is_basic(index):
            own = [next(arrays) for _ in range(index.count(ARRAY))]
            scattered.append((select(shape, own, index), part))
            continue
        layer = depth[index].max(initial=0)
        depth[index] = layer + 1
        if layer == len(layers):
            layers.append([((...,), zeros)])
        layers[layer].append((index, part))
    total = functools.reduce(_add, [assemble(shape, layer) for layer in layers] or [zeros])
    return scatter(total, scattered, adds=True) if scattered else total


@lowers(resizing.resize)
def _resize(out: Array, x: Value, *, axis: int, matrix: resizing.Resizing) -> Value:
    require(x.dtype != bool)
    index, terms = (*[slice(None)] * axis, ARRAY), []
    for sources, weights in resizing.terms_of(matrix, x.dtype):
        term = select(x.shape, [constant(sources)], index).gather(x)
        if weights is not None:
            spread = constant(weights.reshape(-1, *[1] * (x.ndim - 1 - axis)))
            term = elementwise(ops.multiply, term, spread)
        terms.append(term)
    return functools.reduce(_add, terms)


def _position_of(op: Op, out: Array, x: Value, *, axis: int | None, keepdims: bool) -> Value:
    """The lowest position at which `x` equals its extreme, or is nan. Floats count the places."""
    require(x.dtype.kind == "f")
    axes = range(x.ndim) if axis is None else [axis]
    along = [size if each in axes else 1 for each, size in enumerate(x.shape)]
    across = [1 if each in axes else size for each, size in enumerate(x.shape)]
    count = math.prod(along)
    places = constant(np.arange(count, dtype=x.dtype if count < 2**24 else float).reshape(along))
    found = where(compare(np.not_equal, x, x), places, literal(count, places.dtype))
    found = where(compare(np.equal, x, x.reduce(op, axes).reshape(across)), places, found)
    return found.reduce(ops.minimum, axes).astype(out.dtype).reshape(out.shape)


LOWERINGS[reductions.argmax_op] = functools.partial(_position_of, ops.maximum)
LOWERINGS[reductions.argmin_op] = functools.partial(_position_of, ops.minimum)
