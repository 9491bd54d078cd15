"""Running a rehearsed program in place of a function, and handing out what the function would."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from ...core import Node, Op, clock, setting
from ...optim.optimizer import refuse_lost_writes
from ...random import generator
from ...tensors import Tensor, assign, is_view, leave_gradient, note_backward, tensor_at
from ...tensors.containers import plain_contents, rebuild
from ...tensors.gone import NO_GRAPH
from ...tensors.user_ops import UsersOp
from .. import target
from ..program import Program
from ..tracing import traced
from .known import is_pure
from .rehearsal import Entered, Rehearsal, rehearse
from .traps import MustRun, Trap


class Made(NamedTuple):
    """A tensor that each call makes anew: a result or a gradient."""

    result: int  # which of the program's results is its value
    op: Op | None  # if it needs a gradient
    name: str | None = None
    backward_ran: bool = False
    is_number: bool = False  # whether the function takes its `.item()`


class Replay:
    """What one kind of call does, as a program and a list of where its results go.

    A call's *objects* are the tensors and arrays among its arguments, then the `fixed` ones that
    every call shares, and then those that it makes. We refer to each by its place in that list.
    Until the plan is complete we do not know how many are fixed, so those that are made count
    from the end: the first is at -1.
    """

    def __init__(self, function: Callable[..., Any], call: Any, arguments: list[Any]) -> None:
        rehearsal, result = rehearse(function, call, arguments)
        guards, self.draws = rehearsal.world.guards, rehearsal.draws
        guards.add(f"{{}}.rules_registered == {UsersOp.rules_registered}", UsersOp)
        self.optimizers = rehearsal.optimizers
        self.fixed: list[Any] = []
        self.made: list[Made] = []
        self.gradients: list[tuple[int, int | None]] = []  # a tensor, and what its `.grad` becomes
        self.writes: list[tuple[int, int]] = []  # a tensor, and the result that is its new value
        with setting("runner", rehearsal), setting("grad_enabled", True):
            plan = _Plan(self, rehearsal, arguments)
            for entered in rehearsal.entered:
                plan.note_changes(entered)
            self.returned = rebuild(result, lambda _, leaf: plan.place_of(leaf), plan.contents)
        rehearsal.merge_repeats()
        self.inputs = guards.compiled(rehearsal.expressions)
        if isinstance(reason := self.inputs(arguments), str):
            raise MustRun(reason, ())
        self.program = Program(rehearsal.finished(), target.host())

    def run(self, arguments: list[Any]) -> Any:
        """Return what the function would or, having changed nothing, a `MustRun`."""
        if isinstance(inputs := self.inputs(arguments), str):
            return MustRun(inputs, ())
        for optimizer in self.optimizers:
            refuse_lost_writes(optimizer)
        if self.draws:
            before = generator().bit_generator.state
            for position, shape, dtype in self.draws:
                inputs[position] = generator().random(shape, dtype)
        if (values := self.program.run(inputs)) is None:
            if self.draws:
                generator().bit_generator.state = before
            return MustRun("a value took another branch of an `if`, or failed a check", ())

        made = []
        for result, op, name, backward_ran, is_number in self.made:
            if is_number:
                made.append(values[result].item())
                continue
            node = Node(values[result]) if op is None else Node(values[result], True, op, NO_GRAPH)
            made.append(tensor := tensor_at(node))
            node.name, node.owner = name, weakref.ref(tensor)
            if backward_ran:
                note_backward(tensor)
        objects = arguments + self.fixed + made[::-1]
        now = next(clock)
        for place, gradient in self.gradients:
            leave_gradient(objects[place], None if gradient is None else objects[gradient], now)
        for place, result in self.writes:
            assign(objects[place], Node(values[result]))
        for optimizer, updated in self.optimizers.items():
            steps = optimizer.steps
            for index in updated:
                steps[index] += 1
        if type(self.returned) is int:
            return objects[self.returned]
        return rebuild(self.returned, lambda _, place: objects[place])


class _Plan:
    """Works out, from the copies after the rehearsal, what a replay must hand out."""

    def __init__(self, replay: Replay, rehearsal: Rehearsal, arguments: list[Any]) -> None:
        self.replay, self.rehearsal, self.count = replay, rehearsal, len(arguments)
        copies = rehearsal.world.copies
        self.places = {id(copies[id(each)]): place for place, each in enumerate(arguments)}

    def contents(self, x: Any) -> Any:
        """Open the containers that the function has made, and no others."""
        if (pairs := plain_contents(x)) is None or id(x) in self.rehearsal.world.originals:
            return None
        if type(x) is dict and not all(map(is_pure, x)):
            raise MustRun("it returns a dict whose keys are not plain values")
        if id(x) in self.places and type(x) is not tuple:
            raise MustRun("it returns one container twice")
        self.places[id(x)] = 0
        return pairs

    def place_of(self, x: Any) -> int:
        """The place among a call's objects of what `x` stands for."""
        originals, replay = self.rehearsal.world.originals, self.replay
        if id(x) in self.places:
            return self.places[id(x)]
        if id(x) in originals or (type(x) is not Trap and is_pure(x)):
            self.places[id(x)] = self.count + len(replay.fixed)
            replay.fixed.append(originals.get(id(x), x))
        elif type(x) is Trap and (number := vars(x)["number_of"]) is not None:
            replay.made.append(Made(self._result(number), None, is_number=True))
            self.places[id(x)] = -len(replay.made)
        elif (type(x) is Tensor and not is_view(x) and x.node.op is not None) or _is_constant(x):
            self._require_no_attributes(x)
            backward_ran = x.requires_grad and not x.is_being_recorded
            replay.made.append(Made(self._result(x), x.node.op, x.name, backward_ran))
            place = self.places[id(x)] = -len(replay.made)
            if x.grad is not None:
                replay.gradients.append((place, self.place_of(x.grad)))
        else:
            raise MustRun(
                "it returns an array, a view, or an object other than a tuple, list or dict"
            )
        return self.places[id(x)]

    def _result(self, tensor: Tensor) -> int:
        self.rehearsal.results.append(traced(tensor))
        return len(self.rehearsal.results) - 1

    def note_changes(self, entered: Entered) -> None:
        """Compare a tensor that came into the call with what the call has made of it."""
        copy, before, node = entered.copy, entered.node, entered.copy.node
        self._require_no_attributes(copy)
        if (node.requires_grad, node.name) != entered.traits or (node is not before and node.op):
            raise MustRun("it freezes, thaws or names a tensor from outside, or gives it a graph")
        if copy.grad is not entered.gradient:
            if before.op is not None:
                raise MustRun("it gives a gradient to the result of an earlier call")
            gradient = None if copy.grad is None else self.place_of(copy.grad)
            self.replay.gradients.append((self.place_of(copy), gradient))
        if node is not before and traced(node) is not traced(before):
            self.replay.writes.append((self.place_of(copy), self._result(copy)))

    def _require_no_attributes(self, tensor: Tensor) -> None:
        if names := self.rehearsal.world.stored & vars(tensor).keys():
            raise MustRun(f"it sets .{min(names)} of a tensor", ())


def _is_constant(x: Any) -> bool:
    return type(x) is Tensor and not (is_view(x) or x.requires_grad)
