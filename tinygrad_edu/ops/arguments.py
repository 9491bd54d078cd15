"""Reading the arguments that many ops share: operands that must be arrays, and axes."""

import math
import operator
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..core import Array, BaseTensor, Shape, as_array
from ..core.arrays import NUMBERS

Axes: TypeAlias = int | Sequence[int] | None


def array(x: Array) -> Array:
    """Leave a Tensor as it is, and make an array of anything else, so that `.shape` works."""
    return x if isinstance(x, BaseTensor) else as_array(x, copy=False)


def arrays(*operands: Array) -> list[Array]:
    """`array` of each. Python numbers take the others' dtype, as in `2.0 * x`."""
    numbers = [x for x in operands if type(x) in NUMBERS]
    made = [x if type(x) in NUMBERS else array(x) for x in operands]
    if not numbers:
        return made
    dtype = np.result_type(*numbers, *[x.dtype for x in made if type(x) not in NUMBERS])
    return [np.array(x, dtype) if type(x) in NUMBERS else x for x in made]


def floating(x: Array) -> Array:
    """Make floats of integers, which wrap around: in uint8, 10 - 200 is 66."""
    x = array(x)
    return x if x.dtype.kind == "f" else x.astype(np.float64)


def one_axis(axis: int, shape: Shape, extra: int = 0) -> int:
    """Count an axis from the front. `extra` is the number of axes that the result will gain."""
    ndim = len(shape) + extra
    if not -ndim <= operator.index(axis) < ndim:
        choices = f"its axes go from {-ndim} to {ndim - 1}" if ndim else "it has no axes"
        raise np.exceptions.AxisError(f"axis {axis} is out of range for shape {shape}: {choices}.")
    return operator.index(axis) % ndim


def all_axes(axis: Axes, shape: Shape, extra: int = 0) -> tuple[int, ...]:
    """Count each of several axes from the front. `None` means all of them."""
    if axis is None:
        return tuple(range(len(shape)))
    given = axis if isinstance(axis, Sequence) else [axis]
    axes = tuple([one_axis(each, shape, extra) for each in given])
    if len(set(axes)) != len(axes):
        raise ValueError(f"axis {axis} names an axis twice.")
    return axes


def count_along(axis: Axes, shape: Shape) -> int:
    """The number of elements that a reduction over `axis` combines into each result."""
    return math.prod([shape[each] for each in all_axes(axis, shape)])
