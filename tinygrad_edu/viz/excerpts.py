"""Arrays and options of any size as a little text."""

import numpy as np

from tinygrad_edu.core import Array

ROWS, COLUMNS = 4, 4


def excerpt(value: Array) -> list[str]:
    """An array as aligned lines. Of a large one: its first corner, and the range of the whole.

    >>> excerpt([[1.0, -2.5], [30.0, 4.0]])
    [' 1  -2.5', '30     4']
    >>> excerpt(np.arange(100))
    ['0  1  2  …', 'min 0, max 99']
    """
    array = np.asarray(value)
    if array.size == 0:
        return ["empty"]
    matrix = np.atleast_2d(array[(0,) * (array.ndim - 2)])
    rows = ROWS if matrix.shape[0] <= ROWS else ROWS - 1
    columns = COLUMNS if matrix.shape[1] <= COLUMNS else COLUMNS - 1
    corner = matrix[:rows, :columns]
    cells = [[_number(element) for element in row] for row in corner]
    if rows < matrix.shape[0]:
        cells.append(["⋮"] * corner.shape[1])
    if columns < matrix.shape[1]:
        cells = [[*row, "…"] for row in cells]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
    if matrix.size < array.size:
        lines.insert(0, f"[{'0, ' * (array.ndim - 2)}:, :]")
    if corner.size < array.size:  # a nan anywhere makes both of these nan, so none is hidden
        lines.append(f"min {_number(array.min())}, max {_number(array.max())}")
    return lines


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


def _number(element: Array) -> str:
    if not isinstance(element, np.floating):
        return str(element)
    number = float(element) + 0.0  # -0.0 + 0.0 is 0.0
    return f"{number:.3g}" if abs(number) < 0.01 else f"{number:.4g}"
