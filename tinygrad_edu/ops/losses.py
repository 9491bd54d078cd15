"""Losses: how far predictions are from their targets.

`reduction` is "mean", "sum", or "none" for a loss per element. Losses never broadcast: predictions
of shape (n, 1) against targets of shape (n,) would silently compare each with each.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, BaseTensor, Op, as_array, op, value_of
from ..core.backward import sum_op, widened
from .activations import class_axis, log_softmax_op, sigmoid, softmax_op, softplus
from .arguments import array, arrays, floating, integer, one_axis
from .dropout import probability
from .indexing import take_along_axis
from .piecewise import gate
from .precision import wide_op, within
from .reductions import mean_op
from .shape import expand_dims


def reduce_losses(losses: Array, reduction: str) -> Array:
    """The mean of the losses, their sum, or each as it is."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction must be "mean", "sum" or "none", not {reduction!r}.')
    if reduction == "mean":
        return mean_op(losses, axis=None, keepdims=False)
    return sum_op(losses, axis=None, keepdims=False) if reduction == "sum" else losses


def _per_loss(grad: Array, count: int, reduction: str) -> Array:
    """The gradient at each of the `count` losses. This is where the mean's 1/m enters."""
    return widened(grad) / (count or 1) if reduction == "mean" else grad


def _pair(prediction: Array, target: Array) -> tuple[Array, Array]:
    """Make both floats. A target of integers, or a Python number, takes the prediction's dtype."""
    if type(prediction) in (int, float):
        prediction, target = arrays(prediction, target)
    is_number = type(target) is float
    prediction, target = floating(prediction), array(target)
    if is_number or target.dtype.kind != "f":
        given, target = target, target.astype(prediction.dtype)
        if isinstance(given, BaseTensor) and target.node.op is None:  # pictures keep its name
            target.node.name = given.node.name
    return prediction, target


def _require_same_shape(prediction: Array, target: Array) -> None:
    if prediction.shape != target.shape:
        same_size = prediction.size == target.size
        raise ValueError(
            "predictions and targets must have the same shape, because losses never broadcast."
            + (f" Give the targets the shape {prediction.shape}." if same_size else "")
        )


def _require_probabilities(p: Array, what: str, advice: str = "") -> None:
    if not within(p, low=0, high=1):
        raise ValueError(
            f"the {what} must be probabilities, from 0 to 1, but go from {p.min():g} to "
            f"{p.max():g}.{advice}"
        )


def require_labels(labels: Array, count: int, ignorable: bool = False) -> None:
    """Check that `labels` are integers from 0 to `count - 1`."""
    if labels.dtype.kind not in "iu":
        raise TypeError(f"Labels must be integers, not {labels.dtype}. Use .astype(int).")
    if not within(labels, low=0, high=count - 1):
        wrong = labels[(labels < 0) | (labels >= count)][0]
        advice = f" If it marks padding, pass ignore_index={wrong}." * bool(ignorable and wrong < 0)
        raise ValueError(
            f"Label {wrong} is out of range: there are {count}, 0 to {count - 1}.{advice}"
        )


def one_hot(
    labels: Array, num_classes: int, axis: int = -1, *, dtype: DTypeLike = np.float64
) -> Array:
    """For each of the integer `labels`, a 1 at its place and 0 elsewhere, as numbers of `dtype`.

    The result has a new `axis` of size `num_classes`: labels (N,) give (N, num_classes).

    >>> tg.one_hot([2, 0], 3)
    array([[0., 0., 1.],
           [1., 0., 0.]])
    """
    labels, num_classes = array(labels), integer(num_classes, "num_classes")
    if num_classes < 1:
        raise ValueError(f"num_classes must be 1 or more, not {num_classes}.")
    require_labels(labels, num_classes)
    axis = one_axis(axis, labels.shape, extra=1)
    return is_label(labels, num_classes=num_classes, axis=axis).astype(as_array(0, dtype).dtype)


@op(differentiable=False)
def is_label(labels: Array, *, num_classes: int, axis: int) -> Array:
    """Whether each place along a new axis is the label's."""
    classes = np.arange(num_classes).reshape(-1, *[1] * (labels.ndim - axis))
    return expand_dims(labels, axis) == classes


def mse_loss(prediction: Array, target: Array, reduction: str = "mean") -> Array:
    """`(prediction - target)**2`, for real numbers in two arrays of one shape.

    `reduction` is the "mean" or "sum" over all elements, or "none" for the loss of each.

    >>> tg.mse_loss(tg.Tensor([1.0, 2.0]), [1.0, 4.0])
    Tensor(2.)
    """
    return mse_loss_op(*_pair(prediction, target), reduction=reduction)


