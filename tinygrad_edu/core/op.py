"""The forward pass: an op computes a value with NumPy, and records how it did so."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from .arrays import NUMBERS, Array, as_array
from .base import BaseTensor
from .graph import Node
from .mode import mode
from .source import find_source

Rule: TypeAlias = Callable[..., Array]
T = TypeVar("T", bound=BaseTensor)


class Op:
    """A function of arrays, with a gradient rule for each operand. `@op` makes one."""

    def __init__(self, forward: Callable[..., Array], differentiable: bool = True) -> None:
        functools.update_wrapper(self, forward)
        self.forward = forward
        self.differentiable = differentiable
        self.name = forward.__name__.lstrip("_")
        self.builtin = _is_ours(forward)
        self.rules: dict[str, Rule] = {}
        signature = inspect.getfullargspec(forward)
        self.operand_names = [*signature.args, *([signature.varargs] if signature.varargs else [])]
        self.fixed_operands = len(signature.args)

    @overload
    def __call__(self, first: T, /, *operands: Any, **options: Any) -> T: ...
    @overload
    def __call__(self, /, *operands: Any, **options: Any) -> Any: ...
    def __call__(self, /, *operands: Any, **options: Any) -> Any:
        """Return a Tensor if any operand is one, and a plain NumPy result otherwise."""
        for tensor in operands:
            if isinstance(tensor, BaseTensor):
                break
        else:
            return self.forward(*map(as_operand, operands), **options)

        inputs = tuple([_node_of(operand) for operand in operands])
        if options:
            options = self._own_options(options)
        try:
            value = self.forward(*[node.value for node in inputs], **options)
        except (ValueError, IndexError) as error:
            raise tensor.reword(error, self, inputs) from error.__cause__
        # A user's op may return an array that they still hold, and could write to.
        value = np.asarray(value) if self.builtin else as_array(value)

        requires_grad = (
            mode.grad_enabled
            and self.differentiable
            and value.dtype.kind == "f"
            and True in [node.requires_grad for node in inputs]
        )
        if requires_grad or mode.record_constants:
            node = Node(value, requires_grad, find_source(), self, inputs, options)
        else:
            node = Node(value, False, find_source())  # nothing to differentiate: forget the inputs
        return tensor.from_node(node).own(node)

    def gradient(self, operand: str) -> Callable[[Rule], Rule]:
        """Register `rule(grad, out, *operands, **options)` for the operand with this name.

        Given `grad`, the gradient of the loss at the result `out`, the rule returns the gradient
        at the operand. The one rule for `*operands` is also told which, by the keyword `position`.
        """
        if operand not in self.operand_names:
            raise ValueError(
                f"{self.name} has no operand {operand!r}. Its operands are {self.operand_names}."
            )

        def register(rule: Rule) -> Rule:
            self.rules[operand] = rule if _is_ours(rule) else _on_copies(rule)
            return rule

        return register

    def operand_name(self, position: int) -> str:
        return self.operand_names[min(position, self.fixed_operands)]

    def rule(self, position: int) -> Rule:
        """Return the gradient rule for the operand at `position`."""
        name = self.operand_name(position)
        if name not in self.rules:
            raise NotImplementedError(
                f"{self.name} has no gradient rule for its operand {name}. "
                f'Add one with @{self.name}.gradient("{name}").'
            )
        if position < self.fixed_operands:
            return self.rules[name]
        return functools.partial(self.rules[name], position=position - self.fixed_operands)

    def _own_options(self, options: dict[str, Any]) -> dict[str, Any]:
        for name in self.operand_names:
            if name in options:
                raise TypeError(f"Pass {name} to {self.name} by position: keywords are options.")
        return {name: _snapshot(option) for name, option in options.items()}

    def __repr__(self) -> str:
        return f"<op {self.name}>"


def op(forward: Callable[..., Array]) -> Op:
    """Make an op from a NumPy function. Operands are positional, and options keyword-only.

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
    return Op(forward)


def constant_op(forward: Callable[..., Array]) -> Op:
    """Make an op that no gradient flows through, such as `round`."""
    return Op(forward, differentiable=False)


def as_operand(data: Any) -> Array:
    """Leave Tensors and Python numbers as they are, and make an array of anything else."""
    if type(data) in NUMBERS or isinstance(data, BaseTensor):
        return data
    return as_array(data, copy=False)


def value_of(data: Any) -> Any:
    """Return a Tensor's array, and anything else as it is."""
    return data.node.value if isinstance(data, BaseTensor) else data


def _node_of(operand: Any) -> Node:
    if isinstance(operand, BaseTensor):
        return operand.node
    # Copy an array: its owner may write to it between forward and backward.
    return Node(operand if type(operand) in NUMBERS else as_array(operand))


def _snapshot(option: Any) -> Any:
    """Copy the parts of an option that could change later, such as an array of indices."""
    if isinstance(option, np.ndarray | BaseTensor):
        return np.array(option)
    if type(option) in (tuple, list):
        return type(option)(map(_snapshot, option))
    if type(option) is dict:
        return {key: _snapshot(item) for key, item in option.items()}
    return option


def _is_ours(function: Callable[..., Any]) -> bool:
    return (getattr(function, "__module__", None) or "").startswith("tinygrad_edu.")


def _on_copies(rule: Rule) -> Rule:
    """Let a user's rule write to `grad`, which other rules share, and return any array."""

    @functools.wraps(rule)
    def careful(grad: Array, *operands: Array, **options: Any) -> Array:
        share = rule(grad.copy(), *operands, **options)
        if share is None:
            raise TypeError("A gradient rule returned None. Is its `return` missing?")
        return share if isinstance(share, BaseTensor) else as_array(share)

    return careful
