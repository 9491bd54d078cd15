"""Planning a matrix product or a convolution, so that the processor seldom waits for numbers.

A processor works on *vectors*: registers with several numbers, each in a *lane*. In a cycle it can
do two multiply-adds and two loads, but one multiply-add needs two loads. So we keep a *tile* of
totals in registers. In `a @ b`, a tile of 6 rows by 4 vectors needs for each term 6 numbers of `a`
and 4 vectors of `b`: 10 loads for 24 multiply-adds.

We know every size, so we estimate the cycles of each choice and take the least. From the top:
`choose_vector_axis` tries each axis to lay vectors along, `plan` orders the loops for that axis,
and `_best_tile` tries each tile. Here a product's shape has the result's axes and then the summed
ones: that of (12, 100) @ (100, 64) is (12, 64, 100).
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ..core import Shape
from .kernels import Access, Axis, Tiling, loop_axes
from .target import Target
from .values import Value

MEMORY_BYTES = 16 * 2**20  # an array larger than this comes from main memory
LATENCY = 4  # cycles until a total can take its next term
CYCLES_TO_COPY = 0.5  # for each element that is moved to another layout
CYCLES_TO_ADD_LANES = 5.0  # if the vectors lie along a summed axis, each total ends with this
LONGEST_TILE = 12  # along any axis

Tile = dict[int, int]  # its length along each of its axes, by their positions


class Reading(NamedTuple):
    """A way to read an operand, and the number of elements that must be copied for it first."""

    access: Access
    copied: int


def choose_vector_axis(
    product: Value,
    readings: Sequence[Sequence[Reading]],
    order: Sequence[int] | None,
    target: Target,
) -> int:
    """The axis along which vectors take the fewest cycles, counting the copies that it needs.

    `readings[axis]` says how each operand would be read. `order` is the layout wanted for the
    result: its axes, from outermost in memory to innermost.
    """
    shape, (summed, preferred, onto) = product.inputs[0].shape, product.detail
    kept, lanes = len(shape) - summed, target.vector_bytes // product.dtype.itemsize
    if preferred is not None and shape[preferred] >= 0.7 * lanes:
        return int(preferred)
    innermost = next((axis for axis in reversed(order or ()) if shape[axis] > 1), None)

    def cycles(axis: int) -> float:
        copied = sum(each.copied for each in readings[axis])
        if axis < kept and innermost not in (None, axis):  # the result needs a copy too
            copied += math.prod(shape[:kept])
        accesses = [each.access for each in readings[axis]]
        if onto:  # sums are added onto windows that overlap: these strides let no two loops join
            accesses.append(accesses[0]._replace(strides=(1,) * kept + (0,) * summed))
            if axis < kept and sum(onto.steps[axis]) > 1:  # the lanes are added one at a time
                copied += 2 * math.prod(shape[:kept])
        return plan(shape, summed, axis, accesses, target).cycles + copied * CYCLES_TO_COPY

    return min((axis for axis, size in enumerate(shape) if size > 1), key=cycles, default=0)


def plan(
    shape: Shape, summed: int, vector_axis: int, arrays: Sequence[Access], target: Target
) -> Tiling:
    """The loops and tile for a product of `arrays[0]` and `arrays[1]`. A third is the result."""
    operands, itemsize = arrays[:2], arrays[0].buffer.dtype.itemsize
    lanes, summed_axes = target.vector_bytes // itemsize, range(len(shape) - summed, len(shape))

    def outermost_first(axis: int) -> tuple[bool, bool, bool, int]:
        """The vector axis is last. Just before it are those that might join it in one loop."""
        same_kind = (axis in summed_axes) == (vector_axis in summed_axes)
        same_operands = all(bool(x.strides[axis]) == bool(x.strides[vector_axis]) for x in operands)
        longest_stride = max(abs(x.strides[axis]) for x in operands)
        return axis == vector_axis, same_kind, same_operands, -longest_stride

    order = sorted((axis for axis, size in enumerate(shape) if size > 1), key=outermost_first)
    axes = loop_axes(shape, order, arrays, summed_axes) if order else []
    if not any(axis.reduced for axis in axes):  # a sum of one term
        axes.insert(0, Axis(1, (0,) * len(arrays), True))
    # A load costs least if one number fills the vector (stride 0), and most if lanes lie apart.
    load_costs = [{0: 1.0, 1: 1.5}.get(stride, 2.0 * lanes) for stride in axes[-1].strides[:2]]
    for k, operand in enumerate(operands):
        if axes[-1].reduced and operand.footprint(shape) * itemsize > MEMORY_BYTES:
            load_costs[k] *= 4
    tile, cycles = _best_tile(tuple(axes), tuple(load_costs), lanes, target.registers)
    return Tiling(vector_axis, axes, [*tile[:-1], tile[-1] * lanes], lanes, cycles)


@functools.lru_cache(maxsize=1024)
def _best_tile(
    axes: tuple[Axis, ...], load_costs: tuple[float, ...], lanes: int, registers: int
) -> tuple[Shape, float]:
    """The best tile's length along each axis, in vectors along the last, and the product's cycles.

    For (12, 100) @ (100, 64) it is 6 rows by 4 vectors. A term takes 12 cycles of multiply-adds and
    1.2 for loads, and each of the 24 totals is stored. Two such tiles take 2 * (100 * 13.2 + 24).

    >>> axes = Axis(12, (100, 0), False), Axis(100, (1, 64), True), Axis(64, (0, 1), False)
    >>> _best_tile(axes, load_costs=(1.0, 1.5), lanes=16, registers=32)
    ((6, 1, 4), 2688.0)
    """
    sizes = [*[axis.size for axis in axes[:-1]], math.ceil(axes[-1].size / lanes)]
    kept = [i for i, axis in enumerate(axes) if not axis.reduced]
    terms = math.prod(size for size, axis in zip(sizes, axes, strict=True) if axis.reduced)
    cycles_to_store = CYCLES_TO_ADD_LANES if axes[-1].reduced else 1

    def loads(tile: Tile) -> list[int]:
        """For one term, from each operand. Where its stride is 0, one load serves the whole row."""
        return [math.prod(n for i, n in tile.items() if axes[i].strides[k]) for k in (0, 1)]

    def cycles_of_one(tile: Tile) -> float:
        """The slowest of three sets the pace, though loads are never quite free."""
        totals = math.prod(tile.values())
        loading = sum(count * cost for count, cost in zip(loads(tile), load_costs, strict=True))
        per_term = max(totals / 2, loading / 2, LATENCY) + loading / 10
        return terms * per_term + totals * cycles_to_store

    def cycles_of_all(tile: Tile) -> float:
        """Along each axis come some whole tiles, and then a shorter one for any rest."""
        along = [[(i, n, sizes[i] // n), (i, sizes[i] % n, 1)] for i, n in tile.items()]
        return math.prod(sizes[i] for i in kept if i not in tile) * sum(
            math.prod(times for _, _, times in cuts) * cycles_of_one({i: n for i, n, _ in cuts})
            for cuts in itertools.product(*along)
            if all(n for _, n, _ in cuts)
        )

    tiles = [
        dict(zip(pair, lengths, strict=True))
        for pair in itertools.combinations(kept, min(len(kept), 2))
        for lengths in itertools.product(*[range(1, min(sizes[i], LONGEST_TILE) + 1) for i in pair])
    ]
    # Registers hold the totals, one operand's loads, and the other's one at a time.
    fitting = [tile for tile in tiles if math.prod(tile.values()) + min(loads(tile)) < registers]
    best = min(fitting, key=cycles_of_all)
    return tuple(best.get(i, 1) for i in range(len(axes))), cycles_of_all(best)
