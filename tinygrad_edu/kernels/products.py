"""Matrix products. NumPy leaves them to a library, BLAS, which is slow if one matrix is thin.

For a large product BLAS first copies both matrices into an order that suits it. If one of them is
thin, that takes longer than the multiplying, so we cut the product into small ones, for which BLAS
copies nothing. The sizes below are where the faster way changed, when timed with OpenBLAS. It
spares the copying only on processors with AVX-512, so on others we cut nothing.
"""

import numpy as np

from ..core import Array
from ..ops.arithmetic import matmul
from .cores import core_count
from .layout import keep_freed_memory
from .registry import kernel_for
from .sums import LARGE

TINY = 2**17  # below this many multiplications, most of the time goes on starting
SMALL_PRODUCT = 10**6  # up to this many, BLAS with AVX-512 does not copy the matrices
THREADS_PAY = 2**24  # above this many, BLAS gains more by using several cores
THIN = 8192  # a product is thin if one of its matrices has no more elements than about this
UNCACHED = 2**18  # a matrix of more elements does not stay in the cache
FEW = 16  # with no more rows or columns than this, the time goes on reading the other matrix
STRIP = 64  # a strip's columns are usually a multiple of this
RUNS = 56  # so many rows can be read side by side at full speed, and half as many columns
DOTS = 1200  # for `x @ W.T` to be a small product, it must also have no more results than this

_SIMD = np.show_config("dicts").get("SIMD Extensions", {})
_FEATURES = [*_SIMD.get("baseline", []), *_SIMD.get("found", [])]
AVX512 = "X86_V4" in _FEATURES or "AVX512_SKX" in _FEATURES  # the second before NumPy 2.4


@kernel_for(matmul)
def product(a: Array, b: Array) -> Array:
    if type(a) is np.ndarray and type(b) is np.ndarray and a.ndim == 2 == b.ndim:
        (rows, inner), (other, columns) = a.shape, b.shape
        if rows * columns >= LARGE:
            keep_freed_memory()
        # `dot` starts faster, and is quick at a column times a row. Given 1 by 1, it loses nans.
        if inner == other and rows * inner > 1 and inner * columns > 1:
            work = rows * inner * columns
            if inner == 1 or work < TINY:
                return a.dot(b)
            if a.dtype == b.dtype and a.dtype.char in "fd":
                return _by_blas(a, b, work)
    return np.matmul(a, b)


def _by_blas(a: Array, b: Array, work: int) -> Array:
    """The fastest way to ask BLAS for a product of `work` multiplications."""
    (rows, inner), columns = a.shape, b.shape[1]
    may_cut = AVX512 and (work <= THREADS_PAY or core_count() == 1)
    if may_cut and inner >= 128 and (out := _as_dots(a, b)) is not None:
        return out
    if work <= SMALL_PRODUCT:  # where BLAS does not copy `b`, it reads it best in rows
        worth_copying = AVX512 and rows >= 32 and rows * columns > DOTS
        return a @ (np.ascontiguousarray(b) if worth_copying else b)
    if may_cut:
        if rows <= FEW < inner and b.size > UNCACHED:
            return _in_tiles(a, b)
        if (out := _in_strips(a, b)) is not None:
            return out
    if rows <= 64 and rows < columns and b.flags.f_contiguous and b.dtype == np.float32:
        return (b.T @ a.T).T.copy()  # BLAS reads a large matrix faster on the left
    return a @ b


def _as_dots(a: Array, b: Array) -> Array | None:
    """`x @ W.T` on a small batch, a few units at a time, or `None` if that does not pay.

    Each result is the dot product of two rows, which BLAS reads where they lie.
    """
    (rows, inner), columns = a.shape, b.shape[1]
    width = min(SMALL_PRODUCT // a.size, DOTS // rows) // 4 * 4
    few_units = columns <= 200 < inner and a.size * columns > SMALL_PRODUCT
    pays = rows > 1 and rows * columns > DOTS and width >= 8 and (rows <= FEW or few_units)
    if not (pays and a.flags.c_contiguous and b.flags.f_contiguous):
        return None
    out = np.empty((rows, columns), a.dtype)
    times_strips(a, b, out, width)
    return out


def _in_strips(a: Array, b: Array) -> Array | None:
    """The product, cut along its long side into small ones, or `None` if it is not thin."""
    (rows, inner), columns = a.shape, b.shape[1]
    if rows * columns <= THIN // 2:  # the inner side is long, so the strips' products add up
        return sum(
            (left @ right.mT).reshape(-1, rows, columns).sum(0) for left, right in strips(a, b.T)
        )
    if rows * inner > THIN and inner * columns > THIN // 2 and columns > FEW:
        return None
    out = np.empty((rows, columns), a.dtype)
    if rows * inner <= THIN:  # `b` is wide
        times_strips(a, b, out)
    else:  # `a` is tall
        b = np.ascontiguousarray(b)
        for part, results in strips(a.T, out.T):
            np.matmul(part.mT, b, results.mT)
    return out


def _in_tiles(a: Array, b: Array) -> Array:
    """A few rows times a large `b`, in tiles. Each is a few long runs of neighbours in memory."""
    (rows, inner), columns = a.shape, b.shape[1]
    by_rows = b.strides[0] > b.strides[1]
    run = SMALL_PRODUCT // (rows * (RUNS if by_rows else RUNS // 2)) // STRIP * STRIP
    run = min(run, columns if by_rows else inner)
    runs = SMALL_PRODUCT // (rows * run)
    tall, wide = (runs, run) if by_rows else (run, runs)
    out = np.empty((rows, columns), a.dtype)
    for left in range(0, columns, wide):
        strip = b[:, left : left + wide]
        total = a[:, :tall] @ strip[:tall]
        for top in range(tall, inner, tall):
            total += a[:, top : top + tall] @ strip[top : top + tall]
        out[:, left : left + wide] = total
    return out


def times_strips(a: Array, b: Array, out: Array, width: int = 0) -> None:
    """Write `a @ b` to `out`, a strip of columns at a time."""
    for part, results in strips(b, out, width):
        np.matmul(a, part, results)


def strips(a: Array, b: Array, width: int = 0) -> list[tuple[Array, Array]]:
    """Cut the columns of `a` and `b` alike, into strips so narrow that their products are small.

    The first pair has the strips stacked along a new first axis. The second has any left over.
    `width` is the columns in each, if the caller knows better.
    """
    count = a.shape[-1]
    width = width or SMALL_PRODUCT // max(a.shape[-2] * b.shape[-2], 1) // STRIP * STRIP
    if not (AVX512 and 0 < width < count):
        return [(a, b)]
    whole, rest = divmod(count, width)
    axes = (a.ndim - 1, *range(a.ndim - 1), a.ndim)

    def stack(x: Array) -> Array:
        return x[..., : count - rest].reshape(*x.shape[:-1], whole, width).transpose(axes)

    return [(stack(a), stack(b))] + ([(a[..., -rest:], b[..., -rest:])] if rest else [])
