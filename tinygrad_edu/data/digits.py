"""A set of digits, and the values that it may hold."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIDE = 28
PIXELS = SIDE * SIDE
CLASSES = 10
ONLY_IMAGES = (
    "This reads only 28×28 images. Load other data with numpy.loadtxt, numpy.load or "
    "pandas.read_csv, and give the arrays to tg.Tensor."
)

# Says where the value at an index came from, for a message: "train.csv, row 7, column 3".
Place = Callable[..., str]


@dataclass(frozen=True, eq=False)
class Digits:
    """`images` (n, 28, 28), from 0 for paper to 255 for ink, and their `labels` (n,), if any.

    Labels run from 0 to 9. Where the classes have names, `classes[label]` is a label's name.
    Where each image had a file of its own, `files` has their paths.
    """

    images: NDArray[np.uint8]
    labels: NDArray[np.int64] | None
    classes: tuple[str, ...] | None = None
    files: tuple[Path, ...] | None = None


@dataclass(frozen=True, eq=False)
class LabelledDigits(Digits):
    """`Digits` that are sure to have `labels`, with the same `images`, `classes` and `files`."""

    labels: NDArray[np.int64]


def full_ink(values: NDArray[Any]) -> int | None:
    """The top of the pixels' scale, 1 or 255, or None if all are 0.

    Most of the ink decides, so that one stray value is reported and does not change the scale.
    """
    inked = np.count_nonzero(values)
    if inked == 0:
        return None
    return 255 if np.count_nonzero(values > 1.001) > inked / 2 else 1


def as_pixels(values: NDArray[Any], top: int | None, place: Place) -> NDArray[np.uint8]:
    """Pixels on a scale from 0 to `top`, as bytes."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = values * np.float32(255 if top == 1 else 1)
        rounded = np.rint(scaled)
        good = (rounded >= 0) & (rounded <= 255)
        if top != 1:
            good &= abs(scaled - rounded) < 0.01
    scale = "between 0 and 1" if top == 1 else "a whole number from 0 to 255"
    _refuse(values, good, place, f"the pixel {{:g}} is not {scale}, as the others are")
    pixels: NDArray[np.uint8] = rounded.astype(np.uint8)
    return pixels


def as_labels(values: NDArray[Any], place: Place) -> NDArray[np.int64]:
    """Labels from 0 to 9, as integers."""
    good = np.isin(values, np.arange(CLASSES))
    _refuse(values, good, place, "the label {:g} is not a digit from 0 to 9")
    return values.astype(np.int64)


def _refuse(values: NDArray[Any], good: NDArray[np.bool_], place: Place, cause: str) -> None:
    if not good.all():
        index = np.unravel_index(good.argmin(), good.shape)
        raise ValueError(f"{place(*index)}: {cause.format(values[index])}.")
