"""Where in the user's program an op was called. Names and error messages are made from this."""

import functools
import itertools
import os
import sys
from types import CodeType, FrameType
from typing import TypeAlias

Site: TypeAlias = tuple[CodeType, int]
"""A code object and an instruction in it. A line number could not tell apart `W @ X` and `+ b`."""

Source: TypeAlias = tuple[Site, ...]
"""The user's call, then the calls that led to it: `return 1 / (1 + e)`, then `A = sigmoid(Z)`."""

Span = tuple[tuple[int, int], tuple[int, int]]
"""Where an expression starts and ends, each as (line, column)."""

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_IS_USERS: dict[str, bool] = {}  # of each file, since every op asks about every call
MOST_CALLS = 16


def find_source(skip: int = 2) -> Source:
    """Return the calls on the stack that are not this package's own, from the innermost outward.

    They end with the top level of a file or of a notebook's cell, or after `MOST_CALLS`.
    We need not look at the first `skip` calls, which the caller knows to be ours.
    A module of ours that is meant to be read as a user's program sets `__user_code__`.
    """
    sites = []
    frame: FrameType | None = sys._getframe(skip)
    while frame is not None:
        code = frame.f_code
        if (file := code.co_filename) not in _IS_USERS:
            _IS_USERS[file] = _PACKAGE not in file or "__user_code__" in frame.f_globals
        if _IS_USERS[file]:
            sites.append((code, frame.f_lasti))
            if code.co_name == "<module>" or len(sites) == MOST_CALLS:
                break
        frame = frame.f_back
    return tuple(sites)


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
