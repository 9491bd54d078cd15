"""Indexing, written as values of the compiler's graph: a *gather* reads, and a *scatter* writes.

An index of integers and slices gives just a view. `x[rows, 1:]` is a gather: element `(i, j)` is
that of the view `x[0, 1:]`, moved `rows[i]` places along axis 0. Its gradient is a scatter.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..core import Array, Shape
from ..ops import indexing
from ..ops.indexing import ARRAY, Index
from .index_kernels import Picks
from .lowerings import Checked, constant, convert, lowers, require
from .values import Map, Value, assemble, compare, elementwise, literal, region, where

_add = functools.partial(elementwise, ops.add)


class Selection(NamedTuple):
    """The elements that an index picks. The `conditions` say that every position is in range."""

    picks: Picks
    positions: list[Value]
    conditions: list[Value]

    def gather(self, x: Value) -> Value:
        return Value("gather", self.picks.shape, x.dtype, (x, *self.positions), self.picks)


def scatter(x: Value, parts: Sequence[tuple[Selection, Value]], adds: bool) -> Checked:
    """A copy of `x` with each part written, or added, to its selection."""
    inputs, conditions = [x], []
    for selection, values in parts:
        inputs += values.broadcast_to(selection.picks.shape), *selection.positions
        conditions += selection.conditions
    detail = tuple(selection.picks for selection, _ in parts), adds
    return Checked(Value("scatter", x.shape, x.dtype, tuple(inputs), detail), conditions)


def _is_basic(index: Index) -> bool:
    """Whether an index is the same on every call, and picks evenly spaced elements."""
    return type(index) is tuple and ARRAY not in index


def select(shape: Shape, arrays: Sequence[Value], index: Any) -> Selection:
    """What an index picks from an array of this shape. Each `ARRAY` in it is one of `arrays`."""
    require(all(each.dtype != bool for each in arrays))  # a mask's numbers would decide the shape
    sliced, mapping = region(shape, tuple(0 if part is ARRAY else part for part in index))
    axes, at = _array_axes(index, len(shape))
    block = np.broadcast_shapes(*[each.shape for each in arrays])
    picked = (*sliced[:at], *block, *sliced[at:])
    # Along the arrays' axes the view stands still, and only the positions move it.
    steps = (*mapping.steps[:at], *[(0,) * len(shape)] * len(block), *mapping.steps[at:])

    arrays = [each.astype(np.int64) for each in arrays]
    positions = [each.reshape(each.shape + (1,) * (len(sliced) - at)) for each in arrays]
    moves = [(axis, shape[axis]) for axis in axes]
    conditions = [_in_range(each, shape[axis]) for each, axis in zip(arrays, axes, strict=True)]
    start = list(mapping.start)
    if type(index) is not tuple:  # a `VaryingIndex`: `x[i : i + 5]` is `x[0:5]`, moved by `i`
        for axis, low in enumerate(index.corner.example.tolist()):
            reach = sum(abs(step[axis]) * (n - 1) for step, n in zip(steps, picked, strict=True))
            if axis not in axes and reach < shape[axis] - 1:  # it has room to move
                start[axis] -= low
                moves.append((axis, shape[axis] - reach))
                positions.append(index.corner.traced[axis,])
    picks = Picks(picked, Map(steps, tuple(start)), tuple(moves))
    return Selection(picks, [each.broadcast_to(picked) for each in positions], conditions)


def _array_axes(index: Index, ndim: int) -> tuple[list[int], int]:
    """Which axes an index's arrays pick along, and where their own axes start in the result."""
    dots = ndim - sum(part is not None and part is not ... for part in index)  # the axes of `...`
    first_axes = np.cumsum([0, *[dots if part is ... else part is not None for part in index]])
    axes = [int(first_axes[i]) for i, part in enumerate(index) if part is ARRAY]
    # NumPy's rule: where the arrays stand or, if a slice comes between them, at the front.
    places = [i for i, part in enumerate(index) if part is ARRAY or type(part) is int]
    is_together = places and places[-1] - places[0] < len(places)
    before = index[: places[0]] if is_together else ()
    return axes, sum(dots if part is ... else 1 for part in before)


def _in_range(positions: Value, size: int) -> Value:
    too_low = compare(np.less, positions, literal(-size, np.int64))
    too_high = compare(np.greater_equal, positions, literal(size, np.int64))
    wrong = _add(too_low.astype(np.int64), too_high.astype(np.int64))
    return compare(np.equal, wrong.reduce(ops.add, range(wrong.ndim)), literal(0, np.int64))


@lowers(indexing.getitem)
def _getitem(out: Array, x: Value, *arrays: Value, index: Index) -> Value | Checked:
    if _is_basic(index):
        return x[index]
    selection = select(x.shape, arrays, index)
    return Checked(selection.gather(x), selection.conditions)


@lowers(indexing.setitem)
def _setitem(out: Array, x: Value, values: Value, *arrays: Value, index: Index) -> Value | Checked:
    values = convert(values, x.dtype)
    while values.shape[:1] == (1,):  # NumPy allows more of these axes than the place has
        values = values[0,]
    if _is_basic(index):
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
    if ... in before:  # count the axes of `part` that come after the mask's
        later = sum(type(each) is not int for each in after)
    else:
        later = part.ndim - mask.ndim - sum(type(each) is not int for each in before)
    filled = where(mask.reshape(mask.shape + (1,) * later), number, part)
    if part is x:
        return filled
    return assemble(x.shape, [((...,), x), ((*before, *whole, *after), filled)])


@lowers(indexing.get_last)
def _get_last(out: Array, x: Value, *arrays: Value, index: Index) -> Checked:
    selection = select(x.shape, arrays, index)
    # Number the picks, and write each number to its place. Only the last to a place is still there.
    numbers = constant(np.arange(out.size).reshape(out.shape))
    written = scatter(literal(0, numbers.dtype, x.shape), [(selection, numbers)], adds=False).value
    is_last = compare(np.equal, selection.gather(written), numbers)
    return Checked(where(is_last, selection.gather(x), literal(0, x.dtype)), selection.conditions)


@lowers(indexing.scatter_add)
def _scatter_add(out: Array, *operands: Value, index: Index, shape: Shape) -> Value | Checked:
    return _scatter_all(out, *operands, indices=(index,), shape=shape)


@lowers(indexing.scatter_all)
def _scatter_all(
    out: Array, *operands: Value, indices: tuple[Index, ...], shape: Shape
) -> Value | Checked:
    """Add parts onto zeros. Slices that do not overlap share a layer, and we add up the layers."""
    require(out.dtype != bool)
    zeros, arrays = literal(0, out.dtype, shape), iter(operands[len(indices) :])
    layers: list[list[tuple[Any, Value]]] = []
    scattered: list[tuple[Selection, Value]] = []
    depth = np.zeros(shape, int)  # at each place, the first layer that is still free
    for part, index in zip(operands, indices, strict=False):
        if not _is_basic(index):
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
