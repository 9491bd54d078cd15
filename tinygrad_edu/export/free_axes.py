"""Find the axes of a model's inputs that can take any size. ONNX calls them dynamic axes.

To the model's Python, `len(x)` is a plain number, so a trace has the example's batch size baked in.
We therefore trace at other sizes too. An axis is free if one graph fits all of those traces.
"""

import math
from collections.abc import Callable, Sequence, Set
from traceback import walk_tb
from typing import Any

import numpy as np

from ..tensors import Tensor
from .fitting import Axis, Fit, Groups
from .graph import Graph
from .tracing import Trace, Unexportable
from .translating import translate

LARGE = 67, 523, 4099  # these find code that treats a large batch differently
MOST_NUMBERS = 32  # of the model's own
MEMORY = 256e6  # we try no size at which we expect a trace to take more bytes
FAILS = "It fails at another size"


def free_the_axes(
    wanted: Sequence[int],
    graph: Graph,
    f: Callable[..., Any],
    examples: Sequence[Tensor],
    numbers: Set[int],
) -> tuple[Fit, str]:
    """Free as many of the `wanted` axes as can be, in the graph of `f(*examples)`.

    The model's own `numbers` are tried as sizes too, since it may compare a size with them.
    Also say why one is fixed, unless that is to be expected, as for weights among the inputs.
    """
    size = {(i, a): n for i, x in enumerate(examples) for a, n in enumerate(x.shape)}
    axes = [(i, a) for i, a in size if a in wanted or a - examples[i].ndim in wanted]
    if any(wanted) and not axes:
        raise ValueError(f"free_axes is {wanted}, but no input has such an axis.")
    # Axes of one size may have to change together, as do those of images and their labels. Or
    # some have that size by chance. We try the largest groups first, and then to split them.
    candidates = []
    for axis in axes:
        alike = [each for each in axes if size[each] == size[axis]]
        same_position = [each for each in alike if each[1] == axis[1]]
        candidates += [alike, same_position, [each for each in alike if each != axis], [axis]]
    own = sorted(n for n in numbers if 2 < n <= 10**6)[:MOST_NUMBERS]
    further = sorted({*LARGE, *own, *[n + 1 for n in own]})
    best, tried = Fit([graph], []), []
    why: dict[Axis, Unexportable] = {}
    for group in sorted(filter(None, candidates), key=len, reverse=True):
        rest = [[each for each in old if each not in group] for old in best.groups]
        if (groups := sorted(filter(None, [*rest, group]))) not in tried:
            tried.append(groups)
            try:
                best = _try_sizes(groups, graph, f, examples, further)
            except Unexportable as error:
                why |= dict.fromkeys(group, error)
    free = [axis for group in best.groups for axis in group]
    for i, a in sorted(why.keys() - free):
        if not (fails := FAILS in why[i, a].cause) or all(a != other for _, other in free):
            hint = " For examples in columns, pass free_axes=1." if fails and not a else ""
            return best, f"axis {a} of {graph.inputs[i].name}, by {why[i, a].cause}{hint}"
    return best, ""


@np.errstate(all="ignore")
def _try_sizes(
    groups: Groups,
    graph: Graph,
    f: Callable[..., Any],
    examples: Sequence[Tensor],
    further: Sequence[int],
) -> Fit:
    """One graph for all sizes of these groups. We try some small sizes, then the `further` ones."""
    graphs, failures = [graph], []

    def add_graph_at(sizes: Any) -> bool:
        inputs = list(examples)
        try:
            for group, size in zip(groups, sizes, strict=True):
                for i, axis in group:  # repeat the example's own rows, which the model accepts
                    inputs[i] = Tensor(inputs[i].numpy().take(range(size), axis, mode="wrap"))
            graphs.append(translate(Trace(f, inputs)))
        except Unexportable:
            raise
        except Exception as error:  # the model does not take these sizes
            calls = [(x.f_code, x.f_lasti) for x, _ in walk_tb(error.__traceback__)]
            failures.append(Unexportable(tuple(calls[::-1]), f"{FAILS}: {str(error).rstrip('.')}"))
            return False
        return True

    each = np.arange(len(groups))  # the groups' sizes differ, so that we can tell them apart
    small = [2 + each, 4 + 2 * each[::-1], 7 + 3 * each, 12 + 4 * each[::-1]]
    if sum(map(add_graph_at, small)) < 2:
        raise failures[-1]
    add_graph_at(np.ones_like(each))
    fit = Fit(graphs, groups)  # if the small sizes do not fit, spare the time of the large
    if len(np.unique(fit.sizes, axis=0)) < 3:  # any two points lie on a line
        raise failures[-1]
    for group in each:
        last, memory, power = 2, graphs[1].memory, 1.0  # memory grows as a power of the size
        for size in further:
            fits = memory * (size / last) ** power <= MEMORY
            if fits and add_graph_at(np.where(each == group, size, 2)):
                power = math.log((graphs[-1].memory + 1) / (memory + 1), size / last)
                last, memory, power = size, graphs[-1].memory, min(max(power, 1), 3)
    return Fit(graphs, groups)
