"""`gradcheck`: backward against finite differences, for a whole function and for each op in it."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, Node, setting, topological_order
from ..tensors import Tensor
from .arguments import FlatFunction
from .blame import describe_wrong_rule
from .differences import Function, Outcome, compare, compare_around, compare_beside
from .orders import RULE_ERRORS, Slope, badness, judge_up_to, slopes_of
from .report import Report, Verdict
from .ties import slope_along_ties

UNUSED = "the result does not depend on it"
# To check f as a whole in one input, we run it many times. So that a deep model does not take time
# in proportion to its depth squared, more than MOST_ALONE inputs are checked in SHARED_ROWS groups.
MOST_ALONE, SHARED_ROWS = 32, 8
YOUR_OWN = (
    "No backward function of yours was run. If f returns (out, cache), check yours with "
    "tg.check_layer(f, backward, *inputs); if it returns (cost, gradients), with tg.check_numpy."
)


class Row(NamedTuple):
    """What was found of one rule at one `node` or, with no node, of the whole of `f`."""

    name: str
    found: Outcome
    slope: Slope  # the one that `found` is about, which may be of a higher order
    node: Node | None = None
    position: int | None = None  # of the rule's operand; None for all of them, at ties


def gradcheck(f: Callable[..., Any], *inputs: Any, order: int = 1, raises: bool = True) -> Report:
    """Check the gradients of `f(*inputs)` against finite differences, in float64.

    Each recorded op is also checked alone, at the operands that it got, so the report's culprit is
    the op whose rule is wrong. Floats are checked, also in dicts, lists and tuples, and so are the
    parameters of a model that is `f` or an input. Other inputs are passed on as they are.
    With `order=2`, the gradients of the gradients are checked as well. It is the recorded ops'
    backward that is checked: for one that you wrote in NumPy, use `check_layer` or `check_numpy`.

    A failed check raises a `GradientError` or, with `raises=False`, returns its report.

    >>> tg.gradcheck(lambda x: tg.tanh(x).sum(), np.array([0.5, -1.0])).passed
    True
    >>> tg.gradcheck(tg.nn.Linear(3, 2), np.ones((4, 3))).passed
    True
    """
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"order must be a whole number, 1 or more, not {order!r}.")
    rng = np.random.default_rng(0)
    flat = FlatFunction(f, inputs)
    graph = topological_order(flat.record().node)
    rows = _check_whole(flat, set(graph), order, rng)
    # If f ignores all its inputs, right ops would pass a check of something else.
    if not rows or any(row.found.reason != UNUSED for row in rows):
        rows = [*_check_ops(graph, order, rng), *rows]
    rows = _worst_of_each([each for row in rows for each in _with_causes(row, rng)])

    wrong = filter(_is_wrong, rows)
    first = min(wrong, key=lambda row: (row.node is None, row.slope.order), default=None)
    if first is None:
        culprit, summary = None, _what_was_judged(rows)
    elif first.node and first.node.op:
        culprit = first.node.op.name
        summary = describe_wrong_rule(first.node, first.position, first.slope, first.found, rng)
    else:
        culprit = getattr(f, "__name__", "f")
        summary = (
            "no op is wrong, but the whole is. Does a value leave the graph, by "
            "detach(), .data, .numpy(), .item() or no_grad()?"
        )
    if flat.has_several_results:
        summary += f"\n{YOUR_OWN}"
    return Report(f"gradcheck: {summary}", tuple(map(_verdict, rows)), culprit).conclude(raises)


def _check_ops(graph: list[Node], order: int, rng: np.random.Generator) -> Iterator[Row]:
    for node in graph:
        if node.op is None or not node.requires_grad:
            continue
        operands = [each.value for each in node.inputs]
        for position, each in enumerate(node.inputs):
            if each.dtype.kind == "f" and not each.is_number:
                operands[position] = Tensor(each.value, each.requires_grad, dtype=np.float64)
        alone, rows = functools.partial(node.op, **node.options), []
        along_ties = functools.cache(functools.partial(slope_along_ties, alone, operands))
        for slope in slopes_of(alone, operands):
            name = f"{node.op.name} ({node.op.operand_name(slope.position)})"
            found, worst = judge_up_to(order, slope, compare_around, rng)
            # To move one of three equal elements leaves their median alone, so no kink shows.
            if found.status == "wrong" and node.op.kinked and along_ties():
                found, worst = judge_up_to(order, slope, compare_beside, rng)
            rows.append(Row(name, found, worst, node, slope.position))
        yield from rows
        met_a_kink = any(row.found.reason for row in rows) and not any(map(_is_wrong, rows))
        if met_a_kink and (tied := along_ties()):
            row = Row(f"{node.op.name} (ties)", *judge_up_to(1, tied, compare, rng), node)
            if _is_wrong(row):
                yield row


def _is_wrong(row: Row) -> bool:
    return row.found.status == "wrong"


def _check_whole(
    flat: FlatFunction, graph: set[Node], order: int, rng: np.random.Generator
) -> list[Row]:
    """A row for each input of `f` or, if they are many, for each group of inputs."""
    used = [leaf.node in graph for leaf in flat.leaves]
    size = 1 if len(used) <= MOST_ALONE else math.ceil(len(used) / SHARED_ROWS)
    groups = []
    for kind in (True, False):  # or a right row could stand for an input that f ignores
        places = [place for place, is_used in enumerate(used) if is_used == kind]
        groups += [places[start : start + size] for start in range(0, len(places), size)]
    groups.sort()

    def rows_for(groups: list[list[int]]) -> Iterator[Row]:
        for group, slope in zip(groups, slopes_of(*flat.of_groups(groups)), strict=True):
            found, worst = judge_up_to(order, slope, _judge_whole, rng)
            if found.status != "wrong" and not used[group[0]]:
                found = Outcome("unchecked", reason=UNUSED)
            others = f" and {len(group) - 1} more" if len(group) > 1 else ""
            yield Row(f"f ({flat.names[group[0]]}{others})", found, worst)

    rows = list(rows_for(groups))
    while any(wrong := [*map(_is_wrong, rows)]):  # halve the first wrong row, down to one input
        at = wrong.index(True)
        middle = len(groups[at]) // 2
        halves = [groups[at][:middle], groups[at][middle:]]
        if middle == 0 or not any(map(_is_wrong, parts := list(rows_for(halves)))):
            break
        groups[at : at + 1], rows[at : at + 1] = halves, parts
    return rows


@np.errstate(all="ignore")
def _judge_whole(function: Function, x: Array, rng: np.random.Generator) -> Outcome:
    first, *others = (function(Tensor(x)).numpy() for _ in range(3))
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        return Outcome("unchecked", reason="f gives another result on each call: fix its seed")
    found = compare(function, x, rng)
    # Right rules can combine wrongly exactly at a kink: relu(x) - relu(-x) gets slope 2 at 0.
    return found if found.status == "right" else compare_beside(function, x, rng)


def _with_causes(row: Row, rng: np.random.Generator) -> list[Row]:
    """A second derivative runs the rules of the ops that a rule uses. Is one of those at fault?"""
    causes = []
    if _is_wrong(row) and row.slope.order > 1:
        with suppress(*RULE_ERRORS), setting("grad_enabled", True):
            graph = topological_order(row.slope.f(*row.slope.arguments).node)
            causes = list(filter(_is_wrong, _check_ops(graph, 1, rng)))
    if not causes:
        return [row]
    reason = f"at a higher order it needs {causes[0].name}, which is wrong"
    return [*causes, row._replace(found=Outcome("unchecked", reason=reason))]


def _worst_of_each(rows: list[Row]) -> list[Row]:
    """One row for each rule, and then those of the whole."""
    uses: dict[tuple[object, str], list[Row]] = {}
    for row in rows:
        if row.node:
            uses.setdefault((row.node.op, row.name), []).append(row)
    worst = [max(each, key=lambda row: badness(row.found)) for each in uses.values()]
    return worst + [row for row in rows if not row.node]


def _what_was_judged(rows: list[Row]) -> str:
    if not rows:
        return "nothing could be checked. Does f depend on an input of floats?"
    if all(row.found.reason == UNUSED for row in rows):
        return (
            "nothing could be checked: the result does not depend on the inputs. Does f use a "
            "global in place of its argument? To check a model, pass the model itself."
        )
    if not any(row.found.status == "right" for row in rows):
        return "nothing could be checked at these inputs. Try others."
    unjudged = [row.name for row in rows if row.found.status == "unchecked"]
    if all(row.node for row in rows):
        unjudged.append("f as a whole, which has no input of floats")
    if unjudged:
        return f"nothing was found wrong, but this was not judged: {', '.join(unjudged)}."
    return "tinygrad_edu's backward agrees with finite differences."


def _verdict(row: Row) -> Verdict:
    measured = f"off by {row.found.error:.0e}" if 0 < row.found.error < np.inf else ""
    detail = ", ".join(filter(None, [measured, row.found.reason]))
    return Verdict(row.name, row.found.status, detail, counts=row.found.status != "unchecked")
