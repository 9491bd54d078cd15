"""Python's operators, and `sum`: all that `(W @ X + b).sum()` needs.

A rule gets `grad`, the gradient at the result `out`, and multiplies it by the slope. Rules never
think about broadcasting: backward sums each result back to the shape of its operand.
"""

import math

import numpy as np

from ..core import Array, op
from ..core.backward import sum_op
from .arguments import Axes, reduce_with


@op(symbol="+", elementwise=True)
def add(a: Array, b: Array) -> Array:
    """`a + b`."""
    return np.add(a, b)


@add.gradient("a")
@add.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad


@op(symbol="-", elementwise=True)
def subtract(a: Array, b: Array) -> Array:
    """`a - b`."""
    return np.subtract(a, b)


@subtract.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad


@subtract.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return -grad


@op(symbol="*", elementwise=True)
def multiply(a: Array, b: Array) -> Array:
    """`a * b`, element by element."""
    return np.multiply(a, b)


@multiply.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad * b


@multiply.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad * a


@op(symbol="/", elementwise=True)
def divide(a: Array, b: Array) -> Array:
    """`a / b`."""
    return np.divide(a, b)


@divide.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad / b


@divide.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return -grad * out / b  # -a / b**2, but b**2 could overflow


@op(symbol="%", elementwise=True)
def remainder(a: Array, b: Array) -> Array:
    """`a % b`, which is `a - b * (a // b)`."""
    return np.remainder(a, b)


@remainder.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return grad


@remainder.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return -grad * (a // b)


@op(elementwise=True, linear=True)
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
    return raise_to(x, exponent=y) if type(y) in (int, float) else power_op(x, y)


@op(label="power", elementwise=True)
def raise_to(x: Array, *, exponent: float) -> Array:
    """`x ** exponent`, for an exponent that is a plain number and so needs no gradient."""
    return np.power(x, exponent)


@raise_to.gradient("x")
def _(grad: Array, out: Array, x: Array, *, exponent: float) -> Array:
    if exponent == 0:
        return grad * 0  # not 0 * x**-1, which is nan at 0
    return grad * exponent * (x if exponent == 2 else power(x, exponent - 1))


@op(symbol="**", elementwise=True)
def power_op(x: Array, y: Array) -> Array:
    return np.power(x, y)


@power_op.gradient("x")
def _(grad: Array, out: Array, x: Array, y: Array) -> Array:
    # x**0 is flat, but at x = 0 the formula would give 0 * inf. Any other base gives 0.
    return grad * y * np.where((x == 0) & (y == 0), 1, x) ** (y - 1.0)


@power_op.gradient("y")
def _(grad: Array, out: Array, x: Array, y: Array) -> Array:
    # 0**y is flat too, but log(0) is -inf.
    return grad * out * np.log(np.where(x == 0, 1, x).astype(out.dtype))


@op(symbol="@")
def matmul(a: Array, b: Array) -> Array:
    """`a @ b`: the product of matrices, vectors, or stacks of matrices.

    (..., n, k) by (..., k, m) gives (..., n, m). Stacks broadcast, and a vector has no n or m.

    >>> tg.Tensor([[1, 2], [3, 4]]) @ tg.Tensor([5, 6])
    Tensor([17, 39])
    """
    return a @ b


@matmul.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    if b.ndim == 1:  # out[i] is the sum of a[i, k] * b[k]
        return grad[..., None] * b
    if a.ndim == 1:  # out[j] is the sum of a[k] * b[k, j]
        return b @ grad if b.ndim == 2 else (b @ grad[..., None])[..., 0]
    return matmul(grad, b.mT)  # `.mT` transposes a matrix, or each matrix of a stack


@matmul.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    if a.ndim == 1:
        return grad * a if b.ndim == 1 else a[:, None] * grad[..., None, :]
    if b.ndim == 1:
        return a.T @ grad if a.ndim == 2 else (a.mT @ grad[..., None])[..., 0]
    if a.ndim > 2 and b.ndim == 2:  # every row in the stack met the same `b`, as in one tall matrix
        a, grad = all_rows(a), all_rows(grad)
    return matmul(a.mT, grad)


def all_rows(x: Array) -> Array:
    """A matrix of all the rows in a stack of matrices."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def sum(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Add up `x` over `axis`: one axis, a tuple of them, or by default all.

    The result lacks those axes or, with `keepdims`, has them with size 1.

    >>> tg.sum(tg.Tensor([[1, 2], [3, 4]]), axis=0)
    Tensor([4, 6])
    """
    return reduce_with(sum_op, x, axis, keepdims)  # `sum_op` and its rule are in core/backward.py
