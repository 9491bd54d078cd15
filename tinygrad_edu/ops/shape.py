"""Ops that move elements and change none. Each one's gradient moves them back."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Shape, as_array, op
from . import arguments
from .arguments import Axes, all_axes, array, axis_or_first, integer, integers, one_axis


@op(elementwise=True, linear=True)
def copy(x: Array) -> Array:
    """A new tensor with the same value. Recorded values never change, so they can be shared."""
    return x.copy() if x.flags.writeable else x


@copy.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad


def astype(x: Array, dtype: DTypeLike, *, copy: bool = True) -> Array:
    """Convert `x` to another `dtype`. Gradients flow from floats to floats.

    With `copy=False`, an `x` that has that dtype already is returned itself.

    >>> tg.astype(tg.Tensor([1, 2]), np.float32)
    Tensor([1., 2.], dtype=float32)
    """
    x, dtype = array(x), as_array(0, dtype).dtype
    return astype_op(x, dtype=dtype) if copy or x.dtype != dtype else x


@op(elementwise=True, linear=True)
def astype_op(x: Array, *, dtype: np.dtype[Any]) -> Array:
    return x.astype(dtype, copy=x.flags.writeable)  # as `copy` does, share a recorded value


@astype_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, dtype: np.dtype[Any]) -> Array:
    return grad  # backward gives each gradient its operand's dtype


def reshape(x: Array, shape: int | Iterable[int]) -> Array:
    """The elements of `x` in another `shape`. One size can be -1, for "the rest".

    >>> tg.reshape(tg.Tensor([1, 2, 3, 4, 5, 6]), (2, -1)).shape
    (2, 3)
    """
    return reshape_op(array(x), shape=integers(shape, "Each size of a shape"))


@op(view=True, linear=True)
def reshape_op(x: Array, *, shape: Shape) -> Array:
    return x.reshape(shape)


@reshape_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, shape: Shape) -> Array:
    return grad.reshape(x.shape)


def squeeze(x: Array, axis: Axes = None) -> Array:
    """Remove axes of size 1 from `x`: those in `axis`, or by default all."""
    x = array(x)
    axes = [each for each in all_axes(axis, x.shape) if axis is not None or x.shape[each] == 1]
    if any(x.shape[each] != 1 for each in axes):
        raise ValueError(f"Cannot squeeze axis {axis} of shape {x.shape}: its size is not 1.")
    return reshape(x, [size for each, size in enumerate(x.shape) if each not in axes])


def expand_dims(x: Array, axis: int | Sequence[int]) -> Array:
    """Insert axes of size 1 into `x`, so that they stand at `axis` in the result."""
    x = array(x)
    shape, axes = list(x.shape), integers(axis, "An axis")
    for each in sorted(all_axes(axes, x.shape, extra=len(axes))):
        shape.insert(each, 1)
    return reshape(x, shape)


def transpose(x: Array, axes: Sequence[int] | None = None) -> Array:
    """Put the axes of `x` in the order `axes` or, like `x.T`, reverse them.

    >>> tg.transpose(tg.Tensor(np.zeros((2, 3, 4))), (1, -1, 0)).shape
    (3, 4, 2)
    """
    x = array(x)
    if axes is None:
        return transpose_op(x, axes=tuple(range(x.ndim - 1, -1, -1)))
    order = all_axes(axes, x.shape)
    if len(order) != x.ndim:
        swap = f" To swap two, write x.swapaxes{tuple(axes)}." if len(order) == 2 else ""
        raise ValueError(f"To transpose shape {x.shape}, list all its axes, not just {axes}.{swap}")
    return transpose_op(x, axes=order)


@op(view=True, linear=True)
def transpose_op(x: Array, *, axes: tuple[int, ...]) -> Array:
    return x.transpose(axes)


@transpose_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axes: tuple[int, ...]) -> Array:
    return grad.transpose([axes.index(axis) for axis in range(x.ndim)])


def swapaxes(x: Array, axis1: int, axis2: int) -> Array:
    """Exchange `axis1` and `axis2` of `x`."""
    x = array(x)
    first, second = one_axis(axis1, x.shape), one_axis(axis2, x.shape)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return transpose_op(x, axes=tuple(order))


def moveaxis(x: Array, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    """Move the axis or axes `source` of `x` to `destination`. The others keep their order."""
    x = array(x)
    sources, destinations = all_axes(source, x.shape), all_axes(destination, x.shape)
    if len(sources) != len(destinations):
        raise ValueError(f"Cannot move axes {source} to {destination}: the counts differ.")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return transpose_op(x, axes=tuple(order))


def broadcast_to(x: Array, shape: int | Iterable[int]) -> Array:
    """Repeat `x` to fill `shape`, as broadcasting does."""
    return broadcast_to_op(array(x), shape=integers(shape, "Each size of a shape"))


@op(view=True, linear=True)
def broadcast_to_op(x: Array, *, shape: Shape) -> Array:
    try:
        return np.broadcast_to(x, shape)
    except ValueError:
        raise ValueError(
            f"cannot stretch it to {shape}. Lined up from the right, each size must stay or be 1."
        ) from None


@broadcast_to_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, shape: Shape) -> Array:
    return grad  # backward sums over the copies, as it does for any broadcasting


def along(axis: int, part: slice | int | None) -> tuple[slice | int | None, ...]:
    """The index that takes `part` of one axis: `along(2, 0)` is `[:, :, 0]`."""
    return (slice(None),) * axis + (part,)


def _parts(arrays: Iterable[Array]) -> list[Array]:
    if parts := arguments.arrays(*arrays):
        return parts
    raise ValueError("There is nothing to join: the list of tensors is empty.")


def concatenate(arrays: Iterable[Array], axis: int | None = 0) -> Array:
    """Join `arrays` end to end along `axis`, the only one in which their sizes may differ.

    With `axis=None`, each is flattened first.

    >>> tg.concatenate([tg.Tensor([1, 2]), [3]])
    Tensor([1, 2, 3])
    """
    parts = _parts(arrays) if axis is not None else [reshape(part, -1) for part in _parts(arrays)]
    axis = axis_or_first(axis, parts[0].shape)
    # Worked out once here: each part's rule adding up the earlier sizes would be quadratic.
    ends = itertools.accumulate(part.shape[axis] if axis < part.ndim else 0 for part in parts)
    return concatenate_op(*parts, axis=axis, ends=tuple(ends))


@op
def concatenate_op(*parts: Array, axis: int, ends: tuple[int, ...]) -> Array:
    return np.concatenate(parts, axis)


@concatenate_op.gradient("parts")
def _(
    grad: Array, out: Array, *parts: Array, axis: int, ends: tuple[int, ...], position: int
) -> Array:
    return grad[along(axis, slice(ends[position - 1] if position else 0, ends[position]))]


def stack(arrays: Iterable[Array], axis: int = 0) -> Array:
    """Join `arrays` of one shape along a new axis, which stands at `axis` in the result.

    >>> tg.stack([tg.Tensor([1, 2]), tg.Tensor([3, 4])], axis=1)
    Tensor([[1, 3],
            [2, 4]])
    """
    parts = _parts(arrays)
    shape = parts[0].shape
    for part in parts:
        if part.shape != shape:
            raise ValueError(f"stack needs tensors of one shape, but got {shape} and {part.shape}.")
    return stack_op(*parts, axis=one_axis(axis, shape, extra=1))


@op
def stack_op(*parts: Array, axis: int) -> Array:
    new_axis = along(axis, None)
    return np.concatenate([part[new_axis] for part in parts], axis)


@stack_op.gradient("parts")
def _(grad: Array, out: Array, *parts: Array, axis: int, position: int) -> Array:
    return grad[along(axis, position)]


def split(x: Array, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Array]:
    """Cut `x` along `axis`, into a list.

    `indices_or_sections` is how many equal sections to make, or the indices to cut before.

    >>> tg.split(tg.Tensor([1, 2, 3, 4]), 2)
    [Tensor([1, 2]), Tensor([3, 4])]
    """
    x = array(x)
    axis = one_axis(axis, x.shape)
    size = x.shape[axis]
    if np.iterable(indices_or_sections):
        cuts = integers(indices_or_sections, "Each index to split at")
    else:
        count = integer(indices_or_sections, "The number of sections")
        if count < 1 or size % count:
            raise ValueError(f"Cannot split axis {axis} of {x.shape} into {count} equal sections.")
        cuts = tuple(section * size // count for section in range(1, count))
    return [x[along(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, size])]


def flip(x: Array, axis: Axes = None) -> Array:
    """Reverse `x` along `axis`: one axis, a tuple of them, or by default all."""
    x = array(x)
    axes = all_axes(axis, x.shape)
    return x[tuple(slice(None, None, -1 if each in axes else None) for each in range(x.ndim))]
