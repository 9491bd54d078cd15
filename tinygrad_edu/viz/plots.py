"""Plots of training and its results. They need matplotlib, from the `demo` extra.

Each function returns a figure: keep it with `figure.savefig(path)`. None of them uses pyplot, so
none opens a window or changes a global setting.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tinygrad_edu.core import no_grad
from tinygrad_edu.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Blue and orange stay distinct for colour-blind readers.
BLUE, ORANGE, INK, GREY = "#2166ac", "#d95f0e", "#1f2933", "#c3cad2"
MAX_DIGITS = 200


def loss_curves(losses: Mapping[str, Sequence[float]]) -> Figure:
    """The loss at each step of training, in one panel for each named run.

    >>> figure = loss_curves({"rate 0.1": [0.9, 0.7, 0.6], "rate 1.0": [0.9, 0.4, 0.2]})
    >>> len(figure.axes)
    2
    """
    if not losses or any(len(curve) == 0 for curve in losses.values()):
        raise ValueError("loss_curves needs at least one run, and a loss in each run.")
    columns = min(len(losses), 3)
    rows = math.ceil(len(losses) / columns)
    figure = _figure(5 * columns, 3.6 * rows)
    for position, (name, curve) in enumerate(losses.items(), start=1):
        axes = figure.add_subplot(rows, columns, position)
        values = np.asarray(curve, dtype=float)
        last = (len(values) - 1, values[-1])
        axes.plot(values, color=BLUE, linewidth=1.6)
        axes.plot(*last, "o", color=BLUE, markersize=5)
        axes.annotate(
            f"{values[-1]:.3g}", last, (0, 9), textcoords="offset points", ha="center", color=BLUE
        )
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        axes.grid(axis="y", color=GREY, alpha=0.5, linewidth=0.6)
        _label(axes, name, "step", "loss")
    return figure


def decision_boundary(
    predict: Callable[[NDArray[np.float64]], Any],
    X: ArrayLike,
    y: ArrayLike,
    title: str = "Decision boundary",
) -> Figure:
    """The points `X` (n, 2) in the colours of their classes `y`, over a classifier's opinion.

    `predict` takes points in rows and returns the probability of class 1 for each.

    >>> figure = decision_boundary(lambda points: points[:, 0] > 0, [[-1, 0], [1, 1]], [0, 1])
    >>> figure.axes[0].get_title(loc="left")
    'Decision boundary'
    """
    points, classes = np.asarray(X, dtype=float), np.ravel(y)
    if points.shape != (len(classes), 2):
        raise ValueError(
            f"X has shape {points.shape}, but {len(classes)} classes in y need one point per row: "
            f"({len(classes)}, 2). If your examples are in columns, pass X.T."
        )
    if not np.isin(classes, (0, 1)).all():
        raise ValueError(f"y must hold the classes 0 and 1, but it holds {np.unique(classes)}.")

    margin = 0.08 * (np.ptp(points, axis=0).max() or 1)
    ticks = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, 300)
    x1, x2 = np.meshgrid(*ticks.T)
    with no_grad():
        probability = np.asarray(predict(np.column_stack([x1.ravel(), x2.ravel()])), dtype=float)
    if probability.size != x1.size:
        raise ValueError(
            f"predict must return one probability per point, "
            f"but gave shape {probability.shape} for {x1.size} points."
        )
    probability = probability.reshape(x1.shape)

    figure = _figure(6.6, 5.8)
    axes = figure.add_subplot()
    shades = require("matplotlib.colors", extra="demo").LinearSegmentedColormap.from_list(
        "classes", ["#9cc3e6", "#fbfbf9", "#fbc08d"]
    )
    field = axes.pcolormesh(x1, x2, probability, cmap=shades, vmin=0, vmax=1, rasterized=True)
    axes.contour(x1, x2, probability, levels=[0.5], colors=INK, linewidths=1)
    for label, colour, marker in ((0, BLUE, "o"), (1, ORANGE, "D")):
        x, height = points[classes == label].T
        axes.scatter(x, height, 22, colour, marker=marker, ec="w", lw=0.5, label=f"class {label}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.colorbar(field, label="predicted probability of class 1", shrink=0.8)
    _label(axes, title, "x₁", "x₂")
    return figure


def digit_sheet(
    images: ArrayLike,
    predictions: ArrayLike,
    labels: ArrayLike,
    title: str = "Digits and their predictions",
) -> Figure:
    """Up to 200 images (n, height, width), each over its prediction. Mistakes are in orange.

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
    figure = _figure(9, height, layout="none")
    grid = figure.add_gridspec(
        rows, 10, left=0.02, right=0.98, top=1 - 0.55 / height, bottom=0.35 / height, hspace=0.45
    )
    for index, (image, predicted, label) in enumerate(
        zip(images, predictions, labels, strict=True)
    ):
        right = predicted == label
        axes = figure.add_subplot(grid[index], xticks=[], yticks=[])
        axes.imshow(image, cmap="Greys" if right else "Oranges")
        axes.spines[:].set_color(GREY if right else ORANGE)
        caption = f"{predicted}" if right else f"{predicted} (true {label})"
        axes.set_xlabel(caption, color=INK if right else ORANGE, parse_math=False)
    figure.suptitle(
        title, x=0.02, y=1 - 0.15 / height, ha="left", color=INK, weight="bold", parse_math=False
    )
    return figure


def _figure(width: float, height: float, layout: str = "constrained") -> Figure:
    figure: Figure = require("matplotlib.figure", extra="demo").Figure(
        figsize=(width, height), dpi=140, layout=layout
    )
    return figure


def _label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, loc="left", color=INK, weight="bold", parse_math=False)
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK)
