"""NumPy's indexing in ONNX, which has one operator for slices and others for arrays of indices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Node, Shape
from ..ops.indexing import Index, join_index
from .graph import NoForm, Operator, as_node, cast, promoted, reshape

ALL, END = slice(None), np.iinfo(np.int64).max


def _is_mask(part: Any) -> bool:
    return isinstance(part, Node) and part.dtype == bool


def _spelled_out(ndim: int, arrays: Sequence[Node], index: Index) -> list[Any]:
    """The index with integers for its masks, and slices for the axes that it leaves out."""
    parts: list[Any] = []
    for part in join_index(arrays, index if ... in index else (*index, ...)):
        if _is_mask(part) and (isinstance(part, Operator) or not part.shape):
            raise NoForm("The shape of what a mask picks depends on its values. Use tg.where")
        parts += map(as_node, np.nonzero(part.value)) if _is_mask(part) else [part]
    skipped, after = ndim - len(parts) + parts.count(None) + 1, parts.index(...) + 1
    return parts[:after] + [ALL] * skipped + parts[after:]


def _sliced(x: Node, parts: Sequence[Any]) -> Node:
    cuts = {axis: p for axis, p in enumerate(parts) if isinstance(p, slice) and p != ALL}
    # ONNX treats the ends of a backward slice in its own way. So reverse, and then slice forward.
    for axis, cut in cuts.items():
        if cut.step is not None and cut.step < 0:
            x = Operator("Slice", x, [-1], [-END], [axis], [-1])
            start, stop = (i if i is None else -1 - i for i in (cut.start, cut.stop))
            cuts[axis] = slice(start, stop, -cut.step)
    rows = [
        (cut.start or 0, END if cut.stop is None else cut.stop, axis, cut.step or 1)
        for axis, cut in cuts.items()
    ]
    return Operator("Slice", x, *zip(*rows, strict=True)) if rows else x


def read(x: Node, ndim: int, arrays: Sequence[Node], index: Index) -> Node:
    """`x[index]`, where `x` has `ndim` axes."""
    written = _spelled_out(ndim, arrays, index)
    parts = [part for part in written if part is not ...]
    if new := [axis for axis, part in enumerate(parts) if part is None]:
        x = Operator("Unsqueeze", x, new)
    x = _sliced(x, parts)
    picks = {axis: as_node(p) for axis, p in enumerate(parts) if isinstance(p, Node | int)}
    if not arrays or len(picks) == 1:  # integers, or one array
        for axis in reversed(picks):
            x = Operator("Gather", x, cast(picks[axis], np.int64), axis=axis)
        return x

    # Several arrays, as in `x[:, rows, columns]`. GatherND takes the coordinates of each element,
    # and picks from the first axes, so we move theirs to the front.
    shape = np.broadcast_shapes(*[each.shape for each in picks.values()])
    others = [axis for axis in range(len(parts)) if axis not in picks]
    columns = [Operator("Expand", cast(each, np.int64), shape) for each in picks.values()]
    places = Operator("Concat", *[Operator("Unsqueeze", each, [-1]) for each in columns], axis=-1)
    x = Operator("GatherND", Operator("Transpose", x, perm=[*picks, *others]), places)
    # NumPy too puts the result's new axes first, unless the arrays stand side by side.
    at = [i for i, part in enumerate(written) if isinstance(part, Node | int)]
    if at[-1] - at[0] >= len(at) or not (before := min(picks)):
        return x
    order = list(range(len(shape), len(shape) + len(others)))
    order[before:before] = range(len(shape))  # then they go where the arrays stood
    return Operator("Transpose", x, perm=order)


def _scatter(
    x: Node, shape: Shape, values: Node, arrays: Sequence[Node], index: Index, reduction: str
) -> Node:
    """Number the elements of `x`, and read the index from those numbers to learn where to write."""
    numbers = reshape(Operator("Range", 0, math.prod(shape), 1), shape)
    places = read(numbers, len(shape), arrays, index)
    values = Operator("Expand", values, Operator("Shape", places, dtype=np.int64))
    flat = [reshape(each, [-1]) for each in (x, places, values)]
    return reshape(Operator("ScatterElements", *flat, reduction=reduction), shape)


def write(out: Node, x: Node, values: Node, *arrays: Node, index: Index) -> Node:
    """`x[index] = values`."""
    old, new = promoted(out, x, cast(values, out.dtype))
    if len(index) == len(arrays) == 1 and _is_mask(mask := arrays[0]) and not values.shape:
        mask = reshape(mask, mask.shape + (1,) * (len(x.shape) - len(mask.shape)))
        return Operator("Where", mask, new, old, dtype=old.dtype)  # as for `x[x < 0] = 0`
    return _scatter(old, x.shape, new, arrays, index, "none")


def add_at(out: Node, values: Node, *arrays: Node, index: Index, shape: Shape) -> Node:
    """Zeros of this shape, with `values` added at `index`. Padding is the usual case."""
    (terms,) = promoted(out, values)
    if len(index) == len(shape) > 0 and all(type(p) is slice and not p.step for p in index):
        starts = [part.indices(size)[0] for part, size in zip(index, shape, strict=True)]
        return Operator("Pad", terms, [*starts, *(np.array(shape) - values.shape - starts)])
    zeros = Operator("Expand", np.zeros((), terms.dtype), shape)
    return _scatter(zeros, shape, terms, arrays, index, "add")
