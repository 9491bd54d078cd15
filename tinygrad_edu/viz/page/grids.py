"""Arrays of any size as small grids of numbers, so that a page does not grow with the batch."""

import json
import math
from typing import Any

import numpy as np

from ...core import Array, Shape
from ..excerpts import number_text

CELLS = 200_000  # for a whole page
STACKED_CELLS = 400_000  # and this many more, for the further filters and channels of its stacks
SMALLEST_SIDE, LARGEST_SIDE = 2, 32
ROOMY_SIDE = 10  # at least, for the few arrays that are `roomy`
COPIES, TOTALS = 4, 6  # how much of a broadcast's sum is written out


class Grids:
    """The grids of a page. Equal ones are kept once, and all are referred to by their place.

    >>> grids = Grids(expected=10, weights=0, stacks=0)
    >>> grids.all[grids.add(np.array([[1.5, np.nan], [0.0, -np.inf]]))]["cells"]
    '1.5 nan;0 -inf'
    """

    def __init__(self, expected: int, weights: int, stacks: int) -> None:
        """Share the room among the `expected` grids, of which `stacks` are of many matrices."""
        self.side = _side(expected)
        self.weight_side = max(self.side, _side(8 * weights))  # a long loop has only a few weights
        self.stack_size = min(STACKED_CELLS // max(stacks, 1), 16 * LARGEST_SIDE**2)
        self.all: list[dict[str, Any]] = []
        self._places: dict[str, int] = {}

    def add(self, value: Array, is_weight: bool = False, roomy: bool = False) -> int:
        """Keep the first corner of an array, and a summary of the whole.

        The corner is a stack of matrices: "|" parts them, and ";" their rows. It has the filters
        of a weight, but of any other array only the first example.
        """
        array = np.asarray(value)
        # The last two that have any length: a bias of shape (1, 16, 1, 1) is a row of 16.
        axes = [axis for axis, size in enumerate(array.shape) if size > 1 or array.ndim <= 2][-2:]
        grid: dict[str, Any] = {"shape": array.shape, "axes": axes, "cells": ""}
        if array.size:
            side = self.weight_side if is_weight else max(self.side, roomy * ROOMY_SIDE)
            kept = [min(size, side) if at in axes else 1 for at, size in enumerate(array.shape)]
            for axis in range(0 if is_weight else 1, array.ndim):
                if axis not in axes:
                    kept[axis] = min(max(self.stack_size // math.prod(kept), 1), array.shape[axis])
            rows, columns = [1, 1, *(kept[axis] for axis in axes)][-2:]
            matrices = array[tuple(map(slice, kept))].reshape(-1, rows, columns)
            grid["cells"] = "|".join(map(_cells, matrices))
            if len(matrices) > 1:
                grid["kept"] = kept
        if array.size > 1:
            low, high = array.min(), array.max()
            if not (np.isfinite(low) and np.isfinite(high)):
                grid["nan"], grid["inf"] = int(np.isnan(array).sum()), int(np.isinf(array).sum())
                low, high = np.fmin.reduce(array, None), np.fmax.reduce(array, None)
            grid["range"] = [cell_text(low.item()), cell_text(high.item())]
        return self._keep(grid)

    def add_skipped(self, shape: Shape) -> int:
        """Stand in for an array that was not computed."""
        return self._keep({"shape": shape, "cells": "", "skipped": True})

    def _keep(self, grid: dict[str, Any]) -> int:
        place = self._places.setdefault(json.dumps(grid), len(self.all))
        if place == len(self.all):
            self.all.append(grid)
        return place


def broadcast_sum(copies: Array, share: Array, shape: Shape) -> dict[str, Any]:
    """How the gradients of an operand's `copies` add up to its `share`: one sum to a line.

    A line holds the first few terms, then all the others as one, then the total.

    >>> copies = np.arange(16.0).reshape(2, 8)
    >>> broadcast_sum(copies, copies.sum(axis=1, keepdims=True), (2, 1))["cells"]
    '0 1 2 25 28;8 9 10 65 92'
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


def _side(grids: int) -> int:
    return min(max(math.isqrt(CELLS // max(grids, 1)), SMALLEST_SIDE), LARGEST_SIDE)


def _cells(matrix: Array) -> str:
    return ";".join(" ".join(map(cell_text, row)) for row in matrix.tolist())


def cell_text(number: Array) -> str:
    """A number to three or four figures. Near 1 it has more, since so many rules need `1 - a`.

    >>> cell_text(0.9999938558), cell_text(1.0), cell_text(0.123456)
    ('0.99999386', '1', '0.1235')
    """
    if 0 < (gap := abs(abs(float(number)) - 1)) < 0.01:
        return np.format_float_positional(number, precision=2 - math.floor(math.log10(gap)))
    return number_text(number + 0)  # True + 0 is 1, which a heat map can colour
