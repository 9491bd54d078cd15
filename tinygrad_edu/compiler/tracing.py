"""Running ops, rules and optimisers on symbols, to learn what they compute.

This is why the compiler has no table of derivatives: the Python that eager mode runs on arrays is
run here on Tensors that only take notes. Each symbol carries the array of the present call as an
example, so shapes, dtypes and the outcome of an `if` are all NumPy's own.
"""

import itertools
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import NUMBERS, Array, Node, Op, Runner, clock, setting, topological_order
from ..core.backward import Reader, Step
from ..naming.source import Source
from ..ops.arithmetic import raise_to
from ..tensors import EAGER, Tensor, tensor_at
from . import images, index_lowering  # noqa: F401  (they add to LOWERINGS)
from .functions import COMPARISONS
from .kernels import NumPyCall
from .lowerings import LOWERINGS, Checked, NoNativeForm, constant, given, is_native, require
from .memory import memory_order
from .values import Value, compare, literal, merge_repeats

BAD_VALUES = ValueError, IndexError, ArithmeticError, RuntimeWarning
"""What an op raises for the values of one call, when it has worked on others of their shape."""


class VaryingIndex(tuple[Any, ...]):
    """An index that differs between calls. The program finds it among its inputs."""

    argument: int
    corner: Any  # a symbol for where it starts, along each axis: the next input


class Symbol(Node):
    """Stands for an array, or for a Python number, of any call."""

    def __init__(self, traced: Value, example: Array) -> None:
        self.traced, self.example = traced, example
        self.op = self.name = self.scope = self.owner = None
        self.requires_grad, self.inputs, self.options, self.source = False, (), {}, ()
        self.time, self.got_gradient_at = next(clock), 0
        self.shape, self.dtype = np.shape(example), np.asarray(example).dtype

    @property
    def value(self) -> Any:
        raise NoNativeForm  # the code wants the numbers themselves, so it must run in NumPy


def traced(operand: Array) -> Value:
    """The value of a symbol, or of a number or an array that an op brought in by itself."""
    node = operand.node if isinstance(operand, Tensor) else operand
    if isinstance(node, Symbol):
        return node.traced
    given = node.value if isinstance(node, Node) else node
    array = np.asarray(given)
    return literal(given, array.dtype) if type(given) in NUMBERS else constant(array)


