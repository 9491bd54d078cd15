"""`gradcheck`: backward against finite differences, for a whole function and for each op in it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from .. import ops
from ..core import Array, Node, as_array, setting, topological_order, value_of
from ..tensor import Tensor
from ..transforms import vjp
from .differences import Function, Outcome, compare
from .report import Report, Verdict

Judge: TypeAlias = Callable[[Function, Array, np.random.Generator], Outcome]


def gradcheck(f: Callable[..., Any], *inputs: Array, order: int = 1, raises: bool = True) -> Report:
    """Check the gradients of `f(*inputs)` against finite differences, in float64.

    Each recorded op is also checked alone, at the operands that it got, so the report's culprit is
    the op whose rule is wrong. Inputs of floats are checked; the others are passed on as they are.
    With `order=2`, the gradients of the gradients are checked as well.

    >>> tg.gradcheck(lambda x: tg.tanh(x).sum(), np.array([0.5, -1.0])).passed
    True
    """
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"order must be a whole number, 1 or more, not {order!r}.")
    rng = np.random.default_rng(0)
    arguments = [_as_argument(given) for given in inputs]
    with setting("grad_enabled", True):
        out = _as_one_tensor(f(*arguments))
    by_op = _worst_of_each(_check_ops(out.node, order, rng))
    whole = list(_check_whole(f, arguments, order, rng))
    verdicts = [_verdict(f"{op} ({operand})", found) for (op, operand), found in by_op.items()]
    verdicts += [_verdict(name, found) for name, found in whole]

    culprit = next((op for (op, _), found in by_op.items() if found.status == "wrong"), None)
    if culprit:
        summary = f"gradcheck: a gradient rule of {culprit} is wrong."
    elif any(found.status == "wrong" for _, found in whole):
        culprit = getattr(f, "__name__", "f")
        summary = (
            "gradcheck: each op is right, but the whole is not. Does a value leave the graph, by "
            "detach(), .data, .numpy(), .item() or no_grad()?"
        )
    elif any(verdict.status == "right" for verdict in verdicts):
        summary = "gradcheck: backward agrees with finite differences."
    elif verdicts:
        summary = "gradcheck: nothing could be checked at these inputs. Try others."
    else:
        summary = "gradcheck: nothing could be checked. Does f depend on an input of floats?"
    return Report(summary, tuple(verdicts), culprit).conclude(raises)


def _as_argument(given: Any) -> Any:
    """Make a fresh float64 leaf of an input of floats, so that the caller's tensors stay as is."""
    if not isinstance(given, Tensor | np.ndarray | np.floating | float | list):
        return given
    value = as_array(value_of(given))
    if value.dtype.kind != "f":
        return given
    return Tensor(value, requires_grad=True, name=getattr(given, "name", None), dtype=np.float64)


def _as_one_tensor(result: Any) -> Tensor:
    if result is None:
        raise TypeError("The function to check returned None. Is its `return` missing?")
    if isinstance(result, tuple | list):
        result = ops.concatenate(result, axis=None)
    return result if isinstance(result, Tensor) else Tensor(result)


def _varying(f: Callable[..., Any], arguments: Sequence[Any], position: int) -> Function:
    """`f` as a function of one argument, with the others held fixed."""

    def function(x: Tensor) -> Tensor:
        fixed = [each.detach() if isinstance(each, Tensor) else each for each in arguments]
        return _as_one_tensor(f(*_replaced(fixed, position, x)))

    return function


def _replaced(arguments: Sequence[Any], position: int, x: Tensor) -> list[Any]:
    return [*arguments[:position], x, *arguments[position + 1 :]]


def _check(
    f: Callable[..., Any],
    arguments: Sequence[Any],
    position: int,
    order: int,
    judge: Judge,
    rng: np.random.Generator,
) -> Outcome:
    """Judge the slope of `f` in one argument and, up to `order`, the slopes of that slope."""
    function, x = _varying(f, arguments, position), arguments[position].numpy()
    try:
        found = judge(function, x, rng)
    except (ValueError, TypeError, NotImplementedError) as error:
        return Outcome("wrong", reason=str(error))
    if order == 1 or found.status != "right":
        return found

    def slope(*given: Any) -> Any:
        *values, weights = given
        _, pullback = vjp(
            lambda x: _as_one_tensor(f(*_replaced(values, position, x))), given[position]
        )
        return pullback(weights)[0]

    with np.errstate(all="ignore"):
        shape = function(Tensor(x)).shape
    extended = [*arguments, Tensor(rng.normal(size=shape), requires_grad=True)]
    higher = [_check(slope, extended, each, order - 1, judge, rng) for each in _variables(extended)]
    worst = max(higher, key=_badness)
    if worst.status == "right":
        return max(found, worst, key=_badness)
    return replace(worst, reason=", ".join(filter(None, ["at a higher order", worst.reason])))


def _variables(arguments: Sequence[Any]) -> list[int]:
    return [
        i for i, each in enumerate(arguments) if isinstance(each, Tensor) and each.requires_grad
    ]


def _badness(found: Outcome) -> tuple[int, float]:
    return ["right", "unchecked", "wrong"].index(found.status), found.error


def _check_ops(
    root: Node, order: int, rng: np.random.Generator
) -> Iterator[tuple[tuple[str, str], Outcome]]:
    for node in topological_order(root):
        if node.op is None or not node.requires_grad:
            continue
        operands = [
            each.value
            if each.is_number or each.dtype.kind != "f"
            else Tensor(each.value, each.requires_grad, dtype=np.float64)
            for each in node.inputs
        ]
        alone = functools.partial(node.op, **node.options)
        for position in _variables(operands):
            found = _check(alone, operands, position, order, compare, rng)
            yield (node.op.name, node.op.operand_name(position)), found


def _worst_of_each(
    outcomes: Iterator[tuple[tuple[str, str], Outcome]],
) -> dict[tuple[str, str], Outcome]:
    worst: dict[tuple[str, str], Outcome] = {}
    for rule, found in outcomes:
        worst[rule] = max(worst.get(rule, found), found, key=_badness)
    return worst


def _check_whole(
    f: Callable[..., Any], arguments: Sequence[Any], order: int, rng: np.random.Generator
) -> Iterator[tuple[str, Outcome]]:
    def on_copies(*given: Any) -> Any:  # so that f may write to its arguments
        return f(*[each.copy() if isinstance(each, Tensor) else each for each in given])

    for position in _variables(arguments):
        name = arguments[position].name or f"input {position}"
        yield f"f ({name})", _check(on_copies, arguments, position, order, _judge_whole, rng)


@np.errstate(all="ignore")
def _judge_whole(function: Function, x: Array, rng: np.random.Generator) -> Outcome:
    if not np.array_equal(function(Tensor(x)).numpy(), function(Tensor(x)).numpy(), equal_nan=True):
        return Outcome("unchecked", reason="f gives another result on each call: fix its seed")
    found = compare(function, x, rng)
    if found.status == "right":
        return found
    # Right rules can combine wrongly exactly at a kink: relu(x) - relu(-x) gets slope 2 at 0.
    try:
        beside = compare(function, x + 1e-3 * (abs(x) + 0.1) * rng.normal(size=x.shape), rng)
    except ValueError:  # outside the domain
        return found
    if beside.status == "right":
        return Outcome("right", beside.error, "beside these inputs, which lie on a kink or an edge")
    return beside


def _verdict(name: str, found: Outcome) -> Verdict:
    measured = f"off by {found.error:.0e}" if 0 < found.error < np.inf else ""
    return Verdict(name, found.status, ", ".join(filter(None, [measured, found.reason])))
