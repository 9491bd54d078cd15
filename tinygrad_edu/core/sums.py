"""A faster spelling of `x.sum(axes)`. There is nothing about gradients to learn here.

NumPy starts its loop afresh for each row, which is slow if rows are short. A product with a vector
of ones gives the same sums, and BLAS is fast at any shape.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array, Shape

LARGE = 4096  # below this many elements, the number of NumPy calls matters more than their speed
BLOCK = 1024  # BLAS adds in a row, not in pairs as NumPy does, so longer sums would lose digits


def total(x: Array, axes: tuple[int, ...] | None, keepdims: bool = False) -> Array:
    """`x.sum(axes)`, of an array or a Tensor. The axes are counted from the front."""
    is_plain = type(x) is np.ndarray and x.flags.c_contiguous
    method = _method(x.shape, x.dtype, axes, keepdims) if is_plain else None
    return method(x) if method else x.sum(axes, keepdims=keepdims)


def block_width(length: int) -> int:
    """The width of equal blocks that a row can be cut into, or 0 if only tiny ones fit."""
    width = math.gcd(length, BLOCK)
    return length if length <= BLOCK else width if width >= 16 else 0


@functools.lru_cache(256)
def _method(
    shape: Shape, dtype: np.dtype[Any], axes: tuple[int, ...] | None, keepdims: bool
) -> Callable[[Array], Array] | None:
    """How BLAS can sum such an array: it can if the axes are the first ones, or the last ones."""
    summed = list(range(len(shape))) if axes is None else sorted(axes)
    size, length = math.prod(shape), math.prod([shape[axis] for axis in summed])
    if dtype.char not in "fd" or size == 0 or length == 1:
        return None
    if len(shape) == 2 and summed == [0] and length <= BLOCK:
        return np.ones((1, length) if keepdims else length, dtype).dot
    if len(shape) == 2 and summed == [1] and length <= BLOCK:
        column = np.ones((length, 1) if keepdims else length, dtype)
        return lambda x: x.dot(column)
    if size < LARGE:
        return None
    kept = [1 if a in summed else n for a, n in enumerate(shape) if keepdims or a not in summed]
    if summed[0] == len(shape) - len(summed) and (width := block_width(length)):
        ones, blocks = np.ones(width, dtype), (-1, length // width)
        return lambda x: x.reshape(-1, width).dot(ones).reshape(blocks).sum(1).reshape(kept)[()]
    if summed[-1] == len(summed) - 1 and length < size:  # down columns, NumPy too adds in a row
        return lambda x: np.ones(length, dtype).dot(x.reshape(length, -1)).reshape(kept)
    return None
