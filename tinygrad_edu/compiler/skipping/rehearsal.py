"""Calling the copy of a function on symbols, to learn all that it does to tensors."""

import contextvars
import sys
import weakref
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ...core import Array, Node, Op, mode, no_grad, setting
from ...core.backward import Reader, Step
from ...naming.source import find_source
from ...nn import Parameter
from ...optim import Optimizer
from ...random import drawing_from
from ...tensors import Tensor, assign, leave_gradient, read_tensor, tensor_at
from ...tensors.gone import NO_GRAPH
from ...tensors.user_ops import has_users_rule
from ..index_keys import counted_masks
from ..lowerings import NoNativeForm
from ..tracing import Symbol, Trace, traced
from .guards import Guards
from .traps import MustRun, Trap
from .world import World

MOST_OPS = 3000


class OurFault(BaseException):
    """Carries an error in the compiler itself past the code that handles the function's errors."""


class Unread(Symbol):
    """A symbol as the user's code meets it. To look at its numbers ends the rehearsal."""

    is_number = False
    has_outer_graph = False  # whether it was computed before the call
    is_array = False  # whether the real call has a NumPy array here, and not a Tensor

    @property
    def value(self) -> Any:
        if sys._getframe(1).f_code is Tensor.item.__code__:  # this number may still be returned
            return _Item(self)
        raise MustRun(f"it reads {'an array' if self.is_array else 'the value of a tensor'}")


@dataclass
class _Item:
    node: Node

    def item(self) -> Trap:
        return Trap("it uses the number that .item() gave", tensor_at(self.node))


class ArrayStandIn(Tensor):
    """Stands for a NumPy array. A Tensor computes as an array does, until it is written to."""

    def _result(self, node: Any, op: Op, options: Mapping[str, Any]) -> Any:
        result = super()._result(node, op, options)
        result.__class__ = ArrayStandIn if node.is_array else Tensor
        return result

    def _update(self, *args: Any, **options: Any) -> Any:
        raise MustRun("it writes to a NumPy array")


@dataclass
class Entered:
    """The copy of a tensor or an array that came from outside the call, as it was at first."""

    original: Any
    copy: Tensor
    node: Unread
    gradient: Any
    traits: tuple[bool, str | None]
    position: int  # among the program's inputs


def opens(x: Any, depth: int) -> bool:
    """Whether an argument is a container that each call may make anew, such as a batch."""
    return type(x) in (tuple, list, dict) and len(x) <= 100 and depth < 4


def items_of(x: Any) -> Any:
    return [*x, *x.values()] if type(x) is dict else x


def rehearse(
    function: Callable[..., Any], call: Any, arguments: list[Any]
) -> tuple["Rehearsal", Any]:
    """Call a copy of `function`, and return the trace and the result. Or raise `MustRun`."""
    names: set[str] = set()
    stored: set[str] = set()
    count = -1
    try:
        while count < len(names) + len(stored):  # each function that we find may name more
            count, rehearsal = len(names) + len(stored), Rehearsal(names, stored)
            copy = rehearsal.world.copy(function, "the function")
            args, kwargs = rehearsal.copy_call(call, arguments)
    except RecursionError:
        raise MustRun("it can reach objects that are nested very deeply") from None
    if not all(map(rehearsal.world.is_untouched, Parameter.__mro__[:-1])):
        raise MustRun("it uses something that you have added to Tensor", ())
    try:
        with setting("runner", rehearsal), np.errstate(all="ignore"):
            context = contextvars.copy_context()
            context.run(drawing_from.set, cast(Any, _Generator(rehearsal)))
            result = context.run(copy, *args, **kwargs)
            for entered in rehearsal.entered:
                entered.copy.node  # noqa: B018  (a use, which fails if a write has been lost)
    except OurFault as fault:
        raise fault.args[0] from None
    except Exception as error:  # the real call will raise this, if it is no fault of the copy
        raise MustRun(f"on symbols, it raises {type(error).__name__}: {error}") from None
    rehearsal.world.require_unchanged()
    rehearsal.guard_inputs(arguments)
    return rehearsal, result


