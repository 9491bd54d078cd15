"""What a program is made of: buffers, and the kernels that read and write them.

A kernel is one piece of work on arrays in memory: a loop, a product, a check or a call of NumPy.
The classes here only describe that work. (The folder kernels/ is another matter: plain NumPy.)
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core import Op, Shape
from ..naming.source import Source
from .values import Map

LINE = 64
"""The bytes in a cache line. Every buffer of ours starts on one."""


@dataclass(eq=False)
class Buffer:
    """A piece of memory.

    Its `role` is "input", "number" or "constant" if it exists before the program runs, and "output"
    or "scratch" if the program fills it. A "register" turned out to need no memory. A "cursor" has
    none of its own: it is `over[turn]`, on each turn of a `Repeat`.
    """

    role: str
    dtype: np.dtype[Any]
    span: range  # the elements that belong to it, counted from its address
    argument: int = 0  # which of the program's arguments holds it,
    start: int = 0  # and at which byte
    contents: Any = None  # the array of a constant
    over: Access | None = None  # the array that a cursor moves along


class Access(NamedTuple):
    """An array in a buffer: element `(i, j)` is at `offset + i * strides[0] + j * strides[1]`."""

    buffer: Buffer
    strides: Shape
    offset: int = 0

    def through(self, mapping: Map) -> Access:
        """The access to a view of this array."""
        offset, strides = mapping.locate(self.strides)
        return Access(self.buffer, strides, self.offset + offset)

    def within(self, shape: Shape) -> Access:
        """Prove that no element lies outside the buffer. Each access of each kernel comes here."""
        reach = span_of(shape, self.strides)
        ends = self.offset + reach[0], self.offset + reach[-1]
        if not all(end in self.buffer.span for end in ends):
            raise AssertionError(f"A kernel would reach {ends} in a buffer of {self.buffer.span}.")
        pairs = zip(shape, self.strides, strict=True)
        return self._replace(strides=tuple(stride * (size > 1) for size, stride in pairs))

    def cursor(self, shape: Shape) -> Access:
        """`self[turn]`, for a kernel in a `Repeat`. With every turn in bounds, so is the cursor."""
        over = self.within(shape)
        span = span_of(shape[1:], over.strides[1:])
        return Access(Buffer("cursor", over.buffer.dtype, span, over=over), over.strides[1:])

    def footprint(self, shape: Shape) -> int:
        """About how many different elements this touches."""
        count = math.prod(size for size, stride in zip(shape, self.strides, strict=True) if stride)
        return min(count, len(self.buffer.span))


def span_of(shape: Shape, strides: Shape) -> range:
    """The offsets from the lowest to the highest that an array with these strides reaches."""
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return range(sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + 1)


@dataclass(eq=False)
class Expression:
    """What a loop computes at one position: a "load", a "literal", or an op on others."""

    function: Op | str
    dtype: np.dtype[Any]
    operands: tuple[Expression, ...] = ()
    detail: Any = None  # the `Access` of a load, or the number of a literal

    def loads(self, seen: set[Expression]) -> Iterator[Expression]:
        if self not in seen:
            seen.add(self)
            if self.function == "load":
                yield self
            for operand in self.operands:
                yield from operand.loads(seen)


class Store(NamedTuple):
    """`target = value` or, with a `reduction` such as `add`, their total over the reduced axes."""

    target: Access
    value: Expression
    reduction: Op | None = None


@dataclass(eq=False)
class Loop:
    """One pass over a shape, with the axes nested in `order`, that does each store in turn."""

    shape: Shape
    order: list[int]
    stores: list[Store]
    reduced: tuple[int, ...] = ()

    @property
    def reads(self) -> list[Access]:
        """What comes from memory. A value that this loop stored is still in a register."""
        seen: set[Expression] = set()
        stored: set[Access] = set()
        found: list[Access] = []
        for store in self.stores:
            found += [load.detail for load in store.value.loads(seen) if load.detail not in stored]
            stored.add(store.target)
        return list(dict.fromkeys(found))

    @property
    def writes(self) -> list[Access]:
        return [store.target for store in self.stores]

    @property
    def is_transpose(self) -> bool:
        """Whether it only copies an array to a layout in which another axis lies last."""
        if len(self.stores) > 1 or self.reduced or self.stores[0].value.function != "load":
            return False
        source, target = self.reads[0].strides, self.writes[0].strides
        return 1 in source and 1 in target and source[target.index(1)] > 1


class Axis(NamedTuple):
    """A loop to be written: its length, and each array's stride along it."""

    size: int
    strides: Shape
    reduced: bool


