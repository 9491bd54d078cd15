"""Arrays of any size as small grids of numbers, so that a page does not grow with the batch."""

import json
import math
from typing import Any

import numpy as np

from tinygrad_edu.core import Array, Shape

CELLS = 120_000  # for a whole page
SMALLEST_SIDE, LARGEST_SIDE = 2, 32
COPIES, TOTALS = 5, 6  # how much of a broadcast's sum is written out


class Grids:
    """The grids of a page. Equal ones are kept once, and all are referred to by their place.

    >>> grids = Grids(expected=10)
    >>> grids.all[grids.add(np.array([[1.5, np.nan], [0.0, -np.inf]]))]["cells"]
    '1.5 nan;0 -inf'
    """

    def __init__(self, expected: int) -> None:
        self.side = min(max(math.isqrt(CELLS // expected), SMALLEST_SIDE), LARGEST_SIDE)
        self.all: list[dict[str, Any]] = []
        self._places: dict[str, int] = {}

    def add(self, value: Array) -> int:
        """Keep the first corner of an array's last two axes, and a summary of the whole."""
        array = np.asarray(value)
        grid: dict[str, Any] = {"shape": array.shape, "cells": ""}
        if array.size:
            corner = np.atleast_2d(array[(0,) * (array.ndim - 2)])[: self.side, : self.side]
            grid["cells"] = _cells(corner)
        if array.size > 1:
            low, high = array.min(), array.max()
            if not (np.isfinite(low) and np.isfinite(high)):
                grid["nan"], grid["inf"] = int(np.isnan(array).sum()), int(np.isinf(array).sum())
                low, high = np.fmin.reduce(array, None), np.fmax.reduce(array, None)
            grid["range"] = [_number(low.item()), _number(high.item())]
        place = self._places.setdefault(json.dumps(grid), len(self.all))
        if place == len(self.all):
            self.all.append(grid)
        return place


def broadcast_sum(copies: Array, share: Array, shape: Shape) -> dict[str, Any]:
    """How the gradients of an operand's `copies` add up to its `share`: one sum to a line.

    A line holds the first few terms, then all the others as one, then the total.

    >>> copies = np.arange(16.0).reshape(2, 8)
    >>> broadcast_sum(copies, copies.sum(axis=1, keepdims=True), (2, 1))["cells"]
    '0 1 2 3 22 28;8 9 10 11 54 92'
    """
    padded = (1,) * (copies.ndim - len(shape)) + shape
    summed = [axis for axis, size in enumerate(padded) if size != copies.shape[axis]]
    kept = [axis for axis in range(copies.ndim) if axis not in summed]
    by_element = copies.transpose(kept + summed)
    count = math.prod(by_element.shape[len(kept) :])
    shown = count if count <= COPIES else COPIES - 1
    lines = []
    for total, index in zip(
        share.flat[:TOTALS], np.ndindex(by_element.shape[: len(kept)]), strict=False
    ):
        terms = np.ravel(by_element[index])
        others = [terms[shown:].sum()] if shown < count else []
        lines.append([*terms[:shown], *others, total])
    return {
        "shape": copies.shape,
        "axes": summed,
        "copies": count,
        "others": count - shown,
        "cells": _cells(np.array(lines)),
    }


def _cells(matrix: Array) -> str:
    return ";".join(" ".join(map(_number, row)) for row in matrix.tolist())


def _number(number: float) -> str:
    return f"{number + 0.0:.4g}" if isinstance(number, float) else str(int(number))
