"""Layers for batches of images, of shape (examples, channels, height, width)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..core import Array, Shape
from ..ops.arguments import array, floating, integers
from ..ops.images import conv_transpose2d
from ..ops.windows import IntOrPair, pair
from .module import Module
from .parameter import require_sizes, weight_and_bias


class _Convolution(Module):
    def _start(self, ins: int, outs: int, kernel: Shape, groups: int) -> None:
        require_sizes(in_channels=ins, out_channels=outs, groups=groups)
        if ins % groups or outs % groups:
            raise ValueError(f"groups={groups} must divide both {ins} and {outs} channels.")
        self.in_channels, self.out_channels = ins, outs
        self.kernel_size, self.groups = kernel, groups

    def _show_what_is_unusual(self) -> None:
        usual = {"stride": 1, "padding": 0, "output_padding": 0, "dilation": 1, "groups": 1}
        changed = [name for name, value in usual.items() if getattr(self, name, value) != value]
        self.shown = ("in_channels", "out_channels", "kernel_size", *changed, "bias")


class Conv2d(_Convolution):
    """`tg.conv2d` with learned kernels: `x` (N, in_channels, H, W) to (N, out_channels, H', W').

    - `in_channels`, `out_channels`: the channels of an image, and of its result.
    - `kernel_size`: a kernel's height and width, as one number or a pair.
    - `stride`, `padding`, `dilation`, `groups`: as in `tg.conv2d`, which also gives H' and W'.
    - `bias`, `dtype`: as in `Linear`.

    Its `weight` is (out_channels, in_channels / groups, height, width).

    >>> tg.nn.Conv2d(3, 8, kernel_size=5)(np.ones((2, 3, 28, 28))).shape
    (2, 8, 24, 24)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrPair,
        stride: IntOrPair = 1,
        padding: IntOrPair | str = 0,
        dilation: IntOrPair = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self._start(in_channels, out_channels, pair(kernel_size, "kernel_size"), groups)
        self.stride, self.padding, self.dilation = stride, padding, dilation
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        self.weight, self.bias = weight_and_bias(shape, bias, dtype)
        self._show_what_is_unusual()

    def forward(self, x: Array) -> Array:
        return ops.conv2d(
            x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
        )