def loop_axes(
    shape: Shape, order: Sequence[int], arrays: Sequence[Access], reduced: Sequence[int] = ()
) -> list[Axis]:
    """The loops over a shape. Two become one if the inner ends just where the outer steps to."""
    loops: list[Axis] = []
    for i in [axis for axis in order if shape[axis] > 1]:
        axis = Axis(shape[i], tuple(array.strides[i] for array in arrays), i in reduced)
        ends = tuple(stride * axis.size for stride in axis.strides)
        if loops and (loops[-1].strides, loops[-1].reduced) == (ends, axis.reduced):
            axis = axis._replace(size=loops.pop().size * axis.size)
        loops.append(axis)
    return loops or [Axis(1, (0,) * len(arrays), False)]


class Tiling(NamedTuple):
    """The loops of a product, the vector axis last, and how far a tile reaches along each."""

    vector_axis: int  # of the product's shape
    axes: list[Axis]
    tile: list[int]
    lanes: int  # how many numbers a vector holds
    cycles: float  # an estimate of the whole product's time


@dataclass(eq=False)
class Contraction:
    """`target = sum(a * b)` over the last `summed` axes."""

    shape: Shape
    summed: int
    tiling: Tiling
    reads: list[Access]
    writes: list[Access]
    adds: bool = False  # whether it is `+=`, onto places that may overlap


@dataclass(eq=False)
class Indexing:
    """To "gather" is `dense = picked`, to "assign" is `picked = dense`, and to "add" is `+=`.

    Element `i` of `picked` lies `positions[k][i] * strides[k]` further on, summed over `k`.
    """

    action: str
    shape: Shape
    order: list[int]
    picked: Access
    dense: Access
    positions: list[Access]
    counts: Shape  # each position is less than its count
    strides: Shape

    @property
    def reads(self) -> list[Access]:
        return [self.picked, *self.positions, *[self.dense] * (self.action != "gather")]

    @property
    def writes(self) -> list[Access]:
        return [self.dense if self.action == "gather" else self.picked]


@dataclass(eq=False)
class NumPyCall:
    """An op that NumPy runs between two runs of native code."""

    op: Op
    options: Mapping[str, Any]
    number_types: list[type | None]  # for each operand that was a Python number
    shapes: list[Shape]  # of the operands, and then of the result
    order: list[int]  # of the result's axes in memory
    source: Source  # the user's line
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)


@dataclass(eq=False)
class Check:
    """Stop unless these booleans are all true. Nothing outside the program has changed yet."""

    reads: list[Access]
    writes: list[Access] = field(default_factory=list)


@dataclass(eq=False)
class Repeat:
    """`for turn in range(turns)`, around some kernels. They see `turn` only through cursors."""

    turns: int
    kernels: list[Kernel]
    limit: Access | None = None  # a number that the program is given, to stop after fewer turns
    in_any_order: bool = False  # whether no turn needs another's results

    @property
    def reads(self) -> list[Access]:
        reads = [each.buffer.over or each for kernel in self.kernels for each in kernel.reads]
        return [*reads, self.limit] if self.limit else reads

    @property
    def writes(self) -> list[Access]:
        return [each.buffer.over or each for kernel in self.kernels for each in kernel.writes]


Kernel: TypeAlias = Loop | Contraction | Indexing | NumPyCall | Check | Repeat
