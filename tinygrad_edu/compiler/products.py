"""The code of a product or convolution: tiles of totals in registers, in blocks that fit the cache.

for each block of the terms:
    for each tile of the result:
        for each term in the block:  totals += a * b
        result += totals
"""

import itertools
import math
from collections.abc import Sequence

from ..core import Shape
from .code import Code, LoopSteps, Pointer, Variable, Vector
from .kernels import LINE, Access, Axis, Contraction, Tiling
from .loops import Body, pointers_to
from .memory import byte_count
from .target import Target
from .tiling import MEMORY_BYTES

L1_BYTES = 16 * 1024  # what we count on staying in the first-level cache,
L2_BYTES = 256 * 1024  # in the second,
L3_BYTES = 4 * 2**20  # and in the third
CONFLICTING_ROWS = 128  # the most in a block, if their addresses compete for places in a cache
STREAMS = 28  # how many rows of main memory we read side by side
PREFETCH = 768  # and how many bytes ahead in each we ask for


def write_contraction(kernel: Contraction, target: Target) -> Body:
    code, tiling = Code(target.has_masks), kernel.tiling
    arrays = [*kernel.reads, *kernel.writes]
    axes, itemsize = tiling.axes, arrays[0].buffer.dtype.itemsize
    sizes = [array.footprint(kernel.shape) * itemsize for array in kernel.reads]
    # The `resident` operand is read once: each piece stays in the cache while many tiles use it.
    resident = max((0, 1), key=lambda k: (axes[-1].strides[k] != 0, sizes[k]))
    windowed = [_overlaps(array, kernel.shape) for array in kernel.reads]
    if axes[-1].reduced and any(windowed):
        resident = int(windowed[0])  # each window finds most of the last one still in the cache
    kept = [i for i, axis in enumerate(axes) if not axis.reduced]
    kept.sort(key=lambda i: (axes[i].strides[resident] == 0, tiling.tile[i] >= axes[i].size))
    shared = not kernel.adds or _put_independent_first(kept, axes)
    first, *others = [i for i, axis in enumerate(axes) if axis.reduced]
    block = _block(tiling, first, resident, sizes, itemsize) * tiling.tile[first]
    ahead = [0, 0]
    if sizes[resident] > MEMORY_BYTES:
        ahead[resident] = 2 * block * itemsize if first == len(axes) - 1 else PREFETCH
    for k, over in enumerate(read.buffer.over for read in kernel.reads):
        if over and byte_count(over.buffer) > MEMORY_BYTES and axes[-1].strides[k]:
            ahead[k] = over.strides[0] * itemsize  # the same place on the next turn

    def loop(i: int) -> LoopSteps:
        return axes[i].size, tiling.tile[i], axes[i].strides

    for index, length in code.steps(axes[first].size, block, shared=False):
        pairs = zip(pointers_to(code, arrays), axes[first].strides, strict=True)
        start = [pointer.plus(index, block * stride) for pointer, stride in pairs]
        terms = [(length, *loop(first)[1:]), *map(loop, others)]
        for corner, lengths in code.nest(start, [loop(i) for i in kept], shared):
            tile = _Tile(code, tiling, corner, dict(zip(kept, lengths, strict=True)))
            for pointers, term_lengths in code.nest(corner, terms):
                tile.add_term(pointers, term_lengths[-1], ahead)
            tile.store(-1 if kernel.adds else index)

    steps = math.ceil(axes[kept[0]].size / tiling.tile[kept[0]]) if kept and shared else 1
    return Body(code, arrays, steps, max(tiling.cycles, sum(sizes) / 8))


def _overlaps(array: Access, shape: Shape) -> bool:
    """Whether it shows some elements more than once, as sliding windows do."""
    count = math.prod(size for size, stride in zip(shape, array.strides, strict=True) if stride)
    return count > len(array.buffer.span)


def _put_independent_first(kept: list[int], axes: Sequence[Axis]) -> bool:
    """Threads can share only a loop whose steps write to different places. Is there one?"""
    slowest = max(kept, key=lambda i: axes[i].strides[2], default=None)
    reach = sum((axes[i].size - 1) * axes[i].strides[2] for i in kept if i != slowest)
    if slowest is None or axes[slowest].strides[2] <= reach:
        return False
    kept.sort(key=lambda i: i != slowest)
    return True


