"""A native loop for a recurrent layer whose sequences have another length on each call.

A program serves one shape, so a training step that meets a new length runs in NumPy. Most of its
time goes to the op `scan`, the loop over time. That alone gets a program, for arrays with spare
room at the end, and each run tells it where to stop.
"""

from collections.abc import Sequence

import numpy as np

from ..core import Array, no_grad
from ..ops.scanning import Step
from . import target
from .cache import Cache
from .lowerings import NoNativeForm, is_native
from .memory import aligned, arena
from .program import Program
from .scan_lowering import lower_scan
from .tracing import Trace, traced

VARYING = 3  # so many different lengths show that they vary
MOST_LOOPS = 16  # for one `jit` function


def native_scan(
    cache: Cache, first: Array, weight: Array, sequences: Sequence[Array], step: Step, reverse: bool
) -> Array | None:
    """The result of `scan`, or `None` to leave it to NumPy."""
    if not all(is_native(x) and x.dtype == first.dtype for x in (first, weight, *sequences)):
        return None
    times = slice(None, None, -1 if reverse else 1)  # the compiled loop always goes forward
    operands = first, weight, [sequence[:, times] for sequence in sequences]
    if (loop := _loop_for(cache, *operands, step)) is None:
        return None
    cache.work.append(loop.program)  # for the report
    return loop(*operands)[:, times]


class AnyLength:
    """A scan, compiled for sequences of any length up to `room`."""

    def __init__(self, first: Array, weight: Array, sequences: list[Array], step: Step, room: int):
        shapes = [first.shape, weight.shape, *[(len(x), room, *x.shape[2:]) for x in sequences]]
        self.inputs, trace = [np.empty(shape, first.dtype) for shape in shapes], Trace()
        operands, length = [traced(trace.input(x)) for x in self.inputs], traced(trace.input(1.0))
        with no_grad(), np.errstate(all="ignore"):
            trace.results.append(
                lower_scan(None, *operands, step=step, reverse=False, limit=length)
            )
        self.program = Program(trace, target.host())
        self.scratch = aligned(self.program.arena_size)

    def __call__(self, first: Array, weight: Array, sequences: list[Array]) -> Array:
        length = sequences[0].shape[1]
        self.inputs[0][...], self.inputs[1][...] = first, weight
        for place, sequence in zip(self.inputs[2:], sequences, strict=True):
            place[:, :length] = sequence
        shared = arena.memory  # in use, if another program is calling NumPy for this scan
        try:
            arena.memory = self.scratch
            results = self.program.run([*self.inputs, float(length)])
        finally:
            arena.memory = shared
        assert results is not None  # it has no checks that could fail
        return results[0][:, : length + 1]


def _loop_for(
    cache: Cache, first: Array, weight: Array, sequences: list[Array], step: Step
) -> AnyLength | None:
    """The loop for these operands, once their length has been seen to vary."""
    key = step, first.dtype, first.shape, weight.shape, *[x[:, 0].shape for x in sequences]
    if key not in cache.loops and len(cache.loops) == MOST_LOOPS:
        return None
    loop: AnyLength | None
    seen, room, loop = cache.loops.setdefault(key, (set(), 0, None))
    length = sequences[0].shape[1]
    if len(seen) < VARYING:
        seen.add(length)
    if len(seen) == VARYING and length > room:
        # Twice as much, so that we seldom compile again. And an odd number, as arrays that lie a
        # power of two apart compete for the same places in the processor's cache.
        room = 2 * max(length, *seen) + 1
        try:
            loop = AnyLength(first, weight, sequences, step, room)
        except NoNativeForm:
            loop = None
        cache.loops[key] = seen, room, loop
    return loop
