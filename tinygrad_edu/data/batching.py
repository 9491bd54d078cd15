"""Going through a data set a few examples at a time."""

from collections.abc import Iterator

import numpy as np

from ..core import Array, BaseTensor
from ..random import generator


def batches(*arrays: Array, size: int, shuffle: bool = True) -> Iterator[tuple[Array, ...]]:
    """One epoch: tuples of `size` matching rows from each of the `arrays`, all of shape (n, ...).

    The last batch may be shorter. With `shuffle`, the rows come in a new random order each time.

    >>> for x, y in batches([1, 2, 3], [4, 5, 6], size=2, shuffle=False):
    ...     print(x, y)
    [1 2] [4 5]
    [3] [6]
    """
    if not isinstance(size, int | np.integer) or size < 1:
        raise ValueError(f"size must be a whole number, 1 or more, not {size!r}.")
    columns: list[Array] = [x if isinstance(x, BaseTensor) else np.asarray(x) for x in arrays]
    shapes = [x.shape for x in columns]
    if len({shape[:1] for shape in shapes}) != 1 or () in shapes:
        raise ValueError(
            f"batches needs arrays with equally many examples, one per row, not shapes {shapes}."
        )
    count = shapes[0][0]
    order = generator().permutation(count) if shuffle else np.arange(count)
    picks = (order[start : start + size] for start in range(0, count, size))
    return (tuple([x[rows] for x in columns]) for rows in picks)
