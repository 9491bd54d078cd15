"""Matrix products, and the products that are made from them."""

import math

import numpy as np

from ..core import Array, composed, op
from .arguments import array, arrays, integer, one_axis
from .indexing import rearrange
from .kernels import product
from .reductions import sum
from .shape import moveaxis, reshape


@op
def matmul(a: Array, b: Array) -> Array:
    """`a @ b`: the product of matrices, vectors, or stacks of matrices.

    >>> tg.Tensor([[1, 2], [3, 4]]) @ tg.Tensor([5, 6])
    Tensor([17, 39])
    """
    return product(a, b)  # np.matmul(a, b)


@matmul.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    if b.ndim == 1:  # out[i] is the sum of a[i, k] * b[k]
        return grad[..., None] * b
    if a.ndim == 1:  # out[j] is the sum of a[k] * b[k, j]
        return b @ grad if b.ndim == 2 else (b @ grad[..., None])[..., 0]
    return product(grad, b.mT)  # grad @ b.mT


@matmul.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    if a.ndim == 1:
        return grad * a if b.ndim == 1 else a[:, None] * grad[..., None, :]
    if b.ndim == 1:
        return a.T @ grad if a.ndim == 2 else (a.mT @ grad[..., None])[..., 0]
    if b.ndim == 2:  # one `b` served every matrix of the stack: one product sums them all
        return product(_rows(a).T, _rows(grad))  # a.T @ grad
    return a.mT @ grad


def _rows(x: Array) -> Array:
    """A matrix of all the rows in a stack of matrices."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@op
def linear(x: Array, weight: Array, bias: Array) -> Array:
    """`x @ weight.T + bias`: a dense layer, for examples in rows."""
    if x.ndim == 0 or x.shape[-1] != weight.shape[1]:
        raise ValueError(f"the layer takes rows of {weight.shape[1]} features.")
    out = product(_rows(x), weight.T) + bias
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], len(weight))


@linear.gradient("x")
def _(grad: Array, out: Array, x: Array, weight: Array, bias: Array) -> Array:
    return product(_rows(grad), weight).reshape(x.shape)


@linear.gradient("weight")
def _(grad: Array, out: Array, x: Array, weight: Array, bias: Array) -> Array:
    return product(_rows(grad).T, _rows(x))


@linear.gradient("bias")
def _(grad: Array, out: Array, x: Array, weight: Array, bias: Array) -> Array:
    return grad


def dot(a: Array, b: Array) -> Array:
    """NumPy's `dot`, which for matrices and vectors is `a @ b`."""
    a, b = arrays(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    if b.ndim <= 2:
        return matmul(a, b)
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(
            f"dot({a.shape}, {b.shape}): the inner sizes {a.shape[-1]} and {b.shape[-2]} differ."
        )
    b = moveaxis(b, -2, 0)
    flat = matmul(a, b.reshape(len(b), math.prod(b.shape[1:])))
    return flat.reshape(a.shape[:-1] + b.shape[1:])


@composed
def outer(a: Array, b: Array) -> Array:
    """The matrix of each element of `a` times each element of `b`."""
    a, b = arrays(a, b)
    return reshape(a, (a.size, 1)) * reshape(b, (1, b.size))


@composed
def trace(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The sum of a diagonal."""
    x = array(x)
    if x.ndim < 2:
        raise ValueError(f"trace needs a matrix, or a stack of them, not shape {x.shape}.")
    axes = one_axis(axis1, x.shape), one_axis(axis2, x.shape)
    return sum(rearrange(np.diagonal, x, integer(offset, "offset"), *axes), axis=-1)
