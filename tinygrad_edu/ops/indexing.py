"""Reading and assigning elements, with any index that NumPy takes.

These ops come in pairs that are each other's gradient: `getitem` and `scatter_add`; `setitem` and
`get_last`.
"""

import enum
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from ..core import Array, BaseTensor, Shape, composed, op, value_of
from ..core.backward import widened
from .arguments import array, axis_or_first, integer
from .shape import reshape


class _Placeholder(enum.Enum):
    ARRAY = "array"

    def __repr__(self) -> str:
        return self.value


ARRAY = _Placeholder.ARRAY

Index: TypeAlias = tuple[Any, ...]
"""Integers, slices, `None`, `...`, and `ARRAY` in the place of each array.

The arrays are the op's last operands: `x[rows, 0]` is `getitem(x, rows, index=(ARRAY, 0))`.
"""


def split_index(index: Any) -> tuple[list[Array], Index]:
    """Part what stands between the brackets of `x[...]` into its arrays, and an `Index`."""
    arrays, parts = [], []
    for part in index if isinstance(index, tuple) else [index]:
        if isinstance(part, slice):
            bounds = part.start, part.stop, part.step
            part = slice(*[x if x is None else integer(x, "A slice's bound") for x in bounds])
        elif isinstance(part, np.integer):
            part = int(part)
        elif not (type(part) is int or part is None or part is Ellipsis):
            arrays.append(_index_array(part))
            part = ARRAY
        parts.append(part)
    return arrays, tuple(parts)


def _index_array(part: Any) -> Array:
    if not isinstance(indices := part, (np.ndarray, BaseTensor)):
        try:
            indices = np.array(part)
        except ValueError:
            raise IndexError("The index is ragged: its lists do not all have one length.") from None
        if indices.size == 0:
            return indices.astype(int)  # an empty list, which NumPy would take for floats
    if indices.dtype.kind not in "iub":
        given = f"an array of {indices.dtype}" if indices.ndim else repr(part)
        raise IndexError(f"An index holds integers, booleans, slices, None or ..., not {given}.")
    return indices


def join_index(arrays: Iterable[Any], index: Index) -> tuple[Any, ...]:
    """Put the arrays back in their places, as NumPy wants them."""
    supply = iter(arrays)
    return tuple([next(supply) if part is ARRAY else part for part in index])


def select(x: Array, index: Any) -> Array:
    """`x[index]`, recorded if either holds a Tensor."""
    arrays, index = split_index(index)
    return getitem(x, *arrays, index=index)


def _can_repeat(arrays: Iterable[Any]) -> bool:
    """Only an array of integers can pick the same element twice."""
    return any(isinstance(each, np.ndarray) and each.dtype != bool for each in arrays)


@op(label="index", view=True, linear=True)
def getitem(x: Array, *arrays: Array, index: Index) -> Array:
    """`x[index]`."""
    return x[join_index(arrays, index) if arrays else index]


@getitem.gradient("x")
def _(grad: Array, out: Array, x: Array, *arrays: Array, index: Index) -> Array:
    return scatter_add(grad, *arrays, index=index, shape=x.shape)


@op(linear=True)
def scatter_add(values: Array, *arrays: Array, index: Index, shape: Shape) -> Array:
    """Zeros of the given shape, with `values` added at `index`."""
    result, where = np.zeros(shape, values.dtype), join_index(arrays, index)
    if _can_repeat(arrays):
        # `result[where] += values` would count a repeated place once. Flat places are faster.
        sums, terms = widened(result), widened(values)
        np.add.at(sums.reshape(-1), _places(shape, where).ravel(), terms.ravel())
        return sums.astype(values.dtype, copy=False)
    result[where] = values
    return result


@scatter_add.gradient("values")
def _(grad: Array, out: Array, values: Array, *arrays: Array, index: Index, shape: Shape) -> Array:
    return getitem(grad, *arrays, index=index)


@op
def scatter_all(*operands: Array, indices: tuple[Index, ...], shape: Shape) -> Array:
    """The sum of a `scatter_add` for each index. All the values come first, and then the arrays."""
    result, arrays = widened(np.zeros(shape, operands[0].dtype)), iter(operands[len(indices) :])
    for values, index in zip(operands, indices, strict=False):
        if _can_repeat(where := join_index(arrays, index)):
            np.add.at(result, where, values)
        else:
            result[where] += values
    return result.astype(operands[0].dtype, copy=False)


@scatter_all.gradient("operands")
def _(
    grad: Array,
    out: Array,
    *operands: Array,
    indices: tuple[Index, ...],
    shape: Shape,
    position: int,
) -> Array:
    arrays = operands[len(indices) :]
    earlier = sum(index.count(ARRAY) for index in indices[:position]) if arrays else 0
    return grad[join_index(arrays[earlier:], indices[position])]


def _places(shape: Shape, where: tuple[Any, ...]) -> Array:
    """Where each element of `x[where]` lies in the flattened `x`."""
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)[where]


