"""Strategies for the operands of one op: shapes, arrays and tensors."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike, NDArray

from ..core import Shape
from ..tensors import Tensor

__all__ = ["tensors", "broadcastable_tensors", "matmul_operands"]
__all__ += ["arrays", "shapes", "broadcastable_shapes", "matmul_shapes"]

ShapeLike: TypeAlias = int | Sequence[int] | st.SearchStrategy[Shape] | None

# Mostly above 1: a wrong rule goes unseen in an array with no elements. The first is the simplest.
SIDES = (2, 3, 4, 2, 3, 1, 1, 0)
SEEDS = st.integers(0, 2**32)


def shapes(min_dims: int = 0, max_dims: int = 3, min_side: int = 0) -> st.SearchStrategy[Shape]:
    """Draw a shape of `min_dims` to `max_dims` axes.

    Each side is from `min_side` to 4, or is `min_side` if that is more.
    """
    sides = st.sampled_from([side for side in SIDES if side >= min_side] or [min_side])
    return st.lists(sides, min_size=min_dims, max_size=max(min_dims, max_dims)).map(tuple)


@st.composite
def broadcastable_shapes(draw: st.DrawFn, count: int = 2) -> tuple[Shape, ...]:
    """Draw `count` shapes that broadcast together."""
    full = draw(shapes())
    tails = [full[draw(st.integers(0, len(full))) :] for _ in range(count)]
    return tuple(tuple(1 if draw(st.booleans()) else size for size in tail) for tail in tails)


@st.composite
def matmul_shapes(draw: st.DrawFn) -> tuple[Shape, ...]:
    """Draw shapes for `a @ b`: of matrices, vectors, or stacks of matrices that broadcast."""
    rows, inner, columns = draw(shapes(3, 3))
    stack = draw(shapes(0, 2))
    stacks = st.sampled_from([stack, stack[1:], (), (1,) * len(stack)])
    a = draw(st.sampled_from([(*draw(stacks), rows, inner), (inner,)]))
    b = draw(st.sampled_from([(*draw(stacks), inner, columns), (inner,)]))
    return a, b


@functools.cache
def roundings(ties: bool) -> st.SearchStrategy[int | None]:
    """How many decimals to keep. Whole numbers give zeros and ties, and are the simplest."""
    return st.sampled_from([0, 2, None] if ties else [None])


def random_array(
    seed: int, decimals: int | None, shape: Shape, dtype: DTypeLike, low: float, high: float
) -> NDArray[Any]:
    """Values come from a generator: hypothesis's own would mostly be 0, or equal to each other."""
    generator = np.random.default_rng(seed)
    if np.dtype(dtype).kind != "f":
        return np.array(generator.integers(int(low), int(high), shape, endpoint=True), dtype)
    values = generator.uniform(low, high, shape)
    rounded = values if decimals is None else values.round(decimals)
    return np.array(np.clip(rounded, low, high), dtype)


def _bounds(dtype: np.dtype[Any], min_value: float, max_value: float) -> tuple[float, float]:
    """The least and the greatest value of this dtype between the bounds."""
    if dtype.kind not in "fiub":
        raise TypeError(f"Tensors hold real numbers, not {dtype}.")
    if not math.isfinite(max_value - min_value):
        raise ValueError(f"The bounds must be finite, not {min_value} and {max_value}.")
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        low, high = np.clip([min_value, max_value], -largest, largest).astype(dtype)
        low = np.nextafter(low, largest) if float(low) < min_value else low
        high = np.nextafter(high, -largest) if float(high) > max_value else high
        low, high = float(low), float(high)
    else:
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        low, high = max(math.ceil(min_value), least), min(math.floor(max_value), most)
    if not min_value <= low <= high <= max_value:
        raise ValueError(f"No {dtype} lies from min_value={min_value} to max_value={max_value}.")
    return low, high


def arrays(
    shape: ShapeLike = None,
    dtype: DTypeLike = np.float64,
    min_value: float | None = None,
    max_value: float | None = None,
    *,
    ties: bool = True,
) -> st.SearchStrategy[NDArray[Any]]:
    """Like `tensors(shape, dtype, min_value, max_value, ties=ties)`, but draw NumPy arrays."""
    if min_value is None:
        min_value = -3 if max_value is None or max_value > -3 else max_value - 6
    if max_value is None:
        max_value = 3 if min_value < 3 else min_value + 6
    low, high = _bounds(np.dtype(dtype), min_value, max_value)
    if not isinstance(shape, st.SearchStrategy):
        shape = shapes() if shape is None else st.just(np.broadcast_shapes(shape))
    return _arrays(shape, dtype, low, high, ties)


@st.composite  # with `map` or `builds`, hypothesis would print a failure as a call of ours
def _arrays(
    draw: st.DrawFn,
    shape: st.SearchStrategy[Shape],
    dtype: DTypeLike,
    low: float,
    high: float,
    ties: bool,
) -> NDArray[Any]:
    return random_array(draw(SEEDS), draw(roundings(ties)), draw(shape), dtype, low, high)


def tensors(
    shape: ShapeLike = None,
    dtype: DTypeLike = np.float64,
    min_value: float | None = None,
    max_value: float | None = None,
    *,
    ties: bool = True,
) -> st.SearchStrategy[Tensor]:
    """Draw a tensor of `dtype`, with values from `min_value` to `max_value`, by default -3 to 3.

    `shape` is a shape or a strategy for one. By default it has up to three axes, and may be empty.
    With `ties`, the values are often whole numbers, so that they tie and land on kinks. A tensor of
    floats requires a gradient.

    >>> from hypothesis import find
    >>> find(tensors(), lambda x: x.ndim == 2).shape
    (2, 2)
    """
    return _tensors(arrays(shape, dtype, min_value, max_value, ties=ties))


@st.composite
def _tensors(draw: st.DrawFn, values: st.SearchStrategy[NDArray[Any]]) -> Tensor:
    array = draw(values)  # with `map`, hypothesis would print a failure as a call of a lambda
    return Tensor(array, requires_grad=array.dtype.kind == "f")


@st.composite
def broadcastable_tensors(draw: st.DrawFn, /, count: int = 2, **options: Any) -> tuple[Tensor, ...]:
    """Draw `count` tensors that broadcast together. The `options` are those of `tensors`.

    >>> from hypothesis import find
    >>> a, b = find(broadcastable_tensors(), lambda pair: True)
    >>> (a + b).shape
    ()
    """
    return tuple(draw(tensors(shape, **options)) for shape in draw(broadcastable_shapes(count)))


@st.composite
def matmul_operands(draw: st.DrawFn, /, **options: Any) -> tuple[Tensor, ...]:
    """Draw two tensors for `a @ b`. The `options` are those of `tensors`.

    >>> from hypothesis import find
    >>> a, b = find(matmul_operands(), lambda pair: pair[0].ndim == pair[1].ndim == 2)
    >>> (a @ b).shape == (a.shape[0], b.shape[1])
    True
    """
    return tuple(draw(tensors(shape, **options)) for shape in draw(matmul_shapes()))