class Trace(Runner):
    """A runner that computes with symbols, and so learns what a program must do.

    That is to check the `conditions`, give the `results`, and make the `updates`.
    """

    def __init__(self) -> None:
        self.conditions: list[Value] = []
        self.results: list[Value] = []
        self.unstored: list[Value] = []  # the results of ops that no tensor points at any more
        self.updates: dict[Value, Value] = {}  # an input, and what to overwrite it with
        self.input_count = 0
        self.source: Source = ()  # the user's line that we are tracing, if we know it
        self.integers: list[int] = []  # inputs that native code reads as floats
        self._expanding: set[Op] = set()  # the ops whose formula we are inside

    def merge_repeats(self) -> None:
        groups = self.conditions, self.results, self.unstored
        same = merge_repeats([*itertools.chain(*groups), *self.updates.values()])
        for group in groups:
            group[:] = [same[value] for value in group]
        self.updates = {state: same[new] for state, new in self.updates.items()}

    def input(self, example: Array) -> Tensor:
        """A symbol for the program's next input."""
        argument, self.input_count = self.input_count, self.input_count + 1
        if type(example) not in NUMBERS:
            return tensor_at(Symbol(given("input", example, argument), example))
        if type(example) is not float:
            self.integers.append(argument)
        return tensor_at(Symbol(given("number", np.array(0.0), argument), example))

    def index(self, example: tuple[Any, ...], corner: Array) -> VaryingIndex:
        """Take an index, for NumPy, and its corner, for native code, as the next inputs."""
        index = VaryingIndex(example)
        index.argument, self.input_count = self.input_count, self.input_count + 1
        index.corner = self.input(corner).node
        return index

    def branch(self, node: Any) -> bool:
        """Take the branch that this call takes, and have the program check that later ones do."""
        outcome, truth = bool(node.example), node.traced.astype(bool).reshape(())
        self.conditions.append(truth if outcome else compare(np.equal, truth, literal(False, bool)))
        return outcome

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Symbol:
        """Return a symbol for the result."""
        examples = [x.example if isinstance(x, Symbol) else x.value for x in inputs]
        # `1 - beta` is a Python number too, and leaves a float32 as it is. `np.sqrt(beta)` is not.
        of_numbers = all(type(example) in NUMBERS for example in examples)
        is_number = of_numbers and (op.symbol or op in (ops.negative, ops.abs, raise_to))
        if of_numbers and not is_number:
            examples = [np.asarray(example) for example in examples]
        try:
            with setting("runner", EAGER):
                out = np.asarray(op.compute(examples, options))
        except (*BAD_VALUES, TypeError) as error:
            raise NoNativeForm from error  # this call fails: let NumPy say so, as eager mode does
        # Native code keeps every Python number as a float64.
        like = out.astype(float) if is_number and out.dtype != bool else out
        earlier = len(self.conditions)
        try:
            require(is_native(out) and all(is_native(np.asarray(each)) for each in examples))
            extra = {}
            if op in COMPARISONS:  # the result's dtype does not say in which to compare
                extra["common"] = np.result_type(*examples, *[0.0] * of_numbers)
            value = self._lower(op, inputs, like, {**options, **extra})
            require(value.dtype == like.dtype)
        except (NoNativeForm, OverflowError):  # the second, as in `bytes < 300`
            del self.conditions[earlier:]
            number_types = [type(each) if type(each) in NUMBERS else None for each in examples]
            shapes = [np.shape(each) for each in (*examples, out)]
            order = memory_order(out.strides)
            call = NumPyCall(op, dict(options), number_types, shapes, order, self.source)
            value = Value("call", out.shape, like.dtype, tuple(map(traced, inputs)), call)
        return Symbol(value, out.item() if is_number else out)

    def trace_backward(
        self, root: Node, seed: Array, read: Reader, within: Container[Node] | None = None
    ) -> Iterator[Step]:
        """Run the rules. Ask for each gradient in the layout of its value, which it will meet."""
        later = (node for node in reversed(topological_order(root)) if node.requires_grad)
        self.source = next(later).source
        for node, gradient, shares in EAGER.backpropagate(root, seed, read, within):
            self.source = next(later, root).source  # of the op whose rules run next
            for position, share in shares.items():
                if isinstance(share, Tensor) and traced(share).kind == "contract":
                    traced(share).like = traced(read(node.inputs[position]))
            yield node, gradient, shares

    def trace_update(
        self, optimizer: Any, w: Tensor, grad: Tensor, state: Any, step: Tensor, settings: Any
    ) -> Tensor:
        """Run an optimiser's update of one parameter, and return the new value."""
        before = {name: traced(array) for name, array in state.items()}
        new: Tensor = optimizer.update(w, grad, state, step, **settings).astype(w.dtype)
        for name, old in before.items():
            if traced(state[name]) is not old:
                self.updates[old] = traced(state[name])
        return new

    def _lower(self, op: Op, inputs: Sequence[Node], out: Array, options: dict[str, Any]) -> Value:
        """Write an op as values, or raise `NoNativeForm`."""
        if op in LOWERINGS:
            lowered = LOWERINGS[op](out, *map(traced, inputs), **options)
            if not isinstance(lowered, Checked):
                return lowered
            self.conditions += lowered.conditions
            return lowered.value
        # Trace its formula. `np.tan` of a Tensor calls the op `tan` again, so that has no formula.
        require(op not in self._expanding and "index" not in options)
        operands = [tensor_at(x) if isinstance(x, Symbol) else x.value for x in inputs]
        self._expanding.add(op)
        try:
            result = traced(op.forward(*operands, **options))
        finally:
            self._expanding.remove(op)
        assert result.shape == out.shape
        return result.astype(out.dtype)