@op(label="assign to")
def setitem(x: Array, values: Array, *arrays: Array, index: Index) -> Array:
    """A copy of `x` after `x[index] = values`."""
    result = x.copy()
    result[join_index(arrays, index)] = values
    return result


@setitem.gradient("x")
def _(grad: Array, out: Array, x: Array, values: Array, *arrays: Array, index: Index) -> Array:
    return setitem(grad, 0, *arrays, index=index)


@setitem.gradient("values")
def _(grad: Array, out: Array, x: Array, values: Array, *arrays: Array, index: Index) -> Array:
    can_repeat = any(each.dtype != bool for each in arrays)
    share = (get_last if can_repeat else getitem)(grad, *arrays, index=index)
    # NumPy lets the values have extra leading axes of size 1.
    extra = values.ndim - share.ndim
    return share.reshape((1,) * extra + share.shape) if extra > 0 else share


@op(linear=True)
def get_last(x: Array, *arrays: Array, index: Index) -> Array:
    """`x[index]`, but 0 wherever the index picks the same place again later.

    Of the values assigned to one place only the last stays, so only it has a gradient.
    """
    where = join_index(arrays, index)
    picked = x[where]
    turn = np.arange(picked.size).reshape(picked.shape)
    last_turn = np.empty(x.shape, int)
    last_turn[where] = turn
    return np.where(last_turn[where] == turn, picked, 0)


@get_last.gradient("x")
def _(grad: Array, out: Array, x: Array, *arrays: Array, index: Index) -> Array:
    return setitem(np.zeros(x.shape, x.dtype), grad, *arrays, index=index)


def take_along_axis(x: Array, indices: Array, axis: int | None = -1) -> Array:
    """From each row of `x` along `axis`, the elements that the same row of `indices` names.

    `indices` are integers, with as many axes as `x`. With `axis=None`, `x` is flattened first.

    >>> tg.take_along_axis(tg.Tensor([[1, 2], [3, 4]]), [[1], [0]], axis=1)
    Tensor([[2],
            [3]])
    """
    x, indices = array(x) if axis is not None else reshape(x, -1), array(indices)
    if indices.ndim != x.ndim or indices.dtype.kind not in "iu":
        raise ValueError(
            f"To take from shape {x.shape}, the indices must be integers with {x.ndim} axes, "
            f"not {indices.dtype} of shape {indices.shape}."
        )
    index: list[Array] = list(np.indices(x.shape, sparse=True))
    index[axis_or_first(axis, x.shape)] = indices
    return select(x, tuple(index))


def rearrange(function: Callable[..., Array], x: Array, /, *args: Any, **kwargs: Any) -> Array:
    """Apply a NumPy function that only copies elements about, such as `np.tile`.

    We run it on the elements' positions, which tells us what to index.
    """
    x = array(x)
    options = {name: value_of(option) for name, option in kwargs.items()}
    places = function(_places(x.shape, (...,)), *map(value_of, args), **options)
    return select(reshape(x, -1), places)


@composed
def pad(x: Array, pad_width: Any, mode: str = "constant", *, constant_values: Array = 0) -> Array:
    """Add a border around `x`.

    - `pad_width`: a number, a pair (before, after), or such a pair for each axis.
    - `mode`: "constant", or NumPy's "edge", "reflect", "symmetric" or "wrap".
    - `constant_values`: what a constant border holds, given as `pad_width` is.

    >>> tg.pad(tg.Tensor([1, 2]), (1, 2))
    Tensor([0, 1, 2, 0, 0])
    """
    x = array(x)
    widths = _before_and_after(pad_width, "pad_width", x.shape)
    if not all(type(width) is int and width >= 0 for pair in widths for width in pair):
        raise ValueError(f"pad_width must be whole numbers, 0 or more, not {pad_width}.")
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return rearrange(np.pad, x, pad_width, mode)
    if mode != "constant":
        raise ValueError(
            'pad takes the modes "edge", "reflect", "symmetric", "wrap", and "constant", '
            f"not {mode!r}."
        )
    sides = list(zip(x.shape, widths, strict=True))
    inside = tuple([slice(before, before + size) for size, (before, _) in sides])
    if type(constant_values) is int and constant_values == 0:
        shape = tuple([before + size + after for size, (before, after) in sides])
        return scatter_add(x, index=inside, shape=shape)
    values = _before_and_after(constant_values, "constant_values", x.shape)
    border = np.pad(np.zeros(x.shape, x.dtype), pad_width, constant_values=values)
    return setitem(border, x, index=inside)


def _before_and_after(given: Any, name: str, shape: Shape) -> list[list[Any]]:
    """A pair for each axis, from one number, one pair, or all the pairs."""
    if type(given) is int:
        return [[given, given]] * len(shape)
    try:
        pairs: list[list[Any]] = np.broadcast_to(np.asarray(given), (len(shape), 2)).tolist()
    except ValueError:
        raise ValueError(
            f"{name} {given} is not (before, after) for each axis of {shape}."
        ) from None
    return pairs