def _block(tiling: Tiling, first: int, resident: int, sizes: Sequence[int], itemsize: int) -> int:
    """How many steps along the first summed axis make a block."""
    axes, from_memory = tiling.axes, sizes[resident] > MEMORY_BYTES
    steps = math.ceil(axes[first].size / tiling.tile[first])
    terms = math.prod(axis.size for axis in axes if axis.reduced)
    if axes[-1].reduced:  # all of the other operand passes by for each piece of the resident one
        blocks = sizes[1 - resident] / (L1_BYTES if from_memory else L2_BYTES)
        pairs = zip(tiling.tile, axes, strict=True)
        rows = math.prod(n for n, axis in pairs if axis.strides[resident] and not axis.reduced)
        blocks = max(blocks, rows * terms * itemsize / L1_BYTES)
        blocks = min(blocks, terms / tiling.lanes / 24)  # each block ends by adding up lanes
    elif from_memory and sizes[1 - resident] < L2_BYTES and len(axes) <= 3:
        blocks = steps / STREAMS  # a thin product, which waits for memory and not for arithmetic
    else:
        blocks = terms * tiling.tile[-1] * itemsize / L2_BYTES
        # With vectors narrower than a cache line, L2 is too slow, so we make blocks that fit L1.
        # Each block goes over the results again, so they and the other operand must fit L3.
        results = math.prod(axis.size for axis in axes if not axis.reduced) * itemsize
        if tiling.lanes * itemsize < LINE and results + sizes[1 - resident] <= L3_BYTES:
            lines = math.ceil(tiling.tile[-1] * itemsize / LINE) + 2  # for a term of both operands
            blocks = terms * lines * LINE / L1_BYTES
        if any(stride and stride * itemsize % 2048 == 0 for stride in axes[first].strides[:2]):
            blocks = max(blocks, steps / CONFLICTING_ROWS)
    return math.ceil(steps / math.ceil(blocks))


class _Tile:
    """A running total for each result, or vector of results, in a small box."""

    def __init__(
        self, code: Code, tiling: Tiling, corner: Sequence[Pointer], lengths: dict[int, int]
    ) -> None:
        self.code, self.lanes, self.result = code, tiling.lanes, corner[2]
        self.fastest: Axis = tiling.axes[-1]
        last = len(tiling.axes) - 1
        places = [range(0, n, self.lanes if i == last else 1) for i, n in lengths.items()]
        self.cells = []
        for place in itertools.product(*places):
            at = dict(zip(lengths, place, strict=True))
            offsets = [sum(n * tiling.axes[i].strides[k] for i, n in at.items()) for k in range(3)]
            width = min(self.lanes, lengths[last] - at[last]) if last in at else self.lanes
            total = Variable(code.constant(0, self.result.dtype, width))
            self.cells.append((offsets, width, total))
        # The operand with more loads is gone through slowly, so each is needed only for a moment.
        slow = max((0, 1), key=lambda k: len({offsets[k] for offsets, _, _ in self.cells}))
        self.cells.sort(key=lambda cell: cell[0][slow])

    def add_term(self, pointers: Sequence[Pointer], length: int, ahead: Sequence[int]) -> None:
        loaded: dict[tuple[int, int, int], Vector] = {}

        def load(k: int, offset: int, width: int) -> Vector:
            if (k, offset, width) not in loaded:
                count = length if self.fastest.reduced else width
                pointer = pointers[k].plus(offset)
                if ahead[k]:
                    pointer.prefetch(ahead[k])
                vector = pointer.load(count, self.fastest.strides[k])
                loaded[k, offset, width] = vector.resize(width, 0)
            return loaded[k, offset, width]

        for offsets, width, total in self.cells:
            a, b = load(0, offsets[0], width), load(1, offsets[1], width)
            total.set(a.call("fmuladd", b, total.get()))

    def store(self, block: int | str) -> None:
        """Write the totals, added to what is there unless this is block 0."""
        stride = 1 if self.fastest.reduced else self.fastest.strides[2]
        values = [total.get() for _, _, total in self.cells]
        if self.fastest.reduced:
            values = _lane_totals(values)
        places = [self.result.plus(offsets[2]) for offsets, _, _ in self.cells]
        for pointer, value in zip(places, values, strict=True):
            if block != 0:
                is_first = self.code.value(f"icmp eq i64 {block}, 0")
                earlier = pointer.load(value.width, stride)
                value += earlier.result(f"select i1 {is_first}, {earlier.like(0)}, {earlier}")
            pointer.store(value, stride)


def _lane_totals(vectors: list[Vector]) -> list[Vector]:
    """The sum of each vector's lanes. Halving two vectors into one does half the work of two."""
    count, width = len(vectors), vectors[0].width
    for _ in range(width.bit_length() - 1):
        pairs = itertools.zip_longest(vectors[::2], vectors[1::2], fillvalue=vectors[0].like(0))
        evens, odds = range(0, 2 * width, 2), range(1, 2 * width, 2)
        vectors = [a.shuffle(b, evens) + a.shuffle(b, odds) for a, b in pairs]
    return [vectors[i // width].shuffle(0, [i % width]) for i in range(count)]
