"""Finding the replay for a call, and deciding when a new one is worth the wait for the compiler."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core import mode
from ...nn import Parameter
from ...tensors import Tensor
from .known import VALUES
from .rehearsal import items_of, opens
from .replay import Replay
from .traps import MustRun

MOST_SIGNATURES = 64  # that we count
FIRST_REPLAYS = 4  # this many are compiled without waiting,
MIN_REPEATS = 100  # and each later one after this many calls that it could have served
MOST_REPLAYS = 16

FIRST_CALL = MustRun("its arguments were new, in shape, in dtype, or as numbers or objects", ())
RARE = MustRun(
    f"only the first {FIRST_REPLAYS} kinds of call are skipped at once: further ones, up to "
    f"{MOST_REPLAYS}, wait for {MIN_REPEATS} repeats",
    (),
)
DEBUGGED = MustRun("a debugger or a profiler is running", ())


@dataclass
class Signature:
    """The calls whose arguments have the same shapes, numbers and objects."""

    replays: list[Replay] = field(default_factory=list)
    misses: int = 0  # since the last rehearsal
    rehearsals: int = 0
    why_not: MustRun = RARE  # or what the last rehearsal has found


class Replays(threading.local):
    """The replays of one function. Each thread has its own."""

    def __init__(self) -> None:
        self.signatures: dict[object, Signature] = {}
        self.compiled = 0
        self.last: Replay | MustRun | None = None  # what skipped the last call, or why nothing did

    def run(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Return the result of a call without running its Python, or else a `MustRun`."""
        if _is_watched():
            return DEBUGGED
        arguments: list[Any] = []
        key: list[object] = [id(function), mode.grad_enabled]
        if args or kwargs:
            key += kwargs
            _describe((*args, *kwargs.values()), key, arguments)
            identities = [*map(id, arguments)]
            key += map(identities.index, identities)  # which of them are the same object
        if (signature := self.signatures.get(tuple(key))) is None:
            if len(self.signatures) >= MOST_SIGNATURES:
                self.signatures = {
                    key: signature
                    for key, signature in self.signatures.items()
                    if signature.replays
                }
            self.signatures[tuple(key)] = Signature()
            return FIRST_CALL
        reasons = []
        for replay in signature.replays:
            if type(result := replay.run(arguments)) is not MustRun:
                self.last = replay
                return result
            reasons.append(result)
        signature.misses += 1
        # Each rehearsal that does not last makes us wait eight times as long for the next.
        patience = max(8**signature.rehearsals // 4, MIN_REPEATS * (self.compiled >= FIRST_REPLAYS))
        if signature.misses < patience or self.compiled >= MOST_REPLAYS:
            return reasons[0] if reasons else signature.why_not
        signature.misses, signature.rehearsals = 0, signature.rehearsals + 1
        try:
            self.last = Replay(function, (args, kwargs), arguments)
        except MustRun as reason:
            signature.why_not = reason.without_frames()
            return signature.why_not
        signature.replays = [self.last, *signature.replays[:2]]
        self.compiled += 1
        return self.last.run(arguments)


def _describe(items: Any, key: list[object], arguments: list[Any], depth: int = 0) -> None:
    """Add to `key` what a program is made for, and to `arguments` what may differ between calls."""
    key.append(len(items))
    for x in items:
        key.append(kind := type(x))
        if kind is Tensor or kind is Parameter or kind is np.ndarray:
            key += x.shape, x.dtype
            arguments.append(x)
        elif kind in VALUES or isinstance(x, np.number):
            key.append(repr(x))  # as 0.0 == -0.0
        elif opens(x, depth):
            arguments.append(x)
            _describe(items_of(x), key, arguments, depth + 1)
        else:
            key.append(id(x))  # a replay's guards keep it alive, so its id stays its own


def _is_watched() -> bool:
    """Whether a debugger or the like expects to see each line run."""
    if sys.version_info >= (3, 12) and sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID):
        return True
    return sys.gettrace() is not None or sys.getprofile() is not None
