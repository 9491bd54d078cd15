"""Ops that combine each element with those before it: products, differences and convolution."""

import numpy as np

from ..core import Array, composed, op
from .arguments import array, arrays, axis_or_first, integer, one_axis
from .precision import wide_op
from .shape import broadcast_to, concatenate, reshape, swapaxes


def cumprod(x: Array, axis: int | None = None) -> Array:
    """The running product of `x` along `axis` or, by default, of `x` flattened.

    >>> tg.cumprod(tg.Tensor([2, 3, 4]))
    Tensor([ 2,  6, 24])
    """
    x = reshape(x, -1) if axis is None else array(x)
    return cumprod_op(x, axis=axis_or_first(axis, x.shape))


@wide_op
def cumprod_op(x: Array, *, axis: int) -> Array:
    return np.cumprod(x, axis)


@cumprod_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: int) -> Array:
    # out[i] is out[i - 1] * x[i]. Dividing `out` by `x` would be shorter, but fail where x is 0.
    grad, out, x = (swapaxes(each, axis, 0) for each in (grad, out, x))
    total = _carried_back(grad, x[1:])
    return swapaxes(concatenate([total[:1], total[1:] * out[:-1]]), 0, axis)


def _carried_back(grad: Array, links: Array) -> Array:
    """`total[i] = grad[i] + links[i] * total[i + 1]`, in rounds that each reach twice as far."""
    total, reach = grad, 1
    while reach < len(total):
        total = concatenate([total[:-reach] + links * total[reach:], total[-reach:]])
        links, reach = links[:-reach] * links[reach:], 2 * reach
    return total


@composed
def diff(
    a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None
) -> Array:
    """Each element minus the one before it, `n` times over, after adding any given ends.

    >>> np.diff(tg.Tensor([1, 4, 9]), prepend=0)
    Tensor([1, 3, 5])
    """
    a = array(a)
    axis = one_axis(axis, a.shape)
    if integer(n, "n") < 0:
        raise ValueError(f"diff takes differences n times, so n cannot be {n}.")
    if n and not (prepend is None and append is None):
        end = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = arrays(*[x for x in (prepend, a, append) if x is not None])
        a = concatenate([x if x.ndim else broadcast_to(x, end) for x in parts], axis)
    before = (slice(None),) * axis
    for _ in range(n):
        later, earlier = a[*before, 1:], a[*before, :-1]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def convolve(a: Array, v: Array, mode: str = "full") -> Array:
    """The convolution of two vectors, in NumPy's `mode` "full", "same" or "valid".

    >>> np.convolve(tg.Tensor([1, 2, 3]), [1, 1])
    Tensor([1, 3, 5, 3])
    """
    a, v = (x if x.ndim else x[None] for x in arrays(a, v))
    if a.ndim > 1 or v.ndim > 1:
        raise ValueError(f"convolve takes two vectors, not shapes {a.shape} and {v.shape}.")
    if mode not in ("full", "same", "valid"):
        raise ValueError(f'convolve takes the modes "full", "same" and "valid", not {mode!r}.')
    if len(a) < len(v):
        a, v = v, a
    if mode == "same":
        start = (len(v) - 1) // 2
        return convolve_op(a, v, mode="full")[start : start + len(a)]
    return convolve_op(a, v, mode=mode)


@op
def convolve_op(a: Array, v: Array, *, mode: str) -> Array:
    return np.convolve(a, v, "full" if mode == "full" else "valid")


@convolve_op.gradient("a")
def _(grad: Array, out: Array, a: Array, v: Array, *, mode: str) -> Array:
    return convolve(grad, v[::-1], "valid" if mode == "full" else "full")


@convolve_op.gradient("v")
def _(grad: Array, out: Array, a: Array, v: Array, *, mode: str) -> Array:
    return convolve(grad, a[::-1], "valid")
