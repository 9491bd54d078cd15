"""Ops that slide a window over images of shape (batch, channels, height, width).

In an `einsum`, n is the image, g the group, c the channel and f the filter. y and x say where the
window stands, and i and j are a place in it. `dy` is a gradient at the result.
"""

import math
import operator
from typing import Any

import numpy as np

from ..core import Array, Shape, composed, op
from ..core.backward import sum_op
from .arguments import array, floating
from .indexing import pad
from .precision import wide_op
from .windows import (
    NO_PADDING,
    IntOrPair,
    Window,
    convolution_window,
    pair,
    pooling_window,
    require_images,
)


@composed
def conv2d(
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: IntOrPair = 1,
    padding: IntOrPair | str = 0,
    dilation: IntOrPair = 1,
    groups: int = 1,
) -> Array:
    """Slide each filter over the images, and at each position sum the products with the pixels.

    - `x`: (N, C, H, W), for N images of C channels.
    - `weight`: (F, C / groups, height, width), for F filters. As in PyTorch, they are not flipped.
    - `bias`: (F,), a number to add to each filter's results.
    - `stride`: the step from one position to the next.
    - `padding`: how many zeros to add on each side. "same" keeps the size, at stride 1.
    - `dilation`: the step between the pixels that a filter reads.
    - `groups`: split the channels and the filters into this many separate convolutions.

    Each step or padding is one number, or a pair for rows and columns. The result is
    (N, F, H', W'), with `H' = (H + 2 * padding - dilation * (height - 1) - 1) // stride + 1`, and
    W' alike.

    >>> image, edge = tg.Tensor([[[[0, 0, 5, 5], [0, 5, 5, 5]]]]), [[[[-1, 1]]]]
    >>> tg.conv2d(image, edge)[0, 0]
    Tensor([[0, 5, 0],
            [5, 0, 0]])
    """
    x, weight = array(x), array(weight)
    if weight.ndim != 4:
        raise ValueError(
            f"conv2d's weight has shape (filters, channels, height, width), not {weight.shape}."
        )
    window = convolution_window(weight.shape[2:], stride, padding, dilation)
    if x.ndim == 4:  # first, since misplaced channels also make the images look too small
        _require_channels(x.shape, weight.shape, groups)
    require_images(x.shape, window)
    if bias is not None and (bias := array(bias)).shape != weight.shape[:1]:
        raise ValueError(
            f"conv2d's bias has a number for each filter: shape {weight.shape[:1]}, "
            f"not {bias.shape}."
        )
    groups = operator.index(groups)
    if x.dtype.kind != "f" and np.can_cast(np.result_type(x.dtype, weight.dtype), np.int32):
        weight = weight.astype(np.int32)  # in uint8, 200 + 200 would be 144
    if bias is None:
        return conv2d_op(x, weight, window=window, groups=groups)
    return biased_conv2d(x, weight, bias, window=window, groups=groups)


@composed
def conv_transpose2d(
    x: Array,
    weight: Array,
    bias: Array,
    stride: IntOrPair,
    padding: IntOrPair,
    output_padding: IntOrPair,
    groups: int,
    dilation: IntOrPair,
) -> Array:
    """Stamp the filters on larger images, scaled by each pixel: the backward pass of `conv2d`."""
    x, extra = floating(x), pair(output_padding, "output_padding", least=0)
    window = convolution_window(weight.shape[2:], stride, pair(padding, "padding", 0), dilation)
    if x.ndim != 4 or x.shape[1] != len(weight) or 0 in x.shape[2:]:
        raise ValueError(
            f"ConvTranspose2d takes shape (N, C, H, W) with C = {len(weight)}, not {x.shape}."
        )
    if any(extra[i] >= max(window.stride[i], window.dilation[i]) for i in (0, 1)):
        raise ValueError(
            f"output_padding={output_padding} must be less than stride={stride} or "
            f"dilation={dilation}."
        )
    size = [
        (x.shape[2 + i] - 1) * window.stride[i] + window.span(i) - sum(window.padding[i]) + extra[i]
        for i in (0, 1)
    ]
    if min(size) < 1:
        raise ValueError(f"padding={padding} leaves no pixels of images of shape {x.shape}.")
    shape = (len(x), weight.shape[1] * groups, *size)
    if (positions := window.positions(shape)) != x.shape[2:]:  # output_padding made room for more
        x = pad(x, (*NO_PADDING, *[(0, positions[i] - x.shape[2 + i]) for i in (0, 1)]))
    out = conv2d_input(x, weight, window=window, groups=groups, shape=shape)
    return out if bias is None else out + bias.reshape(1, bias.size, 1, 1)


