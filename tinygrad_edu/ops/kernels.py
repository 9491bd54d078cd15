"""Faster spellings of a few NumPy lines. There is nothing about gradients to learn here."""

import numpy as np

from ..core import Array


def gate(x: Array, mask: Array) -> Array:
    """`np.where(mask, x, 0)`, without a branch per element that the processor would mispredict."""
    x = np.asarray(x)
    if x.itemsize > 8:
        return np.where(mask, x, 0)
    # As integers, a float's bits times True are the same bits, and times False they are 0.0.
    bits = x.view(f"i{x.itemsize}")
    return (bits * mask).view(x.dtype)


def within(x: Array, low: float, high: float) -> bool:
    """Whether no element is below `low` or above `high`. `argmin` starts faster than `min`."""
    if x.size == 0:
        return True
    if type(x) is np.ndarray and x.size < 4096:
        return not (x.item(x.argmin()) < low or x.item(x.argmax()) > high)
    return not (x.min() < low or x.max() > high)


def mean(x: Array) -> Array:
    """`x.mean()`, less the time that it spends on dtypes whose sums could overflow."""
    return x.sum() / x.size if x.dtype.itemsize > 2 else x.mean()
