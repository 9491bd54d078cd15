"""The steps of batch norm and layer norm: centre, measure the spread, scale and shift.

Each could be written with `mean`, `*` and `+`. As ops of their own they pass over the data less.
"""

import numpy as np

from ..core import Array, Shape, op
from .arguments import count_along


def _summed(axes: Shape, *factors: Array) -> Array:
    """The product of same-shaped arrays, summed over `axes`, which are kept with size 1."""
    shape = factors[0].shape
    every = list(range(len(shape)))
    arguments = [each for factor in factors for each in (factor, every)]
    wide = np.result_type(*factors, np.float32)  # a sum of many float16 would overflow
    total = np.einsum(*arguments, [axis for axis in every if axis not in axes], dtype=wide)
    return total.reshape([1 if axis in axes else size for axis, size in enumerate(shape)])


def _averaged(axes: Shape, *factors: Array) -> Array:
    mean = _summed(axes, *factors) / count_along(axes, factors[0].shape)
    return mean.astype(factors[0].dtype, copy=False)


@op
def center(x: Array, *, axes: Shape) -> Array:
    """`x`, less its mean over `axes`."""
    return x - _averaged(axes, x)


@center.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axes: Shape) -> Array:
    return center(grad, axes=axes)


@op
def mean_square(x: Array, *, axes: Shape) -> Array:
    """The mean of `x**2` over `axes`, which are kept. For a centred `x` it is the variance."""
    return _averaged(axes, x, x)


@mean_square.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axes: Shape) -> Array:
    return x * (grad * (2 / count_along(axes, x.shape)))


@op
def sum_product(a: Array, b: Array, *, axes: Shape) -> Array:
    """The sum of `a * b` over `axes`, which are kept. The two have the same shape."""
    return _summed(axes, a, b)


@sum_product.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array, *, axes: Shape) -> Array:
    return grad * b


@sum_product.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array, *, axes: Shape) -> Array:
    return grad * a


@op
def rescale(x: Array, scale: Array, *shift: Array) -> Array:
    """`x * scale`, plus a shift if there is one. Both broadcast to the shape of `x`."""
    out = x * scale
    for each in shift:
        out += each
    return out


@rescale.gradient("x")
def _(grad: Array, out: Array, x: Array, scale: Array, *shift: Array) -> Array:
    return grad * scale


@rescale.gradient("scale")
def _(grad: Array, out: Array, x: Array, scale: Array, *shift: Array) -> Array:
    padded = (1,) * (x.ndim - scale.ndim) + scale.shape
    return sum_product(grad, x, axes=tuple([axis for axis, n in enumerate(padded) if n == 1]))


@rescale.gradient("shift")
def _(grad: Array, out: Array, x: Array, scale: Array, *shift: Array, position: int) -> Array:
    return grad
