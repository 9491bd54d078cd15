"""Scheduling a scan: the usual kernels for one step, inside a `Repeat` that moves their windows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .fusion import drop_unread, fuse
from .kernels import Access, Buffer, Kernel, Repeat, span_of
from .memory import allocate
from .values import Value, literal, region

if TYPE_CHECKING:
    from .schedule import Schedule


@dataclass(eq=False)
class Scan:
    """The body of a scan. The scan's inputs are its first state, and an array for each window."""

    state: list[Value]  # windows on the results of the turn before
    windows: list[Value]
    results: list[Value]
    reverse: bool
    limit: Access | None


def schedule_scan(outer: Schedule, value: Value) -> Access:
    """Add the kernels that fill a scan's history, and return its place."""
    scan, (first, *arrays), turns = value.detail, value.inputs, value.shape[1] - 1
    history = allocate(value.shape, value.dtype, range(value.ndim), gaps=False)
    times = slice(None, None, -1 if scan.reverse else 1)

    def part_of(access: Access, shape: tuple[int, ...], *index: object) -> Access:
        return access.through(region(shape, index)[1])

    def window(access: Access, shape: tuple[int, ...]) -> Access:
        """Time is the first axis of `access`. With all times in bounds, so is the window."""
        access = access.within(shape)
        span = span_of(shape[1:], access.strides[1:])
        return Access(Buffer("window", access.buffer.dtype, span, over=access), access.strides[1:])

    in_turns = part_of(history, value.shape, slice(None), times)
    for part in range(value.shape[0]):
        start = first[part,] if part < len(scan.state) else literal(0, value.dtype, first.shape[1:])
        outer.write(part_of(in_turns, value.shape, part, 0), start)

    def of_history(part: int, start: int) -> Access:
        access = part_of(in_turns, value.shape, part, slice(start, None))
        return window(access, (turns, *value.shape[2:]))

    known = [(each, of_history(part, 0)) for part, each in enumerate(scan.state)]
    for each, array in zip(scan.windows, arrays, strict=True):
        place = outer.place(array)
        if not place.strides[0]:  # the same at all times, as the weights are
            known.append((each, part_of(place, array.shape, 0)))
            continue
        if place.strides[-1] not in (0, 1):
            place = allocate(array.shape, array.dtype, range(array.ndim), gaps=False)
            outer.write(place, array)  # vectors need neighbours
        known.append((each, window(part_of(place, array.shape, times), array.shape)))

    body = type(outer)(outer.target, known)
    body.add([], scan.results)
    for part, result in enumerate(scan.results):
        body.write(of_history(part, 1), result)

    # What is the same on every turn, such as a transposed copy of the weights, is done beforehand.
    repeated: list[Kernel] = []
    changing: set[Buffer] = set()
    for kernel in body.kernels:
        touched = [access.buffer for access in (*kernel.reads, *kernel.writes)]
        writers = sum(each.writes[0].buffer is touched[-1] for each in body.kernels)
        if writers > 1 or any(buffer.over or buffer in changing for buffer in touched):
            changing.add(touched[-1])
            repeated.append(kernel)
        else:
            outer.kernels.append(kernel)
    repeated = fuse(repeated)
    drop_unread(repeated)
    outer.kernels.append(Repeat(turns, repeated, scan.limit))
    return history