def _require_channels(images: Shape, weight: Shape, groups: int) -> None:
    if not isinstance(groups, int | np.integer) or groups < 1 or weight[0] % groups:
        raise ValueError(f"Cannot split the weight's {weight[0]} filters into {groups!r} groups.")
    channels = weight[1] * groups
    if images[1] != channels:
        split = f" in {groups} groups" if groups > 1 else ""
        hint = " If the channels come last, write x.transpose(0, 3, 1, 2)."
        raise ValueError(
            f"A weight of shape {weight}{split} takes images with {channels} "
            f"channel{'s' * (channels != 1)}, but those of shape {images} have {images[1]}."
            + (hint if images[3] == channels else "")
        )


def _grouped(x: Array, axis: int, groups: int) -> Array:
    """Split an axis into two: the group, and the place in the group."""
    return np.stack(np.split(x, groups, axis), axis)


def _ungrouped(x: Array, axis: int) -> Array:
    return np.concatenate(np.unstack(x, axis=axis), axis)


# `sum(dy * conv2d(x, weight))` is linear in each of dy, x and weight. Its three derivatives are
# `conv2d_op`, `conv2d_input` and `conv2d_weight`, so the rules of any one are the other two.


@wide_op
def conv2d_op(x: Array, weight: Array, *, window: Window, groups: int) -> Array:
    patches, filters = _grouped(window.patches(x), 1, groups), _grouped(weight, 0, groups)
    return _ungrouped(np.einsum("ngcyxij,gfcij->ngfyx", patches, filters), 1)


@wide_op
def biased_conv2d(x: Array, weight: Array, bias: Array, *, window: Window, groups: int) -> Array:
    # As one op and not two, a layer keeps only one array of its results in the graph.
    return conv2d_op(x, weight, window=window, groups=groups) + bias.reshape(1, len(bias), 1, 1)


biased_conv2d.name = biased_conv2d.label = "conv2d"  # to users, the two are one function
CONVOLUTIONS = conv2d_op, biased_conv2d


@biased_conv2d.gradient("bias")
def _(grad: Array, out: Array, x: Array, weight: Array, bias: Array, **options: Any) -> Array:
    return sum_op(grad, axis=(0, 2, 3), keepdims=False)


@conv2d_op.gradient("x")
@biased_conv2d.gradient("x")
def _(grad: Array, out: Array, x: Array, weight: Array, *bias: Array, **options: Any) -> Array:
    return conv2d_input(grad, weight, **options, shape=x.shape)


@conv2d_op.gradient("weight")
@biased_conv2d.gradient("weight")
def _(grad: Array, out: Array, x: Array, weight: Array, *bias: Array, **options: Any) -> Array:
    return conv2d_weight(x, grad, **options)


@wide_op
def conv2d_input(dy: Array, weight: Array, *, window: Window, groups: int, shape: Shape) -> Array:
    """Stamp each filter on blank images of this shape, scaled by `dy` at each position."""
    stamps = np.einsum("ngfyx,gfcij->ngcyxij", _grouped(dy, 1, groups), _grouped(weight, 0, groups))
    return window.add_up(_ungrouped(stamps, 1), shape)


@conv2d_input.gradient("dy")
def _(grad: Array, out: Array, dy: Array, weight: Array, *, shape: Shape, **options: Any) -> Array:
    return conv2d_op(grad, weight, **options)


@conv2d_input.gradient("weight")
def _(grad: Array, out: Array, dy: Array, weight: Array, *, shape: Shape, **options: Any) -> Array:
    return conv2d_weight(grad, dy, **options)


@op
def conv2d_weight(x: Array, dy: Array, *, window: Window, groups: int) -> Array:
    """For each filter, add up the patches of `x` that it saw, scaled by `dy` at each position."""
    patches = _grouped(window.patches(x), 1, groups)
    return _ungrouped(np.einsum("ngcyxij,ngfyx->gfcij", patches, _grouped(dy, 1, groups)), 0)


@conv2d_weight.gradient("x")
def _(grad: Array, out: Array, x: Array, dy: Array, *, window: Window, groups: int) -> Array:
    return conv2d_input(dy, grad, window=window, groups=groups, shape=x.shape)


@conv2d_weight.gradient("dy")
def _(grad: Array, out: Array, x: Array, dy: Array, *, window: Window, groups: int) -> Array:
    return conv2d_op(x, grad, window=window, groups=groups)


