"""How to run an op on a whole batch of examples at once, for `vmap`.

A batched value has one more axis than an example, at the front. Most ops say by their traits what
that means for them. The rest are in `RULES`, and an op that is in neither is run in a loop.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .. import ops
from ..core import NUMBERS, Array, Op, Shape
from ..ops import images, indexing, reductions, shape
from ..ops.arithmetic import all_rows
from ..ops.einsum import einsum_op
from ..ops.indexing import ARRAY, Index
from ..ops.subscripts import LETTERS, terms_of
from ..tensors.writing import overwrite


class ExamplesDiffer(Exception):
    """The examples take different branches or give different shapes: no one list of ops fits."""


@dataclass
class Call:
    """An op to be run on `count` examples, with a result of this `shape` for each."""

    op: Op
    operands: Sequence[Array]
    batched: Sequence[bool]  # for each operand: whether it has the batch axis
    options: Mapping[str, Any]
    count: int
    shape: Shape

    def __call__(self, *operands: Array, **changes: Any) -> Array:
        """Run the op on these operands, with some of its options changed."""
        return self.op(*operands, **{**self.options, **changes})

    def example_shape(self, position: int) -> Shape:
        x = self.operands[position]
        return () if type(x) in NUMBERS else x.shape[self.batched[position] :]

    def spread(self, position: int) -> Array:
        """An operand with the batch axis. If it has none, it is the same for each example."""
        x = self.operands[position]
        if self.batched[position]:
            return x
        return ops.broadcast_to(x, (self.count, *self.example_shape(position)))

    def all_spread(self) -> list[Array]:
        return [self.spread(position) for position in range(len(self.operands))]

    def aligned(self, position: int, ndim: int) -> Array:
        """An operand that broadcasts against a batch of examples with `ndim` axes."""
        x = self.operands[position]
        return _with_ndim(x, ndim) if self.batched[position] else x


Rule: TypeAlias = Callable[[Call], Array]
"""Gives the results of all the examples, in order, in any shape."""


def run_batched(call: Call) -> Array:
    """The op's result for each example, stacked."""
    if call.op in RULES:
        rule = RULES[call.op]
    elif call.op.elementwise:
        rule = elementwise
    elif call.op.builtin and "reduction" in call.options:
        rule = _loss
    elif call.op.builtin and not call.options.keys().isdisjoint(["axis", "axes"]):
        rule = along_axes
    else:
        rule = loop
    return _reshaped(rule(call), (call.count, *call.shape))


def _reshaped(x: Array, shape: Shape) -> Array:
    return x if x.shape == shape else x.reshape(shape)


def _with_ndim(batch: Array, ndim: int) -> Array:
    """Give each example `ndim` axes, by adding or dropping axes of size 1 at its front."""
    padded = (1,) * ndim + batch.shape[1:]
    return _reshaped(batch, (len(batch), *padded[len(padded) - ndim :]))


def loop(call: Call) -> Array:
    pairs = list(zip(call.operands, call.batched, strict=True))
    results = [call(*[x[i] if batched else x for x, batched in pairs]) for i in range(call.count)]
    if any(result.shape != call.shape for result in results):  # as with `x[x > 0]`
        raise ExamplesDiffer
    return ops.stack(results)


def elementwise(call: Call) -> Array:
    return call(*[call.aligned(i, len(call.shape)) for i in range(len(call.operands))])


def along_axes(call: Call, **changes: Any) -> Array:
    """Each axis is one further from the front, and "all axes" leaves out that of the batch."""
    for name in call.options.keys() & {"axis", "axes"}:
        axis = call.options[name]
        axes = range(len(call.example_shape(0))) if axis is None else np.ravel(axis).tolist()
        moved = tuple([each + (each >= 0) for each in axes])
        changes[name] = moved[0] if isinstance(axis, int) else moved
    return call(*call.all_spread(), **changes)


def _arg_extreme(call: Call) -> Array:
    if call.options["axis"] is not None:
        return along_axes(call)
    return call(call.operands[0].reshape(call.count, -1), axis=1)


def _loss(call: Call) -> Array:
    each, reduction = along_axes(call, reduction="none"), call.options["reduction"]
    if reduction == "none":
        return each
    return (ops.mean if reduction == "mean" else ops.sum)(each, tuple(range(1, each.ndim)))


def _matmul(call: Call) -> Array:
    (a, b), left, right = call.operands, call.example_shape(0), call.example_shape(1)
    # If the other operand is one matrix, the examples are just more rows of one large product.
    if not call.batched[1] and len(right) <= 2:
        return all_rows(a) @ b
    if not call.batched[0] and len(left) <= 2 and len(right) == 1:
        return b @ a.T
    a, b = a[..., None, :] if len(left) == 1 else a, b[..., None] if len(right) == 1 else b
    ndim = max(len(left), len(right), 2)
    a, b = (_with_ndim(x, ndim) if has else x for x, has in zip((a, b), call.batched, strict=True))
    return a * b if left[-1] == 1 else a @ b  # a column times a row has nothing to add up


def _einsum(call: Call) -> Array:
    terms, result = terms_of(call.options["subscripts"])
    letter = next(each for each in LETTERS if each not in call.options["subscripts"])
    given = ",".join(letter * has + term for term, has in zip(terms, call.batched, strict=True))
    return call(*call.operands, subscripts=f"{given}->{letter}{result}")


