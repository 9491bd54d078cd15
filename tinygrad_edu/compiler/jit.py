"""`tg.jit`: the same function, with its arithmetic done by native code."""

from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from ..core import mode
from ..kernels.running import running
from ..tensors import EAGER
from ..transforms.wrapper import Wrapper
from .cache import Cache
from .report import report
from .skipping import MustRun, Replays
from .stage import require_known_layout
from .tape import Call
from .target import llvm

P = ParamSpec("P")
T = TypeVar("T")

NESTED = MustRun("it was called inside a transform or under np.errstate(all='raise')", ())


class Jit(Wrapper, Generic[P, T]):
    """What `jit` returns. `.function` is the plain function."""

    function: Callable[P, T]

    def __init__(self, function: Callable[P, T]) -> None:
        if not callable(function):
            raise TypeError(f"jit takes a function, not {type(function).__name__}.")
        llvm()  # if it is missing, say so now
        require_known_layout()
        super().__init__(function)
        self._cache, self._replays = Cache(), Replays()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        outer, outer_call = mode.runner, running.call
        # Any other runner must see each op as it happens, and so must `tg.grad` and `np.errstate`.
        if outer is not EAGER or mode.differentiating or "raise" in np.geterr().values():
            self._replays.last, self._cache.work = NESTED, []
            return self.function(*args, **kwargs)
        if type(result := self._replays.run(self.function, args, kwargs)) is not MustRun:
            return result  # type: ignore[no-any-return]
        self._replays.last, call = result, Call(self._cache, outer)
        try:
            mode.runner = running.call = call
            return self.function(*args, **kwargs)
        finally:
            mode.runner, running.call = outer, outer_call
            call.finish()

    def report(self) -> str:
        """Say whether the last call's Python was skipped, what ran in NumPy, and why."""
        if (last := self._replays.last) is None:
            return "It has not been called in this thread."
        if isinstance(last, MustRun):
            return report((last.reason, last.source), self._cache.work)
        return report(None, [last.program])

    @property
    def programs(self) -> list[Any]:
        """What has been compiled in this thread. Print one, or its `.llvm` or `.assembly`."""
        replays = [replay for each in self._replays.signatures.values() for replay in each.replays]
        return [*self._cache.programs, *[replay.program for replay in replays]]


def jit(function: Callable[P, T]) -> Jit[P, T]:
    """Make a `function`, such as a training step, faster. It needs the `fast` extra.

    It does just what it did, but from the second call on its arithmetic runs as native code. Its
    Python is skipped where it would provably do the same again. A result keeps no graph.

    >>> w = tg.Tensor([3.0, -4.0], requires_grad=True)
    >>> optimizer = tg.optim.SGD([w], lr=0.25)
    >>> @tg.jit
    ... def step():
    ...     optimizer.zero_grad()
    ...     loss = (w * w).sum()
    ...     loss.backward()
    ...     optimizer.step()
    ...     return loss.item()
    >>> [step() for _ in range(3)]
    [25.0, 6.25, 1.5625]
    """
    return Jit(function)
