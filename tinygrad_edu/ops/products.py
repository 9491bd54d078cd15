"""Matrix products, and the products that are made from them."""

import math

import numpy as np

from ..core import Array, composed, op
from .arguments import array, arrays, integer, one_axis
from .arithmetic import all_rows, matmul, sum
from .indexing import rearrange
from .shape import moveaxis, reshape


@op
def linear(x: Array, weight: Array, bias: Array) -> Array:
    """`x @ weight.T + bias`: a dense layer, for examples in rows."""
    if x.ndim == 0 or x.shape[-1] != weight.shape[1]:
        raise ValueError(f"the layer takes rows of {weight.shape[1]} features.")
    out = matmul(all_rows(x), weight.T) + bias
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], len(weight))


@linear.gradient("x")
def _(grad: Array, out: Array, x: Array, weight: Array, bias: Array) -> Array:
    return matmul(all_rows(grad), weight).reshape(x.shape)


@linear.gradient("weight")
def _(grad: Array, out: Array, x: Array, weight: Array, bias: Array) -> Array:
    return matmul(all_rows(grad).T, all_rows(x))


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
    """The matrix (a.size, b.size) of each element of `a` times each element of `b`."""
    a, b = arrays(a, b)
    return reshape(a, (a.size, 1)) * reshape(b, (1, b.size))


@composed
def trace(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The sum of a diagonal of each matrix in `x`, whose rows are `axis1` and columns `axis2`.

    The diagonal is `offset` places above the main one.
    """
    x = array(x)
    if x.ndim < 2:
        raise ValueError(f"trace needs a matrix, or a stack of them, not shape {x.shape}.")
    axes = one_axis(axis1, x.shape), one_axis(axis2, x.shape)
    return sum(rearrange(np.diagonal, x, integer(offset, "offset"), *axes), axis=-1)
