"""The code of a loop: elementwise work and reductions, a vector at a time."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from .. import ops
from ..core import Op
from ..ops.shape import astype_op
from .code import Code, Pointer, Variable, Vector
from .functions import FUNCTIONS
from .kernels import Access, Axis, Expression, Loop, Store, loop_axes
from .target import Target
from .tiling import CYCLES_TO_COPY

NEUTRAL = {ops.add: 0.0, ops.maximum: -math.inf, ops.minimum: math.inf}  # where a total starts
LONG_SUM = 1024  # a lane that adds up more float32s than this does so in float64


class Body(NamedTuple):
    """A kernel's code. It does the steps `%first` to `%last` of its outer loop, on `%p0`, ..."""

    code: Code
    arrays: list[Access]
    steps: int
    cycles: float  # a rough guess, to tell whether threads would pay


def pointers_to(code: Code, arrays: Sequence[Access]) -> list[Pointer]:
    return [Pointer(code, f"%p{i}", array.buffer.dtype) for i, array in enumerate(arrays)]


def write_loop(loop: Loop, target: Target) -> Body:
    code = Code(target.has_masks)
    writes = [access for access in loop.writes if access.buffer.role != "register"]
    arrays = list(dict.fromkeys([*loop.reads, *writes]))
    axes = loop_axes(loop.shape, loop.order, arrays, loop.reduced)
    if loop.is_transpose and writes:
        return _write_transpose(code, arrays, axes, target)
    fastest = axes[-1]
    itemsize = max(4, *[a.buffer.dtype.itemsize for a in arrays if any(a.strides)] or [4])
    # A total cannot take its next term until the last has been added, so keep two going.
    lanes = target.vector_bytes // itemsize * (2 if loop.reduced else 1)
    if loop.reduced and not fastest.reduced and fastest.size <= 2 * lanes:
        lanes *= 2  # a whole row at once, or each row would come from memory twice
    reach = [*[1] * (len(axes) - 1), lanes]
    if len(axes) > 1 and not loop.reduced:
        reach[-2] = max(1, lanes // fastest.size)  # short rows share a vector
    outer, inner = [
        [(a.size, n, a.strides) for a, n in zip(axes, reach, strict=True) if a.reduced == reduced]
        for reduced in (False, True)
    ]
    terms = math.prod(math.ceil(size / step) for size, step, _ in inner)
    totals = [store for store in loop.stores if store.reduction]

    for start, lengths in code.nest(pointers_to(code, arrays), outer, shared=True):
        widths = _lengths(fastest.size, lanes) if fastest.reduced else [lengths[-1]]
        running = {
            (store, width): Variable(_neutral(code, store, width, terms))
            for store in totals
            for width in widths
        }
        for pointers, inner_lengths in code.nest(start, inner):
            width = inner_lengths[-1] if fastest.reduced else lengths[-1]
            box = [width] if loop.reduced else lengths[-2:]
            strides = np.array([axis.strides for axis in axes[-len(box) :]], int)
            offsets = (np.array([*np.ndindex(*box)]) @ strides).T.tolist()
            places = dict(zip(arrays, zip(pointers, offsets, strict=True), strict=True))
            position = _Position(code, places, math.prod(box))
            for store in loop.stores:
                value = position.compute(store.value)
                if store.reduction:
                    total = running[store, width]
                    term = value.padded(NEUTRAL[store.reduction]).astype(total.start.dtype)
                    total.set(FUNCTIONS[store.reduction](total.get(), term))
                else:
                    position.store(store.target, value)
        for store in totals:
            if store.reduction and store.target in arrays:
                parts = [running[store, width].get() for width in widths]
                if fastest.reduced:  # all the lanes hold parts of one total
                    result = _combine_lanes(store.reduction, parts)
                else:
                    result = parts[0].resize(widths[0])
                at = arrays.index(store.target)
                start[at].store(result.astype(store.value.dtype), fastest.strides[at])

    steps = math.ceil(outer[0][0] / outer[0][1]) if outer else 1
    cycles = math.prod(loop.shape) * itemsize * len(arrays) / 32
    return Body(code, arrays, steps, cycles)


def _write_transpose(code: Code, arrays: list[Access], axes: list[Axis], target: Target) -> Body:
    """Copy a square at a time: load its rows, shuffle them in registers, and store its columns."""
    side = target.vector_bytes // max(4, arrays[0].buffer.dtype.itemsize)
    *others, down = axes
    across = others.pop([axis.strides[0] for axis in others].index(1))
    width, height = min(side, across.size), min(side, down.size)
    loops = [*[(axis, 1) for axis in others], (across, width), (down, height)]
    steps = [math.ceil(axis.size / step) for axis, step in loops]
    source, to = pointers_to(code, arrays)
    with ExitStack() as nest:
        last = code.minimum("%last", steps[0])
        for depth, (axis, step) in enumerate(loops):
            index = nest.enter_context(
                code.repeat(0, steps[depth]) if depth else code.repeat("%first", last)
            )
            # The last square overlaps the one before it, so that one piece of code does for all.
            at = code.minimum(code.value(f"mul i64 {index}, {step}"), axis.size - step)
            source, to = source.plus(at, axis.strides[0]), to.plus(at, axis.strides[1])
        rows = [source.plus(i, down.strides[0]).load(width).resize(side) for i in range(height)]
        rows += [rows[0]] * (side - height)
        zips = [[lane // 2 + lane % 2 * side for lane in range(at, at + side)] for at in (0, side)]
        for _ in range(side.bit_length() - 1):  # riffle, as with cards: four times turn 16 × 16
            pairs = zip(rows[: side // 2], rows[side // 2 :], strict=True)
            rows = [a.shuffle(b, lanes) for a, b in pairs for lanes in zips]
        for i in range(width):
            to.plus(i, across.strides[1]).store(rows[i].resize(height))
    return Body(code, arrays, steps[0], math.prod(axis.size for axis in axes) * CYCLES_TO_COPY)


def _lengths(size: int, step: int) -> list[int]:
    """The lengths of the steps that cover `size`: the full one, and what is left over."""
    return [length for length in (step * (size >= step), size % step) if length]


def _neutral(code: Code, store: Store, width: int, terms: int) -> Vector:
    assert store.reduction
    long_sum = store.reduction is ops.add and store.value.dtype.kind == "f" and terms > LONG_SUM
    dtype = np.dtype(np.float64) if long_sum else store.value.dtype
    neutral = NEUTRAL[store.reduction]
    # From turn to turn, LLVM would keep 24 lanes as 24 separate numbers, but 32 as two vectors.
    return code.constant(neutral, dtype, width).padded(neutral)


def _combine_lanes(op: Op, parts: Sequence[Vector]) -> Vector:
    """Make one number of all the lanes of the running totals, by combining halves repeatedly."""
    total, *rest = parts
    for part in rest:
        total = FUNCTIONS[op](total, part.resize(total.width, NEUTRAL[op]))
    while half := total.width // 2:
        total = FUNCTIONS[op](*[total.shuffle(0, range(at, at + half)) for at in (0, half)])
    return total


class _Position:
    """One position of a loop, where each array is loaded once and each expression computed once."""

    def __init__(
        self, code: Code, places: dict[Access, tuple[Pointer, list[int]]], width: int
    ) -> None:
        self.code, self.places, self.width = code, places, width
        self.known: dict[Expression | Access, Vector] = {}

    def compute(self, expression: Expression) -> Vector:
        if expression.function == "literal":
            return self.code.constant(expression.detail, expression.dtype, self.width)
        if not isinstance(expression.function, Op):  # a load
            if (access := expression.detail) not in self.known:
                pointer, offsets = self.places[access]
                self.known[access] = pointer.gather(offsets)
            return self.known[access]
        if expression not in self.known:
            operands = [self.compute(operand) for operand in expression.operands]
            if expression.function is astype_op:
                self.known[expression] = operands[0].astype(expression.dtype)
            else:
                self.known[expression] = FUNCTIONS[expression.function](*operands)
        return self.known[expression]

    def store(self, access: Access, value: Vector) -> None:
        self.known[access] = value
        if access in self.places:
            pointer, offsets = self.places[access]
            pointer.scatter(value, offsets)
