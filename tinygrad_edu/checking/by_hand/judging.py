"""Whether each gradient is right, wrong, or wrong only because an earlier one was."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core import Array, Node, topological_order
from ...viz.calls import is_builtin
from ..report import Status
from .reference import Expected, Reference, Values
from .slips import Slip, find_slips, rearranged


@dataclass
class Judgement:
    """What was found, by node."""

    scale: int  # 1, or m if the learner's dZ is m times the true one
    statuses: dict[Node, Status]
    truth: dict[Node, Expected]
    expected: dict[Node, Expected]  # from the learner's own earlier gradients
    given: dict[Node, Array]  # with the scale taken out
    fixed: dict[Node, Array]  # the wrong gradients that were pushed on through the true rules
    causes: dict[Node, list[Node]]  # the wrong gradients between each node and the loss

    def count(self, status: Status) -> int:
        return list(self.statuses.values()).count(status)


def count_examples(order: list[Node]) -> int:
    """The m that the cost is averaged over, or 1 if it is not."""
    sizes = {size for node in order if node.op for size in node.shape if size > 1}
    averaged: set[int] = set()
    for node in order:
        if is_builtin(node, "mean") or node.options.get("reduction") == "mean":
            averaged.update(node.inputs[0].shape)
        elif is_builtin(node, "multiply", "divide"):
            for x in node.inputs:
                if not x.requires_grad and not x.shape and (number := abs(float(x.value))):
                    counts = (number, 1 / number, number / 2, 0.5 / number)  # the 2 of a square
                    averaged.update(
                        m for m in sizes for n in counts if math.isclose(m, n, rel_tol=1e-6)
                    )
    widths = {size for node in order if node.requires_grad and not node.op for size in node.shape}
    return max(averaged & sizes, key=lambda m: (m not in widths, m), default=1)


def is_scaled(node: Node, m: int) -> bool:
    """Whether the course would write this gradient without its 1/m."""
    return node.op is not None and m > 1 and m in node.shape


def judge(reference: Reference, given: Values, m: int) -> Judgement:
    """Judge by the convention of the first gradient or, if that is wrong in both, the kinder."""
    truth = reference.expect(given.keys(), {})
    first = next((n for n in reversed(reference.order) if n in given and is_scaled(n, m)), None)
    if first is None:
        return _judge(reference, given, truth, 1)
    scales = [scale for scale in (m, 1) if truth[first].accepts(given[first] / scale)] or [m, 1]
    judgements = [_judge(reference, given, truth, scale) for scale in scales]

    def distance(judgement: Judgement) -> tuple[int, float]:
        ratio = np.linalg.norm(judgement.given[first]) / np.linalg.norm(truth[first].value)
        return judgement.count("wrong"), float(abs(np.log(ratio)))

    return min(judgements, key=distance)


def _judge(
    reference: Reference, given: Values, truth: dict[Node, Expected], scale: int
) -> Judgement:
    given = {n: np.asarray(g / scale) if is_scaled(n, scale) else g for n, g in given.items()}
    off = [n for n in reversed(reference.order) if n in given and not truth[n].accepts(given[n])]
    causes: dict[Node, list[Node]] = {node: [] for node in given}
    fixed = {}
    for node in off:
        if node.op is not None:
            for earlier in topological_order(node)[:-1]:
                causes.get(earlier, []).append(node)
            meant = [each for _, each in rearranged(given[node], node.shape)]
            if meant or given[node].shape == node.shape:
                fixed[node] = given[node] if given[node].shape == node.shape else meant[0]
    expected = reference.expect(given.keys(), fixed) if fixed else truth

    statuses: dict[Node, Status] = dict.fromkeys(given, "right")
    for node in off:
        inherits_nan = any(not np.isfinite(given[cause]).all() for cause in causes[node])
        if not np.isfinite(given[node]).all():
            statuses[node] = "follows" if inherits_nan else "wrong"
        elif causes[node] and expected[node].accepts(given[node]):
            statuses[node] = "follows"
        elif any(given[cause].shape != cause.shape for cause in causes[node]):
            statuses[node] = "unchecked"  # no true rule takes a gradient of another shape
        else:
            statuses[node] = "wrong"
        if not np.isfinite(truth[node].value).all():
            statuses[node] = "unchecked"
    return Judgement(scale, statuses, truth, expected, given, fixed, causes)


def explain_slips(
    reference: Reference, names: Mapping[Node, str], judgement: Judgement, m: int
) -> dict[Node, Slip]:
    """The slip in each wrong gradient, where we know it."""
    given, statuses = judgement.given, judgement.statuses
    wrong = [node for node in given if statuses[node] == "wrong"]
    finite = [node for node in wrong if np.isfinite(given[node]).all()]
    expected = {
        node: judgement.expected[node]
        for node in given
        if node in finite or statuses[node] in ("right", "follows")
    }
    slips = {node: Slip("not-finite") for node in wrong if node not in finite}
    if finite:
        slips |= find_slips(reference, names, given, expected, finite, judgement.fixed, m)
    other_convention = "1/m-twice" if judgement.scale > 1 else "no-1/m"
    for node, slip in slips.items():
        if slip == Slip(other_convention) and is_scaled(node, m):
            slips[node] = Slip("mixed-conventions")
    return slips
