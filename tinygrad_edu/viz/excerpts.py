"""Arrays and options of any size as a little text, or as a small heat map."""

from dataclasses import dataclass

import numpy as np

from ..core import Array
from ..inspection import largest

ROWS, COLUMNS = 4, 4  # of an array that is written out
MAP_ROWS, MAP_COLUMNS = 8, 16  # of a heat map


@dataclass(frozen=True)
class Excerpt:
    """Lines of text, a heat map with shades from -1 to 1, and the largest element, sign aside."""

    lines: list[str]
    shades: list[list[float]]
    size: float


def excerpt(value: Array) -> Excerpt:
    """A small matrix as aligned lines. Any other array as a heat map, and the range of the whole.

    The map samples rows and columns evenly, from the first matrix if there is a stack of them.

    >>> excerpt([[1.0, -2.5], [30.0, 4.0]]).lines
    [' 1  -2.5', '30     4']
    >>> excerpt(np.arange(-4, 3))
    Excerpt(lines=['-4 … 2'], shades=[[-1.0, -0.75, -0.5, -0.25, 0.0, 0.25, 0.5]], size=4.0)
    """
    array = np.asarray(value)
    if array.size == 0:
        return Excerpt(["empty"], [], 0.0)
    matrix = np.atleast_2d(array[(0,) * (array.ndim - 2)])
    height, width = matrix.shape
    if matrix.size == array.size and height <= ROWS and width <= COLUMNS:
        cells = [[number_text(element) for element in row] for row in matrix]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
        return Excerpt(lines, [], largest(array))
    sample = matrix[np.ix_(spread(height, MAP_ROWS), spread(width, MAP_COLUMNS))].astype(float)
    shades = sample / (largest(sample[np.isfinite(sample)]) or 1)
    ends = np.array([array.min(), array.max()])  # a nan anywhere makes both nan, so none is hidden
    low, high = map(number_text, ends)
    text = f"all {low}" if ends[0] == ends[1] else f"{low} … {high}"
    return Excerpt([text], shades.tolist(), largest(ends))


def spread(count: int, most: int) -> list[int]:
    """At most `most` places, evenly spread from the first of `count` to the last.

    >>> spread(101, 3), spread(2, 3)
    ([0, 50, 100], [0, 1])
    """
    return [round(place) for place in np.linspace(0, count - 1, min(count, most))]


def option_text(option: object) -> str:
    """An op's option, short and as it would be typed.

    >>> option_text((slice(1, None), np.arange(50)))
    '(1:, array(50,))'
    """
    if isinstance(option, np.ndarray) and option.ndim:
        return f"array{option.shape}"
    if isinstance(option, slice):
        parts = (option.start, option.stop, option.step)
        return ":".join("" if part is None else str(part) for part in parts).removesuffix(":")
    if isinstance(option, tuple | list):
        ending = ", …" if len(option) > 6 else "," if len(option) == 1 else ""
        return f"({', '.join(map(option_text, option[:6]))}{ending})"
    text = "..." if option is Ellipsis else str(option)
    return text if len(text) <= 30 else text[:29] + "…"


def number_text(element: Array) -> str:
    """An element of an array, to three or four figures.

    >>> number_text(1 / 3), number_text(-0.0)
    ('0.3333', '0')
    """
    if not isinstance(element, float | np.floating):
        return str(element)
    number = float(element) + 0.0  # -0.0 + 0.0 is 0.0
    return f"{number:.3g}" if abs(number) < 0.01 else f"{number:.4g}"
