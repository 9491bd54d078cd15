"""What a kernel has worked out on the way forward, saved for the kernel of its gradient rule.

A rule is given only the op's operands and result, so we file the rest under one of those arrays.
It is freed with that array, or when it is taken. A kernel that finds nothing does without.
"""

import weakref
from typing import Any

from ..core import Array, mode

_SAVED: dict[int, tuple[weakref.ref[Array], Any]] = {}  # by the id of the array


def is_recorded(x: Array) -> bool:
    """Whether a backward pass may follow. A node's value is read-only, and so cannot change."""
    return mode.grad_enabled and not x.flags.writeable


def save(under: Array, value: object) -> None:
    key = id(under)
    _SAVED[key] = weakref.ref(under, lambda _: _SAVED.pop(key, None)), value


def take(under: Array) -> Any:
    """What was saved under this array, or `None`. It is now the caller's to overwrite."""
    return _SAVED.pop(id(under), (None, None))[1]
