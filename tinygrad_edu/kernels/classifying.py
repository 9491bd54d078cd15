"""Softmax and cross entropy, which NumPy is slow at because each example's row is short.

The textbook subtracts each row's maximum so that `exp` cannot overflow. We first try without.
"""

import numpy as np

from ..core import Array, Shape
from ..ops import activations, losses, reductions
from .registry import kernel_for, kernel_for_rule
from .sums import is_between, largest, mean, total


@np.errstate(over="ignore", invalid="ignore")
def _exponentials(x: Array, axis: Shape | None, keepdims: bool) -> tuple[Array, Array]:
    """`exp(x)` and its sums. The sums are `None` if the maximum must be subtracted after all."""
    exponentials = np.exp(x)
    sums = total(exponentials, axis, keepdims)
    # Within these bounds float32 has not overflowed, and what rounded to 0 is too small to count.
    return exponentials, sums if is_between(sums, 1e-4, 1e30) else None


@kernel_for(activations.softmax_op)
def softmax(x: Array, axis: int) -> Array:
    exponentials, sums = _exponentials(x, (axis,), True)
    if sums is None:
        exponentials = np.exp(_minus_largest(x, axis))
        sums = total(exponentials, (axis,), True)
    return np.divide(exponentials, sums, exponentials)


@kernel_for(reductions.logsumexp_op)
def logsumexp(x: Array, axis: Shape | None, keepdims: bool) -> Array:
    if (sums := _exponentials(x, axis, keepdims)[1]) is None:
        return reductions.logsumexp_op.forward(x, axis=axis, keepdims=keepdims)
    return np.log(sums)


@kernel_for(activations.log_softmax_op)
def log_softmax(x: Array, axis: int) -> Array:
    shifted = _minus_largest(x, axis)
    return shifted - np.log(total(np.exp(shifted), (axis,), True))


def _minus_largest(x: Array, axis: int) -> Array:
    if axis == 1 and x.ndim == 2 and x.shape[1] <= 32 < len(x):
        x = np.asfortranarray(x)  # with short rows laid out by column, NumPy's loops are long
    return x - largest(x, (axis,), True)


@kernel_for(losses.is_label)
def is_label(labels: Array, num_classes: int, axis: int) -> Array:
    if axis != labels.ndim:
        return losses.is_label.forward(labels, num_classes=num_classes, axis=axis)
    marks = np.zeros((*labels.shape, num_classes), bool)
    marks.put(_flat_indices(labels, num_classes), True)
    return marks


@kernel_for(losses.cross_entropy_op)
def cross_entropy(logits: Array, labels: Array, axis: int, reduction: str) -> Array:
    if not _one_label_per_row(logits, labels, axis):
        return losses.cross_entropy_op.forward(logits, labels, axis=axis, reduction=reduction)
    exponentials, sums = _exponentials(logits, (axis,), False)
    if sums is not None:
        right = exponentials.take(_flat_indices(labels, logits.shape[axis])) / sums
        if is_between(right, 1e-30, 1):  # a smaller probability would have lost digits
            return _reduce(0 - np.log(right), reduction)  # `-log(1)` would print as -0.0
    return nll_loss(log_softmax(logits, axis), labels, axis, reduction)


@kernel_for_rule(losses.cross_entropy_op, "logits")
def cross_entropy_gradient(
    grad: Array, out: Array, logits: Array, labels: Array, axis: int, reduction: str
) -> Array | None:
    """`softmax - one_hot(labels)`, by subtracting 1 in place at each label."""
    if axis != labels.ndim or reduction != "mean" or not labels.size:
        return None
    share = np.ascontiguousarray(softmax(logits, axis))
    share.ravel()[_flat_indices(labels, logits.shape[axis])] -= 1
    share *= grad / labels.size
    return share


@kernel_for(losses.nll_loss_op)
def nll_loss(logs: Array, labels: Array, axis: int, reduction: str) -> Array:
    if not _one_label_per_row(logs, labels, axis):
        return losses.nll_loss_op.forward(logs, labels, axis=axis, reduction=reduction)
    return _reduce(0 - logs.take(_flat_indices(labels, logs.shape[axis])), reduction)


@kernel_for(losses.binary_cross_entropy_op)
@np.errstate(divide="ignore")
def binary_cross_entropy(p: Array, y: Array, reduction: str) -> Array:
    if p.shape != y.shape:
        return losses.binary_cross_entropy_op.forward(p, y, reduction=reduction)
    floor = np.array(-100, p.dtype)  # NumPy would convert a Python number each time
    log_yes, log_no = np.maximum(np.log(p), floor), np.maximum(np.log1p(-p), floor)
    return _reduce((y - 1.0) * log_no - y * log_yes, reduction)


def _one_label_per_row(scores: Array, labels: Array, axis: int) -> bool:
    return bool(axis == labels.ndim and labels.shape == scores.shape[:-1] and scores.size)


def _reduce(each: Array, reduction: str) -> Array:
    return mean(each, None, False) if reduction == "mean" else losses.reduce_losses(each, reduction)


def _flat_indices(labels: Array, count: int) -> Array:
    """Where each label's element lies in a flattened array that has the classes last."""
    starts = np.arange(0, labels.size * count, count).reshape(labels.shape)
    return starts + labels.astype(np.intp, copy=False)
