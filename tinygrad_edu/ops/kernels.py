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
