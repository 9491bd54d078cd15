"""Make one graph out of those that a model gave at several batch sizes. It is like curve fitting.

Suppose that `x.sum() / len(x)` is traced with 2, 4 and 7 rows. The graphs are alike but for one
constant, which is 2, 4 and 7. So we guess that it is the number of rows, and put in its place
operators that read that number from the input. A guess must hold in every graph. If none does, or
the graphs differ in more than their constants, then the size cannot be left free.
"""

import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..core import Array, Node
from ..naming.source import Source
from .graph import Graph, NoForm, Operator, as_node, cast, reshape
from .tracing import Unexportable

Axis: TypeAlias = tuple[int, int]
"""Which input, and which of its axes."""

Groups: TypeAlias = list[list[Axis]]
"""The free axes. Those of one group must have the same size."""


class Fit:
    """The first of `graphs`, with a `computed` node for each constant that varies among them.

    `sizes[k, g]` is the size of group `g` in graph `k`. `free[g]` is that size when the file runs.
    """

    def __init__(self, graphs: Sequence[Graph], groups: Groups) -> None:
        self.graphs, self.groups, first = graphs, groups, graphs[0]
        axes = [group[0] for group in groups]
        self.sizes = np.array([[each.inputs[i].shape[axis] for i, axis in axes] for each in graphs])
        shapes = [Operator("Shape", x, dtype=np.int64) for x in first.inputs]
        self.free = [Operator("Gather", shapes[i], axis) for i, axis in axes]
        for place, rows in enumerate(itertools.zip_longest(*map(_structure, graphs))):
            if rows.count(rows[0]) < len(rows):
                raise Unexportable(_source_at(graphs, place), "It runs other ops at another size")
        self.computed: dict[Node, Node] = {}
        for place, nodes in enumerate(zip(*[each.nodes for each in graphs], strict=True)):
            if not isinstance(nodes[0], Operator) and not _same(values := [x.value for x in nodes]):
                try:
                    self.computed[nodes[0]] = self._array([*map(np.asarray, values)])
                except NoForm as reason:
                    raise Unexportable(_source_at(graphs, place), reason) from None

    @np.errstate(all="ignore")
    def _array(self, arrays: Sequence[NDArray[Any]]) -> Node:
        """A node that is each of these arrays at the sizes of its graph."""
        first, shapes = arrays[0], np.array([each.shape for each in arrays])
        if _same(arrays):
            return as_node(first)
        varying = np.flatnonzero((shapes != shapes[0]).any(axis=0))
        if not first.ndim:
            return self._number(np.array(arrays))
        if not len(varying) and first.size <= 16:  # such as a shape: fit each number
            columns = np.reshape(arrays, (len(arrays), -1)).T
            numbers = [reshape(self._array([*map(np.asarray, x)]), [1]) for x in columns]
            return reshape(Operator("Concat", *numbers, axis=0), first.shape)
        if len(varying) and shapes.all():  # it grows with the sizes
            shape = self._array([*shapes])
            if node := self._stepping(arrays, varying[0]) or _triangle(arrays, shape):
                return Operator("Expand", node, shape)
        raise NoForm("No formula of ours gives this array from the sizes")

    def _stepping(self, arrays: Sequence[NDArray[Any]], axis: int) -> Node | None:
        """Rows that repeat along an axis, like zeros, or go up in equal steps, like `arange`."""
        starts = [x.take([0], axis) for x in arrays]
        if all((x == start).all() for x, start in zip(arrays, starts, strict=True)):
            return self._array(starts)
        longest = max(arrays, key=lambda x: x.shape[axis])
        column = (-1, *[1] * (longest.ndim - 1 - axis))  # a shape that lies along the axis
        step = np.diff(longest.astype(np.result_type(longest, np.int64)), axis=axis).flat[0]
        for x, start in zip(arrays, starts, strict=True):
            if (x != start + step * np.arange(x.shape[axis]).reshape(column)).any():
                return None
        counting = Operator("Range", 0, self._array([np.array(x.shape[axis]) for x in arrays]), 1)
        steps = Operator("Mul", cast(reshape(counting, column), step.dtype), step)
        return cast(Operator("Add", cast(self._array(starts), step.dtype), steps), longest.dtype)

    def _number(self, numbers: Array) -> Node:
        """Find `a * product + b`, where the product is of powers of the sizes: `1 / n`, `n * m`."""
        is_float = numbers.dtype.kind == "f"
        dtype, tolerance = (float, 8 * np.finfo(numbers.dtype).eps) if is_float else (np.int64, 0)
        wanted, powers = numbers.astype(dtype), [1, 2, -1, 0.5, -0.5] if is_float else [1, 2]
        factors = [(i, power) for power in powers for i in range(len(self.free))]
        for chosen in itertools.chain(*[itertools.combinations(factors, n) for n in (1, 2, 3)]):
            product = np.prod([self.sizes[:, i].astype(dtype) ** p for i, p in chosen], axis=0)
            # Try the line through 0, and then that through the two outermost points.
            low, high = product.argmin(), product.argmax()
            slope = (wanted[high] - wanted[low]) / (product[high] - product[low])
            lines = (wanted[high] / product[high], 0), (slope, wanted[low] - slope * product[low])
            for a, b in np.array(lines).astype(dtype):
                if np.allclose(a * product + b, wanted, rtol=tolerance, atol=0):
                    return cast(self._formula(a, chosen, b), numbers.dtype)
        raise NoForm("No formula of ours gives this number from the sizes")

    def _formula(self, a: Array, factors: Sequence[tuple[int, float]], b: Array) -> Node:
        """`a * product + b` in operators. Each factor is a group, and the power of its size."""
        total = as_node(a)
        for group, power in factors:
            size = cast(self.free[group], a.dtype)
            factor = size if power == 1 else Operator("Pow", size, np.array(power, a.dtype))
            total = Operator("Mul", total, factor)
        return Operator("Add", total, b) if b else total


def _triangle(arrays: Sequence[NDArray[Any]], shape: Node) -> Node | None:
    """Matrices with one number below the diagonal and another above it, as a causal mask has."""
    largest = max(arrays, key=np.size)
    for k in (0, -1) if largest.ndim > 1 else ():
        below, above = largest[..., -1, 0].flat[0], largest[..., 0, -1].flat[0]
        if all((np.where(np.tril(np.ones_like(x), k), below, above) == x).all() for x in arrays):
            is_below = Operator("Trilu", Operator("Expand", 1, shape), k, upper=0)
            return Operator("Gather", np.array([above, below]), is_below)
    return None


def _structure(graph: Graph) -> list[Any]:
    """Each node and its links, without the sizes and the values of constants. Then the outputs."""
    place = {node: i for i, node in enumerate(graph.nodes)}
    rows = [
        (getattr(x, "op_type", ""), x.dtype, len(x.shape), x.options, [*map(place.get, x.inputs)])
        for x in graph.nodes
    ]
    return [*rows, [place[x] for x in graph.outputs]]


def _source_at(graphs: Sequence[Graph], place: int) -> Source:
    """The user's line for a node. Only an op's last operator has one, so look at later nodes."""
    later = [x for each in graphs for x in [*each.nodes[place:], *reversed(each.nodes)]]
    return next((node.source for node in later if node.source), ())


def _same(arrays: Sequence[Array]) -> bool:
    return all(x is arrays[0] or np.array_equal(x, arrays[0], equal_nan=True) for x in arrays)
