"""From values to kernels: which values get a place in memory, and in which layout.

Most elementwise values get none. They are computed, in registers, by the loop that needs them.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import ops
from ..core import Shape
from ..ops.arithmetic import power_op
from .index_kernels import schedule_gather, schedule_scatter
from .kernels import Access, Check, Contraction, Expression, Kernel, Loop, Store
from .memory import allocate, memory_order
from .scan_schedule import schedule_scan
from .target import Target
from .tiling import Reading, choose_vector_axis, plan
from .values import Map, Value, in_order, literal

SLOW_FUNCTIONS = {ops.divide, ops.sqrt, ops.exp, ops.expm1, ops.log, ops.log1p, ops.tanh, power_op}
SLOW_FUNCTIONS |= {ops.sin, ops.cos}
WORTH_REPEATING = 3  # the most steps that we would rather compute again than store
LONGEST_EXPRESSION = 60
WORTH_TRANSPOSING = 256  # elements


class Schedule:
    """A list of kernels, and the place in memory of each value that they store.

    `known` gives the places of values that earlier kernels have left in memory.
    """

    def __init__(self, target: Target, known: Iterable[tuple[Value, Access]] = ()) -> None:
        self.target, self.places = target, dict(known)
        self.kernels: list[Kernel] = []
        self.copies: dict[tuple[Value, int], Access] = {}  # by value, and the axis that lies last

    def add(self, conditions: Sequence[Value], roots: Sequence[Value]) -> None:
        """Add the kernels that check the `conditions`, and then compute the `roots`."""
        everything = in_order([*conditions, *roots])
        self.stored = _worth_storing(everything, [*conditions, *roots])
        # Joining axes and handing an array to the user both go best with no gaps between rows.
        self.compact = {value.inputs[0].base for value in everything if value.kind == "reshape"}
        self.compact |= {root.base for root in roots}

        for value in in_order(conditions):
            self._compute(value)
        if conditions:
            self.kernels.append(Check([self.place(each) for each in dict.fromkeys(conditions)]))
        for value in everything:
            self._compute(value)

    def place(self, value: Value) -> Access:
        """Where a value is in memory. If it is nowhere yet, it is stored now."""
        if value.base not in self.places:
            self.places[value.base] = self.store(value.base)
        return self.places[value.base].through(value.mapping).within(value.shape)

    def output(self, value: Value) -> Access:
        """Put a value in memory that outlives the program."""
        access = self.places[value] if value.kind == "call" else self.place(value)
        if access.buffer.role not in ("scratch", "output"):
            access = self.store(value)
        access.buffer.role = "output"
        return access

    def store(self, value: Value) -> Access:
        """Add a loop that writes a value to a new array, in the layout of what it reads."""
        target = self._allocate(value, self._order(value))
        self.write(target, value)
        return target

    def write(self, target: Access, value: Value) -> None:
        target = target.within(value.shape)
        order = memory_order(target.strides)
        is_copy = value.base in self.places
        store = Store(target, self._expression(value, () if is_copy else order))
        self.kernels.append(Loop(value.shape, order, [store]))

    def _compute(self, value: Value) -> None:
        """Add the kernels for a value, if it needs any."""
        if value in self.places:
            return
        if value.kind == "input":
            self.places[value] = value.detail
        elif value.kind in SCHEDULERS:
            self.places[value] = SCHEDULERS[value.kind](self, value)
        elif value in self.stored:
            self.place(value)

    def _expression(self, root: Value, order: Sequence[int] = ()) -> Expression:
        """How to compute an element of `root` from what is in memory.

        Given the `order` of a long loop, this first transposes the arrays that lie across it.
        """
        known: dict[tuple[Value, Map], Expression] = {}
        fastest = _last(order, root.shape) if root.size >= WORTH_TRANSPOSING else []

        def at(value: Value, mapping: Map) -> Expression:
            if value.kind == "view":
                return at(value.base, mapping.then(value.detail))
            if (value, mapping) not in known:
                if value.kind == "literal":
                    found = Expression("literal", value.dtype, detail=value.detail)
                elif value in self.places:
                    access = self.places[value].through(mapping).within(root.shape)
                    if fastest and value.size <= root.size:
                        view = value.view(root.shape, mapping)
                        access = self._reading(view, fastest[0], commit=True).access
                    found = Expression("load", value.dtype, detail=access)
                else:
                    operands = tuple(at(each, mapping) for each in value.inputs)
                    found = Expression(value.detail, value.dtype, operands)
                known[value, mapping] = found
            return known[value, mapping]

        return at(root, Map.of_axes(range(root.ndim), root.ndim))

    def _order(self, value: Value) -> list[int]:
        """The order of axes in which the largest array that `value` reads lies in memory."""
        reads = [load.detail for load in self._expression(value).loads(set())]
        if not reads:
            return list(range(value.ndim))
        largest = max(reads, key=lambda read: read.footprint(value.shape))
        return memory_order(largest.strides)

    def _allocate(self, value: Value, order: Sequence[int]) -> Access:
        return allocate(value.shape, value.dtype, order, gaps=value not in self.compact)

    def _reshape(self, value: Value) -> Access:
        source = value.inputs[0]
        access = self.place(source)
        if _reshaped_strides(source.shape, access.strides, value.shape) is None:
            access = allocate(source.shape, source.dtype, range(source.ndim), gaps=False)
            self.write(access, source)
        return access._replace(strides=_reshaped_strides(source.shape, access.strides, value.shape))

    def _reduce(self, value: Value) -> Access:
        (source,), (function, axes) = value.inputs, value.detail
        order = self._order(source)
        kept = [axis for axis in range(source.ndim) if axis not in axes]
        target = self._allocate(value, [kept.index(axis) for axis in order if axis in kept])
        spread = [kept.index(axis) if axis in kept else None for axis in range(source.ndim)]
        each = target.through(Map.of_axes(spread, value.ndim)).within(source.shape)
        store = Store(each, self._expression(source, order), function)
        self.kernels.append(Loop(source.shape, order, [store], axes))
        return target

    def _assemble(self, value: Value) -> Access:
        computed = [part for part in value.inputs if part.kind != "literal"]
        largest = max(computed or value.inputs, key=lambda part: part.size)
        order = self._order(largest) if largest.ndim == value.ndim else range(value.ndim)
        target = self._allocate(value, order)
        for part, mapping in zip(value.inputs, value.detail, strict=True):
            self.write(target.through(mapping), part)
        return target

    def _call(self, value: Value) -> Access:
        target = allocate(value.shape, value.dtype, value.detail.order, gaps=False)
        call = replace(value.detail, reads=[], writes=[target])
        for operand in value.inputs:
            if operand.kind in ("input", "call"):  # these may be empty, or of any dtype
                call.reads.append(self.places[operand])
            else:
                place = self.place(operand)
                call.reads.append(place if place.buffer.role == "scratch" else self.store(operand))
        self.kernels.append(call)
        return target

    def _contract(self, value: Value) -> Access:
        shape, (summed, _, onto), like = value.inputs[0].shape, value.detail, value.like
        order = self._order(like) if like and not onto and self._is_ready(like) else None
        ways = [[self._reading(each, axis) for each in value.inputs] for axis in range(len(shape))]
        axis = choose_vector_axis(value, ways, order, self.target)
        reads = [self._reading(each, axis, commit=True).access for each in value.inputs]

        wanted, order, mapping = order, order or list(range(value.ndim)), onto or value.mapping
        if axis < len(shape) - summed:
            fastest = int(np.argmax(mapping.steps[axis]))
            order = [*[each for each in order if each != fastest], fastest]
        target = self._allocate(value, order)
        if onto:
            self.write(target, literal(0, value.dtype, value.shape))
        each = target.through(mapping)
        each = each._replace(strides=each.strides + (0,) * summed).within(shape)
        tiling = plan(shape, summed, axis, [*reads, each], self.target)
        self.kernels.append(Contraction(shape, summed, tiling, reads, [each], adds=bool(onto)))
        if wanted and _last(wanted, value.shape) != _last(order, value.shape):
            self.places[value], target = target, self._allocate(value, wanted)
            self.write(target, value)
        return target

    def _is_ready(self, value: Value) -> bool:
        """Whether `value` can be had from what is in memory by now."""
        if value.base in self.places or value.kind == "literal":
            return True
        return value.base.kind == "elementwise" and all(map(self._is_ready, value.base.inputs))

    def _reading(self, operand: Value, axis: int, commit: bool = False) -> Reading:
        """How to read an operand with vectors along an axis: as it is, or from a copy."""
        access, base, step = self.place(operand), operand.base, operand.mapping.steps[axis]
        if access.strides[axis] in (0, 1) or sorted(step)[-1] != 1 or sum(map(abs, step)) != 1:
            return Reading(access, 0)
        key = base, step.index(1)
        copy, copied = self.copies.get(key), 0
        if copy is None:
            order = [each for each in self._order(base) if each != key[1]]
            copy, copied = allocate(base.shape, base.dtype, [*order, key[1]], gaps=True), base.size
            if commit:
                self.write(copy, base)
                self.copies[key] = copy
        return Reading(copy.through(operand.mapping).within(operand.shape), copied)


SCHEDULERS = {  # each adds the kernels for one kind of value, and returns where they store it
    "reshape": Schedule._reshape,
    "reduce": Schedule._reduce,
    "contract": Schedule._contract,
    "assemble": Schedule._assemble,
    "call": Schedule._call,
    "scan": schedule_scan,
    "gather": schedule_gather,
    "scatter": schedule_scatter,
}


def _last(order: Sequence[int], shape: Shape) -> list[int]:
    return [axis for axis in order if shape[axis] > 1][-1:]


def _worth_storing(values: Sequence[Value], roots: Sequence[Value]) -> set[Value]:
    """Store an elementwise value if a kernel needs it in memory, or would compute it many times."""
    stored = {root.base for root in roots}
    uses = Counter(
        each.base for value in values if value.kind != "view" for each in set(value.inputs)
    )
    for value in values:
        if value.kind in ("contract", "call", "reshape", "scan", "gather"):
            stored.update(each.base for each in value.inputs)
        elif value.kind == "view" and value.size > value.base.size:
            stored.add(value.base)
    steps: dict[Value, int] = {}  # how much there is to compute, for a value that is not stored
    arrays: dict[Value, set[Value]] = {}  # and which large arrays that reads
    for value in values:
        if value.kind == "elementwise":
            bases = {each.base for each in value.inputs if each.kind != "literal"}
            cost = WORTH_REPEATING + 1 if value.detail in SLOW_FUNCTIONS else 1
            cost += sum(steps.get(each.base, 0) for each in value.inputs)
            large = [arrays.get(each, {each}) for each in bases if each.size >= value.size]
            reads = set().union(*large)
            cheap = cost <= WORTH_REPEATING and len(reads) <= 1
            if cost > LONGEST_EXPRESSION or (uses[value] > 1 and not cheap):
                stored.add(value)
            if value not in stored:
                steps[value], arrays[value] = cost, reads
    return {value for value in stored if value.kind == "elementwise"}


def _reshaped_strides(shape: Shape, strides: Shape, new_shape: Shape) -> Any:
    """The strides that give the same memory another shape, or `None`. NumPy knows."""
    stand_in = np.lib.stride_tricks.as_strided(np.zeros(1, np.uint8), shape, strides)
    try:
        return stand_in.reshape(new_shape, copy=False).strides
    except ValueError:
        return None
