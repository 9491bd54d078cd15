"""Where a textbook's formula is shorter than the chain rule taken op by op.

`1 / (1 + np.exp(-Z))` is four ops, but the notes go back through it in one: `dA * A * (1 - A)`.
They also cancel a cross-entropy down to `A - Y`, and divide by m in a place of their own.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Container, Mapping

import numpy as np

from ..core import Array, Node, Op
from ..core.backward import sum_op
from ..inspection import Fold, find_users, largest, written_out
from ..inspection.activations import steps_between
from ..ops import add, divide, matmul, multiply, negative, relu, subtract
from ..ops.activations import softmax_op
from ..ops.piecewise import gate
from ..ops.reductions import max_op, mean_op
from ..ops.shape import reshape_op

RELU = Op(relu.forward)  # as the notes have it. It stands in only where no score is 0.
RELU.gradient("x")(lambda grad, out, x: gate(grad, x > 0))
NEAR = 8  # ops from a prediction to the last place where its loss may use the target


def whole_activations(whole: Fold, keep: Container[Node]) -> dict[Node, Node]:
    """For the last op of each activation that is written out, one op that has the same gradient.

    No node in `keep` disappears inside one.

    >>> Z = tg.Tensor([-1.0, 2.0], requires_grad=True)
    >>> A = (1 / (1 + np.exp(-Z))).node
    >>> whole_activations(tg.inspection.find_folds(tg.core.topological_order(A)), ())[A].op
    <op sigmoid>
    """
    users = find_users([*whole.inputs, *whole.ops])
    by_origin = defaultdict(list)  # the turns of a loop should read alike, so it is all or none
    for node in whole.ops:
        by_origin[whole.origins[node]].append(node)
    found: dict[Node, Node] = {}
    for nodes in by_origin.values():
        ones = [*itertools.takewhile(bool, (_as_one_op(node, users, keep) for node in nodes))]
        if len(ones) == len(nodes):
            found |= {node: one for node, one in zip(nodes, ones, strict=True) if one}
    return found


def _as_one_op(node: Node, users: Mapping[Node, list[Node]], keep: Container[Node]) -> Node | None:
    if node.dtype == np.float16 or (found := written_out(node, users)) is None:
        return None  # in float16, too many curves are within rounding of a sigmoid
    op, scores, options, _ = found
    if op.kinked and not scores.value.all():  # each way to write it has its own slope at 0
        return None
    starts = [scores]
    if op is softmax_op and scores.op is subtract and scores.inputs[0].shape == scores.shape:
        shift = (1,) * len(scores.shape) + scores.inputs[1].shape
        if shift[options["axis"] - len(scores.shape)] == 1:  # `Z - Z.max()` changes no softmax
            starts.insert(0, scores.inputs[0])
    for start in starts:
        steps = steps_between(start, node)
        inside = steps - {node}
        is_hidden = steps and all(x not in keep and steps.issuperset(users[x]) for x in inside)
        if is_hidden and all(np.isfinite(x.value).all() for x in inside):  # an overflow must show
            return Node(node.value, True, RELU if op is relu else op, [start], options)
    return None


def is_mean_loss(node: Node) -> bool:
    """Whether this is one number, and a mean or like one: `-np.sum(x) / m`, `1 / m * np.sum(x)`."""
    if math.prod(node.shape) != 1:
        return False
    if node.op not in (multiply, divide):
        return node.op is mean_op or node.options.get("reduction") == "mean"
    total, number = node.inputs
    if total.is_number and node.op is multiply:
        total, number = number, total
    while total.op in (negative, reshape_op, add, subtract):
        total = total.inputs[0]
    if not number.is_number or not number.value or total.op not in (sum_op, matmul):
        return False
    factor = abs(number.value) if node.op is multiply else 1 / abs(number.value)
    shape = total.inputs[0].shape
    return any(m > 1 and factor == 1 / m for m in (*shape, math.prod(shape)))


def is_idle_max(node: Node, users: Mapping[Node, list[Node]], sizes: Mapping[Node, float]) -> bool:
    """Whether this is the max of `Z - Z.max()`, and its gradient is 0, as before a softmax."""
    beside = users.get(node.inputs[0], []) if node.op is max_op else []
    shifts = (x for x in beside if x.op is subtract and x.inputs[1] in (node, *users[node]))
    return any(sizes[node] < 1e-5 * sizes.get(x, 0) for x in shifts)


def prediction_minus_target(
    out: Node, at_scores: Array, users: Mapping[Node, list[Node]], rewritten: Mapping[Node, Node]
) -> tuple[Node | None, int] | None:
    """`Y` and `m`, if the gradient at the scores of the probabilities `out` is `(out - Y) / m`.

    That is what the chain rule through any cross-entropy cancels down to. `Y` is `None` if it is
    the one-hot form of some labels. If `out` is negative, it holds their logarithms.
    """
    near = [out]
    for node in near:  # which grows as we go
        near += users.get(node, [])[: NEAR - len(near)]
    constants = [x for node in near[1:] for x in rewritten[node].inputs if not x.requires_grad]
    targets: dict[Node | None, Array] = {x: x.value for x in constants if not x.is_number}
    targets[None] = at_scores < 0
    chances = np.exp(out.value) if (out.value < 0).any() else out.value
    for known, target in targets.items():
        if target.size == at_scores.size and 0 < largest(at_scores) < np.inf:
            error = chances - target.reshape(out.shape)
            m = np.rint(largest(error) / largest(at_scores))
            if largest(error - m * at_scores) < 1e-4 * largest(error):
                return known, int(m)
    return None
