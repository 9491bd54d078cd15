"""A compiled program. `Program.__init__` takes each step from traced values to native code."""

import functools
import itertools
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from ..core import Shape
from . import target as targets
from .fusion import drop_unread, fuse
from .kernels import Access, Buffer, NumPyCall
from .listing import listing
from .memory import Block, arena, array_in, byte_count, copy_with_strides, plan_arena
from .schedule import Schedule
from .stage import FUNCTION_TYPE, Stage
from .strips import in_strips
from .tracing import BAD_VALUES, Trace, VaryingIndex
from .values import in_order

SMALL = 256  # results of up to this many bytes share one block, which is quicker to hand out


class Program:
    """Native code for one segment of a `jit` function. Print it to see what it does."""

    def __init__(self, trace: Trace, target: targets.Target, gives_unstored: bool = False) -> None:
        self.trace, self.target = trace, target
        self.failures = 0  # in a row
        # An op in NumPy may raise an error, so it runs even if nothing uses its result.
        calls = [value for value in in_order(trace.unstored) if value.kind == "call"]
        roots = [*trace.results, *trace.updates.values(), *calls]
        schedule = Schedule(target)
        schedule.add(trace.conditions, roots)
        outputs = [(schedule.output(result), result.shape) for result in trace.results]
        for state, new in trace.updates.items():
            schedule.write(state.detail, new)
        self.kernels = fuse(schedule.kernels)
        drop_unread(self.kernels)
        self.kernels = in_strips(self.kernels, target)
        if gives_unstored:
            # The kernels above stay just as they are, so every sum is added in the same order.
            known = [(v, at) for v, at in schedule.places.items() if at.buffer.role != "register"]
            schedule = Schedule(target, known)
            schedule.add([], trace.unstored)
            outputs += [(schedule.output(value), value.shape) for value in trace.unstored]
            self.kernels += fuse(schedule.kernels)

        self._plan_arguments(trace, outputs)
        self._compile()

    def _plan_arguments(self, trace: Trace, outputs: Sequence[tuple[Access, Shape]]) -> None:
        """Native code gets the inputs, the arena, the constants, and the results' blocks."""
        self.arena_size = plan_arena(self.kernels)
        buffers = list(dict.fromkeys(a.buffer for k in self.kernels for a in (*k.reads, *k.writes)))
        constants = [buffer for buffer in buffers if buffer.role == "constant"]
        self.constants = [buffer.contents for buffer in constants]
        numbers = {buffer.argument for buffer in buffers if buffer.role == "number"}
        self.integers = [argument for argument in trace.integers if argument in numbers]
        for buffer in buffers:
            if buffer.role == "scratch":
                buffer.argument = trace.input_count
        for argument, buffer in enumerate(constants, trace.input_count + 1):
            buffer.argument = argument
        blocks: dict[Buffer | None, tuple[int, Block]] = {}
        self.results: list[tuple[int, int]] = []  # each one's block, and its place in that
        for access, shape in outputs:
            key = None if byte_count(access.buffer) <= SMALL else access.buffer
            number, block = blocks.setdefault(key, (len(blocks), Block()))
            argument = trace.input_count + 1 + len(constants) + number
            self.results.append((number, block.add(access, shape, argument)))
        self.blocks = [block for _, block in blocks.values()]

    def _compile(self) -> None:
        functions: dict[str, str] = {}
        self.steps: list[Stage | NumPyCall] = []
        for in_numpy, group in itertools.groupby(self.kernels, lambda k: isinstance(k, NumPyCall)):
            kernels: list[Any] = list(group)
            self.steps += kernels if in_numpy else [Stage(kernels, functions, self.target)]
        stages = [step for step in self.steps if isinstance(step, Stage)]
        source = [f"define {name}{text}" for text, name in functions.items()]
        source += sorted({line for stage in stages for line in stage.declarations})
        width = f'"prefer-vector-width"="{8 * self.target.vector_bytes}"'
        self.llvm = "\n\n".join([*source, f"attributes #0 = {{ noinline nounwind {width} }}\n"])
        engine = targets.load(self.llvm, self.target)
        for stage in stages:
            stage.function = FUNCTION_TYPE(engine.get_function_address(stage.name))
            stage.engine = engine

    def run(self, inputs: list[Any]) -> list[Any] | None:
        """Return the results. If a check or an op fails, return `None`, with nothing changed."""
        blocks = [*map(Block.take, self.blocks)]
        arguments = [*inputs, arena.at_least(self.arena_size), *self.constants]
        arguments += map(itemgetter(1), blocks)
        for position in self.integers:
            arguments[position] = float(inputs[position])
        native = tuple(arguments)
        for step in self.steps:
            if not (step.run(native) if type(step) is Stage else _call(step, inputs, native)):
                self.failures += 1
                return None
        self.failures = 0
        return [blocks[block][place] for block, place in self.results]

    def unstored_values(self, inputs: list[Any]) -> list[Any]:
        """The values that a run on these inputs computed and did not store, to the last bit.

        A later backward pass may need them. NumPy would round them differently, and a rule that
        asks which input equals a stored maximum would then find none.
        """
        inputs = list(inputs)
        for state in self.trace.updates:  # the optimiser must not take its step again
            argument = state.detail.buffer.argument
            inputs[argument] = copy_with_strides(inputs[argument])
        with np.errstate(all="ignore"):
            values = self._giving_unstored.run(inputs)
        assert values is not None
        return values[len(self.trace.results) :]

    @functools.cached_property
    def _giving_unstored(self) -> "Program":
        return Program(self.trace, self.target, gives_unstored=True)

    @property
    def assembly(self) -> str:
        """The machine code, as text. `.llvm` is the source that it was made from."""
        return targets.assembly(self.llvm, self.target)

    def __repr__(self) -> str:
        return listing(self.kernels, self.arena_size, self.target.cpu)


def _call(call: Any, inputs: list[Any], arguments: tuple[Any, ...]) -> bool:
    """Run a `NumPyCall`, and return whether it worked."""

    def array(access: Access, shape: tuple[int, ...]) -> Any:
        role, argument = access.buffer.role, access.buffer.argument
        if role in ("scratch", "output"):
            return array_in(arguments[argument], access, shape)
        return arguments[argument] if role == "constant" else inputs[argument]

    *arrays, result = map(array, [*call.reads, *call.writes], call.shapes)
    pairs = zip(call.number_types, arrays, strict=True)
    operands = [number(each) if number else np.asarray(each) for number, each in pairs]
    options = {
        name: inputs[option.argument] if isinstance(option, VaryingIndex) else option
        for name, option in call.options.items()
    }
    try:
        value = call.op.compute(operands, options)
    except BAD_VALUES:  # NumPy will redo the segment, and raise this in eager mode's words
        return False
    np.copyto(result, value)
    return True
