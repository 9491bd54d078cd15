"""First values for weights. Each function overwrites a tensor, or its `.data`, and returns it.

A weight has shape (outputs, inputs, *kernel). Its fan-in is how many numbers each output adds up,
and its fan-out is how many outputs each input reaches.

>>> layer = tg.nn.Linear(2, 3)
>>> tg.nn.init.constant_(layer.bias, 0.5).tolist()
[0.5, 0.5, 0.5]
"""

import math

import numpy as np

from ..core import Array
from ..random import generator
from ..tensors import Tensor

# fmt: off
__all__ = [
    "constant_", "zeros_", "ones_", "eye_", "uniform_", "normal_", "trunc_normal_", "orthogonal_",
    "xavier_uniform_", "xavier_normal_", "kaiming_uniform_", "kaiming_normal_", "calculate_gain",
]
# fmt: on


def _overwrite(tensor: Array, values: Array) -> Array:
    if isinstance(tensor, Tensor):
        tensor.data = values
    else:
        np.copyto(tensor, values)
    return tensor


def _shape(tensor: Array, least_axes: int = 0) -> tuple[int, ...]:
    if not isinstance(tensor, Tensor | np.ndarray):
        raise TypeError(
            f"nn.init fills a tensor, such as layer.weight, not {type(tensor).__name__}."
            + " A layer made with bias=False has None for its bias." * (tensor is None)
        )
    if tensor.ndim < least_axes:
        raise ValueError(
            f"This fills a weight of shape (outputs, inputs, ...), not {tensor.shape}. "
            "For a bias, use zeros_."
        )
    return tensor.shape


def _fans(tensor: Array) -> dict[str, int]:
    outputs, inputs, *kernel = _shape(tensor, 2)
    return {"fan_in": inputs * math.prod(kernel), "fan_out": outputs * math.prod(kernel)}


def constant_(tensor: Array, val: float) -> Array:
    """Fill a `tensor` of any shape with `val`."""
    return _overwrite(tensor, np.full(_shape(tensor), val))


def zeros_(tensor: Array) -> Array:
    """Fill a `tensor` of any shape with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Array) -> Array:
    """Fill a `tensor` of any shape with 1."""
    return constant_(tensor, 1)


def eye_(tensor: Array) -> Array:
    """Fill `tensor`, a matrix, with 1 on the diagonal and 0 elsewhere."""
    if len(shape := _shape(tensor)) != 2:
        raise ValueError(f"eye_ fills a matrix, not shape {shape}.")
    return _overwrite(tensor, np.eye(shape[0], shape[1]))


def uniform_(tensor: Array, a: float = 0.0, b: float = 1.0) -> Array:
    """Draw each element of `tensor` evenly from `a` to `b`."""
    return _overwrite(tensor, generator().uniform(a, b, _shape(tensor)))


def normal_(tensor: Array, mean: float = 0.0, std: float = 1.0) -> Array:
    """Draw each element of `tensor` from the normal distribution with this `mean` and `std`."""
    return _overwrite(tensor, generator().normal(mean, std, _shape(tensor)))


def trunc_normal_(
    tensor: Array, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Array:
    """As `normal_(tensor, mean, std)`, but only values from `a` to `b`."""
    from statistics import NormalDist  # not at the top, so that importing tinygrad_edu stays quick

    normal = NormalDist(mean, std)
    if not normal.cdf(a) < normal.cdf(b):
        raise ValueError(f"With mean {mean} and std {std}, no values lie from {a} to {b}.")
    shares = generator().uniform(normal.cdf(a), normal.cdf(b), _shape(tensor))
    return _overwrite(tensor, np.vectorize(normal.inv_cdf, [float])(shares).clip(a, b))


def orthogonal_(tensor: Array, gain: float = 1.0) -> Array:
    """Fill `tensor` with random orthogonal rows of length `gain`, or columns if those are fewer.

    It has two axes or more, and all after the first count as one.
    """
    shape = _shape(tensor, 2)
    rows, columns = shape[0], math.prod(shape[1:])
    q, r = np.linalg.qr(generator().standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(r.diagonal())  # QR prefers some signs, and every direction should be as likely
    return _overwrite(tensor, gain * (q.T if rows < columns else q).reshape(shape))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much larger weights must be to make up for an activation.

    `nonlinearity` is "relu", "leaky_relu" with the slope `param` (0.01 by default), "tanh", or one
    whose gain is 1: "sigmoid", "linear", "conv1d", "conv2d" or "conv_transpose2d".
    """
    slope = 0.01 if param is None else param
    gains = dict.fromkeys(["linear", "conv1d", "conv2d", "conv_transpose2d", "sigmoid"], 1.0)
    gains |= {"tanh": 5 / 3, "relu": 2**0.5, "leaky_relu": (2 / (1 + slope**2)) ** 0.5}
    if nonlinearity not in gains:
        raise ValueError(f"nonlinearity is one of {', '.join(gains)}, not {nonlinearity!r}.")
    return gains[nonlinearity]


def _xavier_std(tensor: Array, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def _kaiming_std(tensor: Array, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in (fans := _fans(tensor)):
        raise ValueError(f'mode is "fan_in" or "fan_out", not {mode!r}.')
    return calculate_gain(nonlinearity, a) / math.sqrt(fans[mode])


def xavier_normal_(tensor: Array, gain: float = 1.0) -> Array:
    """Draw a weight with variance `gain**2 * 2 / (fan_in + fan_out)`, which suits tanh.

    `tensor` is (outputs, inputs, ...). Its fans are inputs and outputs, times any kernel's size.
    """
    return normal_(tensor, 0, _xavier_std(tensor, gain))


def xavier_uniform_(tensor: Array, gain: float = 1.0) -> Array:
    """Draw evenly, with the variance of `xavier_normal_(tensor, gain)`."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound)


def kaiming_normal_(
    tensor: Array, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Array:
    """Draw a weight with variance `calculate_gain(nonlinearity, a)**2 / fan`, which suits ReLU.

    `tensor` and its fans are as in `xavier_normal_`. `mode="fan_in"` keeps the size of activations
    from layer to layer, and "fan_out" that of gradients.
    """
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity))


def kaiming_uniform_(
    tensor: Array, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Array:
    """Draw evenly, with the variance of `kaiming_normal_(tensor, a, mode, nonlinearity)`."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound)
