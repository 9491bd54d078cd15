"""Find the axes of a model's inputs that can take any size. ONNX calls them dynamic axes.

To the model's Python, `len(x)` is a plain number, so a trace has the example's batch size baked in.
We therefore trace at other sizes too. An axis is free if one graph fits all of those traces.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..naming.source import Source
from ..tensors import Tensor
from .fitting import Axis, Fit, Groups
from .graph import Graph
from .tracing import Trace, Unexportable
from .translating import translate

LARGE = 67, 523, 4099  # these find code that treats a large batch differently
MEMORY = 256e6  # we try no size at which we expect a trace to take more bytes


def free_the_axes(
    axes: Sequence[Axis], graph: Graph, f: Callable[..., Any], examples: Sequence[Tensor]
) -> tuple[Fit, Source | None]:
    """Free as many of `axes` as can be, in the graph of `f(*examples)`.

    Also give the user's line that kept one fixed, if there is one.
    """
    size = {(i, axis): examples[i].shape[axis] for i, axis in axes}
    # Axes of one size may have to change together, as do those of images and their labels. Or
    # some have that size by chance. We try the largest groups first, and then to split them.
    candidates = []
    for axis in axes:
        alike = [each for each in axes if size[each] == size[axis]]
        same_position = [each for each in alike if each[1] == axis[1]]
        candidates += [alike, same_position, [each for each in alike if each != axis], [axis]]
    best, obstacle, tried = Fit([graph], []), None, []
    for group in sorted(filter(None, candidates), key=len, reverse=True):
        rest = [[each for each in old if each not in group] for old in best.groups]
        if size[group[0]] and (groups := sorted(filter(None, [*rest, group]))) not in tried:
            tried.append(groups)
            try:
                best = _try_sizes(groups, graph, f, examples) or best
            except Unexportable as error:
                obstacle = error.source
    return best, obstacle if sum(map(len, best.groups)) < len(axes) else None


def _try_sizes(
    groups: Groups, graph: Graph, f: Callable[..., Any], examples: Sequence[Tensor]
) -> Fit | None:
    """One graph for all sizes of these groups, or `None` if the model takes too few sizes."""
    graphs = [graph]

    def add_graph_at(sizes: Any) -> bool:
        inputs = list(examples)
        for group, size in zip(groups, sizes, strict=True):
            for i, axis in group:  # repeat the example's own rows, which the model accepts
                inputs[i] = Tensor(inputs[i].numpy().take(range(size), axis, mode="wrap"))
        try:
            with np.errstate(all="ignore"):
                graphs.append(translate(Trace(f, inputs)))
        except Unexportable:
            raise
        except Exception:
            return False  # the model does not take these sizes
        return True

    each = np.arange(len(groups))  # the groups' sizes differ, so that we can tell them apart
    small = [2 + each, 4 + 2 * each[::-1], 7 + 3 * each, 12 + 4 * each[::-1]]
    if sum(map(add_graph_at, small)) < 2:
        return None
    add_graph_at(np.ones_like(each))
    fit = Fit(graphs, groups)  # if the small sizes do not fit, spare the time of the large
    if len(np.unique(fit.sizes, axis=0)) < 3:  # any two points lie on a line
        return None
    for group in each:
        memory, growth = graphs[1].memory, 32.0  # from size 2 to size 67
        for size in LARGE:
            if memory * growth <= MEMORY and add_graph_at(np.where(each == group, size, 2)):
                memory, growth = graphs[-1].memory, max(graphs[-1].memory / max(memory, 1), 8)
    return Fit(graphs, groups)
