"""Making a photo of a digit look like MNIST's, which is all that a network trained on it knows.

MNIST's digits are light on black, fit a box of 20×20, and have their centre of mass in the middle.
"""

import numpy as np
from numpy.typing import NDArray

from tinygrad_edu.data.digits import SIDE
from tinygrad_edu.extras import require

BOX = 20
STROKE = 0.1  # Thinner strokes are widened to this share of the digit's size.
FAINTEST = 0.06  # Ink takes at least this share of the paper's light.

Picture = NDArray[np.float32]


def prepare(grey: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    """The (28, 28) digit in a grey picture of any size, or None if it shows nothing.

    >>> photo = np.full((300, 400), 200, np.uint8)
    >>> photo[20:120, 30:45] = 40
    >>> digit = prepare(photo)
    >>> digit.shape, int(digit.any(axis=1).sum())
    ((28, 28), 20)
    """
    picture = grey.astype(np.float32)
    ink = _ink(255 - picture if _has_light_ink(picture) else picture)
    return None if ink is None else _centre(_shrink(_thicken(_crop(ink))))


def _has_light_ink(grey: Picture) -> bool:
    """Whether most of the picture is dark, and what is light is a stroke and not a sheet."""
    ndimage = require("scipy.ndimage", extra="demo")
    grey = ndimage.gaussian_filter(grey, sigma=max(grey.shape) / 300)
    light = grey > (grey.min() + grey.max()) / 2
    if not 0 < light.mean() < 0.5 or np.median(grey) > 127:
        return False
    # Light that reaches a corner is paper, the rest of which is in shadow or under a close-up.
    if light[[0, 0, -1, -1], [0, -1, 0, -1]].any():
        return False
    # A sheet on a dark desk fills its bounding box, but for the holes that the writing makes.
    light = light[_box(light)]
    holes = ndimage.binary_fill_holes(light) & ~light
    return not (light.mean() > 0.7 and holes.any())


def _ink(grey: Picture) -> Picture | None:
    """From 0 for paper, however it is lit, to 1 for the darkest ink."""
    ndimage = require("scipy.ndimage", extra="demo")
    size = max(grey.shape)
    grey = ndimage.gaussian_filter(grey, sigma=size / 600)
    # A closing paints over what is dark and narrower than its window: strokes, but not shadows.
    window = size // 3 + 1
    padded = np.pad(grey, window, mode="edge")
    paper = ndimage.grey_closing(padded, size=window)[window:-window, window:-window]
    ink: Picture = (paper - grey) / np.maximum(paper, paper.max() / 3 + 1)
    floor = np.percentile(ink, 25)
    noise = floor - np.percentile(ink, 5)
    ink = ink - floor
    if ink.max() < max(FAINTEST, 7 * noise):
        return None
    return ink / float(ink.max())


def _marks(ink: Picture) -> NDArray[np.int32]:
    """A number for each connected mark. Paper, and ruled lines fainter than the ink, are 0."""
    ndimage = require("scipy.ndimage", extra="demo")
    marks: NDArray[np.int32]
    # A ruled line runs from side to side. If a mark does so at every level, it is a close-up.
    for level in (0.3, 0.45, 0.6, 0.7, 0.3):
        marks, _ = ndimage.label(ink > level, structure=np.ones((3, 3)))
        if not np.intersect1d(marks[:, 0], marks[:, -1]).any():
            break
    return marks


def _crop(ink: Picture) -> Picture:
    """The largest mark and those near it, such as the bar of a 5, without specks elsewhere."""
    ndimage = require("scipy.ndimage", extra="demo")
    marks = _marks(ink)
    masses = np.bincount(marks.ravel(), ink.ravel())
    masses[0] = 0
    largest = marks == masses.argmax()
    reach = max(largest[_box(largest)].shape)
    near = np.unique(marks[ndimage.maximum_filter(largest, size=reach)])
    digit = np.isin(marks, near[masses[near] > 0.03 * masses.max()])
    darkness = float(np.percentile(ink[digit], 70))
    cropped: Picture = np.clip(ink * digit / darkness, 0, 1)[_box(digit)]
    return cropped


def _box(mask: NDArray[np.bool_]) -> tuple[slice, ...]:
    return tuple(slice(along.min(), along.max() + 1) for along in mask.nonzero())


def _thicken(ink: Picture) -> Picture:
    ndimage = require("scipy.ndimage", extra="demo")
    outline = np.hypot(*np.gradient(np.pad(ink, 2))).sum()
    stroke = 2 * ink.sum() / outline  # A long stroke's area is its width times half its outline.
    radius = int((STROKE * max(ink.shape) - stroke) / 2)
    if radius < 1:
        return ink
    distance = ndimage.distance_transform_edt(np.pad(ink, radius) == 0)
    return np.asarray(distance <= radius, np.float32)


def _shrink(ink: Picture) -> Picture:
    pillow = require("PIL.Image", extra="demo")
    height, width = (max(1, round(side * BOX / max(ink.shape))) for side in ink.shape)
    small = pillow.fromarray(ink).resize((width, height), pillow.Resampling.LANCZOS)
    return np.asarray(small, np.float32).clip(0, 1)


def _centre(ink: Picture) -> NDArray[np.uint8]:
    centre = require("scipy.ndimage", extra="demo").center_of_mass(ink)
    margins = []
    for middle, side in zip(centre, ink.shape, strict=True):
        before = min(max(round(SIDE / 2 - middle), 0), SIDE - side)
        margins.append((before, SIDE - side - before))
    digit: NDArray[np.uint8] = np.rint(np.pad(ink, margins) * (255 / ink.max())).astype(np.uint8)
    return digit
