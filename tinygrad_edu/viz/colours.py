"""The colours of the pictures, and the scales that turn numbers into them."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

INK, MUTED, LINE, ALARM = "#1f2933", "#66727f", "#b4bdc8", "#e11d74"
SIGNED = ("#7b3fb0", "#f4f5f7", "#0f8b8d")  # negative, zero, positive
WARM = ("#fffbe8", "#ffebad", "#ffc978", "#ff9a66")  # from small gradients to large ones


def blend(stops: Sequence[str], fraction: float) -> str:
    """The colour at a fraction of the way along evenly spaced colours.

    >>> blend(["#000000", "#ff0080"], 0.5)
    '#800040'
    """
    place = min(max(fraction, 0), 1) * (len(stops) - 1)
    first = min(int(place), len(stops) - 2)
    pairs = zip(bytes.fromhex(stops[first][1:]), bytes.fromhex(stops[first + 1][1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * (place - first)) for a, b in pairs).hex()


def signed(shade: float) -> str:
    """Purple at -1 and teal at 1. An inf or a nan is pink.

    >>> signed(1.0) == SIGNED[-1], signed(np.nan) == ALARM
    (True, True)
    """
    return blend(SIGNED, (shade + 1) / 2) if math.isfinite(shade) else ALARM


class GradientScale:
    """A logarithmic scale over the whole powers of ten that hold the sizes in one picture.

    It stops at a gap of five powers. Below that is mostly rounding, as the 1e-17 of a bias before
    batch norm, which would leave all the rest one colour.

    >>> scale = GradientScale([0.0, 0.002, 0.5])
    >>> scale.low, scale.high, scale.colour(1.0) == WARM[-1]
    (-3, 0, True)
    """

    def __init__(self, sizes: Iterable[float]) -> None:
        powers = sorted(math.log10(size) for size in sizes if 0 < size < np.inf) or [0]
        lowest = max((b for a, b in itertools.pairwise(powers) if b - a > 5), default=powers[0])
        self.high, self.is_cut = math.ceil(powers[-1]), lowest > powers[0]
        self.low = min(math.floor(lowest), self.high - 1)

    def fraction(self, size: float) -> float:
        """How far along the scale a size is."""
        above = math.log10(size) - self.low if 0 < size < np.inf else 0
        return max(above, 0) / (self.high - self.low)

    def colour(self, size: float) -> str:
        """Warmer for a larger size. Zero is grey, and an inf or a nan is pink."""
        if not math.isfinite(size):
            return blend(("#ffffff", ALARM), 0.55)
        return blend(WARM, self.fraction(size)) if size else "#e3e7ec"
