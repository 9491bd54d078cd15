"""Ops that combine many elements into one: sums, extremes, spreads and norms.

Each takes NumPy's `axis` (one, several, or `None` for all) and `keepdims`.
"""

import builtins
import math
from typing import TypeAlias

import numpy as np

from ..core import Array, composed, op
from ..core.backward import keep_axes, sum_op
from .arguments import (
    Axes,
    all_axes,
    array,
    axis_or_first,
    count_along,
    floating,
    one_axis,
    reduce_with,
)
from .arithmetic import sum
from .piecewise import gate, where
from .precision import can_square, magnitude, wide_op, within
from .shape import concatenate, flip, moveaxis, reshape, stack

Counted: TypeAlias = tuple[int, ...] | None
"""Axes as the ops get them: counted from the front, or `None` for all."""


def mean(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The average of `x`. `axis` and `keepdims` are as in `sum`."""
    return reduce_with(mean_op, x, axis, keepdims)


@wide_op(linear=True)
def mean_op(x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return sum_op(floating(x), axis=axis, keepdims=keepdims) / count_along(axis, x.shape)


@mean_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return np.broadcast_to(keep_axes(grad, x, axis) / count_along(axis, x.shape), x.shape)


@composed
def nansum(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """`sum(x, axis, keepdims=keepdims)`, counting nan as 0."""
    x = array(x)
    return sum(where(np.isnan(x), 0, x), axis, keepdims=keepdims)


def max(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The largest of `x`, with `axis` and `keepdims` as in `sum`. Ties share the gradient."""
    return reduce_with(max_op, x, axis, keepdims)


def min(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The smallest of `x`, with `axis` and `keepdims` as in `sum`. Ties share the gradient."""
    return reduce_with(min_op, x, axis, keepdims)


@wide_op(kinked=True)
def max_op(x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return x.max(axis=axis, keepdims=keepdims)


@wide_op(kinked=True)
def min_op(x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return x.min(axis=axis, keepdims=keepdims)


@max_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return share_among(x == max_op(x, axis=axis, keepdims=True), grad, x, axis)


@min_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return share_among(x == min_op(x, axis=axis, keepdims=True), grad, x, axis)


def share_among(winners: Array, grad: Array, x: Array, axis: Counted) -> Array:
    winners = winners | np.isnan(x)  # a nan always wins, but equals nothing
    count = sum_op(winners.astype(x.dtype), axis=axis, keepdims=True)
    return gate(keep_axes(grad, x, axis) / count, winners)


def prod(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The product of the elements of `x`. `axis` and `keepdims` are as in `sum`."""
    return reduce_with(prod_op, x, axis, keepdims)


@wide_op
def prod_op(x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return x.prod(axis=axis, keepdims=keepdims)


@prod_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool) -> Array:
    # An element's slope is the product of the others. `out / x` would fail where x is 0.
    axes = all_axes(axis, x.shape)
    front = range(len(axes))
    moved = moveaxis(x, axes, front)
    factors = moved.reshape(count_along(axes, x.shape), *moved.shape[len(axes) :])
    others = moveaxis(_product_of_others(factors).reshape(moved.shape), front, axes)
    return keep_axes(grad, x, axis) * others


def _product_of_others(x: Array) -> Array:
    """For each `x[i]`: its neighbour, times the product of all other pairs."""
    count, one = len(x), np.ones((1, *x.shape[1:]), x.dtype)
    if count <= 1:
        return one[:count]
    even = concatenate([x, one]) if count % 2 else x
    left, right = even[0::2], even[1::2]
    other_pairs = _product_of_others(left * right)
    return stack([other_pairs * right, other_pairs * left], axis=1).reshape(even.shape)[:count]


def var(x: Array, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """The variance of `x`: the squared distances from the mean, summed and divided by `n - ddof`.

    `n` is how many are summed. `axis` and `keepdims` are as in `sum`.
    """
    x = floating(x)
    return reduce_with(var_op, x, axis, keepdims, divisor=_divisor(x, axis, ddof))


def std(x: Array, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """The root of `var(x, axis, ddof=ddof, keepdims=keepdims)`. Where it is 0, so is its slope."""
    x = floating(x)
    return reduce_with(std_op, x, axis, keepdims, divisor=_divisor(x, axis, ddof))


def _divisor(x: Array, axis: Axes, ddof: float) -> float:
    if not isinstance(ddof, int | float | np.integer | np.floating):
        raise TypeError(f"ddof must be a number, not {ddof!r}.")
    return builtins.max(count_along(all_axes(axis, x.shape), x.shape) - float(ddof), 0.0)


def _centred(x: Array, axis: Counted) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        centre = mean_op(x, axis=axis, keepdims=True)
        overflowed = np.isnan(sum_op(centre * 0, axis=None, keepdims=False))  # inf * 0 is nan
    if overflowed:  # the sum did, though a mean is no larger than its elements
        unit = magnitude(x, axis=axis)
        centre = mean_op(x / unit, axis=axis, keepdims=True) * unit
    return x - centre


@np.errstate(over="ignore")
def _squares(x: Array, axis: Counted, keepdims: bool) -> tuple[Array, Array]:
    """The sum of the squares of `x / unit`, and a `unit` that keeps them in range: usually 1."""
    squares = sum_op(x * x, axis=axis, keepdims=keepdims)
    if can_square(x, squares, axis=axis):
        return squares, 1.0
    unit = magnitude(x, axis=axis)
    return sum_op((x / unit) ** 2, axis=axis, keepdims=keepdims), unit.reshape(squares.shape)


def _back_through_length(grad: Array, length: Array, x: Array, axis: Counted) -> Array:
    """`grad * x / length`, and 0 where `x` is all 0."""
    if not can_square(x, length, axis=axis):  # the direction of `x` is the same in any unit
        x = x / magnitude(x, axis=axis)
        length = length_op(x, axis=axis, keepdims=True).reshape(length.shape)
    return keep_axes(grad / np.where(length == 0, np.inf, length), x, axis) * x


@wide_op
def var_op(x: Array, *, axis: Counted, keepdims: bool, divisor: float) -> Array:
    # Subtract the mean first: mean(x**2) - mean(x)**2 loses all its digits when the mean is large.
    squares, unit = _squares(_centred(x, axis), axis, keepdims)
    return squares / divisor * unit * unit


@var_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool, divisor: float) -> Array:
    return keep_axes(grad * 2 / divisor, x, axis) * _centred(x, axis)


@wide_op
def std_op(x: Array, *, axis: Counted, keepdims: bool, divisor: float) -> Array:
    # Centring twice removes the first mean's rounding error, so equal elements give exactly 0.
    squares, unit = _squares(_centred(_centred(x, axis), axis), axis, keepdims)
    return np.sqrt(squares / divisor) * unit


@std_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool, divisor: float) -> Array:
    root = math.sqrt(divisor)  # `out` is the length of the centred `x`, divided by this
    with np.errstate(over="ignore"):
        length = out * root
    return _back_through_length(grad / root, length, _centred(_centred(x, axis), axis), axis)


def norm(
    x: Array, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> Array:
    """The Euclidean length of `x` or, for vectors, the norm of order `ord`, from 1 to `inf`.

    `axis` and `keepdims` are as in `sum`. Over two axes, `ord` may be "fro". At 0 its gradient is
    0.

    >>> tg.norm(tg.Tensor([3.0, -4.0])), tg.norm(tg.Tensor([3.0, -4.0]), ord=1)
    (Tensor(5.), Tensor(7.))
    """
    x = floating(x)
    if ord is None or (ord, len(all_axes(axis, x.shape))) in [(2, 1), ("fro", 2)]:
        return reduce_with(length_op, x, axis, keepdims)
    return _norm(x, ord, all_axes(axis, x.shape), keepdims)


@composed
def _norm(x: Array, ord: float | str, axes: tuple[int, ...], keepdims: bool) -> Array:
    if len(axes) != 1 or isinstance(ord, str) or ord < 1:
        raise ValueError(
            f"norm has no order {ord!r} over {len(axes)} axes. Over one axis it takes any order "
            'from 1 to inf, and over two it takes "fro".'
        )
    if ord == math.inf:
        return max(abs(x), axes, keepdims=keepdims)
    if ord == 1:
        return sum(abs(x), axes, keepdims=keepdims)
    return p_norm(x, ord=float(ord), axis=axes, keepdims=bool(keepdims))


@wide_op
def p_norm(x: Array, *, ord: float, axis: Counted, keepdims: bool) -> Array:
    unit = magnitude(x, axis=axis)  # so that no power overflows
    total = sum_op(abs(x / unit) ** ord, axis=axis, keepdims=keepdims)
    return total ** (1 / ord) * unit.reshape(total.shape)


@p_norm.gradient("x")
def _(grad: Array, out: Array, x: Array, *, ord: float, axis: Counted, keepdims: bool) -> Array:
    x = x / magnitude(x, axis=axis)  # the slope is the same in any unit
    size = p_norm(x, ord=ord, axis=axis, keepdims=True)
    share = keep_axes(grad, x, axis) * (abs(x) / np.where(size == 0, 1, size)) ** (ord - 1)
    return np.where(x < 0, -share, share)


@wide_op(label="norm")
def length_op(x: Array, *, axis: Counted, keepdims: bool) -> Array:
    squares, unit = _squares(x, axis, keepdims)
    return np.sqrt(squares) * unit


@length_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool) -> Array:
    return _back_through_length(grad, out, x, axis)


def logsumexp(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """`log(sum(exp(x), axis, keepdims=keepdims))`, without overflow. A -inf gets no gradient.

    >>> tg.logsumexp(tg.Tensor([1000.0, 1000.0]))
    Tensor(1000.69314718)
    """
    return reduce_with(logsumexp_op, floating(x), axis, keepdims)


@wide_op
def logsumexp_op(x: Array, *, axis: Counted, keepdims: bool) -> Array:
    largest = max_op(x, axis=axis, keepdims=True) if x.size else x.sum(axis, keepdims=True)
    shift = np.where(np.isfinite(largest), largest, 0)  # taken out first, so that exp stays small
    with np.errstate(divide="ignore", over="ignore"):  # only where the answer is infinite
        total = np.log(sum_op(np.exp(x - shift), axis=axis, keepdims=keepdims))
    return total + shift.reshape(total.shape)


@logsumexp_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: Counted, keepdims: bool) -> Array:
    limit = np.finfo(x.dtype).max  # it stands in for infinity, because inf - inf is nan
    out = np.maximum(keep_axes(out, x, axis), -limit)
    if not within(out, low=-limit, high=limit):
        x, out = x.clip(-np.inf, limit), out.clip(-limit, limit)
    with np.errstate(over="ignore"):
        slopes = np.exp(x - out)
    # They should add up to 1, but a large `out` has lost its last digits. So we divide by their
    # sum, unless that is 0, as it is where all of `x` is -inf.
    total = sum_op(slopes, axis=axis, keepdims=True)
    return keep_axes(grad, x, axis) / (total + (total == 0)) * slopes


def cumsum(x: Array, axis: int | None = None) -> Array:
    """The running total of `x` along `axis` or, by default, of `x` flattened.

    >>> tg.cumsum(tg.Tensor([1, 2, 3]))
    Tensor([1, 3, 6])
    """
    x = reshape(x, -1) if axis is None else array(x)
    return cumsum_op(x, axis=axis_or_first(axis, x.shape))


@wide_op(linear=True)
def cumsum_op(x: Array, *, axis: int) -> Array:
    if x.dtype == np.float32 and x.shape[axis] > 1024:  # a large total would round small terms away
        return x.astype(np.float64).cumsum(axis).astype(np.float32)
    return x.cumsum(axis)


@cumsum_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: int) -> Array:
    return flip(cumsum(flip(grad, axis), axis), axis)  # an element is in all totals from its own on


def argmax(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first largest of `x` along `axis` or, by default, in `x` flattened.

    `keepdims` is as in `sum`. It has no gradient.
    """
    x = array(x)
    return argmax_op(x, axis=None if axis is None else one_axis(axis, x.shape), keepdims=keepdims)


def argmin(x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first smallest of `x`. `axis` and `keepdims` are as in `argmax`."""
    x = array(x)
    return argmin_op(x, axis=None if axis is None else one_axis(axis, x.shape), keepdims=keepdims)


@op(differentiable=False)
def argmax_op(x: Array, *, axis: int | None, keepdims: bool) -> Array:
    return x.argmax(axis, keepdims=keepdims)


@op(differentiable=False)
def argmin_op(x: Array, *, axis: int | None, keepdims: bool) -> Array:
    return x.argmin(axis, keepdims=keepdims)
