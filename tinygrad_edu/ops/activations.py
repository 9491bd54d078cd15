"""The functions that make a network non-linear."""

import math

import numpy as np

from ..core import Array, op
from ..core.backward import sum_op, widened
from .arguments import floating, one_axis
from .piecewise import gate
from .precision import wide_op


@op(elementwise=True)
@np.errstate(over="ignore")  # exp(800) is inf, and 1 / inf is the right answer
def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`, which squashes each number into (0, 1).

    >>> tg.sigmoid(tg.Tensor([-800.0, 0.0, 800.0]))
    Tensor([0. , 0.5, 1. ])
    """
    return 1 / (1 + np.exp(-floating(x)))


@sigmoid.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * out * (1 - out)


@op(elementwise=True)
def tanh(x: Array) -> Array:
    """The hyperbolic tangent of `x`: like sigmoid, but centred on zero."""
    return np.tanh(x)


@tanh.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * (1 - out**2)


@op(elementwise=True, kinked=True)
def relu(x: Array) -> Array:
    """`max(x, 0)`. Its slope is 0 below zero, and 1 from zero up. (At zero, PyTorch takes 0.)

    >>> tg.relu(tg.Tensor([-1.0, 2.0]))
    Tensor([0., 2.])
    """
    return np.maximum(x, 0)


@relu.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return gate(grad, x >= 0)


def leaky_relu(x: Array, negative_slope: float = 0.01) -> Array:
    """`x` from zero up, and `negative_slope * x` below, so that a unit never stops learning.

    >>> tg.leaky_relu(tg.Tensor([-1.0, 2.0]))
    Tensor([-0.01,  2.  ])
    """
    return leaky_relu_op(floating(x), negative_slope=float(negative_slope))


@op(elementwise=True, kinked=True)
def leaky_relu_op(x: Array, *, negative_slope: float) -> Array:
    return relu(x) + negative_slope * np.minimum(x, 0)


@leaky_relu_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, negative_slope: float) -> Array:
    return gate(grad, x >= 0) + gate(grad, x < 0) * negative_slope


@op(elementwise=True)
def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`: a smooth ReLU."""
    x = floating(x)
    return relu(x) + np.log1p(np.exp(-abs(x)))  # in this form, exp cannot overflow


@softplus.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    return grad * sigmoid(x)


@op(elementwise=True)
def silu(x: Array) -> Array:
    """`x * sigmoid(x)`, also called swish."""
    return sigmoid(x) * x


@silu.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    s = sigmoid(x)
    return ((1 - s) * out + s) * grad


_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


@op(elementwise=True)
@np.errstate(over="ignore")  # the sigmoid of inf is 1, as it should be
def gelu(x: Array) -> Array:
    """`x` times the normal distribution function at `x`, in its tanh form (NumPy has no `erf`)."""
    x = floating(x)
    return sigmoid((x * x * _CUBIC + _LINEAR) * x) * x  # (1 + tanh(u)) / 2 is sigmoid(2u)


@gelu.gradient("x")
def _(grad: Array, out: Array, x: Array) -> Array:
    x = widened(x)  # in float16, x * x is inf from 256
    s = sigmoid((x * x * _CUBIC + _LINEAR) * x)
    return ((1 - s) * out * (x * x * (3 * _CUBIC) + _LINEAR) + s) * grad


def class_axis(x: Array, axis: int | None) -> int:
    """The axis that holds the classes. Any default for a matrix would be wrong for someone."""
    if axis is not None:
        return one_axis(axis, x.shape)
    if x.ndim > 1:
        raise ValueError(
            f"Say which axis of shape {x.shape} holds the classes: axis=0 if each column is an "
            "example, or axis=-1 if each row is."
        )
    return one_axis(0, x.shape)


def softmax(x: Array, axis: int | None = None) -> Array:
    """`exp(x) / sum(exp(x))` along `axis`, which turns scores into probabilities that add up to 1.

    Only a vector needs no `axis`. It is 0 if each column is an example, and -1 if each row is.

    >>> tg.softmax(tg.Tensor([[0.0, 0.0], [0.0, np.log(3)]]), axis=0)
    Tensor([[0.5 , 0.25],
            [0.5 , 0.75]])
    """
    x = floating(x)
    return softmax_op(x, axis=class_axis(x, axis))


@wide_op
def softmax_op(x: Array, *, axis: int) -> Array:
    exponentials = np.exp(x - x.max(axis, keepdims=True))  # the largest is 1, so none overflows
    return exponentials / exponentials.sum(axis, keepdims=True)


@softmax_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: int) -> Array:
    # The slope of out[i] in x[j] is out[i] * ((i == j) - out[j]). Sum grad[i] times that, over i.
    return out * (grad - sum_op(grad * out, axis=(axis,), keepdims=True))


def log_softmax(x: Array, axis: int | None = None) -> Array:
    """`log(softmax(x, axis))`, which stays finite where a probability would round to 0."""
    x = floating(x)
    return log_softmax_op(x, axis=class_axis(x, axis))


@wide_op
def log_softmax_op(x: Array, *, axis: int) -> Array:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@log_softmax_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, axis: int) -> Array:
    return grad - np.exp(out) * sum_op(grad, axis=(axis,), keepdims=True)
