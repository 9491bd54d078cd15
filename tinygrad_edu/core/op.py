"""The forward pass: an op computes a value with NumPy, and records how it did so."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, TypeAlias, TypeVar, overload

import numpy as np

from .arrays import NUMBERS, Array, as_array
from .graph import BaseTensor, Node
from .mode import mode

Function: TypeAlias = Callable[..., Array]
T = TypeVar("T", bound=BaseTensor)


@dataclass(eq=False, repr=False)
class Op:
    """A function of arrays, with a gradient rule for each operand. `@op` makes one.

    Operands are positional. Anything else that it takes, such as an axis, is a keyword: an option.
    """

    forward: Function
    _: KW_ONLY
    label: str = ""  # what users call it, if that is not its name
    symbol: str = ""  # its operator, such as "+"
    differentiable: bool = True  # if not, like `round`, its result is a constant
    elementwise: bool = False  # each element of the result comes from the same one of each operand
    linear: bool = False  # f(a + b) is f(a) + f(b), as for a sum or a transpose
    kinked: bool = False  # its slope jumps somewhere, as that of `relu` does at 0
    view: bool = False  # NumPy would share the memory of the first operand with the result
    builtin: bool = True  # it is one of ours, and not a user's

    declared: ClassVar[list["Op"]] = []  # all of ours
    adopt_users_rule: ClassVar[Callable[["Op", Function], Function]]  # see tensors/user_ops.py

    def __post_init__(self) -> None:
        functools.update_wrapper(self, self.forward)
        # The function `sum` reads its arguments, and then calls the op `sum_op`.
        name = self.forward.__name__
        self.name = name.removesuffix("_op") if self.builtin else name.lstrip("_")
        self.label = self.label or self.name
        names, several, *_ = inspect.getfullargspec(inspect.unwrap(self.forward))
        self.operand_names = [*names, several] if several else names
        self.fixed_operands = len(names)
        self.rules: dict[str, Function] = {}
        self.checks: list[tuple[int, Function]] = []
        self.kernel: Function | None = None  # gives the same result as `forward`: see kernels/

    @overload
    @classmethod
    def declare(cls, forward: Function, /, **traits: Any) -> Self: ...
    @overload
    @classmethod
    def declare(cls, /, **traits: Any) -> Callable[[Function], Self]: ...
    @classmethod
    def declare(cls, forward: Function | None = None, /, **traits: Any) -> Any:
        """The decorator: `@op`, or with traits, `@op(symbol="+")`."""
        if forward is None:
            return functools.partial(cls.declare, **traits)
        Op.declared.append(declared := cls(forward, **traits))
        return declared

    @overload
    def __call__(self, first: T, /, *operands: Any, **options: Any) -> T: ...
    @overload
    def __call__(self, /, *operands: Any, **options: Any) -> Any: ...
    def __call__(self, /, *operands: Any, **options: Any) -> Any:
        """Return a Tensor if any operand is one, and a plain NumPy result otherwise."""
        if self.builtin and len(operands) < self.fixed_operands:  # as in `tg.tanh(x=t)`
            operands += tuple(options.pop(x) for x in self.operand_names if x in options)
        all_arrays = True
        for operand in operands:
            if type(operand) is not np.ndarray or operand.dtype.kind not in "fiub":
                if isinstance(operand, BaseTensor):
                    return self.record(operand, operands, options)
                all_arrays = False
        return self.compute(operands if all_arrays else [*map(as_operand, operands)], options)

    def compute(self, values: Sequence[Array], options: Mapping[str, Any]) -> Array:
        """The result for these arrays."""
        for _, check in self.checks:
            check(*values, **options)
        return (self.kernel or self.forward)(*values, **options)

    def record(self, tensor: T, operands: Sequence[Any], options: Mapping[str, Any]) -> T:
        """Run the op and link its result into the graph. `tensor` is one of the operands."""
        inputs, requires_grad = [], False
        for operand in operands:
            if isinstance(operand, BaseTensor):
                node = operand.node
                requires_grad = requires_grad or node.requires_grad
            else:  # copy an array: its owner may write to it between forward and backward
                node = Node(operand if type(operand) in NUMBERS else as_array(operand))
            inputs.append(node)

        node = mode.runner.run(self, inputs, options)
        # A result that needs no gradient is not linked, so its inputs can be freed.
        if requires_grad and mode.grad_enabled and self.differentiable and node.dtype.kind == "f":
            node.requires_grad, node.op, node.inputs, node.options = True, self, inputs, options
        result: T = tensor._result(node, self, options)
        return result

    def gradient(self, operand: str) -> Callable[[Function], Function]:
        """Register `rule(grad, out, *operands, **options)` for the operand named `operand`.

        Given `grad`, the gradient of the loss at the result `out`, the rule returns the gradient
        at the operand. The one rule for `*operands` is also told which, by the keyword `position`.
        """
        if operand not in self.operand_names:
            raise ValueError(
                f"{self.name} has no operand {operand!r}. Its operands are {self.operand_names}."
            )

        def register(rule: Function) -> Function:
            is_ours = self.builtin and operand not in self.rules
            self.rules[operand] = rule if is_ours else self.adopt_users_rule(rule)
            return rule

        return register

    def check(self, operand: str) -> Callable[[Function], Function]:
        """Register `check(*operands, **options)`, which refuses bad numbers in this operand.

        Of the other operands it may read only `.shape` and `.dtype`.
        """

        def register(check: Function) -> Function:
            self.checks.append((self.operand_names.index(operand), check))
            return check

        return register

    def operand_name(self, position: int) -> str:
        return self.operand_names[min(position, self.fixed_operands)]

    def rule(self, position: int) -> Function:
        """Return the gradient rule for the operand at `position`."""
        fixed = position < self.fixed_operands
        name = self.operand_names[position if fixed else -1]
        if name not in self.rules:
            raise NotImplementedError(
                f"{self.name} has no gradient rule for its operand {name}. "
                f'Add one with @{self.name}.gradient("{name}").'
            )
        if fixed:
            return self.rules[name]
        return functools.partial(self.rules[name], position=position - self.fixed_operands)

    def __repr__(self) -> str:
        return f"<op {self.name}>"


op = Op.declare


def as_operand(data: Any) -> Array:
    """Leave Tensors and Python numbers as they are, and make an array of anything else."""
    if type(data) in NUMBERS or isinstance(data, BaseTensor):
        return data
    return as_array(data, copy=False)
