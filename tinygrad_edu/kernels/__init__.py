"""Faster ways to compute our ops. There is nothing about gradients to learn here."""

# ruff: noqa: F401  (importing a module registers its kernels)
from . import (
    classifying,
    contraction,
    convolving,
    dense,
    elementwise,
    factorizations,
    indexing,
    pooling,
    products,
    recurrent,
    resizing,
    spreads,
    sums,
)
from .registry import turned_off as turned_off
