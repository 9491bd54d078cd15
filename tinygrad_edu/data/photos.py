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
    ink = _ink(_dark_on_light(grey.astype(np.float32)))
    return None if ink is None else _centre(_shrink(_thicken(_crop(ink))))


def _dark_on_light(grey: Picture) -> Picture:
    ndimage = require("scipy.ndimage", extra="demo")
    step = max(grey.shape) // 32 + 1
    around = ndimage.median_filter(grey[::step, ::step], size=17, mode="nearest")
    # Ink lies in the picture's small details, so compare what peaks and pits take from them.
    window = max(grey.shape) // 3
    peaks, pits = (
        np.percentile(tophat(grey, size=window + 1, mode="nearest"), 99.98)
        for tophat in (ndimage.white_tophat, ndimage.black_tophat)
    )
    if max(peaks, pits) > 2 * min(peaks, pits):
        light_ink = peaks > pits
    else:  # The paper inside a loop is a detail too. Paper is what there is more of.
        light_ink = np.sum((grey[::step, ::step] - around) ** 3) > 0
    return 255 - grey if light_ink else grey


def _ink(grey: Picture) -> Picture | None:
    """From 0 for paper, however it is lit, to 1 for the darkest ink."""
    ndimage = require("scipy.ndimage", extra="demo")
    size = max(grey.shape)
    grey = ndimage.gaussian_filter(grey, sigma=size / 600)
    # A closing paints over what is dark and narrower than its window: strokes, but not shadows.
    window = size // 3 + 1
    padded = np.pad(grey, window, mode="edge")
    paper = ndimage.grey_closing(padded, size=window)[window:-window, window:-window]
    ink: Picture = (paper - grey) / np.maximum(paper, 32)
    floor = np.percentile(ink, 40)
    noise = floor - np.percentile(ink, 10)
    ink = ink - floor
    if ink.max() < max(FAINTEST, 7 * noise):
        return None
    return ink / float(ink.max())


def _crop(ink: Picture) -> Picture:
    """The largest mark and those near it, such as the bar of a 5, without specks elsewhere."""
    ndimage = require("scipy.ndimage", extra="demo")
    marks, _ = ndimage.label(ink > 0.3, structure=np.ones((3, 3)))
    masses = np.bincount(marks.ravel(), ink.ravel())
    masses[0] = 0
    largest = marks == masses.argmax()
    reach = max(largest[_box(largest)].shape)
    near = np.unique(marks[ndimage.maximum_filter(largest, size=reach)])
    digit = np.isin(marks, near[masses[near] > 0.03 * masses.max()])
    darkness = float(np.percentile(ink[digit], 70))
    return np.clip(ink * digit / darkness, 0, 1)[_box(digit)]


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
