"""Where a window stands as it slides over images, and how the user's arguments describe it."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core import Array, Shape

Pair: TypeAlias = tuple[int, int]
IntOrPair: TypeAlias = int | Sequence[int]
Index: TypeAlias = tuple[slice, ...]
NO_PADDING = ((0, 0), (0, 0))


class Window(NamedTuple):
    """Each field has an entry for the height, then one for the width.

    >>> Window((3, 3), (2, 1), ((1, 1), (0, 0)), (1, 1)).positions((64, 3, 28, 28))
    (14, 26)
    """

    kernel: Pair
    stride: Pair
    padding: tuple[Pair, Pair]  # (top, bottom), (left, right)
    dilation: Pair

    def span(self, axis: int) -> int:
        """How many rows (axis 0) or columns (axis 1) the window covers, with its gaps."""
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def padded(self, shape: Shape) -> Pair:
        """The height and width of images of this shape, with their padding."""
        return shape[2] + sum(self.padding[0]), shape[3] + sum(self.padding[1])

    def positions(self, shape: Shape) -> Pair:
        """How often the window fits down and across: the height and width of the result."""
        (height, width), (down, across) = self.padded(shape), self.stride
        return (height - self.span(0)) // down + 1, (width - self.span(1)) // across + 1

    def lines(self, axis: int, shape: Shape) -> list[tuple[Index, Index]]:
        """For each row (axis 0) or column of the window, two indices: `(windows, pixels)`.

        `result[windows]` are those whose row is not on padding, and it reads `images[pixels]`.
        """
        size, count, stride = shape[2 + axis], self.positions(shape)[axis], self.stride[axis]
        earlier_axes, lines = (slice(None),) * (2 + axis), []
        for line in range(self.kernel[axis]):
            offset = line * self.dilation[axis] - self.padding[axis][0]  # in the first window
            first = max(0, math.ceil(-offset / stride))
            end = max(first, min(count, math.ceil((size - offset) / stride)))
            pixels = slice(offset + first * stride, offset + end * stride, stride)
            lines.append(((*earlier_axes, slice(first, end)), (*earlier_axes, pixels)))
        return lines

    def patches(self, x: Array, fill: float = 0) -> Array:
        """All that it sees: (batch, channel, row, column, row in window, column in window)."""
        padded = np.pad(x, (*NO_PADDING, *self.padding), constant_values=fill)
        everywhere = sliding_window_view(padded, (self.span(0), self.span(1)), axis=(2, 3))
        return everywhere[:, :, *[slice(None, None, step) for step in self.stride + self.dilation]]

    def add_up(self, patches: Array, shape: Shape) -> Array:
        """The reverse: add each patch, where it lies, to blank images of this shape."""
        pixels = np.arange(math.prod(shape)).reshape(shape)
        totals = np.zeros(pixels.size + 1, patches.dtype)  # the last takes what falls on padding
        np.add.at(totals, self.patches(pixels, fill=-1), patches)
        return totals[:-1].reshape(shape)


def pair(value: IntOrPair, name: str, least: int = 1) -> Pair:
    """Read one number for both height and width, or one for each."""
    if type(value) is int and value >= least:
        return value, value
    try:
        height, width = value if hasattr(value, "__iter__") else (value, value)
        height, width = operator.index(height), operator.index(width)
    except (TypeError, ValueError):
        raise TypeError(
            f"{name} is a whole number or a pair (height, width) of them, not {value!r}."
        ) from None
    if height < least or width < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return height, width


def convolution_window(
    kernel_size: IntOrPair, stride: IntOrPair, padding: IntOrPair | str, dilation: IntOrPair
) -> Window:
    """Read the arguments of `conv2d`."""
    kernel, steps = pair(kernel_size, "The kernel's size"), pair(stride, "stride")
    gaps = pair(dilation, "dilation")
    if not isinstance(padding, str):
        rows, columns = pair(padding, "padding", least=0)
        return Window(kernel, steps, ((rows, rows), (columns, columns)), gaps)
    window = Window(kernel, steps, NO_PADDING, gaps)
    if padding == "valid":
        return window
    if padding != "same":
        raise ValueError(f'padding is a number, a pair, "same" or "valid", not {padding!r}.')
    if steps != (1, 1):
        raise ValueError(f'padding="same" keeps the size only with stride 1, not {stride}.')
    # An even span leaves one row or column over, which goes at the end.
    rows, columns = window.span(0), window.span(1)
    return window._replace(
        padding=(((rows - 1) // 2, rows // 2), ((columns - 1) // 2, columns // 2))
    )


def pooling_window(kernel_size: IntOrPair, stride: IntOrPair | None, padding: IntOrPair) -> Window:
    """Read the arguments of `max_pool2d` and `avg_pool2d`."""
    kernel, (rows, columns) = pair(kernel_size, "kernel_size"), pair(padding, "padding", least=0)
    if 2 * rows > kernel[0] or 2 * columns > kernel[1]:
        raise ValueError(f"padding {padding} is more than half of kernel_size {kernel_size}.")
    steps = kernel if stride is None else pair(stride, "stride")
    return Window(kernel, steps, ((rows, rows), (columns, columns)), (1, 1))


@functools.lru_cache(maxsize=256)  # a layer asks the same on every step
def require_images(shape: Shape, window: Window) -> None:
    """Refuse what is not a batch of images that the window fits in."""
    if len(shape) != 4:
        hints = {
            2: " For one grey image, write x[None, None].",
            3: " For grey images, write x[:, None]; for one image with channels, x[None].",
        }
        raise ValueError(
            f"Images have shape (batch, channels, height, width), not {shape}."
            + hints.get(len(shape), "")
        )
    if 0 in shape[2:]:
        raise ValueError(f"Images of shape {shape} have no pixels.")
    if min(window.positions(shape)) < 1:
        span, padded = (window.span(0), window.span(1)), window.padded(shape)
        dilated = f" ({span[0]}x{span[1]} with dilation)" if span != window.kernel else ""
        with_padding = f" ({padded[0]}x{padded[1]} with padding)" if padded != shape[2:] else ""
        raise ValueError(
            f"The {window.kernel[0]}x{window.kernel[1]} kernel{dilated} is larger than the "
            f"{shape[2]}x{shape[3]} images{with_padding}. "
            f"Their shape {shape} is read as (batch, channels, height, width)."
        )
