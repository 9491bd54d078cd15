"""A segment: the ops that are pending when a value is needed, which then run as one program.

This file finds or compiles that program, gives it its inputs, and hands out its results.
"""

import weakref
from collections.abc import Container, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core import Array, Node, Op, no_grad, setting
from ..tensors import Tensor, assign, tensor_at
from . import scan_lowering, target  # noqa: F401  (the first adds to LOWERINGS)
from .cache import MOST_ENTRIES, Cache
from .lowerings import NoNativeForm
from .pending import Pending, Rerun, dependencies, follow_recipes, is_pending
from .program import Program
from .tracing import Trace, traced

NEW = "no earlier call did this, with these shapes"

_LAYOUT = attrgetter("shape", "strides")


class Compiled(NamedTuple):
    """Where a segment finds its inputs, and its program for each of their layouts."""

    inputs: list[int]  # slots: those of arrays, and then those of numbers
    array_count: int
    indexed: list[int]  # the slots of ops whose index is an input too
    programs: dict[object, Program]


Update: TypeAlias = tuple[Any, Mapping[str, float], list[int]]
"""An optimiser, its settings, and the positions of the parameters that have a gradient."""

NO_UPDATE: Update = None, {}, []


class Segment:
    """The nodes that a call has met, each in its slot, and those whose value is still to come.

    A slot is a position in `nodes`. Nodes are new on each call, but their slots stay the same.
    """

    results: list[weakref.ref[Node]]  # the computed nodes, whose graph goes when the call ends

    def __init__(self, cache: Cache) -> None:
        self.cache, self.at = cache, cache.root  # `at` is the latest entry that we have reached
        self.nodes: list[Any] = []
        self.slots: dict[Node, int] = {}
        self.pending: list[Any] = []  # `None` keeps the place of a gradient that nobody takes
        # By slot, the options whose index differs between calls, and where it starts on this one.
        self.varying: dict[int, tuple[Any, Array]] = {}
        self.why_not_native = NEW  # for the report

    def run_natively(self, kept: Container[Node], update: Update = NO_UPDATE) -> bool:
        """Compute, of the pending nodes, those that a tensor points at or are `kept`. Then update.

        Return whether the work was done. If not, nothing has changed, and NumPy must do it.
        """
        nodes, wanted, unstored = self.nodes, [], []
        key = [*self.varying, None, len(self.pending)]
        for position, node in enumerate(self.pending):
            if type(node) is Pending:
                # Most have lost their tensor, which is quicker to see than to ask `is_held`.
                if node in kept or (node.owner and node.owner() is not None and node.is_held):
                    wanted.append(node)
                    key.append(position)
                else:
                    unstored.append(node)
            elif node is not None:  # another thread has read it, and so NumPy has begun the work
                return False
        if (compiled := self.at.compiled.get(tuple(key))) is None:
            compiled = self.at.compiled[tuple(key)] = self._find_inputs(update)

        optimizer, settings, updated = update
        inputs = [nodes[slot].value for slot in compiled.inputs]
        states = [array for index in updated for array in optimizer.state[index].values()]
        # Native code trusts what it was traced with, so we look at the arrays themselves.
        layouts = (*map(_LAYOUT, inputs[: compiled.array_count] + states),)
        inputs += *states, *settings.values(), *[optimizer.steps[index] + 1.0 for index in updated]
        for slot in compiled.indexed:
            options, corner = self.varying[slot]
            inputs += options["index"], corner

        if (program := compiled.programs.get(layouts)) is None:
            if (program := self._compile(compiled, inputs, wanted, update)) is None:
                return False
            compiled.programs[layouts] = program
        if (results := program.run(inputs)) is None:
            self.why_not_native = "a value failed a check of their program, or took another branch"
            if program.failures > 1:  # it was traced on a rare branch, such as a first step
                compiled.programs.clear()
            return False
        if len(self.cache.work) < MOST_ENTRIES:
            self.cache.work.append(program)
        values, rerun = iter(results), Rerun(program, inputs, [])
        for node in wanted:
            node.fill(next(values))
            if node.op is not None:
                self.results.append(weakref.ref(node))
        for node in unstored:
            node.recipe = rerun
            rerun.times.append(node.time)
        for index in updated:
            assign(optimizer.params[index], Node(next(values)))
            optimizer.steps[index] += 1
        self.pending, self.why_not_native = [], NEW
        return True

    def _find_inputs(self, update: Update) -> Compiled:
        """The nodes that this segment reads and does not compute itself."""
        computed, (optimizer, _, updated) = set(self.pending) - {None}, update
        needed = dependencies(computed) | computed
        for index in updated:
            needed |= {optimizer.params[index].node, optimizer.params[index].grad.node}
        given = sorted(needed - computed, key=lambda node: (node.is_number, self.slots[node]))
        indexed = [slot for slot in self.varying if self.nodes[slot] in needed]
        array_count = sum(not node.is_number for node in given)
        return Compiled([self.slots[node] for node in given], array_count, indexed, {})

    def _compile(
        self, compiled: Compiled, inputs: Sequence[Any], wanted: Sequence[Node], update: Update
    ) -> Program | None:
        """The program for inputs like these, or `None` if NumPy is to do the work."""
        signature = "signature", *map(_signature, inputs[: len(inputs) - 2 * len(compiled.indexed)])
        self.why_not_native = self.cache.why_no_program
        if signature not in compiled.programs and self.cache.would_compile(self.at):
            try:
                trace = self._trace(compiled, iter(inputs), wanted, update)
            except NoNativeForm:
                self.why_not_native = "an op among them fails on this call, or must see its numbers"
                return None
            finally:  # the marks that tracing put on indices mean nothing to any other program
                for options, _ in self.varying.values():
                    options["index"] = tuple(options["index"])
            compiled.programs[signature] = Program(trace, target.host())
            self.cache.keep(compiled.programs[signature])
        return compiled.programs.get(signature)

    def _trace(
        self, compiled: Compiled, inputs: Iterator[Any], wanted: Sequence[Node], update: Update
    ) -> Trace:
        """Do on symbols what eager mode would do on arrays."""
        trace, (optimizer, names, updated) = Trace(), update
        symbols = {self.nodes[slot]: trace.input(next(inputs)) for slot in compiled.inputs}
        states = [{name: trace.input(next(inputs)) for name in optimizer.state[i]} for i in updated]
        settings = {name: trace.input(next(inputs)) for name in names}
        steps = [trace.input(next(inputs)) for _ in updated]
        for slot in compiled.indexed:  # mark the index, in the options that op and rules share
            self.varying[slot][0]["index"] = trace.index(next(inputs), next(inputs))

        sources = {id(x.recipe[1]): x.source for x in self.pending if x and type(x.recipe) is tuple}

        def read(node: Node) -> Tensor:
            return tensor_at(symbols[node].node)  # a new one, as a rule may write to it

        def run(op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Tensor:
            for position, check in op.checks:
                if is_pending(inputs[position]):  # the others were checked on the tape
                    check(*map(read, inputs), **options)
            trace.source = sources[id(inputs)]
            return tensor_at(trace.run(op, [symbols[node].node for node in inputs], options))

        with setting("runner", trace), no_grad(), np.errstate(all="ignore"):
            computed, stored = [node for node in self.pending if node is not None], set(wanted)
            for node, symbol in follow_recipes(computed, read, run, trace.trace_backward):
                symbols[node] = symbol
                (trace.results if node in stored else trace.unstored).append(traced(symbol))
            for index, step, state in zip(updated, steps, states, strict=True):
                parameter = optimizer.params[index]
                w, grad = read(parameter.node), read(parameter.grad.node)
                new = trace.trace_update(optimizer, w, grad, state, step, settings)
                trace.results.append(traced(new))
        trace.merge_repeats()
        return trace


def _signature(x: Array) -> object:
    """All that a program must know of an input. The stride of an axis of size 1 is never used."""
    if type(x) is not np.ndarray:
        return type(x)
    return x.shape, *[stride for size, stride in zip(x.shape, x.strides, strict=True) if size > 1]
