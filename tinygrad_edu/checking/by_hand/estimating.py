"""Judging a parameter's gradient by central differences, where the cost cannot be recorded."""

from collections.abc import Callable, Collection

import numpy as np

from ...core import Array, Op
from ..differences import Outcome, compare
from .slips import Slip, name_factor, rearranged
from .wording import FormulaVerdict, row, wrong

Cost = Callable[[Array], float]


@np.errstate(all="ignore")
def estimate(
    name: str, cost: Cost, x: Array, given: Array | None, sizes: Collection[int], reveal: bool
) -> FormulaVerdict:
    """Judge `given` as the gradient of `cost` at `x`. One of the `sizes` may be m."""
    if given is None:
        return wrong(name, Slip("missing"), reveal)
    if not np.isfinite(given).all():
        return wrong(name, Slip("not-finite"), reveal)
    # Half of the digits: float32's gradients are rounded far more than our differences.
    slack = 10 * float(max(np.finfo(x.dtype).eps, np.finfo(given.dtype).eps)) ** 0.5
    x, given = x.astype(np.float64), given.astype(np.float64)
    given = given.reshape(()) if given.size == 1 and not x.shape else given
    shapes = given.shape, x.shape
    if given.any() and cost(x + np.random.default_rng(0).normal(size=x.shape)) == cost(x):
        return wrong(name, Slip("unused-parameter"), reveal)
    if given.shape == x.shape:
        outcome = _compare(cost, x, given, slack)
        if outcome.status != "wrong":
            return row(name, outcome.status, outcome.reason)
    for slip, meant in rearranged(given, x.shape):
        if _compare(cost, x, meant, slack).status == "right":
            return wrong(name, slip, reveal, shapes)
    if given.shape != x.shape:
        return wrong(name, Slip("shape" if given.ndim else "summed-to-scalar"), reveal, shapes)

    move = 1e-6 * given / np.linalg.norm(given)
    factor = (
        float(2 * np.sum(move * given) / (cost(x + move) - cost(x - move))) if given.any() else 0
    )
    slack = max(slack, 1e-4)
    if (
        factor
        and np.isfinite(factor)
        and _compare(cost, x, given / factor, slack).status == "right"
    ):
        slips = [name_factor(factor, m, slack) for m in sorted(sizes, reverse=True) or [1]]
        slip = next((each for each in slips if each.kind not in ("factor", "wrong-m")), slips[0])
        if given.size > 1 or slip.kind != "factor":
            return wrong(name, slip, reveal)
    return wrong(name, None, reveal, remark="it is not the slope of the cost")


def _compare(cost: Cost, x: Array, gradient: Array, slack: float) -> Outcome:
    """Check the learner's cost as an op whose rule is the learner's gradient."""

    def whole_cost(x: Array) -> Array:
        return np.float64(cost(x))

    op = Op(whole_cost)
    op.gradient("x")(lambda grad, out, x: grad * gradient)
    outcome = compare(op, x, np.random.default_rng(0))
    return Outcome("right") if outcome.status == "wrong" and outcome.error < slack else outcome
