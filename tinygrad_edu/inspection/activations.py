"""Which nodes are an activation, whether it is one of our ops or is written out in NumPy.

`1 / (1 + np.exp(-Z))` is four ops, and in `Z * (Z > 0)` the mask is only a constant. So we know
an activation by its values and its slope, which are those of our op. Any spelling will do.
"""

import itertools
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, Node, Op
from ..core.backward import chain_rule, sum_op
from ..ops import add, exp, log, losses, multiply, subtract
from ..ops.activations import leaky_relu_op, log_softmax_op, relu, sigmoid, softmax_op, tanh
from ..ops.indexing import getitem, setitem
from ..ops.piecewise import where_op
from ..ops.reductions import logsumexp_op
from .layers import original
from .sizes import largest

ACTIVATIONS = (sigmoid, tanh, relu, leaky_relu_op, softmax_op)
"""The activations that learners write out, and differentiate, by hand."""

APPLIES: dict[Op | None, Op] = {
    **{op: op for op in (*ACTIVATIONS, log_softmax_op)},
    losses.cross_entropy_op: log_softmax_op,
    losses.soft_cross_entropy: log_softmax_op,
    losses.binary_cross_entropy_with_logits_op: sigmoid,
}
"""The activation that each op applies to its first operand. A loss on scores has one inside."""

ADDING_UP = (sum_op, logsumexp_op, getitem)  # Python's own `sum` takes the rows one by one
LONGEST = 12  # ops in an activation that is written out
ROUGHLY = 1e-4  # a softmax with `+ 1e-8` in its divisor is a softmax all the same
SAMPLE = 64  # elements that are enough to tell an activation by


class Activation(NamedTuple):
    """The function `op(scores, **options)`. A softmax with `axis=None` is over the whole array."""

    op: Op
    scores: Node
    options: Mapping[str, Any]
    in_loss: bool = False


@np.errstate(all="ignore")
def find_activations(order: Sequence[Node]) -> dict[Node, Activation]:
    """Each activation of a graph, by the node that is its last step. None is inside another.

    >>> Z = tg.Tensor([-1.0, 2.0], requires_grad=True)
    >>> order = tg.core.topological_order(tg.tanh(Z * (Z > 0)).node)
    >>> [each.op.name for each in find_activations(order).values()]
    ['relu', 'tanh']
    """
    found: dict[Node, Activation] = {}
    for node in order:
        if op := APPLIES.get(node.op):
            found[node] = Activation(op, node.inputs[0], node.options, op is not node.op)
            continue
        for match in _matches(node, (), exactly=False):
            inside = [each for each in steps_between(match.scores, node) - {node} if each in found]
            # `1 - sigmoid(Z)` is no new activation. But for a large Z, the `1 + exp(-Z)` inside
            # a sigmoid looks like one too, and must give way to the last step.
            same = (each for each in inside if found[each].op in (match.op, softmax_op))
            if any(each.op not in (exp, add) or node.op in (add, subtract) for each in same):
                break
            for each in inside:
                del found[each]
            found[node] = match
            if match.scores.op is not subtract:  # look past `Z - Z.max()`, to `Z`
                break
    return found


@np.errstate(all="ignore")
def written_out(
    node: Node, users: Mapping[Node, list[Node]], keep: Container[Node] = ()
) -> Activation | None:
    """The one op of `ACTIVATIONS` that can replace the steps which end in `node`, if there is one.

    No step before the last is in `keep`, or used elsewhere.

    >>> Z = tg.Tensor([-1.0, 2.0], requires_grad=True)
    >>> A = (1 / (1 + np.exp(-Z))).node
    >>> found = written_out(A, tg.inspection.find_users(tg.core.topological_order(A)))
    >>> found.op, found.scores is Z.node
    (<op sigmoid>, True)
    """
    for found in () if node.op in ACTIVATIONS else _matches(node, keep, exactly=True):
        is_ours = found.op in ACTIVATIONS and None not in found.options.values()
        steps = steps_between(found.scores, node)
        is_alone = all(x not in keep and steps.issuperset(users[x]) for x in steps - {node})
        if is_ours and steps and is_alone:
            return found
    return None


def _matches(node: Node, stop: Container[Node], exactly: bool) -> Iterator[Activation]:
    """The activations of earlier nodes that `node` agrees with, the nearest first.

    Unless it must agree `exactly`, we compare only some elements, and none that is a nan.
    """
    if not _is_step(node) or not node.value.size or not (earlier := _earlier(node, stop)):
        return
    out = node.value
    places = np.arange(out.size) if exactly else _sample(node)
    some = out.flat[places]
    if not exactly:
        places, some = places[~np.isnan(some)], some[~np.isnan(some)]
    tolerance = (0 if exactly else ROUGHLY) + 32 * np.finfo(node.dtype).eps
    slack = tolerance * largest(some[np.isfinite(some)])
    guesses = list(_guesses(node, some)) if some.size else []
    for scores in earlier if guesses else ():
        x = scores.value.flat[places]
        for op, options in guesses:
            if op is leaky_relu_op:  # the lowest value tells its slope
                if not (x.min() < some.min() and x.max() == some.max()):
                    continue
                options = {"negative_slope": float(some.min()) / float(x.min())}
            is_whole = None in options.values()
            if op.elementwise:
                ours = op(x, **options)
            else:
                whole = scores.value.ravel() if is_whole else scores.value
                ours = op(whole, **{"axis": 0} if is_whole else options).flat[places]
            if _gap(ours, some) > slack or (op.elementwise and _gap(x, some) <= slack):
                continue  # near 0, even `Z * 1` is like a tanh
            is_single = "axis" in options and np.size(out, options["axis"]) == 1
            if is_single and not any(each.op in ADDING_UP for each in steps_between(scores, node)):
                continue  # a softmax of one number is 1, but so is much else
            found = Activation(op, scores, options)
            if is_whole or _slope_gap(found, node, places) <= slack:
                yield found


