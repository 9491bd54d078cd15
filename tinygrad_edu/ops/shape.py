"""Ops that move elements and change none. Each one's gradient moves them back."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Shape, as_array, composed, op
from .arguments import Axes, all_axes, array, one_axis


def _as_shape(shape: int | Iterable[int]) -> Shape:
    return tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))


@op
def copy(x: Array) -> Array:
    """A new tensor with the same value. Recorded values never change, so they can be shared."""
    return x.copy() if x.flags.writeable else x


@copy.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad


def astype(x: Array, dtype: DTypeLike) -> Array:
    """Convert to another dtype. Gradients flow from floats to floats.

    >>> tg.astype(tg.Tensor([1, 2]), np.float32)
    Tensor([1., 2.], dtype=float32)
    """
    return _astype(array(x), dtype=as_array(0, dtype).dtype)


@op
def _astype(x: Array, *, dtype: np.dtype[Any]) -> Array:
    return x.astype(dtype)


@_astype.gradient("x")
def _(grad: Array, out: Array, x: Array, *, dtype: np.dtype[Any]) -> Array:
    return grad  # backward gives each gradient its operand's dtype


def reshape(x: Array, shape: int | Iterable[int]) -> Array:
    """The same elements in another shape. One size can be -1, for "the rest".

    >>> tg.reshape(tg.Tensor([1, 2, 3, 4, 5, 6]), (2, -1)).shape
    (2, 3)
    """
    return _reshape(array(x), shape=_as_shape(shape))


@op
def _reshape(x: Array, *, shape: Shape) -> Array:
    return x.reshape(shape)


@_reshape.gradient("x")
def _(grad: Array, out: Array, x: Array, *, shape: Shape) -> Array:
    return grad.reshape(x.shape)


def squeeze(x: Array, axis: Axes = None) -> Array:
    """Remove axes of size 1: the given ones, or all."""
    x = array(x)
    axes = [each for each in all_axes(axis, x.shape) if axis is not None or x.shape[each] == 1]
    if any(x.shape[each] != 1 for each in axes):
        raise ValueError(f"Cannot squeeze axis {axis} of shape {x.shape}: its size is not 1.")
    return reshape(x, [size for each, size in enumerate(x.shape) if each not in axes])


def expand_dims(x: Array, axis: int | Sequence[int]) -> Array:
    """Insert axes of size 1, so that they stand at `axis` in the result."""
    x = array(x)
    shape = list(x.shape)
    for each in sorted(all_axes(axis, x.shape, extra=np.size(axis))):
        shape.insert(each, 1)
    return reshape(x, shape)


def transpose(x: Array, axes: Sequence[int] | None = None) -> Array:
    """Put the axes in the given order or, like `x.T`, reverse them.

    >>> tg.transpose(tg.Tensor(np.zeros((2, 3, 4))), (1, -1, 0)).shape
    (3, 4, 2)
    """
    x = array(x)
    order = tuple(reversed(range(x.ndim))) if axes is None else all_axes(list(axes), x.shape)
    if len(order) != x.ndim:
        raise ValueError(f"To transpose shape {x.shape}, list all its axes, not just {axes}.")
    return _transpose(x, axes=order)


@op
def _transpose(x: Array, *, axes: tuple[int, ...]) -> Array:
    return x.transpose(axes)


@_transpose.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axes: tuple[int, ...]) -> Array:
    return grad.transpose([axes.index(axis) for axis in range(x.ndim)])


def swapaxes(x: Array, axis1: int, axis2: int) -> Array:
    """Exchange two axes."""
    x = array(x)
    first, second = one_axis(axis1, x.shape), one_axis(axis2, x.shape)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return _transpose(x, axes=tuple(order))


def moveaxis(x: Array, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    """Move axes to new places. The others keep their order."""
    x = array(x)
    sources, destinations = all_axes(source, x.shape), all_axes(destination, x.shape)
    if len(sources) != len(destinations):
        raise ValueError(f"Cannot move axes {source} to {destination}: the counts differ.")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return _transpose(x, axes=tuple(order))


def broadcast_to(x: Array, shape: int | Iterable[int]) -> Array:
    """Repeat `x` to fill a shape, as broadcasting does."""
    return _broadcast_to(array(x), shape=_as_shape(shape))


@op
def _broadcast_to(x: Array, *, shape: Shape) -> Array:
    return np.broadcast_to(x, shape)


@_broadcast_to.gradient("x")
def _(grad: Array, out: Array, x: Array, *, shape: Shape) -> Array:
    return grad  # backward sums over the copies, as it does for any broadcasting


def along(axis: int, part: slice | int) -> tuple[slice | int, ...]:
    """The index that takes `part` of one axis: `along(2, 0)` is `[:, :, 0]`."""
    return (*[slice(None)] * axis, part)


def concatenate(arrays: Iterable[Array], axis: int | None = 0) -> Array:
    """Join tensors end to end along an axis that they have.

    >>> tg.concatenate([tg.Tensor([1, 2]), [3]])
    Tensor([1, 2, 3])
    """
    parts = [array(part) if axis is not None else reshape(part, -1) for part in arrays]
    if not parts:
        raise ValueError("There is nothing to join: the list of tensors is empty.")
    axis = one_axis(axis or 0, parts[0].shape)
    # Worked out once here: each part's rule adding up the earlier sizes would be quadratic.
    ends = itertools.accumulate(part.shape[axis] if axis < part.ndim else 0 for part in parts)
    return _concatenate(*parts, axis=axis, ends=tuple(ends))


@op
def _concatenate(*parts: Array, axis: int, ends: tuple[int, ...]) -> Array:
    return np.concatenate(parts, axis)


@_concatenate.gradient("parts")
def _(
    grad: Array, out: Array, *parts: Array, axis: int, ends: tuple[int, ...], position: int
) -> Array:
    return grad[along(axis, slice(ends[position - 1] if position else 0, ends[position]))]


@composed
def stack(arrays: Iterable[Array], axis: int = 0) -> Array:
    """Join tensors of one shape along a new axis.

    >>> tg.stack([tg.Tensor([1, 2]), tg.Tensor([3, 4])], axis=1)
    Tensor([[1, 3],
            [2, 4]])
    """
    parts = [array(part) for part in arrays]
    shapes = list(dict.fromkeys(part.shape for part in parts))
    if len(shapes) > 1:
        raise ValueError(f"stack needs tensors of one shape, but got {shapes[0]} and {shapes[1]}.")
    return concatenate([expand_dims(part, axis) for part in parts], axis)


def split(x: Array, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Array]:
    """Cut an axis into equal sections, or before each of the given indices.

    >>> tg.split(tg.Tensor([1, 2, 3, 4]), 2)
    [Tensor([1, 2]), Tensor([3, 4])]
    """
    x = array(x)
    axis = one_axis(axis, x.shape)
    size, cuts = x.shape[axis], np.asarray(indices_or_sections).tolist()
    if not isinstance(cuts, list):
        if cuts < 1 or size % cuts:
            raise ValueError(f"Cannot split axis {axis} of {x.shape} into {cuts} equal sections.")
        cuts = [section * size // cuts for section in range(1, cuts)]
    return [x[along(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, size])]


def flip(x: Array, axis: Axes = None) -> Array:
    """Reverse the order of the elements along some axes, or along all."""
    x = array(x)
    axes = all_axes(axis, x.shape)
    return x[tuple(slice(None, None, -1 if each in axes else None) for each in range(x.ndim))]
