"""Leaving axes free. A trace has the batch size baked in: in a reshape, a `/ len(x)`, a zero state.

So we trace at several sizes. If the graphs differ only in their constants, and each constant is a
simple function of the sizes, then the file computes it from the shapes of its inputs.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..core import Array, Node, topological_order
from ..naming.source import Source
from .graph import Step, as_node, cast, reshape

Axis: TypeAlias = tuple[int, int]
"""Which input, and which of its axes."""

Groups: TypeAlias = list[list[Axis]]
"""The free axes. Those of one group must have the same size."""

LARGE = 67, 523, 4099  # these find code that treats a large batch differently
MEMORY = 256e6  # we try no size at which we expect a trace to take more bytes


class Graph:
    """The translation of one trace, whose values took `memory` bytes."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node], memory: int) -> None:
        self.inputs, self.outputs, self.memory = inputs, outputs, memory
        self.nodes = topological_order(*inputs, *outputs)
        place = {node: i for i, node in enumerate(self.nodes)}
        self.outline: list[Any] = [
            (getattr(x, "kind", ""), x.dtype, len(x.shape), x.options, [*map(place.get, x.inputs)])
            for x in self.nodes
        ]
        self.outline.append([place[x] for x in outputs])

    def source_at(self, place: int) -> Source:
        """The user's line that a node was made for."""
        later = [*self.nodes[place:], *reversed(self.nodes)]
        return next((node.source for node in later if node.source), ())


class Differs(Exception):
    """The traces differ, at the user's line `args[0]`, in a way that no one graph can follow."""


def free_axes_of(
    graph: Graph, axes: Sequence[Axis], trace: Callable[[dict[Axis, int]], Graph | None]
) -> tuple["Fit", Source | None]:
    """Free all of `axes` that can be. Also give a line that kept one fixed, if there is one.

    `trace` calls the model with other sizes, and gives `None` if the model refuses them.
    """
    size = {axis: graph.inputs[axis[0]].shape[axis[1]] for axis in axes}
    # Axes of one size may have to change together, as do those of images and their labels. Or
    # some have that size by chance. We try the largest groups first, and then to split them.
    candidates = []
    for axis in axes:
        alike = [each for each in axes if size[each] == size[axis]]
        parallel = [each for each in alike if each[1] == axis[1]]
        candidates += [alike, parallel, [each for each in alike if each != axis], [axis]]
    best, obstacle, tried = Fit([graph], []), None, []
    for group in sorted(filter(None, candidates), key=len, reverse=True):
        rest = [[each for each in old if each not in group] for old in best.groups]
        if size[group[0]] and (groups := sorted(filter(None, [*rest, group]))) not in tried:
            tried.append(groups)
            try:
                best = _try(graph, groups, trace) or best
            except Differs as differs:
                obstacle = differs.args[0]
    return best, obstacle if sum(map(len, best.groups)) < len(axes) else None


def _try(graph: Graph, groups: Groups, trace: Callable[..., Graph | None]) -> "Fit | None":
    def at(sizes: Any) -> list[Graph]:
        other = trace({axis: sizes[i] for i, axes in enumerate(groups) for axis in axes})
        return [other] if other else []

    each = np.arange(len(groups))  # each group takes its own sizes, in changing order
    small = [2 + each, 4 + 2 * each[::-1], 7 + 3 * each, 12 + 4 * each[::-1]]
    graphs = [other for sizes in small for other in at(sizes)]
    if len(graphs) < 2:
        return None
    graphs = [graph, *graphs, *at(np.ones_like(each))]
    fit = Fit(graphs, groups)  # if the small sizes do not fit, spare the time of the large
    if len(np.unique(fit.sizes, axis=0)) < 3:  # any two points lie on a line
        return None
    for group in each:
        last, growth = graphs[1], 32.0
        for size in LARGE:
            if last.memory * growth > MEMORY:
                break
            for other in at(np.where(each == group, size, 2)):
                graphs.append(other)
                last, growth = other, max(other.memory / max(last.memory, 1), 8)
    return Fit(graphs, groups)


