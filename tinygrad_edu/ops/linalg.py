"""Linear systems, inverses and determinants. Each takes a matrix, or a stack of them."""

from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from ..core import Array, composed, op
from .arguments import array, arrays, floating
from .logic import detach
from .several import several_results

SINGULAR = (
    "the matrix is singular, or so nearly that rounding decides the answer. If it is a covariance "
    "or a kernel matrix, add a little to its diagonal: `a + 1e-6 * np.eye(n)`."
)


def matrices(a: Array, function: str, *, square: bool = True) -> Array:
    """Read an operand that must be a matrix, or a stack of them."""
    a = floating(a)
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        kind = "a square matrix" if square else "a matrix"
        raise LinAlgError(f"{function} needs {kind}, or a stack of them, not shape {a.shape}.")
    return a


def _solution(a: Array, b: Array) -> Array:
    """NumPy's solution, which for a singular matrix may be an error or may be huge numbers."""
    try:
        x = np.linalg.solve(a, b)
    except LinAlgError:
        raise LinAlgError(SINGULAR) from None
    # If the terms of `a @ x` are far larger than their sum `b`, then `b` is lost in their rounding.
    # An equation may be in any unit, so each is first divided by its size.
    with np.errstate(all="ignore"):
        size = np.sum(abs(a), axis=-1, keepdims=True)
        terms, sums = np.sum(abs(a) / size @ abs(x), axis=-2), np.sum(abs(b) / size, axis=-2)
        if np.any(terms * max(np.finfo(x.dtype).eps, 1e-14) > sums):
            raise LinAlgError(SINGULAR)
    return x


def solve(a: Array, b: Array) -> Array:
    """The `x` for which `a @ x` is `b`. `a` is (..., n, n), and `b` is (n,) or (..., n, k).

    >>> np.linalg.solve(tg.Tensor([[2.0, 0.0], [1.0, 1.0]]), [2.0, 3.0])
    Tensor([1., 2.])
    """
    a, b = matrices(a, "solve"), array(b)
    if b.shape[-2:][:1] != a.shape[-1:]:
        n = a.shape[-1]
        raise ValueError(
            f"solve({a.shape}, {b.shape}): the right side must be ({n},) or (..., {n}, k). "
            "For a stack of vectors, pass b[..., None]."
        )
    return solve_op(a, b[:, None])[..., 0] if b.ndim == 1 else solve_op(a, b)


@op
def solve_op(a: Array, b: Array) -> Array:
    """The matrix x for which a @ x is b."""
    return _solution(a, b)


@solve_op.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return -solve_op(a.mT, grad) @ out.mT


@solve_op.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return solve_op(a.mT, grad)


def inv(a: Array) -> Array:
    """The inverse of `a`, of shape (..., n, n)."""
    return inv_op(matrices(a, "inv"))


@op
def inv_op(a: Array) -> Array:
    """The inverse of a matrix."""
    return _solution(a, np.eye(a.shape[-1], dtype=a.dtype))


@inv_op.gradient("a")
def _(grad: Array, out: Array, a: Array) -> Array:
    return -out.mT @ grad @ out.mT


def det(a: Array) -> Array:
    """The determinant of `a`, of shape (..., n, n). A singular matrix has a gradient too."""
    return det_op(matrices(a, "det"))


@op
def det_op(a: Array) -> Array:
    """The determinant of a matrix."""
    return np.linalg.det(a)


@det_op.gradient("a")
def _(grad: Array, out: Array, a: Array) -> Array:
    return grad[..., None, None] * cofactors(a)


@op
def cofactors(a: Array) -> Array:
    """For each element, the signed determinant of the matrix without its row and column."""
    determinant = np.linalg.det(a)[..., None, None]
    if not np.any(abs(determinant) < np.finfo(a.dtype).tiny):
        return determinant * np.linalg.inv(a).mT
    # There is no inverse. But a = u @ diag(s) @ vh, and a diagonal matrix's cofactors are plain.
    u, s, vh = np.linalg.svd(a)
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None, :]).prod(axis=-1)
    return np.linalg.det(u @ vh)[..., None, None] * (u * others[..., None, :]) @ vh


@cofactors.gradient("a")
def _(grad: Array, out: Array, a: Array) -> Array:
    inverse = inv_op(a).mT
    return (grad * out).sum(axis=(-2, -1), keepdims=True) * inverse - out @ grad.mT @ inverse


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


@composed
def slogdet(a: Array) -> SlogdetResult:
    """The sign of the determinant of `a`, of shape (..., n, n), and the logarithm of its size."""
    sign, logabsdet = slogdet_op.results(matrices(a, "slogdet"))
    return SlogdetResult(detach(sign), logabsdet)


@several_results(shapes=lambda m, n: [(), ()])
def slogdet_op(a: Array) -> Array:
    """The sign of the determinant and the logarithm of its size, end to end."""
    return np.linalg.slogdet(a)


@slogdet_op.gradient("a")
def _(grad: Array, out: Array, a: Array) -> Array:
    _, grad_logabsdet = grad
    return grad_logabsdet[..., None, None] * inv_op(a).mT


@composed
def kron(a: Array, b: Array) -> Array:
    """The Kronecker product: a block for each element of `a`, which is that element times `b`."""
    a, b = arrays(a, b)
    left, right = (1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape
    blocks = a.reshape([size for each in left for size in (each, 1)])
    within = b.reshape([size for each in right for size in (1, each)])
    return (blocks * within).reshape([m * n for m, n in zip(left, right, strict=True)])
