"""`gradcheck`: backward against finite differences, for a whole function and for each op in it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, Node, as_array, setting, topological_order, value_of
from ..tensor import Tensor
from .differences import Function, Outcome, compare
from .report import Report, Verdict

_BADNESS = {"right": 0, "unchecked": 1, "wrong": 2}


def gradcheck(f: Callable[..., Any], *inputs: Array, raises: bool = True) -> Report:
    """Check the gradients of `f(*inputs)` against finite differences, in float64.

    Each recorded op is also checked alone, at the operands that it got, so the report's culprit is
    the op whose rule is wrong. Inputs of floats are checked; the others are passed on as they are.

    >>> tg.gradcheck(lambda x: tg.tanh(x).sum(), np.array([0.5, -1.0])).passed
    True
    """
    rng = np.random.default_rng(0)
    arguments = [_as_argument(given) for given in inputs]
    with setting("grad_enabled", True):
        out = _as_one_tensor(f(*arguments))
    by_op = _worst_of_each(_check_ops(out.node, rng))
    whole = list(_check_whole(f, arguments, out, rng))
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
        return _as_one_tensor(f(*fixed[:position], x.copy(), *fixed[position + 1 :]))

    return function


def _check_ops(root: Node, rng: np.random.Generator) -> Iterator[tuple[tuple[str, str], Outcome]]:
    for node in topological_order(root):
        if node.op is None or not node.requires_grad:
            continue
        operands = [
            each.value
            if each.is_number or each.dtype.kind != "f"
            else Tensor(each.value, dtype="d")
            for each in node.inputs
        ]
        for position, operand in enumerate(node.inputs):
            if operand.requires_grad:
                alone = _varying(functools.partial(node.op, **node.options), operands, position)
                try:
                    found = compare(alone, operands[position].numpy(), rng)
                except (ValueError, TypeError, NotImplementedError) as error:
                    found = Outcome("wrong", reason=str(error))
                yield (node.op.name, node.op.operand_name(position)), found


def _worst_of_each(
    outcomes: Iterator[tuple[tuple[str, str], Outcome]],
) -> dict[tuple[str, str], Outcome]:
    worst: dict[tuple[str, str], Outcome] = {}
    for rule, found in outcomes:
        worst[rule] = max(
            worst.get(rule, found), found, key=lambda o: (_BADNESS[o.status], o.error)
        )
    return worst


def _check_whole(
    f: Callable[..., Any], arguments: Sequence[Any], out: Tensor, rng: np.random.Generator
) -> Iterator[tuple[str, Outcome]]:
    for position, argument in enumerate(arguments):
        if isinstance(argument, Tensor) and argument.requires_grad:
            function, x = _varying(f, arguments, position), argument.numpy()
            yield f"f ({argument.name or f'input {position}'})", _judge(function, x, out, rng)


def _judge(function: Function, x: Array, out: Tensor, rng: np.random.Generator) -> Outcome:
    if not np.array_equal(function(Tensor(x)).numpy(), out.numpy(), equal_nan=True):
        return Outcome("unchecked", reason="f gives another result on each call: fix its seed")
    try:
        found = compare(function, x, rng)
    except (ValueError, TypeError, NotImplementedError) as error:
        return Outcome("wrong", reason=str(error))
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