@wide_op
def mse_loss_op(prediction: Array, target: Array, *, reduction: str) -> Array:
    _require_same_shape(prediction, target)
    return reduce_losses((prediction - target) ** 2, reduction)


@mse_loss_op.gradient("prediction")
def _(grad: Array, out: Array, prediction: Array, target: Array, *, reduction: str) -> Array:
    return _per_loss(grad * 2, target.size, reduction) * (prediction - target)


@mse_loss_op.gradient("target")
def _(grad: Array, out: Array, prediction: Array, target: Array, *, reduction: str) -> Array:
    return _per_loss(grad * 2, target.size, reduction) * (target - prediction)


def binary_cross_entropy(prediction: Array, target: Array, reduction: str = "mean") -> Array:
    """`-(y log p + (1 - y) log(1 - p))`, where p is the `prediction` and y the `target`.

    Both have one shape, and lie from 0 to 1. `reduction` is as in `mse_loss`.

    Where a sigmoid has rounded to 0 or 1 its slope is 0, and learning stops even if it is wrong.
    `binary_cross_entropy_with_logits` has no such limit.

    >>> tg.binary_cross_entropy(tg.Tensor([0.5, 0.5]), [0, 1])
    Tensor(0.69314718)
    """
    return binary_cross_entropy_op(*_pair(prediction, target), reduction=reduction)


@np.errstate(divide="ignore")
def _logs(p: Array) -> tuple[Array, Array]:
    """`log(p)` and `log(1 - p)`. As in PyTorch they stop at -100, in case p rounded to 0 or 1."""
    return np.maximum(np.log(p), -100.0), np.maximum(np.log1p(-p), -100.0)


@op
def binary_cross_entropy_op(p: Array, y: Array, *, reduction: str) -> Array:
    _require_same_shape(p, y)
    log_yes, log_no = _logs(p)
    return reduce_losses((y - 1.0) * log_no - y * log_yes, reduction)


@binary_cross_entropy_op.check("p")
def _(p: Array, y: Array, *, reduction: str) -> None:
    _require_probabilities(p, "predictions", " For scores, use binary_cross_entropy_with_logits.")


@binary_cross_entropy_op.gradient("p")
def _(grad: Array, out: Array, p: Array, y: Array, *, reduction: str) -> Array:
    floor = {2: 1e-4, 4: 1e-30}.get(p.dtype.itemsize, 1e-290)  # so that we divide by no zero
    return _per_loss(grad, y.size, reduction) * (p - y) / np.maximum(p * (1 - p), floor)


@binary_cross_entropy_op.gradient("y")
def _(grad: Array, out: Array, p: Array, y: Array, *, reduction: str) -> Array:
    log_yes, log_no = _logs(p)
    return _per_loss(grad, y.size, reduction) * (log_no - log_yes)


def binary_cross_entropy_with_logits(
    logits: Array, target: Array, reduction: str = "mean"
) -> Array:
    """`binary_cross_entropy(sigmoid(logits), target, reduction)`, exact where a sigmoid rounds.

    >>> tg.binary_cross_entropy_with_logits(tg.Tensor([40.0]), [0])
    Tensor(40.)
    """
    return binary_cross_entropy_with_logits_op(*_pair(logits, target), reduction=reduction)


@wide_op
def binary_cross_entropy_with_logits_op(z: Array, y: Array, *, reduction: str) -> Array:
    _require_same_shape(z, y)
    # The loss is softplus(z) - y * z. For a large z those two nearly cancel, so we take the large
    # part out of softplus(z), which is (z > 0) * z + softplus(-abs(z)), and subtract it exactly.
    error = (z > 0) - y  # how wrong a guess by the sign of z is
    z_if_wrong = gate(z, error != 0)  # 0 where it is right, because 0 * inf would be nan
    return reduce_losses(error * z_if_wrong + softplus(-abs(z)), reduction)


@binary_cross_entropy_with_logits_op.gradient("z")
def _(grad: Array, out: Array, z: Array, y: Array, *, reduction: str) -> Array:
    return _per_loss(grad, y.size, reduction) * (sigmoid(z) - y)


@binary_cross_entropy_with_logits_op.gradient("y")
def _(grad: Array, out: Array, z: Array, y: Array, *, reduction: str) -> Array:
    return -_per_loss(grad, y.size, reduction) * z


