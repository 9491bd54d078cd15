"""What the tape must know of an index, so that calls whose indices differ can share a program."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core import Array, Node, Op
from ..ops.indexing import ARRAY, join_index, setitem
from .pending import is_pending


def counted_masks(op: Op, inputs: Sequence[Node]) -> list[Node]:
    """The masks in an op's index, if it matters how many elements they pick.

    It does not in `x[mask] = 0`.
    """
    arrays = inputs[op.fixed_operands :]
    if op is setitem and len(arrays) == 1 and not (inputs[1].shape or inputs[1].requires_grad):
        return []
    return [node for node in arrays if node.dtype == bool]


def index_key(op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> list[object]:
    """`x[0:5]` and `x[5:10]` have the same key. A bad index has its own, so its op runs at once."""
    shape, index = options.get("shape", inputs[0].shape), options["index"]
    kinds = [part.step or 1 if type(part) is slice else type(part) for part in index]
    if ARRAY in index:
        masks = counted_masks(op, inputs)
        arrays = [
            x.value if x in masks or (x.dtype != bool and not is_pending(x)) else _zeros(x)
            for x in inputs[op.fixed_operands :]
        ]
        index = join_index(arrays, index)
    try:
        picked = np.ndarray(shape, bool, b"\0", strides=(0,) * len(shape))[index].shape
    except IndexError:
        picked = None
    return [shape, picked, *kinds]


def _zeros(node: Node) -> Array:
    return np.zeros(node.shape, node.dtype)
