"""From a recurrent layer's traced step to kernels: the usual ones, inside a loop over time.

Turn `t` reads its state from `history[:, t]`, and writes its results to `history[:, t + 1]`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..core import Shape
from .fusion import drop_unread, fuse
from .kernels import Access, Buffer, Kernel, Repeat
from .memory import allocate
from .values import Value, literal, region

if TYPE_CHECKING:
    from .schedule import Schedule


@dataclass(eq=False)
class Scan:
    """One step, as a graph. The scan's inputs are its first state, and each cursor's array."""

    state: list[Value]  # the inputs that stand for the results of the turn before
    cursors: list[Value]  # the others, each of which stands for `array[t]`
    results: list[Value]
    reverse: bool
    limit: Access | None  # where the program finds the length, if that varies


def schedule_scan(outer: Schedule, value: Value) -> Access:
    """Add the kernels that fill a scan's history, and return its place."""
    scan, (first, *arrays), shape = value.detail, value.inputs, value.shape
    history, turns = allocate(shape, value.dtype, range(value.ndim), gaps=False), shape[1] - 1
    times = slice(None, None, -1 if scan.reverse else 1)  # in reverse, we flip every array's time
    flipped = _part(history, shape, slice(None), times)
    for part in range(shape[0]):
        start = first[part,] if part < len(scan.state) else literal(0, value.dtype, first.shape[1:])
        outer.write(_part(flipped, shape, part, 0), start)

    def in_history(part: int, start: int) -> Access:
        return _part(flipped, shape, part, slice(start, None)).cursor((turns, *shape[2:]))

    known = {each: in_history(part, 0) for part, each in enumerate(scan.state)}
    for each, array in zip(scan.cursors, arrays, strict=True):
        known[each] = _at_this_turn(outer, array, times)
    body = type(outer)(outer.target, known.items())  # a Schedule, whose module imports this one
    body.add([], scan.results)
    for part, result in enumerate(scan.results):
        body.write(in_history(part, 1), result)

    once, repeated = _hoist(body.kernels)
    drop_unread(repeated := fuse(repeated))
    outer.kernels += *once, Repeat(turns, repeated, scan.limit)
    return history


def _part(access: Access, shape: Shape, *index: object) -> Access:
    return access.through(region(shape, index)[1])


def _at_this_turn(outer: Schedule, array: Value, times: slice) -> Access:
    """Where the body finds `array[times][t]`."""
    place = outer.place(array)
    if not place.strides[0]:  # the same at all times, as the weights are
        return _part(place, array.shape, 0)
    if place.strides[-1] not in (0, 1):  # copy it, as vectors load fastest from contiguous rows
        place = allocate(array.shape, array.dtype, range(array.ndim), gaps=False)
        outer.write(place, array)
    return _part(place, array.shape, times).cursor(array.shape)


def _hoist(kernels: list[Kernel]) -> tuple[list[Kernel], list[Kernel]]:
    """Those that can run once, before the loop, and the rest: "loop-invariant code motion"."""
    changing: set[Buffer] = set()
    outputs = [kernel.writes[0].buffer for kernel in kernels]  # before fusion, each has just one
    for kernel, output in zip(kernels, outputs, strict=True):
        touched = [access.buffer for access in (*kernel.reads, *kernel.writes)]
        # With two writers, as in `a = 0` and then `a += x[t]`, the first must run on each turn too.
        if outputs.count(output) > 1 or any(each.over or each in changing for each in touched):
            changing.add(output)
    repeated = [kernel for kernel in kernels if kernel.writes[0].buffer in changing]
    return [kernel for kernel in kernels if kernel not in repeated], repeated
