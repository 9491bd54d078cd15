"""Resizing images, one axis at a time. Each new pixel is a weighted sum of a few old ones.

That is a product with a matrix that is nearly all zeros, so its gradient is the product with the
transposed matrix. We keep only the entries that are not zero.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, composed
from .arguments import array, floating, integers
from .precision import wide_op

_AXES_OF_MODE = {"nearest": (1, 2, 3), "area": (1, 2, 3), "linear": (1,), "bilinear": (2,)}


class Resizing(NamedTuple):
    """The matrix that makes `new` pixels of `old` ones. A new pixel is `step` old ones wide."""

    mode: str
    old: int
    new: int
    step: float
    align_corners: bool = False
    transposed: bool = False

    def sources(self, i: int) -> dict[int, float]:
        """Row `i`: the old pixels that new pixel `i` is made of, and the weight of each."""
        if self.mode == "nearest" and self.new == 2 * self.old:  # even by a factor of 2.1
            return {i // 2: 1}
        if self.mode == "nearest":  # float32 rounds 2.9999999999999996 up to the 3 that is meant
            return {min(int(np.float32(i * self.step)), self.old - 1): 1}
        if self.mode == "area":
            covered = range(i * self.old // self.new, math.ceil((i + 1) * self.old / self.new))
            return dict.fromkeys(covered, 1 / len(covered))
        if self.align_corners:
            place = i * (self.old - 1) / max(self.new - 1, 1)
        else:  # a pixel's centre lies half a pixel from its edge
            place = min(max((i + 0.5) * self.step - 0.5, 0), self.old - 1)
        left, share = int(place), place % 1
        return {left: 1 - share, left + 1: share} if share else {left: 1}


@functools.lru_cache(maxsize=256)  # a layer asks the same on every step
def terms_of(matrix: Resizing, dtype: np.dtype[Any]) -> list[tuple[Array, Array]]:
    """The k-th term of every pixel's sum, for each k: its sources, and their weights unless 1."""
    rows = [matrix.sources(i) for i in range(matrix.new)]
    if matrix.transposed:
        columns: list[dict[int, float]] = [{} for _ in range(matrix.old)]
        for i, row in enumerate(rows):
            for j, weight in row.items():
                columns[j][i] = weight
        rows = columns
    sources = np.zeros((max(map(len, rows)), len(rows)), np.intp)
    weights = np.zeros(sources.shape, dtype)
    for i, row in enumerate(rows):
        sources[:, i] = next(iter(row), 0)  # a short sum is filled up with terms of weight 0
        sources[: len(row), i], weights[: len(row), i] = list(row), list(row.values())
    return [(s, None if (w == 1).all() else w) for s, w in zip(sources, weights, strict=True)]


@wide_op(linear=True)
def resize(x: Array, *, axis: int, matrix: Resizing) -> Array:
    """Multiply by the matrix along one axis."""
    total = None
    for sources, weights in terms_of(matrix, x.dtype):
        term = x.take(sources, axis)
        if weights is not None:
            term *= weights.reshape(-1, *[1] * (x.ndim - 1 - axis))
        if total is None:
            total = term
        else:
            total += term
    return total


@resize.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: int, matrix: Resizing) -> Array:
    return resize(grad, axis=axis, matrix=matrix._replace(transposed=not matrix.transposed))


@composed
def interpolate(
    x: Array,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Array:
    """Resize `x`, images (N, C, H, W) or sequences (N, C, L), to a `size` or by a `scale_factor`.

    Each is one number, or one for each axis after the channels. `mode` is "nearest", "area" (the
    mean of the pixels covered), "bilinear" for images or "linear" for sequences. The last two line
    up the outer edges of the corner pixels or, with `align_corners`, their centres.

    >>> tg.interpolate(tg.Tensor([[[0.0, 4.0]]]), scale_factor=2, mode="linear")
    Tensor([[[0., 1., 3., 4.]]])
    """
    x = array(x) if mode == "nearest" else floating(x)
    olds = x.shape[2:]
    if len(olds) not in _AXES_OF_MODE.get(mode, ()) or 0 in olds:
        raise ValueError(
            f"Cannot resize shape {x.shape} with mode={mode!r}. Images (N, C, H, W) take "
            '"nearest", "area" or "bilinear". Sequences (N, C, L) take "linear" for the last.'
        )
    if align_corners is not None and "linear" not in mode:
        raise ValueError(f'align_corners is for "linear" and "bilinear", not for {mode!r}.')
    out = x
    for axis, (new, step) in reversed(list(enumerate(_sizes(olds, size, scale_factor), 2))):
        if new != x.shape[axis]:
            matrix = Resizing(mode, x.shape[axis], new, step, bool(align_corners))
            out = resize(out, axis=axis, matrix=matrix)
    return x.copy() if out is x else out  # so that a write to the result never changes `x`


def _sizes(olds: Sequence[int], size: Any, factor: Any) -> list[tuple[int, float]]:
    """For each axis its new size, and the width of a new pixel in old ones."""
    if (size is None) == (factor is None):
        raise ValueError("Give either size or scale_factor, as in scale_factor=2.")
    name, given = ("size", size) if factor is None else ("scale_factor", factor)
    each = tuple(given) if hasattr(given, "__len__") else (given,) * len(olds)
    if len(each) != len(olds):
        raise ValueError(f"{name} is one number, or one for each of the sizes {olds}, not {given}.")
    if factor is None:
        news = integers(each, "A size")
    else:
        news = tuple(int(old * times) for old, times in zip(olds, each, strict=True))
    if min(news) < 1:
        raise ValueError(f"{name}={given} leaves no pixels of the sizes {olds}.")
    return [
        (new, old / new if factor is None else 1 / float(times))
        for old, new, times in zip(olds, news, each, strict=True)
    ]
