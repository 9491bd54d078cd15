"""Ops whose plain NumPy makes needless arrays, or misses the processor's vector instructions."""

import numpy as np

from ..core import Array, Shape
from ..ops import activations, arithmetic, piecewise, precision
from ..ops.arguments import floating
from .registry import kernel_for
from .sums import LARGE

ONE = np.ones((), np.float32)  # NumPy converts a Python 1.0 on each call, but not this
INTEGERS = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


@kernel_for(activations.sigmoid)
@np.errstate(over="ignore")
def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`, with each step in place."""
    result = np.asarray(-floating(x))
    np.exp(result, result)
    np.add(result, ONE, result)
    np.divide(ONE, result, result)
    return result if result.ndim else result[()]


@kernel_for(activations.relu)
def relu(x: Array) -> Array:
    """`maximum` has no vector code for a single number, and `clip` has."""
    is_large = type(x) is np.ndarray and x.size >= LARGE and x.dtype.kind == "f"
    return x.clip(0, np.inf) if is_large else np.maximum(x, 0)


@kernel_for(activations.leaky_relu_op)
def leaky_relu(x: Array, negative_slope: float) -> Array:
    if 0 < negative_slope <= 1:
        return np.maximum(x, negative_slope * x)
    return activations.leaky_relu_op.forward(x, negative_slope=negative_slope)


@kernel_for(arithmetic.raise_to)
def power(x: Array, exponent: float) -> Array:
    """`np.power` is a hundred times slower than multiplying if `x < 0`."""
    if type(x) is not np.ndarray or x.dtype.char not in "fd" or abs(exponent) not in range(2, 9):
        return np.power(x, exponent)
    base = x if exponent > 0 else 1 / x
    result = np.square(base)
    for _ in range(int(abs(exponent)) - 2):
        result *= base
    return result


@kernel_for(piecewise.gate)
def gate(x: Array, mask: Array) -> Array:
    """`np.where(mask, x, 0)` as a product: the processor would often guess its branches wrongly."""
    x = np.asarray(x)
    if x.itemsize > 8:
        return np.where(mask, x, 0)
    if x.size < LARGE or np.shape(mask) != x.shape:
        return (bits(x) * mask).view(x.dtype)
    result = mask.astype(INTEGERS[x.itemsize])  # faster than a cast within the product
    return np.multiply(result, bits(x), result).view(x.dtype)


def bits(x: Array) -> Array:
    """`x` viewed as integers, to multiply by a mask: `nan * False` is nan, but its bits give 0."""
    return x.view(INTEGERS[x.itemsize])


@kernel_for(precision.within)
def within(x: Array, low: float, high: float) -> Array:
    """Look only at the least and the greatest, if no nan. `argmin` starts faster than `min`."""
    if 0 < x.size < LARGE and low <= x.item(x.argmin()) and x.item(x.argmax()) <= high:
        return True
    if x.size >= LARGE and low <= x.min() and x.max() <= high:
        return True
    return precision.within.forward(x, low=low, high=high)


@kernel_for(precision.can_square)
def can_square(x: Array, total: Array, axis: Shape | None) -> Array:
    """The small `total` usually spares us a pass over `x`."""
    return precision.is_moderate(total) or precision.can_square.forward(x, total, axis=axis)
