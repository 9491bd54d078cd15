"""Taking a large batch through forward and backward a *strip* of examples at a time.

A layer with few outputs spends its time waiting for main memory, from which it reads the batch `X`
twice: for `X @ W`, and for the gradient `X.T @ dZ`. A strip is still in the cache the second time.
So we put both products, and the kernels between them, in a loop over strips: "strip mining".
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .. import ops
from ..core import Op, Shape
from .kernels import Access, Buffer, Contraction, Expression, Kernel, Loop, Repeat, Store
from .memory import memory_order
from .target import Target
from .tiling import MEMORY_BYTES, plan

STRIP_BYTES = 256 * 1024  # the second-level cache holds this strip and the next
MULTIPLE = 80  # of the examples in a strip: whole vectors, and whole tiles of five
LARGEST_EXAMPLE = 16 * 1024  # in bytes. With more, even the shortest strip would leave the cache
LARGEST_TOTAL = 16 * 1024  # in elements, since each strip has totals of its own


def in_strips(kernels: Sequence[Kernel], target: Target) -> list[Kernel]:
    """Put the kernels from the first use of a large array to its last into a loop over strips."""
    for start, first in enumerate(kernels):
        if not isinstance(first, Contraction):
            continue
        data = max(first.reads, key=lambda read: read.footprint(first.shape))
        size = data.footprint(first.shape) * data.buffer.dtype.itemsize
        # We take the data's longest axis to be the batch.
        count, axis = max((n * bool(data.strides[i]), i) for i, n in enumerate(first.shape))
        if size > MEMORY_BYTES and count > MULTIPLE and size / count < LARGEST_EXAMPLE:
            length = min(count, MULTIPLE * math.ceil(STRIP_BYTES / size * count / MULTIPLE))
            end = max(i for i, each in enumerate(kernels) if data.buffer in _buffers(each.reads))
            strips = _Strips(count, length, target, {data.buffer: _layout(data, first.shape, axis)})
            strips.partition(kernels[start : end + 1])
            if end > start and first in strips.inside and kernels[end] in strips.inside:
                return [*kernels[:start], *strips.kernels(), *in_strips(kernels[end + 1 :], target)]
    return list(kernels)


@dataclass
class _Strips:
    """A loop over `count` examples, `length` at a time, and the kernels before, in and after it."""

    count: int
    length: int
    target: Target
    by_strip: dict[Buffer, object]  # the arrays that are ready strip by strip, and their `_layout`
    before: list[Kernel] = field(default_factory=list)
    inside: dict[Loop | Contraction, int] = field(default_factory=dict)  # and each one's batch axis
    after: list[Kernel] = field(default_factory=list)
    subtotals: dict[Access, Access] = field(default_factory=dict)  # of each total over the batch

    def partition(self, kernels: Sequence[Kernel]) -> None:
        """Put each kernel in the earliest of the three places where it has all that it needs."""
        late: set[Buffer] = set()  # what is ready only after the loop, as a total over the batch is
        in_use: set[Buffer] = set()  # in the loop or after it, so that none may overwrite it sooner
        for kernel in kernels:
            reads, writes = _buffers(kernel.reads), _buffers(kernel.writes)
            # An input is overwritten only after the checks, and those come after the loop.
            waits = reads & late or any(each in in_use or each.role == "input" for each in writes)
            if not waits and isinstance(kernel, Loop | Contraction):
                if not reads & self.by_strip.keys():
                    self.before.append(kernel)
                    continue
                if (axis := self._batch_axis(kernel)) is not None:
                    self.inside[kernel] = axis
                    made = [write for write in kernel.writes if write.strides[axis]]
                    self.by_strip |= {a.buffer: _layout(a, kernel.shape, axis) for a in made}
                    in_use |= reads | writes
                    late |= writes - _buffers(made)
                    continue
            self.after.append(kernel)
            in_use |= reads | writes
            late |= writes

    def _batch_axis(self, kernel: Loop | Contraction) -> int | None:
        """An axis along which each example needs only what that same example has made."""
        reads = [read for read in kernel.reads if read.buffer in self.by_strip]
        for axis in range(len(kernel.shape)):
            totals = [len(each.buffer.span) for each in kernel.writes if not each.strides[axis]]
            if (
                all(_layout(a, kernel.shape, axis) == self.by_strip[a.buffer] for a in reads)
                and max(totals, default=0) <= LARGEST_TOTAL
                and not (isinstance(kernel, Contraction) and kernel.adds)
            ):
                return axis
        return None

    def kernels(self) -> list[Kernel]:
        """All in order. A last, shorter strip has other shapes, and so a loop of its own."""
        combining = [
            self._combine(total, kernel.shape, reduction)
            for kernel, axis in self.inside.items()
            for total, reduction in _reductions(kernel)
            if reduction and not total.strides[axis] and total.buffer.role != "register"
        ]
        turns, rest = divmod(self.count, self.length)
        loops = [
            Repeat(count, [self._strip(k, first, count, length) for k in self.inside], None, True)
            for first, count, length in [(0, turns, self.length), (turns, 1, rest)]
            if length
        ]
        return [*self.before, *loops, *combining, *self.after]

    def _combine(self, total: Access, shape: Shape, reduction: Op) -> Loop:
        """Give each strip a subtotal, so that threads share none. Return the loop that adds up."""
        strips, size = math.ceil(self.count / self.length), len(total.buffer.span)
        shape = strips, *[n if step else 1 for n, step in zip(shape, total.strides, strict=True)]
        buffer = Buffer("scratch", total.buffer.dtype, range(strips * size))
        self.subtotals[total] = Access(buffer, (size, *total.strides), total.offset)
        load = Expression("load", buffer.dtype, detail=self.subtotals[total].within(shape))
        store = Store(total._replace(strides=(0, *total.strides)), load, reduction)
        return Loop(shape, memory_order(self.subtotals[total].strides), [store], (0,))

    def _strip(self, kernel: Loop | Contraction, first: int, turns: int, length: int) -> Kernel:
        """The kernel for one strip of `length` examples. Its first turn is strip `first`."""
        axis = self.inside[kernel]
        shape = (*kernel.shape[:axis], length, *kernel.shape[axis + 1 :])

        @functools.cache
        def cursor(access: Access) -> Access:
            strides = access.strides[axis] * self.length, *access.strides
            over = self.subtotals.get(access, access._replace(strides=strides))
            if not over.strides[0] or access.buffer.role == "register":
                return access  # all strips see the same weights, and a register has no address
            over = over._replace(offset=over.offset + first * over.strides[0])
            return over.cursor((turns, *shape))

        @functools.cache
        def moved(x: Expression) -> Expression:
            detail = cursor(x.detail) if x.function == "load" else x.detail
            return replace(x, operands=tuple(map(moved, x.operands)), detail=detail)

        if isinstance(kernel, Loop):
            stores = [Store(cursor(s.target), moved(s.value), s.reduction) for s in kernel.stores]
            return replace(kernel, shape=shape, stores=stores)
        *reads, write = arrays = [*map(cursor, [*kernel.reads, *kernel.writes])]
        tiling = plan(shape, kernel.summed, kernel.tiling.vector_axis, arrays, self.target)
        return Contraction(shape, kernel.summed, tiling, reads, [write])


def _buffers(accesses: Sequence[Access]) -> set[Buffer]:
    return {access.buffer for access in accesses}


def _layout(access: Access, shape: Shape, axis: int) -> object:
    """Two accesses with the same layout find the same elements in each example."""
    axes = enumerate(zip(shape, access.strides, strict=True))
    others = sorted(each for i, each in axes if i != axis and each[1])
    return access.offset, shape[axis], access.strides[axis], others


def _reductions(kernel: Loop | Contraction) -> list[tuple[Access, Op | None]]:
    if isinstance(kernel, Loop):
        return [(store.target, store.reduction) for store in kernel.stores]
    return [(kernel.writes[0], ops.add)]