class Conv1d(_Convolution):
    """`Conv2d` for sequences: `x` (N, in_channels, L) to (N, out_channels, L').

    `in_channels`, `out_channels`, `groups`, `bias` and `dtype` are as there. So are `kernel_size`,
    `stride`, `padding` and `dilation`, but each is one number.

    >>> tg.nn.Conv1d(3, 8, kernel_size=5)(np.ones((2, 3, 28))).shape
    (2, 8, 24)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: int | str = 0,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self._start(in_channels, out_channels, (_single(kernel_size, "kernel_size"),), groups)
        self.stride, self.dilation = _single(stride, "stride"), _single(dilation, "dilation")
        self.padding = padding if isinstance(padding, str) else _single(padding, "padding", 0)
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        self.weight, self.bias = weight_and_bias(shape, bias, dtype)
        self._show_what_is_unusual()

    def forward(self, x: Array) -> Array:
        x = array(x)
        if x.ndim != 3 or x.shape[1] != self.in_channels:
            raise ValueError(
                f"Conv1d takes shape (N, C, L) with C = {self.in_channels}, not {x.shape}."
                + " Write x.swapaxes(1, 2)." * (x.shape[2:] == (self.in_channels,))
            )
        padding = self.padding if isinstance(self.padding, str) else (0, self.padding)
        x, weight = (each.reshape(*each.shape[:2], 1, each.shape[2]) for each in (x, self.weight))
        out = ops.conv2d(
            x, weight, self.bias, (1, self.stride), padding, (1, self.dilation), self.groups
        )
        return out.reshape(*out.shape[:2], out.shape[3])


def _single(value: object, name: str, least: int = 1) -> int:
    """Read one number, which may stand alone in a tuple."""
    numbers = integers(value, name)
    if len(numbers) != 1 or numbers[0] < least:
        raise ValueError(f"{name} of Conv1d is one number, {least} or more, not {value}.")
    return numbers[0]


class ConvTranspose2d(_Convolution):
    """Enlarge images `x` (N, in_channels, H, W): each pixel stamps learned kernels on the result.

    It undoes the change of shape of a `Conv2d` with the same settings.

    - `in_channels`, `out_channels`, `kernel_size`, `groups`, `bias`, `dilation`, `dtype`: as there.
    - `stride`: the step in the result from one stamp to the next.
    - `padding`: how many rows and columns to cut from each side of the result.
    - `output_padding`: how many to add at the end, as with a stride several sizes shrink to one.

    Its `weight` is (in_channels, out_channels / groups, height, width). The result is
    (N, out_channels, H', W'), with W' like
    `H' = (H - 1) * stride - 2 * padding + dilation * (height - 1) + output_padding + 1`.

    >>> tg.nn.ConvTranspose2d(8, 3, 4, stride=2, padding=1)(np.ones((2, 8, 7, 7))).shape
    (2, 3, 14, 14)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: IntOrPair,
        stride: IntOrPair = 1,
        padding: IntOrPair = 0,
        output_padding: IntOrPair = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: IntOrPair = 1,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self._start(in_channels, out_channels, pair(kernel_size, "kernel_size"), groups)
        self.stride, self.padding, self.dilation = stride, padding, dilation
        self.output_padding = output_padding
        shape = (in_channels, out_channels // groups, *self.kernel_size)
        self.weight, self.bias = weight_and_bias(shape, bias, dtype, out_channels)
        self._show_what_is_unusual()

    def forward(self, x: Array) -> Array:
        settings = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return conv_transpose2d(x, self.weight, self.bias, *settings)


class _Pool2d(Module):
    def __init__(
        self, kernel_size: IntOrPair, stride: IntOrPair | None = None, padding: IntOrPair = 0
    ) -> None:
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride


class MaxPool2d(_Pool2d):
    """`tg.max_pool2d(x, kernel_size, stride, padding)` as a layer, for images (N, C, H, W).

    >>> tg.nn.MaxPool2d(2)(tg.Tensor([[[[1.0, 2.0], [4.0, 3.0]]]]))
    Tensor([[[[4.]]]])
    """

    def forward(self, x: Array) -> Array:
        return ops.max_pool2d(x, self.kernel_size, self.stride, self.padding)


class AvgPool2d(_Pool2d):
    """`tg.avg_pool2d(x, kernel_size, stride, padding)` as a layer, for images (N, C, H, W)."""

    def forward(self, x: Array) -> Array:
        return ops.avg_pool2d(x, self.kernel_size, self.stride, self.padding)


class AdaptiveAvgPool2d(Module):
    """Average images `x` (N, C, H, W) of any size to the height and width `output_size`.

    That is one number, or a pair in which `None` keeps a size.

    >>> tg.nn.AdaptiveAvgPool2d(1)(tg.Tensor([[[[1.0, 2.0], [4.0, 3.0]]]]))
    Tensor([[[[2.5]]]])
    """

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        self.output_size = output_size

    def forward(self, x: Array) -> Array:
        x, size = floating(x), self.output_size
        if x.ndim != 4:
            raise ValueError(f"AdaptiveAvgPool2d takes shape (N, C, H, W), not {x.shape}.")
        if isinstance(size, Sequence):
            size = [x.shape[axis] if n is None else n for axis, n in enumerate(size, -2)]
        size = pair(size, "output_size")
        if size == (1, 1):
            return x.mean((2, 3), keepdims=True)
        return ops.interpolate(x, size, mode="area")


class Upsample(Module):
    """`tg.interpolate(x, size, scale_factor, mode, align_corners)` as a layer.

    >>> tg.nn.Upsample(scale_factor=2)(np.ones((2, 3, 7, 7))).shape
    (2, 3, 14, 14)
    """

    def __init__(
        self,
        size: IntOrPair | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        self.size, self.scale_factor = size, scale_factor
        self.mode, self.align_corners = mode, align_corners

    def forward(self, x: Array) -> Array:
        return ops.interpolate(x, self.size, self.scale_factor, self.mode, self.align_corners)
