"""Telling which marks on a page make up one digit, and whether there are several digits."""

import itertools
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from ..extras import require
from .digits import SIDE

Picture = NDArray[np.float32]
Numbered = NDArray[np.int32]  # 0 for paper, and a number for each mark

SEVERAL = "shows several digits. Crop it, or save each to a file of its own"


def ndimage() -> ModuleType:
    """SciPy's image filters, which only photos need."""
    return require("scipy.ndimage", extra="demo")


def cut_out(ink: Picture) -> Picture:
    """The largest mark and those near it, such as the bar of a 5, without specks elsewhere."""
    ink = _without_lines(ink)
    marks = _marks(ink)
    largest = marks == _masses(marks, ink).argmax()
    largest = largest[box(largest)]
    stroke = stroke_width(largest)
    gap = _gap(largest, stroke, page=max(marks[box(marks > 0)].shape))
    groups = ndimage().label(ndimage().maximum_filter(marks > 0, size=gap))[0] * (marks > 0)
    masses = _masses(groups, ink)
    main = groups == masses.argmax()
    near = np.unique(groups[ndimage().maximum_filter(main, size=max(main[box(main)].shape))])
    digit = np.isin(groups, near[masses[near] > 0.03 * masses.max()])
    marks = (marks * digit)[box(digit)]

    is_tall = _heights(groups) > max(0.6 * len(largest), 3 * stroke)
    count = np.sum(is_tall & (masses[1:] > 0.15 * masses.max()))
    if max(ink.shape) > SIDE and (count > 1 or _is_a_row(marks, stroke)):
        raise ValueError(SEVERAL)
    darkness = float(np.percentile(ink[digit], 70))
    return _bridge(np.clip(ink * digit / darkness, 0, 1)[box(digit)], marks, gap)


def box(mask: NDArray[np.bool_]) -> tuple[slice, ...]:
    """The smallest rectangle that holds all that is true."""
    return tuple(slice(along.min(), along.max() + 1) for along in mask.nonzero())


def stroke_width(ink: Picture | NDArray[np.bool_]) -> float:
    """A long stroke's area is its width times half its outline."""
    outline = np.hypot(*np.gradient(np.pad(ink, 2).astype(np.float32))).sum()
    return float(2 * ink.sum() / outline)


def _without_lines(ink: Picture) -> Picture:
    """Rub out ruled lines that are as dark as writing, and mend the strokes that they crossed."""
    lines = _lines_across(ink > 0.4) | _lines_across(ink.T > 0.4).T
    if not lines.any():
        return ink
    rest, edge = ink * ~lines, 1 + min(ink.shape) // 30
    writing, thickness = rest > 0.6, stroke_width(lines)
    are_few = lines.sum() / thickness < 2.5 * max(ink.shape)
    if are_few and writing[edge:-edge, edge:-edge].sum() <= 0.98 * writing.sum():
        return ink  # It is a close-up, and the line is one of the digit's strokes.
    mended = ndimage().grey_closing(rest, 2 * int(thickness) + 1)
    return np.where(lines, mended, ink)


def _lines_across(dark: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Where thin, straight and nearly level lines run from the left edge to the right."""
    height, width = dark.shape
    near, lines = ndimage().maximum_filter1d(dark, 3, axis=0), np.zeros_like(dark)
    ends = (ndimage().find_objects(ndimage().label(dark[:, side])[0]) for side in (0, -1))
    for (left,), (right,) in itertools.product(*ends):
        thickness = left.stop - left.start
        if thickness < height / 20 and abs(left.start - right.start) < width / 6:
            tops = np.linspace(left.start, right.start, width).round().astype(int)
            if near[np.minimum(tops + thickness // 2, height - 1), np.arange(width)].all():
                rows = tops + np.arange(-2, thickness + 2)[:, None]
                lines[rows.clip(0, height - 1), np.arange(width)] = True
    return lines


def _marks(ink: Picture) -> Numbered:
    """The connected marks. Specks, and ruled lines fainter than the ink, count as paper."""
    marks: Numbered
    # A ruled line runs from side to side. If a mark does so at every level, it is a close-up.
    for level in (0.3, 0.45, 0.6, 0.7, 0.3):
        marks, _ = ndimage().label(ink > level, structure=np.ones((3, 3)))
        if not np.intersect1d(marks[:, 0], marks[:, -1]).any():
            break
    masses = _masses(marks, ink)
    marks[(masses <= 0.03 * masses.max())[marks]] = 0
    return marks


def _masses(marks: Numbered, ink: Picture) -> NDArray[np.float64]:
    return np.bincount(marks.ravel(), (ink * (marks > 0)).ravel()).astype(np.float64)


def _gap(largest: NDArray[np.bool_], stroke: float, page: int) -> int:
    """The widest gap that is still a skip of the pen. `page` is the size of all the writing."""
    gap = max(1.1 * stroke, max(largest.shape) / 6)
    if largest.sum() / stroke < 1.4 * np.hypot(*largest.shape):  # so straight that it may be a dash
        gap = max(gap, min(max(largest.shape) / 2.5, page / 12))
    return int(gap) | 1


def _heights(marks: Numbered) -> NDArray[np.int64]:
    boxes = ndimage().find_objects(marks)
    return np.array([found[0].stop - found[0].start if found else 0 for found in boxes])


def _is_a_row(marks: Numbered, stroke: float) -> bool:
    """Digits that nearly touch are each of full height. Those that touch are together wide."""
    height, width = marks.shape
    widest = 0.75 if np.sum(_heights(marks) > 0.78 * height) > 1 else 2.2
    return bool(height > 3 * stroke and width > widest * height)


def _bridge(ink: Picture, marks: Numbered, gap: int) -> Picture:
    """Fill the gaps between marks, but not the loops and bends of any one mark."""
    size = 2 * gap + 1
    highest = ndimage().maximum_filter(marks, size)
    lowest = ndimage().minimum_filter(np.where(marks, marks, marks.max()), size)
    closed = ndimage().grey_closing(np.pad(ink, gap), gap)[gap:-gap, gap:-gap]
    return np.where(highest > lowest, closed, ink)
