"""The one generator behind all our randomness: first weights, dropout and the order of batches."""

from contextvars import ContextVar

import numpy as np

_generator: "np.random.Generator | None" = None  # made on first use: NumPy loads `random` lazily

drawing_from: "ContextVar[np.random.Generator | None]" = ContextVar("drawing_from", default=None)
"""What takes the place of the generator while `tg.jit` rehearses a step."""


def seed(n: int) -> None:
    """Make all our randomness repeat from here, by the seed `n`. `np.random` is left alone.

    >>> tg.seed(0)
    >>> first = tg.nn.Linear(2, 2).weight
    >>> tg.seed(0)
    >>> np.array_equal(tg.nn.Linear(2, 2).weight, first)
    True
    """
    global _generator
    if not isinstance(n, int | np.integer) or n < 0:
        raise ValueError(f"A seed is a whole number, 0 or more, not {n!r}.")
    _generator = np.random.default_rng(n)


def generator() -> "np.random.Generator":
    """The generator that `seed` fixes. Call this for each use, as `seed` replaces it."""
    global _generator
    if stand_in := drawing_from.get():
        return stand_in
    if _generator is None:
        _generator = np.random.default_rng()
    return _generator
