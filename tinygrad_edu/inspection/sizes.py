"""How large a value or a gradient is, as one number."""

import numpy as np

from ..core import Array


def largest(array: Array) -> float:
    """The largest element, sign aside.

    >>> largest(np.array([1, -3]))
    3.0
    """
    return abs(float(max(np.max(array, initial=0), -float(np.min(array, initial=0)))))
