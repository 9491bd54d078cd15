"""Arithmetic and the elementary functions, element by element.

A rule gets `grad`, the gradient at the result `out`, and multiplies it by the slope. Rules never
think about broadcasting: backward sums each result back to the shape of its operand.
"""

import numpy as np

from ..core import Array, op
from . import kernels


@op
def add(a: Array, b: Array) -> Array:
    """`a + b`."""
    return np.add(a, b)


@add.gradient("a")
@add.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad


@op
def subtract(a: Array, b: Array) -> Array:
    """`a - b`."""
    return np.subtract(a, b)


@subtract.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad


@subtract.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return -grad


@op
def multiply(a: Array, b: Array) -> Array:
    """`a * b`, element by element."""
    return np.multiply(a, b)


@multiply.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad * b


@multiply.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad * a


@op
def divide(a: Array, b: Array) -> Array:
    """`a / b`."""
    return np.divide(a, b)


@divide.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad / b


@divide.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return -grad * out / b  # -a / b**2, but b**2 could overflow


@op
def remainder(a: Array, b: Array) -> Array:
    """`a % b`, which is `a - b * (a // b)`."""
    return np.remainder(a, b)


@remainder.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad


@remainder.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return -grad * (a // b)


@op
def negative(x: Array) -> Array:
    """`-x`."""
    return np.negative(x)


@negative.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return -grad


def power(x: Array, y: Array) -> Array:
    """`x ** y`.

    >>> tg.power(tg.Tensor([2.0, 3.0]), 2)
    Tensor([4., 9.])
    """
    return _raise_to(x, exponent=y) if type(y) in (int, float) else _power(x, y)


@op
def _raise_to(x: Array, *, exponent: float) -> Array:
    return kernels.power(x, exponent)


@_raise_to.gradient("x")
def _(grad: Array, out: Array, x: Array, *, exponent: float) -> Array:
    if exponent == 0:
        return grad * 0  # not 0 * x**-1, which is nan at 0
    return grad * exponent * (x if exponent == 2 else power(x, exponent - 1))


@op
def _power(x: Array, y: Array) -> Array:
    return np.power(x, y)


@_power.gradient("x")
def _(grad: Array, out: Array, x: Array, y: Array) -> Array:
    # x**0 is flat, but at x = 0 the formula would give 0 * inf. Any other base gives 0.
    return grad * y * np.where((x == 0) & (y == 0), 1, x) ** (y - 1.0)


@_power.gradient("y")
def _(grad: Array, out: Array, x: Array, y: Array) -> Array:
    # 0**y is flat too, but log(0) is -inf.
    return grad * out * np.log(np.where(x == 0, 1, x).astype(out.dtype))


@op
def square(x: Array) -> Array:
    """`x * x`."""
    return np.square(x)


@square.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * 2 * x


@op
def sqrt(x: Array) -> Array:
    """The square root."""
    return np.sqrt(x)


@sqrt.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / (2 * out)


@op
def exp(x: Array) -> Array:
    """e to the power `x`."""
    return np.exp(x)


@exp.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * out


@op
def expm1(x: Array) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return np.expm1(x)


@expm1.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * np.exp(x)


@op
def log(x: Array) -> Array:
    """The natural logarithm."""
    return np.log(x)


@log.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / x


@op
def log1p(x: Array) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return np.log1p(x)


@log1p.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / (1 + x)


@op
def sin(x: Array) -> Array:
    """The sine, of an angle in radians."""
    return np.sin(x)


@sin.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * np.cos(x)


@op
def cos(x: Array) -> Array:
    """The cosine, of an angle in radians."""
    return np.cos(x)


@cos.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return -grad * np.sin(x)