class Fit:
    """The first of `graphs`, with a `computed` node for each constant that varies among them."""

    def __init__(self, graphs: Sequence[Graph], groups: Groups) -> None:
        self.graphs, self.groups, first = graphs, groups, graphs[0]
        axes = [group[0] for group in groups]
        self.sizes = np.array([[each.inputs[i].shape[axis] for i, axis in axes] for each in graphs])
        self.free = [
            Step("Gather", Step("Shape", first.inputs[i], dtype=np.int64), axis) for i, axis in axes
        ]
        for place, rows in enumerate(itertools.zip_longest(*[each.outline for each in graphs])):
            if rows.count(rows[0]) < len(rows):
                raise Differs(first.source_at(place))
        self.computed: dict[Node, Node] = {}
        for place, nodes in enumerate(zip(*[each.nodes for each in graphs], strict=True)):
            if not isinstance(nodes[0], Step) and not _same(values := [x.value for x in nodes]):
                self.source = first.source_at(place)
                self.computed[nodes[0]] = self._array([*map(np.asarray, values)])

    @np.errstate(all="ignore")
    def _array(self, arrays: Sequence[NDArray[Any]]) -> Node:
        """A node that is each of these arrays at the sizes of its graph."""
        first, shapes = arrays[0], np.array([each.shape for each in arrays])
        if _same(arrays):
            return as_node(first)
        varying = np.flatnonzero((shapes != shapes[0]).any(axis=0))
        if not first.ndim:
            return self._number(np.array(arrays))
        if not len(varying) and first.size <= 16:  # such as a shape
            columns = np.reshape(arrays, (len(arrays), -1)).T
            numbers = [reshape(self._array([*map(np.asarray, x)]), [1]) for x in columns]
            return reshape(Step("Concat", *numbers, axis=0), first.shape)
        if len(varying) and shapes.all():
            shape = self._array([*shapes])
            if node := self._stepping(arrays, varying[0]) or _triangle(arrays, shape):
                return Step("Expand", node, shape)
        raise Differs(self.source)

    def _stepping(self, arrays: Sequence[NDArray[Any]], axis: int) -> Node | None:
        """Rows that repeat along an axis, like zeros, or go up in equal steps, like `arange`."""
        starts = [x.take([0], axis) for x in arrays]
        if all((x == start).all() for x, start in zip(arrays, starts, strict=True)):
            return self._array(starts)
        longest, column = (
            max(arrays, key=lambda x: x.shape[axis]),
            (-1, *[1] * (starts[0].ndim - 1 - axis)),
        )
        step = np.diff(longest.astype(np.result_type(longest, np.int64)), axis=axis).flat[0]
        for x, start in zip(arrays, starts, strict=True):
            if (x != start + step * np.arange(x.shape[axis]).reshape(column)).any():
                return None
        counting = Step("Range", 0, self._array([np.array(x.shape[axis]) for x in arrays]), 1)
        steps = Step("Mul", cast(reshape(counting, column), step.dtype), step)
        return cast(Step("Add", cast(self._array(starts), step.dtype), steps), longest.dtype)

    def _number(self, numbers: Array) -> Node:
        """Find `a * product + b`, where the product is of powers of the sizes: `1 / n`, `n * m`."""
        is_float = numbers.dtype.kind == "f"
        dtype, tolerance = (float, 8 * np.finfo(numbers.dtype).eps) if is_float else (np.int64, 0)
        wanted, powers = numbers.astype(dtype), [1, 2, -1, 0.5, -0.5] if is_float else [1, 2]
        factors = [(i, power) for power in powers for i in range(len(self.free))]
        for chosen in itertools.chain(*[itertools.combinations(factors, n) for n in (1, 2, 3)]):
            product = np.prod([self.sizes[:, i].astype(dtype) ** p for i, p in chosen], axis=0)
            low, high = product.argmin(), product.argmax()
            slope = (wanted[high] - wanted[low]) / (product[high] - product[low])
            lines = (wanted[high] / product[high], 0), (slope, wanted[low] - slope * product[low])
            for a, b in np.array(lines).astype(dtype):
                if np.allclose(a * product + b, wanted, rtol=tolerance, atol=0):
                    total = as_node(a)
                    for i, power in chosen:
                        size = cast(self.free[i], dtype)
                        factor = size if power == 1 else Step("Pow", size, np.array(power, dtype))
                        total = Step("Mul", total, factor)
                    return cast(Step("Add", total, b) if b else total, numbers.dtype)
        raise Differs(self.source)


def _triangle(arrays: Sequence[NDArray[Any]], shape: Node) -> Node | None:
    """Matrices with one number below the diagonal and another above it, as a causal mask has."""
    largest = max(arrays, key=np.size)
    for k in (0, -1) if largest.ndim > 1 else ():
        below, above = largest[..., -1, 0].flat[0], largest[..., 0, -1].flat[0]
        if all((np.where(np.tril(np.ones_like(x), k), below, above) == x).all() for x in arrays):
            is_below = Step("Trilu", Step("Expand", 1, shape), k, upper=0)
            return Step("Gather", np.array([above, below]), is_below)
    return None


def _same(arrays: Sequence[Array]) -> bool:
    return all(x is arrays[0] or np.array_equal(x, arrays[0], equal_nan=True) for x in arrays)
