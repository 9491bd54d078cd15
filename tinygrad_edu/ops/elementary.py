"""The elementary functions, element by element."""

import numpy as np

from ..core import Array, op
from .logic import detach


@op(elementwise=True)
def square(x: Array) -> Array:
    """`x * x`."""
    return np.square(x)


@square.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * 2 * x


@op(elementwise=True)
def sqrt(x: Array) -> Array:
    """The square root of `x`."""
    return np.sqrt(x)


@sqrt.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / (2 * out)


@op(elementwise=True)
def exp(x: Array) -> Array:
    """e to the power `x`."""
    return np.exp(x)


@exp.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * out


@op(elementwise=True)
def expm1(x: Array) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return np.expm1(x)


@expm1.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * np.exp(x)


@op(elementwise=True)
def log(x: Array) -> Array:
    """The natural logarithm of `x`."""
    return np.log(x)


@log.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / x


@op(elementwise=True)
def log1p(x: Array) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return np.log1p(x)


@log1p.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / (1 + x)


@op(elementwise=True)
def sin(x: Array) -> Array:
    """The sine of `x`, an angle in radians."""
    return np.sin(x)


@sin.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * np.cos(x)


@op(elementwise=True)
def cos(x: Array) -> Array:
    """The cosine of `x`, an angle in radians."""
    return np.cos(x)


@cos.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return -grad * np.sin(x)


@op(elementwise=True)
def arctan(x: Array) -> Array:
    """The angle, in radians, whose tangent is `x`."""
    return np.arctan(x)


@arctan.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / (1 + x**2)


@op(elementwise=True)
def tan(x: Array) -> Array:
    """The tangent of `x`, an angle in radians."""
    return np.tan(x)


@tan.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * (1 + out**2)


@op(elementwise=True)
def arctan2(y: Array, x: Array) -> Array:
    """The angle of the point `(x, y)`, from -π to π. At the origin its gradient is 0."""
    return np.arctan2(y, x)


@arctan2.gradient("y")
def _(grad: Array, out: Array, y: Array, x: Array) -> Array:
    return grad * _over_squared_radius(x, y)


@arctan2.gradient("x")
def _(grad: Array, out: Array, y: Array, x: Array) -> Array:
    return -grad * _over_squared_radius(y, x)


def _over_squared_radius(a: Array, b: Array) -> Array:
    """`a / (a**2 + b**2)`, in a unit in which the squares neither overflow nor round to 0."""
    unit = detach(abs(a * 0.5) + abs(b * 0.5))
    at_origin = unit == 0
    unit = unit + at_origin
    a, b = a / unit, b / unit
    return a / (a**2 + b**2 + at_origin) / unit


@op(elementwise=True)
def sinh(x: Array) -> Array:
    """The hyperbolic sine of `x`."""
    return np.sinh(x)


@sinh.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * np.cosh(x)


@op(elementwise=True)
def cosh(x: Array) -> Array:
    """The hyperbolic cosine of `x`."""
    return np.cosh(x)


@cosh.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * np.sinh(x)


@op(elementwise=True)
def arctanh(x: Array) -> Array:
    """The number whose `tanh` is `x`."""
    return np.arctanh(x)


@arctanh.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad / ((1 - x) * (1 + x))  # 1 - x**2 would lose its digits near 1
