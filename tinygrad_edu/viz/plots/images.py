"""Sheets of images: digits, and what a convolutional layer looks for and finds in them."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core import Array, value_of
from ...inspection import largest
from ..colours import SIGNED
from .style import GREY, INK, ORANGE, Figure, label_axes, new_figure, shades

MAX_DIGITS, MAX_TILES = 200, 4096


def digit_sheet(
    images: ArrayLike,
    predictions: ArrayLike,
    labels: ArrayLike,
    title: str = "Digits and their predictions",
) -> Figure:
    """Up to 200 `images` (n, height, width), each over its class in `predictions` (n,).

    Those that differ from `labels` (n,) are in orange. `title` is the heading.

    >>> figure = digit_sheet(np.zeros((2, 28, 28)), predictions=[7, 2], labels=[7, 3])
    >>> [axes.get_xlabel() for axes in figure.axes]
    ['7', '2 (true 3)']
    """
    images, predictions, labels = np.asarray(images), np.asarray(predictions), np.asarray(labels)
    if images.ndim != 3 or not predictions.shape == labels.shape == images.shape[:1]:
        raise ValueError(
            "digit_sheet needs images (n, height, width), predictions (n,) and labels (n,), "
            f"but got {images.shape}, {predictions.shape} and {labels.shape}."
        )
    if not 1 <= len(images) <= MAX_DIGITS:
        raise ValueError(f"A sheet holds 1 to {MAX_DIGITS} images, but got {len(images):,}.")

    rows = math.ceil(len(images) / 10)
    height = 1.1 * rows + 0.55
    figure = new_figure(9, height, layout="none")
    grid = figure.add_gridspec(
        rows, 10, left=0.02, right=0.98, top=1 - 0.55 / height, bottom=0.35 / height, hspace=0.45
    )
    for index, (predicted, label) in enumerate(zip(predictions, labels, strict=True)):
        right = predicted == label
        axes = figure.add_subplot(grid[index], xticks=[], yticks=[])
        axes.imshow(images[index], cmap="Greys" if right else "Oranges")
        axes.spines[:].set_color(GREY if right else ORANGE)
        caption = f"{predicted}" if right else f"{predicted} (true {label})"
        axes.set_xlabel(caption, color=INK if right else ORANGE, parse_math=False)
    top = 1 - 0.15 / height
    figure.suptitle(title, x=0.02, y=top, ha="left", color=INK, weight="bold", parse_math=False)
    return figure


def filters(weight: Array, title: str = "Filters") -> Figure:
    """A convolution's `weight` (out, in, height, width), or a stack (n, height, width) of filters.

    With several input channels, each filter is a row with a tile for each channel. `title` is the
    heading.

    >>> filters(tg.nn.Conv2d(1, 8, 3).weight).axes[0].get_xlabel()
    '8 filters of 3 × 3'
    """
    values = np.asarray(value_of(weight), dtype=float)
    if values.ndim not in (3, 4) or not values.size:
        raise ValueError(
            f"filters needs a weight (out, in, height, width) or (n, height, width), not shape "
            f"{values.shape}. For a dense layer on images, pass W.reshape(-1, height, width)."
        )
    channels, (height, width) = values.shape[1] if values.ndim == 4 else 1, values.shape[-2:]
    caption = f"{len(values)} filter{'s' * (len(values) > 1)} of {height} × {width}"
    tiles = values.reshape(-1, height, width)
    if channels == 1:
        return _sheet(tiles, title, caption, "weight")
    return _sheet(tiles, title, f"{caption}: a row each, by input channel", "weight", channels)


def feature_maps(maps: Array, title: str = "Feature maps") -> Figure:
    """The `maps` that a layer gives for one image, under the heading `title`.

    They are (channels, height, width), or a batch of one such.

    >>> maps = tg.nn.Conv2d(1, 4, 3)(np.ones((1, 1, 8, 8)))
    >>> feature_maps(maps).axes[0].get_xlabel()
    '4 channels of 6 × 6'
    """
    values = np.asarray(value_of(maps), dtype=float)
    if values.ndim < 3 or values.shape[:-3] not in ((), (1,)) or not values.size:
        raise ValueError(
            f"feature_maps shows one image's (channels, height, width), not shape {values.shape}. "
            "From a batch, pick one: maps[0]."
        )
    count, height, width = values.shape[-3:]
    caption = f"{count} channel{'s' * (count > 1)} of {height} × {width}"
    return _sheet(values.reshape(count, height, width), title, caption, "activation")


def _sheet(tiles: NDArray[Any], title: str, caption: str, unit: str, columns: int = 0) -> Figure:
    """Tiles in reading order, on one scale: purple below zero, teal above, and black for nan."""
    count, height, width = tiles.shape
    if count > MAX_TILES:
        raise ValueError(f"A sheet holds {MAX_TILES:,} tiles, not {count:,}. Pass a slice.")
    least = min(count, math.ceil(math.sqrt(1.5 * count)))
    columns = columns or min(range(least, 2 * least), key=lambda n: -count % n)  # fewest blanks
    rows = math.ceil(count / columns)
    gap = 1 + max(height, width) // 14
    # One image with gaps is far quicker to draw than a pair of axes for each tile.
    mosaic = np.zeros((rows * (height + gap) - gap, columns * (width + gap) - gap))
    corners = [(i // columns * (height + gap), i % columns * (width + gap)) for i in range(count)]
    for (top, left), tile in zip(corners, tiles, strict=True):
        mosaic[top : top + height, left : left + width] = tile

    inches = min(8 / max(mosaic.shape), 1.6 / max(height, width))
    figure = new_figure(
        max(inches * mosaic.shape[1], 3.6) + 1.4, max(inches * len(mosaic), 1) + 0.9
    )
    axes = figure.add_subplot(xticks=[], yticks=[])
    reach = largest(tiles[np.isfinite(tiles)]) or 1
    colours = shades(*SIGNED)
    image = axes.imshow(mosaic, cmap=colours, vmin=-reach, vmax=reach, interpolation="nearest")
    outline = np.array([(0, 0), (width, 0), (width, height), (0, height), (0, 0), (np.nan,) * 2])
    frames = (np.fliplr(corners)[:, None] + outline - 0.5).reshape(-1, 2)
    axes.plot(*frames.T, color=GREY, linewidth=0.7, clip_on=False)
    figure.colorbar(image, label=unit, aspect=20)
    label_axes(axes, title, caption, "")
    axes.spines[:].set_visible(False)
    return figure
