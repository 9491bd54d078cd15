"""Ops that choose between values. The gradient goes to whichever was chosen."""

import numpy as np

from ..core import Array, composed, op
from .arguments import array, arrays


@op(elementwise=True)
def gate(x: Array, mask: Array) -> Array:
    """Let `x` through where the mask is True. Unlike `x * mask`, this makes 0 of inf and nan too.

    So the infinite slope of `sqrt(relu(x))` at a negative `x` is dropped, and makes no nan.
    """
    return np.where(mask, x, 0)


@gate.gradient("x")
def _(grad: Array, out: Array, x: Array, mask: Array) -> Array:
    return gate(grad, mask)


def where(condition: Array, a: Array, b: Array) -> Array:
    """`a` where `condition` holds, and `b` elsewhere. The three broadcast together.

    >>> x = tg.Tensor([-1.0, 2.0])
    >>> tg.where(x > 0, x, 0)
    Tensor([0., 2.])
    """
    condition = array(condition)
    return where_op(condition if condition.dtype == bool else condition != 0, a, b)


@op(elementwise=True)
def where_op(condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition, a, b)


@where_op.gradient("a")
def _(grad: Array, out: Array, condition: Array, a: Array, b: Array) -> Array:
    return gate(grad, condition)


@where_op.gradient("b")
def _(grad: Array, out: Array, condition: Array, a: Array, b: Array) -> Array:
    return gate(grad, ~condition)


@op(elementwise=True, kinked=True)
def abs(x: Array) -> Array:
    """The absolute value of `x`. Its slope at 0 is 0."""
    return np.abs(x)


@abs.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return gate(grad, x > 0) - gate(grad, x < 0)


@op(elementwise=True, kinked=True)
def maximum(a: Array, b: Array) -> Array:
    """The larger of `a` and `b`, element by element. In a tie each gets half of the gradient."""
    return np.maximum(a, b)


@op(elementwise=True, kinked=True)
def minimum(a: Array, b: Array) -> Array:
    """The smaller of `a` and `b`, element by element. In a tie each gets half of the gradient."""
    return np.minimum(a, b)


@maximum.gradient("a")
@minimum.gradient("b")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return gate(grad, a > b) + gate(grad, a == b) / 2


@maximum.gradient("b")
@minimum.gradient("a")
def _(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return gate(grad, a < b) + gate(grad, a == b) / 2


def clip(
    x: Array, a_min: Array = None, a_max: Array = None, *, min: Array = None, max: Array = None
) -> Array:
    """Keep `x` from `a_min` to `a_max`, also called `min` and `max`. Either can be `None`.

    On a bound, `x` gets the gradient. Where the bounds meet or cross, the result is the upper one
    whatever `x` is, so that gets it.

    >>> tg.clip(tg.Tensor([-2.0, 0.5, 2.0]), 0, 1)
    Tensor([0. , 0.5, 1. ])
    """
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise TypeError("min and max are other names for a_min and a_max: give each bound once.")
    a_min, a_max = min if a_min is None else a_min, max if a_max is None else a_max
    if isinstance(x, int | float):  # a Python number takes the dtype of the bounds
        x = arrays(x, *[bound for bound in (a_min, a_max) if bound is not None])[0]
    x = array(x)
    limits = np.iinfo(x.dtype) if x.dtype.kind in "iu" else None
    if a_min is None:
        a_min = limits.min if limits else -np.inf
    if a_max is None:
        a_max = limits.max if limits else np.inf
    return clip_op(x, a_min, a_max)


@op(elementwise=True, kinked=True)
def clip_op(x: Array, low: Array, high: Array) -> Array:
    return x.clip(low, high)


@clip_op.gradient("x")
def _(grad: Array, out: Array, x: Array, low: Array, high: Array) -> Array:
    return gate(grad, (low <= x) & (x <= high) & (low < high))


@clip_op.gradient("low")
def _(grad: Array, out: Array, x: Array, low: Array, high: Array) -> Array:
    return gate(grad, (x < low) & (low < high))


@clip_op.gradient("high")
def _(grad: Array, out: Array, x: Array, low: Array, high: Array) -> Array:
    return gate(grad, (x > high) | (low >= high))


@composed
def nan_to_num(
    x: Array, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """In `x`, replace nan by `nan`, inf by `posinf` and -inf by `neginf`.

    By default the infinities become the largest floats of their sign.

    >>> tg.nan_to_num(tg.Tensor([np.nan, np.inf, 1.0]), posinf=9)
    Tensor([0., 9., 1.])
    """
    x = array(x)
    if x.dtype.kind != "f":
        return x.copy()
    largest = float(np.finfo(x.dtype).max)
    x = where(x == np.inf, largest if posinf is None else posinf, x)
    x = where(x == -np.inf, -largest if neginf is None else neginf, x)
    return where(np.isnan(x), nan, x)
