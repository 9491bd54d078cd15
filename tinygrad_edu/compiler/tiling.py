"""Planning a product: which axis fills the vectors, and which tile of results stays in registers.

A processor can do two multiply-adds and two loads in each cycle. One multiply-add needs two loads,
but a tile of 6 by 4 results needs only 6 + 4 loads for its 24. We know every size exactly, so we
count the cycles that each possible tile would take, and pick the best.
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
CYCLES_TO_ADD_LANES = 5.0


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
    """Pick the cheapest axis. `order` is the layout that the result's user would like."""
    shape, (summed, preferred, onto) = product.inputs[0].shape, product.detail
    kept, lanes = len(shape) - summed, target.vector_bytes // product.dtype.itemsize
    if preferred is not None and shape[preferred] >= 0.7 * lanes:
        return int(preferred)
    wanted = [axis for axis in order or () if shape[axis] > 1][-1:]

    def cycles(axis: int) -> float:
        moved = sum(each.copied for each in readings[axis])
        if wanted and axis < kept and axis not in wanted:
            moved += math.prod(shape[:kept])
        accesses = [each.access for each in readings[axis]]
        if onto:  # windows overlap, so in the result no axis goes on where another ends
            accesses.append(accesses[0]._replace(strides=(1,) * kept + (0,) * summed))
            if axis < kept and sum(onto.steps[axis]) > 1:  # the lanes are added one at a time
                moved += 2 * math.prod(shape[:kept])
        return plan(shape, summed, axis, accesses, target).cycles + moved * CYCLES_TO_COPY

    return min((axis for axis, size in enumerate(shape) if size > 1), key=cycles, default=0)


def plan(
    shape: Shape, summed: int, vector_axis: int, arrays: Sequence[Access], target: Target
) -> Tiling:
    """Tile a product of `arrays[0]` and `arrays[1]`. `arrays[2]`, if given, is the result."""

    def slowest_first(axis: int) -> tuple[bool, bool, bool, int]:
        """The axes that might be joined to the vector axis come just before it."""
        longest = max(abs(array.strides[axis]) for array in arrays[:2])
        alike = all(bool(a.strides[axis]) == bool(a.strides[vector_axis]) for a in arrays[:2])
        return axis == vector_axis, is_summed(axis) == is_summed(vector_axis), alike, -longest

    def is_summed(axis: int) -> bool:
        return axis >= len(shape) - summed

    order = sorted((axis for axis, size in enumerate(shape) if size > 1), key=slowest_first)
    axes = loop_axes(shape, order, arrays, [*filter(is_summed, order)]) if order else []
    if not any(axis.reduced for axis in axes):  # a sum of one term
        axes.insert(0, Axis(1, (0,) * len(arrays), True))
    itemsize = arrays[0].buffer.dtype.itemsize
    lanes = target.vector_bytes // itemsize
    # What a load costs: least if one number fills the vector, and most if each lane is apart.
    weights = [{0: 1.0, 1: 1.5}.get(stride, 2.0 * lanes) for stride in axes[-1].strides[:2]]
    for k in (0, 1):
        if axes[-1].reduced and arrays[k].footprint(shape) * itemsize > MEMORY_BYTES:
            weights[k] *= 4
    counts, cycles = _best_tile(tuple(axes), tuple(weights), lanes, target.registers)
    return Tiling(vector_axis, axes, [*counts[:-1], counts[-1] * lanes], lanes, cycles)


@functools.lru_cache(maxsize=1024)
def _best_tile(
    axes: tuple[Axis, ...], weights: tuple[float, ...], lanes: int, registers: int
) -> tuple[Shape, float]:
    """Try each tile over two axes. Sizes here count vectors along the last axis."""
    sizes = [*[axis.size for axis in axes[:-1]], math.ceil(axes[-1].size / lanes)]
    kept = [i for i, axis in enumerate(axes) if not axis.reduced]
    terms = math.prod(size for size, axis in zip(sizes, axes, strict=True) if axis.reduced)
    finish = CYCLES_TO_ADD_LANES if axes[-1].reduced else 1

    def loads(tile: dict[int, int]) -> list[int]:
        return [math.prod(n for i, n in tile.items() if axes[i].strides[k]) for k in (0, 1)]

    def cycles_of(tile: dict[int, int]) -> float:
        totals = math.prod(tile.values())
        loading = sum(count * weight for count, weight in zip(loads(tile), weights, strict=True))
        return terms * (max(totals / 2, loading / 2, LATENCY) + loading / 10) + totals * finish

    def total_cycles(tile: dict[int, int]) -> float:
        pieces = [[(n, sizes[i] // n), (sizes[i] % n, 1)] for i, n in tile.items()]
        return math.prod(sizes[i] for i in kept if i not in tile) * sum(
            math.prod(times for _, times in piece) * cycles_of(dict(zip(tile, ns, strict=True)))
            for piece in itertools.product(*pieces)
            if all(ns := [n for n, _ in piece])
        )

    tiles = [
        tile
        for chosen in itertools.combinations(kept, min(len(kept), 2))
        for ns in itertools.product(*[range(1, min(sizes[i], 12) + 1) for i in chosen])
        if math.prod(ns) + min(loads(tile := dict(zip(chosen, ns, strict=True)))) < registers
    ]
    best = min(tiles, key=total_cycles)
    return tuple(best.get(i, 1) for i in range(len(axes))), total_cycles(best)
