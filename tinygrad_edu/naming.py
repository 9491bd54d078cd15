"""What the user's source code says about a recorded op: its place, and the names in it."""

import functools
import itertools
from types import CodeType

from .core import Source

Span = tuple[tuple[int, int], tuple[int, int]]
"""Where an expression starts and ends, each as (line, column)."""


@functools.lru_cache(maxsize=4096)
def span_of(code: CodeType, offset: int) -> Span | None:
    """The text that an instruction was compiled from, if Python kept its place."""
    line, end_line, column, end = next(itertools.islice(code.co_positions(), offset // 2, None))
    if line is None or end_line is None or column is None or end is None:
        return None
    return (line, column), (end_line, end)


def is_part_of(inner: Source, outer: Source) -> bool:
    """Whether one expression is written inside another, as `x[0]` is inside `x[0][1]`."""
    if not inner or not outer or inner[0][0] is not outer[0][0] or inner[0][1] == outer[0][1]:
        return False
    part, whole = span_of(*inner[0]), span_of(*outer[0])
    return bool(part and whole and whole[0] <= part[0] and part[1] < whole[1])
