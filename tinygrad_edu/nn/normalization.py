"""Layers that give their input mean 0 and variance 1, then a learned scale and shift."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Shape, constant_op, no_grad
from ..ops.arguments import count_along, floating
from ..ops.normalizing import center, mean_square, rescale
from ..tensor import Tensor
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
            self.running_mean, self.running_var = Tensor(zeros), Tensor(ones)
            self.num_batches_tracked = Tensor(0)

    def forward(self, x: Array) -> Array:
        x, name = floating(x), type(self).__name__
        if x.ndim not in self.ranks or x.shape[1] != self.num_features:
            raise ValueError(
                f"{name} takes shape {self.layout} with C = {self.num_features}, not {x.shape}."
            )
        axes, per_channel = (0, *range(2, x.ndim)), (-1, *[1] * (x.ndim - 2))
        if self.training or not self.track_running_stats:
            if count_along(axes, x.shape) < 2:
                raise ValueError(
                    f"{name} needs more than one value per channel to train, but got shape "
                    f"{x.shape}. Use a larger batch or, to predict, call model.eval() first."
                )
            centered = center(x, axes=axes)
            variance = mean_square(centered, axes=axes)
            if self.track_running_stats:
                self._track(x, variance, axes)
        else:
            centered = x - self.running_mean.reshape(per_channel)
            variance = self.running_var.reshape(per_channel)
        scale = (variance + self.eps) ** -0.5
        if self.weight is None or self.bias is None:
            return rescale(centered, scale)
        scale = scale * self.weight.reshape(per_channel)
        return rescale(centered, scale, self.bias.reshape(per_channel))

    def _track(self, x: Array, variance: Array, axes: Shape) -> None:
        """Move the running statistics, which `eval` mode uses, towards those of this batch."""
        count = count_along(axes, x.shape)
        with no_grad():
            self.num_batches_tracked += 1
            share = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
            unbiased = variance * (count / (count - 1))
            for running, new in (self.running_mean, x.mean(axes)), (self.running_var, unbiased):
                running.change_unrecorded(_blend(running, new, share).node)


@constant_op
def _blend(old: Array, new: Array, share: Array) -> Array:
    return ((1 - share) * old + share * new.reshape(old.shape)).astype(old.dtype)


class BatchNorm1d(_BatchNorm):
    """Normalise each feature over the batch. After `eval()`, use what training has seen.

    >>> tg.nn.BatchNorm1d(1, eps=0)(np.array([[10.0], [30.0]])).tolist()
    [[-1.0], [1.0]]
    """

    ranks, layout = (2, 3), "(N, C) or (N, C, L)"


class BatchNorm2d(_BatchNorm):
    """Normalise each channel over the batch and the pixels."""

    ranks, layout = (4,), "(N, C, H, W)"


class LayerNorm(Module):
    """Normalise each example on its own, over its last axes.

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
        centered = center(x, axes=axes)
        normal = rescale(centered, (mean_square(centered, axes=axes) + self.eps) ** -0.5)
        learned = [each for each in (self.weight, self.bias) if each is not None]
        return rescale(normal, *learned) if learned else normal


def _checked(eps: float) -> float:
    if not eps >= 0:
        raise ValueError(f"eps must be 0 or more, not {eps}.")
    return float(eps)
