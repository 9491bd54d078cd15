"""Plots of what a classifier gets right and wrong."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core import Array, no_grad, value_of
from .style import BLUE, INK, ORANGE, Figure, label_axes, new_figure, shades

MAX_CLASSES, MAX_COUNTED = 1000, 20
ROUNDING = 1e-6  # how far a probability may stray from 0 to 1


def decision_boundary(
    predict: Callable[[NDArray[np.float64]], Any],
    X: ArrayLike,
    y: ArrayLike,
    title: str = "Decision boundary",
) -> Figure:
    """The points `X` (n, 2) in the colours of their classes `y` (n,), over a classifier's opinion.

    The classes are 0 and 1. `predict` takes points in rows and returns the probability of class 1
    for each. `title` is the heading.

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
            f"but gave shape {probability.shape} for {x1.size} points. "
            "Two scores for each point become one with tg.softmax(scores, axis=1)[:, 1]."
        )
    if (strays := probability[abs(probability - 0.5) > 0.5 + ROUNDING]).size:
        raise ValueError(
            f"predict must return probabilities, from 0 to 1, but gave {strays[0]:.3g}. "
            "A score becomes a probability with tg.sigmoid(score)."
        )
    probability = probability.reshape(x1.shape)

    figure = new_figure(6.6, 5.8)
    axes = figure.add_subplot()
    colours = shades("#9cc3e6", "#fbfbf9", "#fbc08d")
    field = axes.pcolormesh(x1, x2, probability, cmap=colours, vmin=0, vmax=1, rasterized=True)
    axes.contour(x1, x2, probability, levels=[0.5], colors=INK, linewidths=1)
    for label, colour, marker in ((0, BLUE, "o"), (1, ORANGE, "D")):
        x, height = points[classes == label].T
        axes.scatter(x, height, 22, colour, marker=marker, ec="w", lw=0.5, label=f"class {label}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.colorbar(field, label="predicted probability of class 1", shrink=0.8)
    label_axes(axes, title, "x₁", "x₂")
    return figure


def confusion_matrix(
    predictions: Array,
    labels: Array,
    classes: Sequence[str] | None = None,
    title: str = "Confusion matrix",
) -> Figure:
    """How often each true class, a row, was given each prediction, a column.

    `predictions` and `labels` are (n,), whole numbers from 0, and `classes` has their names.
    Mistakes are in orange, on a scale of their own, as there are usually far fewer of them. `title`
    is the heading.

    >>> figure = confusion_matrix([0, 1, 1], labels=[0, 1, 0], classes=["cat", "dog"])
    >>> figure.axes[0].get_title(loc="left")
    'Confusion matrix: 2 of 3 right'
    """
    predicted, true = (np.atleast_1d(np.squeeze(value_of(each))) for each in (predictions, labels))
    if predicted.ndim != 1 or predicted.shape != true.shape or not true.size:
        raise ValueError(
            f"Give one prediction and one label for each example, not shapes {predicted.shape} "
            f"and {true.shape}. Scores and one-hot labels become classes with .argmax(axis)."
        )
    limit = MAX_CLASSES if classes is None else min(len(classes), MAX_CLASSES)
    pairs = np.stack([true, predicted])
    if (strays := pairs[~np.isin(pairs, np.arange(limit))]).size:
        raise ValueError(
            f"A class is a whole number from 0 to {limit - 1}, not {strays[0].item()!r}. "
            "A probability p becomes a class with p > 0.5."
        )
    n = int(pairs.max()) + 1 if classes is None else limit
    counts = np.zeros((n, n), int)
    np.add.at(counts, tuple(pairs.astype(int)), 1)

    side = min(3.2 + 0.3 * n, 9)
    figure = new_figure(side + 0.4, side)
    axes = figure.add_subplot()
    diagonal = np.eye(n, dtype=bool)
    most = np.where(diagonal, counts[diagonal].max(), counts[~diagonal].max(initial=0))
    strength = counts / np.maximum(most, 1)
    colours = shades("#f5a15f", "white", BLUE)
    axes.imshow(np.where(diagonal, strength, -strength), cmap=colours, vmin=-1, vmax=1)
    if n <= MAX_COUNTED:
        for row, column in np.argwhere(counts):
            colour = "white" if row == column and strength[row, column] > 0.6 else INK
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    ticks = range(0, n, math.ceil(n / MAX_COUNTED))
    names = [str(i if classes is None else classes[i]) for i in ticks]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if max(map(len, names)) > 3 else {}
    axes.set_xticks(ticks, names, parse_math=False, **slant)
    axes.set_yticks(ticks, names, parse_math=False)
    label_axes(axes, f"{title}: {counts.trace():,} of {true.size:,} right", "predicted", "true")
    return figure
