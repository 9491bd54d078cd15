"""Layers that give their input mean 0 and variance 1, then a learned scale and shift."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Shape, no_grad, op
from ..core.backward import widened
from ..ops.arguments import floating
from ..ops.normalizing import average, batch_norm, center, group_norm, layer_norm, per_channel
from ..tensors import Tensor, assign
from .module import Module
from .parameter import Parameter, require_sizes


class _BatchNorm(Module):
    shown = ("num_features", "eps", "momentum")
    ranks: tuple[int, ...]
    layout: str

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        require_sizes(num_features=num_features)
        if momentum is not None and not 0 <= momentum <= 1:
            raise ValueError(f"momentum goes from 0 to 1, not {momentum}.")
        self.num_features, self.eps, self.momentum = num_features, _checked(eps), momentum
        self.track_running_stats = track_running_stats
        ones, zeros = np.ones(num_features, dtype), np.zeros(num_features, dtype)
        self.weight = Parameter(ones) if affine else None
        self.bias = Parameter(zeros) if affine else None
        if track_running_stats:
            # At least float32: the variance of float16 data can be too large for a float16.
            self.running_mean, self.running_var = Tensor(widened(zeros)), Tensor(widened(ones))
            self.num_batches_tracked = Tensor(0)

    def forward(self, x: Array) -> Array:
        x, name = floating(x), type(self).__name__
        if x.ndim not in self.ranks or x.shape[1] != self.num_features:
            raise ValueError(
                f"{name} takes shape {self.layout} with C = {self.num_features}, not {x.shape}."
            )
        weight, bias = _affine(self, (self.num_features,), x)
        return _narrowed(self._normalize(widened(x), weight, bias), x, weight)

    def _normalize(self, x: Array, weight: Array, bias: Array) -> Array:
        if self.track_running_stats and not self.training:
            scale = weight / (self.running_var + self.eps) ** 0.5
            centered = x - per_channel(self.running_mean, x)
            return centered * per_channel(scale, x) + per_channel(bias, x)
        if x.size < 2 * self.num_features:
            raise ValueError(
                f"{type(self).__name__} needs more than one value per channel to train, but got "
                f"shape {x.shape}. Use a larger batch or, to predict, call model.eval() first."
            )
        axes = (0, *range(2, x.ndim))
        centered = center(x, axes=axes)
        if self.track_running_stats:
            self._track(x, centered, axes)
        return batch_norm(centered, weight, bias, axes=axes, eps=self.eps)

    def _track(self, x: Array, centered: Array, axes: Shape) -> None:
        """Move the running statistics, which `eval` mode uses, towards those of this batch."""
        count = x.size // self.num_features
        with no_grad():
            batch_mean, batch_var = average(x, axes=axes), average(centered, centered, axes=axes)
            # A batch varies less about its own mean than about the true one.
            batch_var = batch_var * (count / (count - 1))
            self.num_batches_tracked += 1
            share = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
            for running, batch in (self.running_mean, batch_mean), (self.running_var, batch_var):
                assign(running, blend(running, batch, share).node)


@op(differentiable=False)
def blend(old: Array, new: Array, share: Array) -> Array:
    """Move `old` towards `new`, by `share` of the way."""
    return ((1 - share) * old + share * new.reshape(-1)).astype(old.dtype, copy=False)


class BatchNorm1d(_BatchNorm):
    """Normalise each feature of `x`, (N, C) or (N, C, L), over the batch and any L.

    - `num_features`: C.
    - `eps`, `dtype`: as in `LayerNorm`.
    - `momentum`: the share of the way that the running mean and variance move towards a batch's.
      With `None`, all batches count equally.
    - `affine`: whether to learn a scale `weight` and a shift `bias`, each (C,).
    - `track_running_stats`: whether to keep the running mean and variance, and use them after
      `eval()` in place of the batch's.

    >>> tg.nn.BatchNorm1d(1, eps=0)(np.array([[10.0], [30.0]])).tolist()
    [[-1.0], [1.0]]
    """

    ranks, layout = (2, 3), "(N, C) or (N, C, L)"


class BatchNorm2d(_BatchNorm):
    """Normalise each channel of images `x` (N, C, H, W), over the batch and the pixels.

    `num_features` is C. `eps`, `momentum`, `affine`, `track_running_stats` and `dtype` are as in
    `BatchNorm1d`.
    """

    ranks, layout = (4,), "(N, C, H, W)"


class LayerNorm(Module):
    """`(x - mean) / sqrt(var + eps) * weight + bias`, for each example over its own last axes.

    - `normalized_shape`: the size of the last axis, or the sizes of the last few. For `x` of shape
      (N, L, features), it is usually features. The result has the shape of `x`.
    - `eps`: added to the variance, so that it is never 0.
    - `elementwise_affine`: whether to learn `weight` and `bias`, each of `normalized_shape`.
    - `bias`: if False, learn only `weight`.
    - `dtype`: that of the parameters.

    >>> tg.nn.LayerNorm(2, eps=0)(np.array([[10.0, 30.0]])).tolist()
    [[-1.0, 1.0]]
    """

    shown = ("normalized_shape", "eps")

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        shape = tuple(np.ravel(normalized_shape).tolist())
        for size in shape:
            require_sizes(normalized_shape=size)
        self.normalized_shape, self.eps = shape, _checked(eps)
        self.weight = Parameter(np.ones(shape, dtype)) if elementwise_affine else None
        self.bias = Parameter(np.zeros(shape, dtype)) if elementwise_affine and bias else None

    def forward(self, x: Array) -> Array:
        x, shape = floating(x), self.normalized_shape
        if x.shape[-len(shape) :] != shape:
            raise ValueError(f"LayerNorm takes a shape that ends in {shape}, not {x.shape}.")
        axes = tuple(range(x.ndim - len(shape), x.ndim))
        weight, bias = _affine(self, shape, x)
        out = layer_norm(center(widened(x), axes=axes), weight, bias, axes=axes, eps=self.eps)
        return _narrowed(out, x, weight)


class GroupNorm(Module):
    """Normalise each example of `x` (N, C, ...) on its own, in `num_groups` groups of channels.

    `num_channels` is C, which `num_groups` must divide. `eps`, `affine` and `dtype` are as in
    `BatchNorm1d`.

    >>> tg.nn.GroupNorm(2, 4, eps=0)(np.array([[10.0, 30.0, 2.0, 1.0]])).tolist()
    [[-1.0, 1.0, 1.0, -1.0]]
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        require_sizes(num_groups=num_groups, num_channels=num_channels)
        if num_channels % num_groups:
            raise ValueError(f"num_groups={num_groups} must divide {num_channels} channels.")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = _checked(eps), affine
        self.weight = Parameter(np.ones(num_channels, dtype)) if affine else None
        self.bias = Parameter(np.zeros(num_channels, dtype)) if affine else None

    def forward(self, x: Array) -> Array:
        x, channels, groups = floating(x), self.num_channels, self.num_groups
        if x.shape[1:2] != (channels,):
            raise ValueError(
                f"GroupNorm takes shape (N, C, ...) with C = {channels}, not {x.shape}."
            )
        weight, bias = _affine(self, (channels,), x)
        grouped = widened(x).reshape(len(x), groups, channels // groups, math.prod(x.shape[2:]))
        out = group_norm(center(grouped, axes=(2, 3)), weight, bias, eps=self.eps)
        return _narrowed(out.reshape(x.shape), x, weight)


def _narrowed(out: Array, x: Array, weight: Array) -> Array:
    """Undo `widened`: float16 data in a float16 layer gives a float16 result."""
    return out.astype(np.float16) if x.dtype == weight.dtype == np.float16 else out


def _affine(
    layer: _BatchNorm | LayerNorm | GroupNorm, shape: Shape, x: Array
) -> tuple[Array, Array]:
    """The layer's weight and bias, or values that change nothing where it has none."""
    weight = np.ones(shape, x.dtype) if layer.weight is None else layer.weight
    return weight, np.zeros(shape, x.dtype) if layer.bias is None else layer.bias


def _checked(eps: float) -> float:
    if not eps >= 0:
        raise ValueError(f"eps must be 0 or more, not {eps}.")
    return float(eps)