def cross_entropy(
    logits: Array,
    target: Array,
    axis: int | None = None,
    reduction: str = "mean",
    *,
    weight: Array = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> Array:
    """`-log(softmax(logits))` at the right class. Pass scores, not the output of a softmax.

    - `logits`: the scores, such as (N, classes).
    - `target`: a label for each example, such as (N,), or probabilities in the shape of `logits`.
    - `axis`: where `logits` has its classes. With labels, it defaults to the last.
    - `reduction`: the "mean" or "sum" over the examples, or "none" for the loss of each.
    - `weight`: (classes,), how much each class counts. The mean of labels' losses divides by how
      much they count together.
    - `ignore_index`: a label, such as that of padding, whose examples do not count at all.
    - `label_smoothing`: the share of each target to spread over all classes.

    >>> tg.cross_entropy(tg.Tensor([[900.0, 0.0, -900.0]]), [1])
    Tensor(900.)
    >>> tg.cross_entropy(tg.Tensor([[900.0, 0.0], [1.0, 2.0]]), [1, -100], ignore_index=-100)
    Tensor(900.)
    """
    logits, target = floating(logits), array(target)
    if target.shape == logits.shape:
        axis = class_axis(logits, axis)
        if target.dtype.kind != "f" and (value_of(target).sum(axis) != 1).any():
            raise ValueError(
                f"Integer targets in the shape of the logits, {logits.shape}, must be one-hot "
                f"along axis {axis}. Labels have one axis fewer than the logits."
            )
        if ignore_index is not None:
            raise ValueError("ignore_index is a label, but the target holds probabilities.")
        logits, target = _pair(logits, target)
        if label_smoothing:
            share = float(probability(label_smoothing, "label_smoothing"))
            target = (1 - share) * target + share / logits.shape[axis]
        if weight is None:
            return soft_cross_entropy(logits, target, axis=axis, reduction=reduction)
        return _weighted_cross_entropy(logits, target, weight, axis, reduction)
    axis = one_axis(-1 if axis is None else axis, logits.shape)
    if weight is None and ignore_index is None and not label_smoothing:
        return cross_entropy_op(logits, target, axis=axis, reduction=reduction)
    share = float(probability(label_smoothing, "label_smoothing"))
    return _label_loss(
        cross_entropy_op, logits, target, axis, reduction, weight, ignore_index, share
    )


def nll_loss(
    log_probabilities: Array,
    target: Array,
    axis: int = -1,
    reduction: str = "mean",
    *,
    weight: Array = None,
    ignore_index: int | None = None,
) -> Array:
    """Minus the value at the right class: `cross_entropy`, for a model that ends in `log_softmax`.

    `target` holds a label for each example: it has the shape of `log_probabilities` without `axis`.
    `reduction`, `weight` and `ignore_index` are as in `cross_entropy`.

    >>> tg.nll_loss(tg.Tensor([[-0.5, -1.0], [-2.0, -0.1]]), [1, 0])
    Tensor(1.5)
    """
    logs, labels = floating(log_probabilities), array(target)
    axis = one_axis(axis, logs.shape)
    if weight is None and ignore_index is None:
        return nll_loss_op(logs, labels, axis=axis, reduction=reduction)
    return _label_loss(nll_loss_op, logs, labels, axis, reduction, weight, ignore_index)


def _class_weights(weight: Array, scores: Array, axis: int) -> Array:
    """A weight for each class, in the scores' dtype, ready to broadcast along their `axis`."""
    weight, classes = array(weight), scores.shape[axis]
    if weight.shape != (classes,):
        raise ValueError(
            f"weight has a number for each class along axis {axis} of {scores.shape}: "
            f"shape ({classes},), not {weight.shape}."
        )
    shape = [classes if each == axis else 1 for each in range(scores.ndim)]
    return weight.astype(scores.dtype).reshape(shape)


def _weighted_cross_entropy(
    logits: Array, y: Array, weight: Array, axis: int, reduction: str
) -> Array:
    y = y * _class_weights(weight, logits, axis)
    # Its formula and not the op, which would refuse weighted targets above 1.
    return soft_cross_entropy.forward(logits, y, axis=axis, reduction=reduction)


def _label_loss(
    loss: Op,
    scores: Array,
    labels: Array,
    axis: int,
    reduction: str,
    weight: Array,
    ignore_index: int | None,
    smoothing: float = 0.0,
) -> Array:
    """A loss in which examples count unequally: by their class's weight, or not at all."""
    _require_a_label_each(scores, labels, axis)
    dtype, scores = scores.dtype, widened(scores)
    if ignore_index is None:
        counts = kept = np.ones(labels.shape, bool)
    else:
        counts = kept = labels != integer(ignore_index, "ignore_index")
        labels = labels * kept  # any real label will do in place of an ignored one
    if smoothing:  # every class's log-probability counts, so find them all, once
        loss, scores = nll_loss_op, log_softmax_op(scores, axis=axis)
    losses = loss(scores, labels, axis=axis, reduction="none")
    if weight is not None:
        weight = _class_weights(weight, scores, axis)
        counts = take_along_axis(weight, expand_dims(labels, axis), axis).squeeze(axis) * kept
        losses = losses * counts
    if smoothing:
        of_all_classes = (scores if weight is None else scores * weight).mean(axis)
        losses = (1 - smoothing) * losses - smoothing * of_all_classes
    if ignore_index is not None:
        losses = gate(losses, kept)
    if reduction == "mean":
        total = counts.sum().astype(scores.dtype)
        out = losses.sum() / (total + (total == 0))  # where nothing counts, the loss is 0
    else:
        out = reduce_losses(losses, reduction)
    return out if out.dtype == dtype else out.astype(dtype)


def _minus_right(logs: Array, labels: Array, axis: int, reduction: str) -> Array:
    right = is_label(labels, num_classes=logs.shape[axis], axis=axis)
    log_of_right = gate(logs, right).sum(axis)
    return reduce_losses(0 - log_of_right, reduction)  # a bare minus would print a perfect 0 as -0


def _require_a_label_each(scores: Array, labels: Array, axis: int) -> None:
    examples = scores.shape[:axis] + scores.shape[axis + 1 :]
    if labels.shape != examples:
        raise ValueError(
            f"With the classes along axis {axis} of {scores.shape}, the target must be labels of "
            f"shape {examples}, not {labels.shape}. Is that the right axis?"
        )


@wide_op
def nll_loss_op(logs: Array, labels: Array, *, axis: int, reduction: str) -> Array:
    _require_a_label_each(logs, labels, axis)
    return _minus_right(logs, labels, axis, reduction)


@nll_loss_op.gradient("logs")
def _(grad: Array, out: Array, logs: Array, labels: Array, *, axis: int, reduction: str) -> Array:
    right = is_label(labels, num_classes=logs.shape[axis], axis=axis)
    return gate(-_per_example(grad, logs, axis, reduction), right)


@wide_op
def cross_entropy_op(logits: Array, labels: Array, *, axis: int, reduction: str) -> Array:
    examples = logits.shape[:axis] + logits.shape[axis + 1 :]
    if labels.shape != examples:
        raise ValueError(
            f"with the classes along axis {axis}, the target must be labels of shape {examples} "
            f"or probabilities of shape {logits.shape}. Is that the right axis?"
        )
    return _minus_right(log_softmax_op(logits, axis=axis), labels, axis, reduction)


@nll_loss_op.check("labels")
@cross_entropy_op.check("labels")
def _(logits: Array, labels: Array, *, axis: int, reduction: str) -> None:
    if labels.shape == logits.shape[:axis] + logits.shape[axis + 1 :]:  # or else the op refuses
        require_labels(labels, logits.shape[axis], ignorable=True)


@cross_entropy_op.gradient("logits")
def _(grad: Array, out: Array, logits: Array, labels: Array, *, axis: int, reduction: str) -> Array:
    right = is_label(labels, num_classes=logits.shape[axis], axis=axis)
    return _per_example(grad, logits, axis, reduction) * (softmax_op(logits, axis=axis) - right)


@wide_op(label="cross_entropy")
def soft_cross_entropy(logits: Array, y: Array, *, axis: int, reduction: str) -> Array:
    # A class with probability 0 adds nothing, even if its logit is -inf.
    logs = gate(log_softmax_op(logits, axis=axis), y != 0)
    return reduce_losses(0 - (y * logs).sum(axis), reduction)


@soft_cross_entropy.gradient("logits")
def _(grad: Array, out: Array, logits: Array, y: Array, *, axis: int, reduction: str) -> Array:
    slope = softmax_op(logits, axis=axis) * y.sum(axis=axis, keepdims=True) - y
    return _per_example(grad, logits, axis, reduction) * slope


@soft_cross_entropy.gradient("y")
def _(grad: Array, out: Array, logits: Array, y: Array, *, axis: int, reduction: str) -> Array:
    return -_per_example(grad, logits, axis, reduction) * log_softmax_op(logits, axis=axis)


@binary_cross_entropy_op.check("y")
@binary_cross_entropy_with_logits_op.check("y")
@soft_cross_entropy.check("y")
def _(prediction: Array, y: Array, **options: object) -> None:
    _require_probabilities(y, "targets")


def _per_example(grad: Array, logits: Array, axis: int, reduction: str) -> Array:
    """The gradient at each example's loss, ready to broadcast along the axis of classes."""
    if reduction == "none":
        return expand_dims(grad, axis)
    return _per_loss(grad, math.prod(logits.shape) // logits.shape[axis], reduction)