def _images(call: Call) -> Array:
    """These ops take a stack of images, so a batch of stacks is one taller stack."""
    operands, changes = list(call.operands), {}
    has_weight = call.op.operand_names[-1] == "weight"
    if has_weight and call.batched[-1]:
        return loop(call)
    for position in range(len(operands) - has_weight):
        x = call.spread(position)
        operands[position] = x.reshape(math.prod(x.shape[:2]), *x.shape[2:])
    if "shape" in call.options:
        changes["shape"] = (len(operands[0]), *call.shape[1:])
    return call(*operands, **changes)


class _BatchedIndex:
    """An index into one example, made into an index into the batch.

    If it has arrays, the example's number becomes one more. NumPy then puts the arrays' axes just
    after the batch's, though for one example they may lie further back. With x of shape (4, 5)
    and 2 `rows`, `x[:, rows]` is (4, 2). The batch's `x[numbers, :, rows]` is (count, 2, 4), and
    `as_examples` moves the 2 back.
    """

    def __init__(self, call: Call, index: Index, first: int, ndim: int) -> None:
        """The arrays are the call's operands from `first` on, and the example has `ndim` axes."""
        places = range(first, first + index.count(ARRAY))
        masks = [call.operands[i].dtype == bool for i in places]
        sizes = [(len(call.example_shape(i)), mask) for i, mask in zip(places, masks, strict=True)]
        index_ndim = max((1 if mask else size for size, mask in sizes), default=0)
        indexed = sum(size if mask else 1 for size, mask in sizes) + sum(
            type(x) is int for x in index
        )
        self.picked_ndim = ndim - indexed + index_ndim + index.count(None)

        self.index = (ARRAY if places else slice(None), *index)
        numbers = np.arange(call.count).reshape(-1, *[1] * index_ndim)
        self.arrays = [numbers, *[call.aligned(i, index_ndim) for i in places]] if places else []

        start = 1
        picking = [i for i, part in enumerate(index) if part is ARRAY or type(part) is int]
        if places and picking[-1] - picking[0] < len(picking):  # side by side, they stay in place
            skipped = ndim - indexed - sum(isinstance(part, slice) for part in index)
            start += sum(skipped if part is ... else 1 for part in index[: picking[0]])
        self.in_batch, self.in_example = range(1, 1 + index_ndim), range(start, start + index_ndim)

    def as_examples(self, picked: Array) -> Array:
        return ops.moveaxis(picked, self.in_batch, self.in_example)

    def as_picked(self, values: Array) -> Array:
        return ops.moveaxis(_with_ndim(values, self.picked_ndim), self.in_example, self.in_batch)


def _unless_masks_differ(rule: Rule) -> Rule:
    """Each example's mask picks its own number of elements, so no one index fits the batch."""

    def guarded(call: Call) -> Array:
        pairs = zip(call.operands, call.batched, strict=True)
        return (loop if any(has and x.dtype == bool for x, has in pairs) else rule)(call)

    return guarded


@_unless_masks_differ
def _read(call: Call) -> Array:
    at = _BatchedIndex(call, call.options["index"], 1, len(call.example_shape(0)))
    if call.op is indexing.getitem and not call.batched[0]:  # all read one table: do not copy it
        picked = call(call.operands[0][None], 0 * at.arrays[0], *at.arrays[1:], index=at.index)
    else:
        picked = call(call.spread(0), *at.arrays, index=at.index)
    return at.as_examples(picked)


@_unless_masks_differ
def _write(call: Call) -> Array:
    at = _BatchedIndex(call, call.options["index"], 2, len(call.shape))
    return call(call.spread(0), at.as_picked(call.spread(1)), *at.arrays, index=at.index)


@_unless_masks_differ
def _scatter(call: Call) -> Array:
    indices = call.options.get("indices") or [call.options["index"]]
    values, arrays, batched, first = [], [], [], len(indices)
    for position, index in enumerate(indices):
        at = _BatchedIndex(call, index, first, len(call.shape))
        values.append(at.as_picked(call.spread(position)))
        arrays += at.arrays
        batched.append(at.index)
        first += index.count(ARRAY)
    where = {"index": batched[0]} if "index" in call.options else {"indices": tuple(batched)}
    return call(*values, *arrays, **where, shape=(call.count, *call.shape))


RULES: dict[Op, Rule] = {
    ops.matmul: _matmul,
    einsum_op: _einsum,
    shape.reshape_op: lambda call: call(*call.operands, shape=(call.count, *call.shape)),
    shape.transpose_op: lambda call: call(
        *call.operands, axes=(0, *[axis + 1 for axis in call.options["axes"]])
    ),
    shape.broadcast_to_op: lambda call: call(
        call.aligned(0, len(call.shape)), shape=(call.count, *call.shape)
    ),
    overwrite: lambda call: call(*call.all_spread()),
    indexing.setitem: _write,
    **dict.fromkeys([indexing.getitem, indexing.get_last], _read),
    **dict.fromkeys([indexing.scatter_add, indexing.scatter_all], _scatter),
    **dict.fromkeys([reductions.argmax_op, reductions.argmin_op], _arg_extreme),
    **dict.fromkeys([images.conv2d_op, images.conv2d_input], _images),
    **dict.fromkeys([images.max_pool2d_op, images.winners, images.unpool, images.pick], _images),
    **dict.fromkeys([images.avg_pool2d_op, images.avg_unpool], _images),
}
