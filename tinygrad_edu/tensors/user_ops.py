"""Ops and gradient rules that users write.

They run just as ours do. But we cannot trust them to leave their arguments alone, or to let go of
the arrays that they return, so they work on copies.
"""

import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..core import Array, BaseTensor, Op, as_array
from ..core.op import Function
from .containers import Path, rebuild

T = TypeVar("T", bound=BaseTensor)


def op(forward: Function) -> Op:
    """Make an op from `forward`, a NumPy function that returns one array.

    Its operands are positional, and its options keyword-only.

    >>> @tg.op
    ... def cube(x):
    ...     return x**3
    >>> @cube.gradient("x")
    ... def _(grad, out, x):
    ...     return grad * 3 * x**2
    >>> x = tg.Tensor(2.0, requires_grad=True)
    >>> cube(x).backward()
    >>> x.grad
    Tensor(12.)
    """
    signature = inspect.getfullargspec(inspect.unwrap(forward))
    if signature.defaults:
        last = signature.args[-1]
        raise TypeError(f"An operand has no default. Make {last} an option: `*, {last}=...`.")

    @functools.wraps(forward)
    def copying(*operands: Array, **options: Any) -> Array:
        value = forward(*operands, **options)
        if value is None or isinstance(value, tuple):
            raise TypeError(f"{made.name} must return one array. Its rules get all they need.")
        return as_array(value)

    made = UsersOp(forward, builtin=False)
    made.kernel = copying
    return made


class UsersOp(Op):
    """What `tg.op` makes."""

    rules_registered = 0  # by users, for any op, so that `tg.jit` can tell when one is replaced

    def record(self, tensor: T, operands: Sequence[Any], options: Mapping[str, Any]) -> T:
        for name in self.operand_names:
            if name in options:
                raise TypeError(f"Pass {name} to {self.name} by position: keywords are options.")
        return super().record(tensor, operands, rebuild(options, _snapshot))


def _snapshot(_: Path, option: Any) -> Any:
    return np.array(option) if isinstance(option, np.ndarray | BaseTensor) else option


def has_users_rule(op: Op) -> bool:
    return any(hasattr(rule, "is_users") for rule in op.rules.values())


def _adopt_rule(op: Op, rule: Function) -> Function:
    """Check a rule's arguments now, and not in the middle of a backward pass."""
    given, wanted = inspect.getfullargspec(rule), ["grad", "out", *op.operand_names]
    too_few = len(given.args) < len(wanted) and not given.varargs
    pairs = zip(given.args, wanted, strict=False)
    if too_few or any(name in wanted and name != place for name, place in pairs):
        raise TypeError(f"A gradient rule of {op.name} takes ({', '.join(wanted)}).")
    UsersOp.rules_registered += 1

    @functools.wraps(rule)
    def copying(grad: Array, *operands: Array, **options: Any) -> Array:
        share = rule(grad.copy(), *operands, **options)  # other rules get the same `grad`
        if share is None:
            raise TypeError("A gradient rule returned None. Is its `return` missing?")
        return share if isinstance(share, BaseTensor) else as_array(share)

    copying.is_users = True  # type: ignore[attr-defined]
    return copying


Op.adopt_users_rule = _adopt_rule
