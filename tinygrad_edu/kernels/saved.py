"""Arrays that an op's kernel makes on the way forward, saved for the kernel of its gradient rule.

A rule is given only the op's operands and result. So we save under some of those arrays, and keep
the value until it is taken or one of them is freed. A kernel that finds nothing must do without.
"""

import weakref
from typing import Any

from ..core import Array, mode

_SAVED: dict[tuple[int, ...], tuple[Any, object]] = {}  # by the ids of the arrays


def may_go_backward(x: Array) -> bool:
    """Whether saving may pay: ops are being recorded, and `x` is read-only, as a tensor's is."""
    return mode.grad_enabled and not x.flags.writeable


def save(value: object, *arrays: Array) -> None:
    """The caller must be done with `value`: another thread may take it at once."""
    key = tuple(map(id, arrays))
    # We hold the memory behind each array, or `tg.jit` might fill that array with its next result.
    watched = [(weakref.ref(x, lambda _: _SAVED.pop(key, None)), x.base) for x in arrays]
    _SAVED[key] = value, watched


def take(*arrays: Array) -> Any:
    """What was saved under these arrays, or `None`. It is now the caller's to overwrite."""
    return _SAVED.pop(tuple(map(id, arrays)), (None, None))[0]
