"""Points in the plane, which let you see all that a classifier has learnt."""

import numpy as np
from numpy.typing import NDArray


def flower(seed: int = 1) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """400 points on the petals of a flower, in two classes that no straight line separates.

    Returns the points (400, 2) and their classes (400,). `seed` fixes the noise in their places.

    >>> X, y = flower()
    >>> X.shape, y.shape
    ((400, 2), (400,))
    >>> X[0]
    array([1.20444229, 3.57611415])
    """
    rng = np.random.RandomState(seed)
    points = []
    for label in (0, 1):
        angle = np.linspace(3.12 * label, 3.12 * (label + 1), 200) + 0.2 * rng.randn(200)
        radius = 4 * np.sin(4 * angle) + 0.2 * rng.randn(200)
        points.append(np.column_stack([radius * np.sin(angle), radius * np.cos(angle)]))
    return np.concatenate(points), np.arange(2, dtype=np.int64).repeat(200)