def _sample(node: Node) -> Array:
    """Places all over a node. Where an op chooses, one extreme can be all that it changes."""
    values = node.value
    if values.size <= SAMPLE:
        return np.arange(values.size)
    golden = np.arange(SAMPLE) * 0.618034 % 1  # even steps could all fall in one column
    places = (golden * values.size).astype(int)
    chooses = node.op in (where_op, multiply, setitem) or (node.op and node.op.kinked)
    return np.append(places, (values.argmin(), values.argmax())) if chooses else places


def _gap(a: Array, b: Array) -> float:
    """The largest difference that is not a nan. With no such difference, it is infinite."""
    gap = float(np.fmax.reduce(abs(a - b), axis=None))
    return np.inf if np.isnan(gap) else gap


def _guesses(node: Node, some: Array) -> Iterator[tuple[Op, dict[str, Any]]]:
    """The activations that could give a node, by the range of `some` of it, with their options."""
    out, low, high = node.value, some.min(), some.max()
    fits = {
        sigmoid: low >= 0 and high <= 1,
        tanh: low >= -1 and high <= 1,
        relu: low == 0,
        leaky_relu_op: low < 0 < high,
    }
    yield from ((op, {}) for op in fits if fits[op])
    # With huge scores, `Z - Z.max()` has the values of a log_softmax. So we ask for a logarithm.
    if fits[sigmoid] or original(node.inputs[-1]).op in (log, logsumexp_op):
        op, chances = (softmax_op, out) if fits[sigmoid] else (log_softmax_op, np.exp(out))
        for axis in (*range(out.ndim), None):
            if (axis is not None or out.size > 1) and _gap(chances.sum(axis), 1) < 0.01:
                yield op, {"axis": axis}


def _is_step(node: Node) -> bool:
    """Whether an op could be part of an activation: it is ours, and mixes no elements."""
    op = node.op
    return op is not None and op.builtin and (op.elementwise or op.view or op is setitem)


def _earlier(node: Node, stop: Container[Node]) -> list[Node]:
    """The nodes of the same shape that lie a few steps before `node`, and not before a `stop`."""
    queue = [node]
    for last in itertools.islice(queue, LONGEST):  # the queue grows as we go along it
        if last is node or (_is_step(last) and last not in stop and last.op is not relu):
            new = (each for each in last.inputs if each.requires_grad and each not in queue)
            queue.extend(each for each in new if each.value.size == node.value.size)
    # If all scores are equal, `e / sum(e)` is like a softmax of `e = exp(Z)` too. We want `Z`.
    return [each for each in queue[1:] if each.shape == node.shape and each.op is not exp]


def steps_between(start: Node, end: Node) -> set[Node]:
    """The ops from `start` to `end`. There are none unless our ops made `end` from it alone."""
    steps, stack = set(), [end]
    while stack:
        node = stack.pop()
        if node.requires_grad and node is not start and node not in steps:
            if node.time < start.time or node.op is None or not node.op.builtin:
                return set()
            steps.add(node)
            stack += node.inputs
    return steps


def _slope_gap(found: Activation, end: Node, places: Array) -> float:
    """How far the gradient of the steps is from that of our op, kinks at 0 and overflow aside."""
    start = found.scores
    steps = sorted(steps_between(start, end), key=lambda node: node.time)
    if not steps:  # as in `exp(Z.T) / sum(exp(Z.T))`, which has two copies of the scores
        return 0.0
    if found.op.elementwise and all(each.op and each.op.elementwise for each in steps):
        start, *steps = _only_at(places, start, steps)
    x, end = start.value, steps[-1]
    seed = (1 + np.sin(np.arange(x.size, dtype=end.dtype)).reshape(x.shape)) / 2  # any uneven one
    gradients = {end: seed}
    for node in reversed(steps):
        for position, share in chain_rule(node, gradients[node]).items():
            gradients[node.inputs[position]] = gradients.get(node.inputs[position], 0) + share
    gap = gradients[start] - found.op.rule(0)(seed, end.value, x, **found.options)
    return largest(gap[np.isfinite(gap) & ((x != 0) | ~x.any())])


def _only_at(places: Array, start: Node, steps: list[Node]) -> list[Node]:
    """A copy of `start` and of elementwise steps from it, with only the elements at `places`."""
    copies: dict[Node, Node] = {}
    for node in (*(each for step in steps for each in step.inputs), steps[-1]):
        if node.is_number:
            copies[node] = node
        elif node not in copies:
            value = np.broadcast_to(node.value, start.shape).flat[places]
            copies[node] = Node(value, node.requires_grad, node.op, (), node.options)
    for step in steps:
        copies[step].inputs = [copies[each] for each in step.inputs]
    return [copies[each] for each in (start, *steps)]
