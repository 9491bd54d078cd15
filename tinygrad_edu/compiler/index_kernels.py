"""The kernels for `y = x[positions]`, a *gather*, and for `x[positions] = y` or `+=`, a *scatter*.

A program checks that its positions are in range, but it may have to gather before it can check. So
these kernels also clamp each position, and none can lead them outside an array.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..core import Shape
from .code import Code, Pointer
from .kernels import Access, Indexing, loop_axes
from .loops import Body, pointers_to
from .memory import allocate, memory_order
from .target import Target
from .values import Map, Value

if TYPE_CHECKING:
    from .schedule import Schedule


class Picks(NamedTuple):
    """Which elements an index picks, apart from the numbers in its arrays of positions."""

    shape: Shape
    mapping: Map  # where they would be if every position were 0
    moves: tuple[tuple[int, int], ...]  # for each array of positions: its axis, and their limit


def schedule_gather(schedule: Schedule, value: Value) -> Access:
    x, *positions = value.inputs
    kernel = _kernel(schedule, "gather", value.detail, schedule.place(x), positions)
    result = allocate(value.shape, value.dtype, kernel.order, gaps=value not in schedule.compact)
    kernel.dense = result.within(value.shape)
    schedule.kernels.append(kernel)
    return result


def schedule_scatter(schedule: Schedule, value: Value) -> Access:
    (parts, adds), inputs = value.detail, iter(value.inputs)
    result = schedule.store(next(inputs))
    for picks in parts:
        values, positions = next(inputs), [next(inputs) for _ in picks.moves]
        kernel = _kernel(schedule, "add" if adds else "assign", picks, result, positions)
        kernel.dense = schedule.place(values)
        schedule.kernels.append(kernel)
    return result


def _kernel(
    schedule: Schedule, action: str, picks: Picks, array: Access, positions: Sequence[Value]
) -> Indexing:
    """A kernel whose loops follow the layout of the indexed array. The caller sets `.dense`."""
    counts = tuple(count for _, count in picks.moves)
    strides = tuple(array.strides[axis] for axis, _ in picks.moves)
    picked = array.through(picks.mapping).within(picks.shape)
    # Prove that the elements stay inside the array, however far the positions move them.
    picked._replace(strides=picked.strides + strides).within(picks.shape + counts)
    # The positions' axes stay in their order, since of two assignments to a place the last wins.
    jump = max(map(abs, strides), default=0)
    steps = zip(picked.strides, picks.mapping.steps, strict=True)
    order = memory_order(tuple(stride if any(step) else jump for stride, step in steps))
    places = [*map(schedule.place, positions)]
    return Indexing(action, picks.shape, order, picked, picked, places, counts, strides)


def write_indexing(kernel: Indexing, target: Target) -> Body:
    code, arrays = Code(), [kernel.picked, kernel.dense, *kernel.positions]
    *outer, last = loop_axes(kernel.shape, kernel.order, arrays)
    picked_stride, dense_stride, *position_strides = last.strides
    # If the last loop goes along a row that one position picks, it can take a vector at a time.
    is_row = picked_stride and not any(position_strides)
    lanes = target.vector_bytes // max(4, kernel.dense.buffer.dtype.itemsize) if is_row else 1
    loops = [*[(axis.size, 1, axis.strides) for axis in outer], (last.size, lanes, last.strides)]
    shared = kernel.action == "gather"  # two threads must not write to one place

    for pointers, lengths in code.nest(pointers_to(code, arrays), loops, shared):
        picked, dense, *positions = pointers
        for position, count, stride in zip(positions, kernel.counts, kernel.strides, strict=True):
            picked = picked.plus(_clamped(position, count), stride)
        if kernel.action == "gather":
            dense.store(picked.load(lengths[-1], picked_stride), dense_stride)
            continue
        values = dense.load(lengths[-1], dense_stride)
        if kernel.action == "add":
            values = picked.load(lengths[-1], picked_stride) + values
        picked.store(values, picked_stride)

    steps = math.ceil(loops[0][0] / loops[0][1]) if shared else 1
    return Body(code, arrays, steps, 2 * math.prod(kernel.shape) / lanes)


def _clamped(pointer: Pointer, count: int) -> str:
    """Load a position, count a negative one from the end, and make any that is wrong the last."""
    code, position = pointer.code, pointer.load(1, 1)
    position = position.unless(position.compare("lt", 0), position + count)
    number = code.value(f"extractelement {position}, i32 0")
    return code.value(code.intrinsic("i64", "umin.i64", f"i64 {number}", f"i64 {count - 1}"))
