"""Calling the copy of a function on symbols, to learn all that it does to tensors."""

import contextvars
import traceback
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
from .stand_ins import ArrayStandIn, Unread, is_instance, new_tensor
from .traps import MustRun, Trap
from .world import World

MOST_OPS = 3000


class OurFault(BaseException):
    """Carries an error in the compiler itself past the code that handles the function's errors."""


@dataclass
class Entered:
    """The copy of a tensor or an array that came from outside the call, as it was at first."""

    original: Any
    name: str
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
        before = rehearsal.world.contents()
    except Exception as error:  # such as RecursionError, for objects that are nested very deeply
        raise MustRun(f"copying what it can reach raises {type(error).__name__}", ()) from None
    if not all(map(rehearsal.world.is_untouched, Parameter.__mro__[:-1])):
        raise MustRun("you have added to Tensor, or replaced one of its methods", ())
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
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        own = [x for x in frames if not x.f_globals.get("__name__", "").startswith("tinygrad_edu.")]
        reason = f"a trial without the numbers raised {type(error).__name__}: {error}".rstrip(".")
        raise MustRun(reason, tuple((x.f_code, x.f_lasti) for x in reversed(own))) from None
    rehearsal.world.require_unchanged(before)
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
            return new_tensor if x is Tensor else is_instance
        if type(x) is np.ndarray and x.dtype.kind in "fiub" and x.flags.aligned:
            copy = self.array(x)
        elif type(x) in (Tensor, Parameter) and not x._notes:  # with a note, any use may raise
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
        position = self.input_count - 1
        self.entered.append(Entered(x, name, copy, copy.node, copy.grad, traits, position))
        return copy

    def copy_call(self, call: Any, arguments: list[Any]) -> Any:
        """Copy a call's arguments. Whichever of them the function also reaches must stay so."""
        world, given = self.world, {*map(id, arguments)}
        args, kwargs = call

        containers = [x for x in arguments if type(x) in (tuple, list, dict)]
        for x in *args, *kwargs.values(), *[x for each in containers for x in items_of(each)]:
            if id(x) not in given:
                world.copy(x, type(x).__name__)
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
        has_arrays = any(entered.node.is_array for entered in self.entered)
        for entered in self.entered:
            x, name, node = entered.original, entered.name, entered.node
            place, value = places.get(id(x)), f"value{entered.position}"
            own = guards.text("{}", x) if place is None else f"arguments[{place}]"
            if node.is_array:
                test = f"({value} := {own}).shape == {x.shape} and {value}.dtype == {{}}"
                guards.add(test, x.dtype, name=name)
            else:
                graph = "node.op is not None" if node.op else "node.op is None"
                guards.add(
                    f"not {own}._notes and (node := {own}.node).requires_grad is {x.requires_grad} "
                    f"and {graph} and ({own}.grad is None) is {entered.gradient is None} "
                    f"and node.name == {{}} and ({value} := node.value) is not None",
                    x.name,
                    name=f"whether {name} needs a gradient, or has one,",
                )
                if has_arrays and entered.copy.node is not node:  # one may be the tensor's `.data`
                    guards.add(f"{own}._loan is None", reason=f"you hold the .data of {name}")
            guards.add(f"{value}.strides == {node.example.strides}", name=f"the layout of {name}")
            if node in self.masks:
                guards.add(f"{{}}({value}) == {node.example.sum()}", np.count_nonzero, name=name)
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
        node.is_array = all(x.is_array if type(x) is Unread else not x.owner for x in inputs)
        node.source = self.source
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