class Rehearsal(Trace):
    """The runner for the one call of a function's copy."""

    def __init__(self, names: set[str], stored: set[str]) -> None:
        super().__init__()
        self.world = World(names, stored, self._stand_in)
        self.expressions: list[str] = []  # for each input, the code by which a real call finds it
        self.entered: list[Entered] = []
        self.fixed: set[Node] = set()  # the inputs that are no arguments, and so seldom change
        self.masks: set[Node] = set()  # those whose count decides a shape
        self.optimizers: dict[Optimizer, list[int]] = {}  # each with the parameters that it updated
        self.draws: list[tuple[int, Any, Any]] = []  # the inputs that are random
        self.count, self.in_formula, self.in_backward = 0, False, False

    def _input(self, example: Array, code: str = "None", *objects: Any) -> Any:
        self.expressions.append(self.world.guards.text(code, *objects))
        tensor: Any = self.input(example)
        tensor.node.__class__ = Unread
        return tensor

    def array(self, example: Array) -> Any:
        array = self._input(example)
        array.__class__, array.node.is_array = ArrayStandIn, True
        return array

    def _stand_in(self, x: Any, name: str) -> Any:
        """What the copied world holds in place of a tensor, an array, or what tells them apart."""
        if x is Tensor or x is isinstance:
            return _new_tensor if x is Tensor else _isinstance
        if type(x) is np.ndarray and x.dtype.kind in "fiub" and x.flags.aligned:
            copy = self.array(x)
        elif type(x) in (Tensor, Parameter):
            node = x.node
            copy = self._input(node.value)
            copy.__class__, copy.name, symbol = type(x), x.name, copy.node
            symbol.requires_grad, symbol.op, symbol.inputs = (
                node.requires_grad,
                node.op,
                NO_GRAPH if node.op else (),
            )
            symbol.owner, symbol.has_outer_graph = weakref.ref(copy), node.op is not None
            if x.grad is not None:
                advice = "zero it first, or set its requires_grad to False"
                leave_gradient(copy, Trap(f"it uses the last call's gradient of {name}: {advice}"))
        else:
            return None
        traits = copy.requires_grad, copy.name
        self.entered.append(Entered(x, copy, copy.node, copy.grad, traits, self.input_count - 1))
        return copy

    def copy_call(self, call: Any, arguments: list[Any]) -> Any:
        """Copy a call's arguments. Whichever of them the function also reaches must stay so."""
        world, given = self.world, {*map(id, arguments)}
        args, kwargs = call

        containers = [x for x in arguments if type(x) in (tuple, list, dict)]
        for x in *args, *kwargs.values(), *[x for each in containers for x in items_of(each)]:
            if id(x) not in given:
                world.copy(x, f"an argument of type {type(x).__name__}")
        reached, self.fixed = frozenset(world.copies), {each.node for each in self.entered}
        for place, x in enumerate(arguments):
            if id(x) in reached:
                world.guards.add(f"arguments[{place}] is {{}}", x)
            else:
                world.guards.add(f"id(arguments[{place}]) not in {{}}", reached)
        # A new call has new arguments, so the guards that copying these adds are not for them.
        guards, world.guards = world.guards, Guards()
        copies = [world.copy(x, "an argument") for x in args]
        named = {name: world.copy(x, name) for name, x in kwargs.items()}
        world.guards = guards
        return copies, named

    def guard_inputs(self, arguments: list[Any]) -> None:
        """Have each later call show that its tensors and arrays are like those of this one."""
        guards, places = self.world.guards, {id(x): place for place, x in enumerate(arguments)}
        for entered in self.entered:
            x, node, value = entered.original, entered.node, f"value{entered.position}"
            place = places.get(id(x))
            own = guards.text("{}", x) if place is None else f"arguments[{place}]"
            if node.is_array:
                guards.add(
                    f"({value} := {own}).shape == {x.shape} and {value}.dtype == {{}}", x.dtype
                )
            else:
                graph = "node.op is not None" if node.op else "node.op is None"
                guards.add(
                    f"(node := {own}.node).requires_grad is {entered.traits[0]} and {graph} "
                    f"and ({own}.grad is None) is {entered.gradient is None} "
                    f"and node.name == {{}} and ({value} := node.value) is not None",
                    x.name,
                )
            guards.add(f"{value}.strides == {node.example.strides}")
            if node in self.masks:
                guards.add(f"{{}}({value}) == {node.example.sum()}", np.count_nonzero)
            self.expressions[entered.position] = value

    def finished(self) -> Trace:
        """The trace alone, without the copied world."""
        trace = Trace()
        vars(trace).update({name: getattr(self, name) for name in vars(trace)})
        return trace

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Symbol:
        """Trace an op and its checks. Ops in its formula come here too, but need no more care."""
        if self.in_formula:
            return super().run(op, inputs, options)
        if not op.builtin or has_users_rule(op):
            raise MustRun(f"it uses your own code for {op.name}")
        if (count := self.count + 1) > MOST_OPS:
            raise MustRun(f"it has more than {MOST_OPS:,} ops, backward included")
        masks = counted_masks(op, inputs) if "index" in options else []
        if any(type(x) is Unread and x not in self.fixed for x in masks):
            raise MustRun("it indexes with a mask, so a shape depends on a value")
        self.masks.update(masks)
        symbols = [x for x in inputs if type(x) is Unread]
        if op.differentiable and mode.grad_enabled and any(x.has_outer_graph for x in symbols):
            raise MustRun("it adds to the graph of a tensor from outside")
        plain = [Symbol(x.traced, x.example) if type(x) is Unread else x for x in inputs]
        self.count, self.in_formula = count, True
        self.source = self.source if self.in_backward else find_source()
        try:
            with no_grad():
                result = super().run(op, plain, options)
                for _, check in op.checks:
                    check(
                        *[tensor_at(x) if isinstance(x, Symbol) else x.value for x in plain],
                        **options,
                    )
        except NoNativeForm:
            raise MustRun(f"{op.name} fails on this call, or must see its numbers") from None
        except Exception as error:
            raise OurFault(error) from None
        finally:
            self.in_formula = False
        self.unstored.append(result.traced)
        node = Unread(result.traced, result.example)
        node.is_array, node.source = all(x.is_array for x in symbols) and bool(symbols), self.source
        return node

    def branch(self, node: Any) -> bool:
        if not isinstance(node, Symbol):
            return bool(node.value)
        return super().branch(node)

    def backpropagate(
        self, root: Node, seed: Array, read: Reader, within: Container[Node] | None = None
    ) -> Iterator[Step]:
        self.in_backward = True
        for node, gradient, shares in self.trace_backward(root, seed, read_tensor, within):
            # `a + b` gives both one gradient, but each `.grad` must be a tensor of its own.
            yield node, tensor_at(gradient.node) if type(gradient) is Tensor else gradient, shares
        self.in_backward = False

    def update(self, optimizer: Optimizer) -> bool:
        real = self.world.originals.get(id(optimizer))
        if real is None or real in self.optimizers:
            raise MustRun("it makes an optimiser, or takes several steps with one")
        if not optimizer.is_elementwise:
            return False
        updated = self.optimizers[real] = []
        guards = self.world.guards
        settings = {
            name: self._input(value, "{}[{}]", vars(real), name)
            for name, value in real.settings().items()
        }
        guards.add("{0}.state is {1} and {0}.steps is {2}", real, real.state, real.steps)
        for index, parameter in enumerate(optimizer.params):
            if parameter.grad is not None:
                updated.append(index)
                state, arrays = {}, real.state[index]
                guards.add(
                    f"{{0}}[{index}] is {{1}} and len({{1}}) == {len(arrays)}", real.state, arrays
                )
                for name, array in arrays.items():
                    if type(array) is not np.ndarray or not array.flags.writeable:
                        array = arrays[name] = np.array(array)  # to write in place
                    guards.add("{}[{}] is {}", arrays, name, array)
                    state[name] = self._input(array, "{}", array)
                step = self._input(real.steps[index] + 1.0, f"{{}}[{index}] + 1.0", real.steps)
                with no_grad():
                    w, grad = tensor_at(parameter.node), tensor_at(parameter.grad.node)
                    new: Any = self.trace_update(optimizer, w, grad, state, step, settings)
                assign(parameter, Unread(traced(new), new.node.example))
        return True


class _Generator:
    """Stands for our generator, as dropout uses it. What it draws is one more input."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self.rehearsal, self.bit_generator, self.state = rehearsal, self, 0  # vmap reads the state

    def random(self, shape: tuple[int, ...], dtype: Any) -> Any:
        self.rehearsal.draws.append((self.rehearsal.input_count, shape, dtype))
        self.state += 1
        return self.rehearsal.array(np.zeros(shape, dtype))

    def __getattr__(self, name: str) -> Any:
        raise MustRun("it draws random numbers, other than for dropout")


def _new_tensor(
    data: Array, requires_grad: bool = False, name: str | None = None, dtype: Any = None
) -> Tensor:
    """`Tensor(data)`, where the data may be a symbol."""
    if type(data) is not ArrayStandIn or requires_grad is not False:
        return Tensor(data, requires_grad, name, dtype)
    tensor: Any = data.astype(data.dtype if dtype is None else dtype)
    tensor.__class__, tensor.node.is_array, tensor.name = Tensor, False, name
    return tensor  # type: ignore[no-any-return]


def _isinstance(x: Any, kinds: Any) -> bool:
    if type(x) is ArrayStandIn:
        raise MustRun("it asks for the type of an array")
    return isinstance(x, kinds)
