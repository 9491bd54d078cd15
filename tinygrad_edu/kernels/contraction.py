"""Products: of matrices, and `einsum` as matrix products of two operands at a time.

For a large product BLAS first copies both matrices into an order that suits it. If one of them is
thin, that takes longer than the multiplying, so we cut the product into small ones, for which BLAS
copies nothing. The sizes below are where the faster way changed, when timed with OpenBLAS.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..core import Array
from ..ops.arithmetic import matmul
from ..ops.einsum import einsum_op
from ..ops.subscripts import terms_of
from .convolving import SMALL_PRODUCT, STRIP, strips
from .cores import core_count
from .layout import keep_freed_memory
from .registry import kernel_for
from .sums import LARGE

SMALL = 4096  # below this many products, arranging matrices costs more than it saves
THIN = 8192  # the most elements in the small matrix of a thin product
THREADS_PAY = 2**24  # above this many multiplications, BLAS gains more by using several cores
TINY = 2**17  # below this many multiplications, most of the time goes on starting
UNCACHED = 2**18  # a matrix of more elements does not stay in the cache
RUNS = 56  # so many rows can be read side by side at full speed, and half as many columns
FEW = 16  # with no more rows or columns than this, the time goes on reading the other matrix


@kernel_for(matmul)
def product(a: Array, b: Array) -> Array:
    if type(a) is np.ndarray and type(b) is np.ndarray and a.ndim == 2 == b.ndim:
        (rows, inner), (other, columns) = a.shape, b.shape
        if rows * columns >= LARGE:
            keep_freed_memory()
        # `dot` starts faster, and uses BLAS for a column times a row. It takes 1 by 1 for a number.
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
    if work <= SMALL_PRODUCT:  # BLAS reads the matrices where they lie, best if `b` is in rows
        return a @ (np.ascontiguousarray(b) if rows >= 32 and columns >= 32 else b)
    if work <= THREADS_PAY or core_count() == 1:
        if rows <= FEW < inner and b.size > UNCACHED:
            return _in_tiles(a, b)
        if (out := _in_strips(a, b)) is not None:
            return out
    if rows <= 64 and rows < columns and b.flags.f_contiguous and b.dtype == np.float32:
        return (b.T @ a.T).T.copy()  # BLAS reads a large matrix faster on the left
    return a @ b


def _in_strips(a: Array, b: Array) -> Array | None:
    """A thin product, cut along its longest side into ones that BLAS does without copying."""
    (rows, inner), columns = a.shape, b.shape[1]
    if rows * columns <= THIN // 2:
        return sum(
            (left @ right.mT).reshape(-1, rows, columns).sum(0) for left, right in strips(a, b.T)
        )
    if rows * inner > THIN and inner * columns > THIN // 2 and columns > FEW:
        return None
    out = np.empty((rows, columns), a.dtype)
    if rows * inner <= THIN:
        for part, results in strips(b, out):
            np.matmul(a, part, results)
    else:
        b = np.ascontiguousarray(b)
        for part, results in strips(a.T, out.T):
            np.matmul(part.mT, b, results.mT)
    return out


def _in_tiles(a: Array, b: Array) -> Array:
    """A few rows times a large matrix, read once: in tiles of a few long runs of memory."""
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


@kernel_for(einsum_op)
def contract(*operands: Array, subscripts: str) -> Array:
    """`np.einsum`, for explicit subscripts with no repeats within a term and no broadcasting."""
    terms, result = terms_of(subscripts)
    sizes = dict(zip("".join(terms), [size for x in operands for size in x.shape], strict=True))
    if len(operands) <= 3 and math.prod(sizes.values()) < SMALL:
        return np.einsum(subscripts, *operands)
    dtype = np.result_type(*operands)
    factors = [x.astype(dtype, copy=False) for x in operands]
    while len(terms) > 1:
        _, i, j, kept = min(_choices(terms, result, sizes))
        b, a = (factors.pop(j), terms.pop(j)), (factors.pop(i), terms.pop(i))
        factor, term = _multiply(*a, *b, kept, sizes)
        factors.append(factor)
        terms.append(term)
    return np.einsum(f"{terms[0]}->{result}", factors[0])


def _choices(
    terms: list[str], result: str, sizes: dict[str, int]
) -> Iterator[tuple[int, int, int, str]]:
    """For each pair: the memory that its product adds, its places, and the letters it keeps."""
    uses = "".join([result, *terms])
    for (i, a), (j, b) in itertools.combinations(enumerate(terms), 2):
        kept = "".join(c for c in dict.fromkeys(a + b) if uses.count(c) > (a + b).count(c))
        after, of_a, of_b = [math.prod(map(sizes.__getitem__, term)) for term in (kept, a, b)]
        yield after - of_a - of_b, i, j, kept


def _multiply(
    a: Array, of_a: str, b: Array, of_b: str, kept: str, sizes: dict[str, int]
) -> tuple[Array, str]:
    """The product of two operands as stacks of matrices, and the letters of its axes."""
    stack = "".join([c for c in of_a if c in of_b and c in kept])
    inner = "".join([c for c in of_a if c in of_b and c not in kept])
    rows = "".join([c for c in of_a if c not in of_b and c in kept])
    columns = "".join([c for c in of_b if c not in of_a and c in kept])

    def matrices(x: Array, term: str, *groups: str) -> Array:
        arranged = np.einsum(f"{term}->{''.join(groups)}", x)  # sums the letters only x has
        return arranged.reshape([math.prod([sizes[c] for c in group]) for group in groups])

    a, b = matrices(a, of_a, *stack, rows, inner), matrices(b, of_b, *stack, inner, columns)
    factor = a * b if a.shape[-1] == 1 else a @ b
    term = stack + rows + columns
    return factor.reshape([sizes[c] for c in term]), term
