"""Where in the user's program an op was called. Names and error messages are made from this."""

import os
import sys
from types import CodeType, FrameType
from typing import TypeAlias

Site: TypeAlias = tuple[CodeType, int]
"""A code object and an instruction in it. A line number could not tell apart `W @ X` and `+ b`."""

Source: TypeAlias = tuple[Site, ...]
"""The user's call, then the call that led to it: `return 1 / (1 + e)`, then `A = sigmoid(Z)`."""

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def find_source(depth: int = 2) -> Source:
    """Return the two innermost calls, `depth` or more frames up, that are not this package's own.

    A module of ours that is meant to be read as a user's program sets `__user_code__`.
    """
    sites: Source = ()
    frame: FrameType | None = sys._getframe(depth)
    while frame is not None:
        code = frame.f_code
        if _PACKAGE not in code.co_filename or "__user_code__" in frame.f_globals:
            if sites:
                return sites[0], (code, frame.f_lasti)
            sites = ((code, frame.f_lasti),)
        frame = frame.f_back
    return sites
