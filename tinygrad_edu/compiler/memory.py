"""Planning memory: how each array is laid out, and where it lives.

Scratch buffers, which a program needs only while it runs, share one large array, the arena. Results
go to blocks that nobody else holds.
"""

import math
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import Shape
from .kernels import LINE, Access, Buffer, Check, Kernel, span_of


def memory_order(strides: Shape) -> list[int]:
    """The axes from slowest to fastest. A broadcast axis stays beside its left neighbour."""
    keys = [math.inf]
    for stride in strides:
        keys.append(abs(stride) or keys[-1])
    return sorted(range(len(strides)), key=lambda axis: -keys[axis + 1])


def allocate(shape: Shape, dtype: np.dtype[Any], order: Sequence[int], gaps: bool) -> Access:
    """A new array with its axes in the given order in memory.

    With `gaps`, each long row starts on a cache line. We skip a line where rows would lie a
    multiple of 1 KiB apart, since those compete for the same few places in the cache.
    """
    strides, length, per_line = [0] * len(shape), 1, LINE // dtype.itemsize
    for axis in reversed(order):
        if shape[axis] > 1:
            if gaps and length * dtype.itemsize >= 1024:
                length += -length % per_line
                length += per_line * (length * dtype.itemsize % 1024 == 0)
            strides[axis] = length
            length *= shape[axis]
    return Access(Buffer("scratch", dtype, range(length)), tuple(strides))


def byte_count(buffer: Buffer) -> int:
    """A buffer's size, rounded up to whole cache lines."""
    return math.ceil(len(buffer.span) * buffer.dtype.itemsize / LINE) * LINE


def plan_arena(kernels: Sequence[Kernel]) -> int:
    """Give each scratch buffer the lowest place that is free while it lives. Return the total."""
    touched = [
        [a.buffer for a in (*kernel.reads, *kernel.writes) if a.buffer.role == "scratch"]
        for kernel in kernels
    ]
    last_use = {buffer: time for time, buffers in enumerate(touched) for buffer in buffers}
    for kernel in kernels:
        if isinstance(kernel, Check):  # a slow thread may look at it after others have gone on
            last_use |= {access.buffer: len(kernels) for access in kernel.reads}
    live: list[Buffer] = []
    total = 0
    for time, buffers in enumerate(touched):
        live = [buffer for buffer in live if last_use[buffer] >= time]
        for buffer in buffers:
            if buffer not in live:
                buffer.start = 0
                for other in sorted(live, key=lambda other: other.start):
                    if buffer.start + byte_count(buffer) <= other.start:
                        break
                    buffer.start = other.start + byte_count(other)
                live.append(buffer)
                total = max(total, buffer.start + byte_count(buffer))
    return total


def aligned(size: int) -> NDArray[np.uint8]:
    """New memory that starts on a cache line."""
    memory = np.empty(size + LINE, np.uint8)
    return memory[-memory.ctypes.data % LINE :][:size]


def array_in(memory: NDArray[np.uint8], access: Access, shape: Shape) -> NDArray[Any]:
    dtype = access.buffer.dtype
    start = access.buffer.start + access.offset * dtype.itemsize
    strides = [stride * dtype.itemsize for stride in access.strides]
    return np.ndarray(shape, dtype, memory, start if 0 not in shape else 0, strides)


def copy_with_strides(array: NDArray[Any]) -> NDArray[Any]:
    span = span_of(array.shape, array.strides)  # in bytes
    memory = aligned(len(span) + array.itemsize)
    copy = np.ndarray(array.shape, array.dtype, memory, -span.start, array.strides)
    copy[...] = array
    return copy


class _Arena(threading.local):
    """The scratch memory that all programs of a thread share, as only one runs at a time."""

    memory = aligned(0)

    def at_least(self, size: int) -> NDArray[np.uint8]:
        if len(self.memory) < size:
            self.memory = aligned(size)
        return self.memory


arena = _Arena()


class Block:
    """Memory for some results. It is used again once nothing else refers to it or to them.

    New memory would cost a page fault for every 4 KiB, on every step.
    """

    KEPT = 3  # a parameter's last value and its next, and one that the user still holds

    def __init__(self) -> None:
        self.size = 0
        self.results: list[tuple[Access, Shape]] = []
        self.copies: list[tuple[list[Any], int]] = []

    def add(self, access: Access, shape: Shape, argument: int) -> int:
        """Make room for a result, and return its place in what `take` gives."""
        if all(access.buffer is not earlier.buffer for earlier, _ in self.results):
            access.buffer.argument, access.buffer.start = argument, self.size
            self.size += byte_count(access.buffer)
        self.results.append((access, shape))
        return len(self.results) + 1

    def take(self) -> list[Any]:
        """Return `[its owner, the memory, *an array for each result]`, free to be overwritten."""
        for objects, references_when_free in self.copies:
            if sum(map(sys.getrefcount, objects)) == references_when_free:
                return objects
        objects = self._allocate()
        self.copies = [(objects, sum(map(sys.getrefcount, objects))), *self.copies[: self.KEPT - 1]]
        return objects

    def _allocate(self) -> list[Any]:
        memory = aligned(self.size)
        arrays = [array_in(memory, *result) for result in self.results]
        for array in arrays:
            array.flags.writeable = False
        return [memory.base, memory, *arrays]
