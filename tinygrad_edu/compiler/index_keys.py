"""When two calls of a `jit` function index alike, so that one program can serve them both.

`x[0:5]` and `x[5:10]` do: they pick the same shape, and the program is told where each starts.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core import Array, Node, Op, Shape
from ..ops.indexing import ARRAY, Index, join_index, setitem
from .pending import is_pending


def counted_masks(op: Op, inputs: Sequence[Node]) -> list[Node]:
    """The masks in an op's index whose count decides a shape, which in `x[mask] = 0` none does."""
    arrays = inputs[op.fixed_operands :]
    if op is setitem and len(arrays) == 1 and not (inputs[1].shape or inputs[1].requires_grad):
        return []
    return [node for node in arrays if node.dtype == bool]


def index_key(op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> list[object]:
    """What must be equal in indices that are alike. A bad one is like no other, and so raises."""
    shape, index = options.get("shape", inputs[0].shape), options["index"]
    kinds = [part.step or 1 if type(part) is slice else type(part) for part in index]
    if ARRAY in index:
        masks = counted_masks(op, inputs)  # for other masks, and for pending arrays, zeros will do
        arrays = []
        for x in inputs[op.fixed_operands :]:
            is_read = x in masks or (x.dtype != bool and not is_pending(x))
            arrays.append(x.value if is_read else np.zeros(x.shape, x.dtype))
        index = join_index(arrays, index)
    try:  # ask NumPy for the shape, of an array that takes no memory
        picked = np.ndarray(shape, bool, b"\0", strides=(0,) * len(shape))[index].shape
    except IndexError:
        picked = None
    return [shape, picked, *kinds]


def corner_of(shape: Shape, index: Index) -> Array:
    """Along each axis, the lowest position that the index's integer or slice picks."""
    parts = [part for part in index if part is not None]
    if ... in parts:
        at = parts.index(...)
        parts[at : at + 1] = [0] * (len(shape) - len(parts) + 1)
    corner = [0] * len(shape)
    for axis, (size, part) in enumerate(zip(shape, parts, strict=False)):
        if type(part) is int:
            corner[axis] = part + size * (part < 0)
        elif type(part) is slice and (picked := range(size)[part]):
            corner[axis] = min(picked[0], picked[-1])
    return np.array(corner, np.int64)