def max_pool2d(
    x: Array, kernel_size: IntOrPair, stride: IntOrPair | None = None, padding: IntOrPair = 0
) -> Array:
    """The largest pixel in each window of the images `x` (N, C, H, W), channel by channel.

    `kernel_size` is the window's size, `stride` its step (by default its size), and `padding` a
    border of at most half its size. Each is one number or a pair. The result's height and width are
    as in `conv2d`.

    A window's gradient goes to that pixel or, in a tie, to the first. Padding never wins.

    >>> tg.max_pool2d(tg.Tensor([[[[1, 2, 5, 0], [4, 3, 1, 1]]]]), 2)
    Tensor([[[[4, 5]]]])
    """
    x, window = array(x), pooling_window(kernel_size, stride, padding)
    require_images(x.shape, window)
    return max_pool2d_op(x, window=window)


@wide_op(kinked=True)
def max_pool2d_op(x: Array, *, window: Window) -> Array:
    return window.patches(x, fill=lowest(x.dtype)).max(axis=(4, 5))


def lowest(dtype: np.dtype[Any]) -> float:
    """The value that is larger than no other of its dtype."""
    return -np.inf if dtype.kind == "f" else False if dtype.kind == "b" else np.iinfo(dtype).min


@max_pool2d_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, window: Window) -> Array:
    return unpool(grad, winners(x, out, window=window), window=window, shape=x.shape)


@op(differentiable=False)
def winners(x: Array, maxima: Array, *, window: Window) -> Array:
    """The place in each window, counted row by row, of its first maximum or its first nan."""
    patches, is_pixel = window.patches(x), window.patches(np.ones(x.shape, bool))
    wins = is_pixel & ((patches == maxima[..., None, None]) | np.isnan(patches))
    count = math.prod(window.kernel)
    return wins.reshape(*maxima.shape, count).argmax(axis=-1).astype(np.min_scalar_type(count - 1))


def _is_at(places: Array, window: Window) -> Array:
    """A patch for each window that is True at the given place only."""
    return places[..., None, None] == np.arange(math.prod(window.kernel)).reshape(window.kernel)


@op(linear=True)
def unpool(dy: Array, places: Array, *, window: Window, shape: Shape) -> Array:
    """Add each element of `dy` to blank images of this shape, at the given place in its window."""
    return window.add_up(np.where(_is_at(places, window), dy[..., None, None], 0), shape)


@unpool.gradient("dy")
def _(grad: Array, out: Array, dy: Array, places: Array, *, window: Window, shape: Shape) -> Array:
    return pick(grad, places, window=window)


@op(linear=True)
def pick(x: Array, places: Array, *, window: Window) -> Array:
    """Take the pixel at the given place in each window."""
    return window.patches(x).sum(axis=(4, 5), where=_is_at(places, window), dtype=x.dtype)


@pick.gradient("x")
def _(grad: Array, out: Array, x: Array, places: Array, *, window: Window) -> Array:
    return unpool(grad, places, window=window, shape=x.shape)


def avg_pool2d(
    x: Array, kernel_size: IntOrPair, stride: IntOrPair | None = None, padding: IntOrPair = 0
) -> Array:
    """The mean of each window of the images `x` (N, C, H, W), channel by channel.

    `kernel_size`, `stride` and `padding` are as in `max_pool2d`, but padding counts as zeros.

    >>> tg.avg_pool2d(tg.Tensor([[[[1, 2, 5, 0], [4, 3, 1, 1]]]]), 2)
    Tensor([[[[2.5 , 1.75]]]])
    """
    x, window = floating(x), pooling_window(kernel_size, stride, padding)
    require_images(x.shape, window)
    return avg_pool2d_op(x, window=window)


@wide_op(linear=True)
def avg_pool2d_op(x: Array, *, window: Window) -> Array:
    return window.patches(x).mean(axis=(4, 5))


@avg_pool2d_op.gradient("x")
def _(grad: Array, out: Array, x: Array, *, window: Window) -> Array:
    return avg_unpool(grad, window=window, shape=x.shape)


@op(linear=True)
def avg_unpool(dy: Array, *, window: Window, shape: Shape) -> Array:
    """Share each element of `dy` equally among its window's pixels, on images of this shape."""
    return window.add_up(dy[..., None, None] / math.prod(window.kernel), shape)


@avg_unpool.gradient("dy")
def _(grad: Array, out: Array, dy: Array, *, window: Window, shape: Shape) -> Array:
    return avg_pool2d_op(grad, window=window)
