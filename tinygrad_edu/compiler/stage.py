"""A stage: a run of kernels as one native function, which several threads can run together.

The function is given a Python tuple of the program's arguments, and finds their memory by itself:
asking Python for each array's address would take longer than a small network's whole step.
"""

import ctypes
import functools
import math
import os
import sys
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..extras import MissingExtraError
from ..kernels.cores import core_count
from .code import Code, Pointer
from .index_kernels import write_indexing
from .kernels import Access, Check, Contraction, Indexing, Loop, Repeat
from .loops import Body, write_loop
from .products import write_contraction
from .target import Target

ITEMS = tuple.__basicsize__  # where a tuple's items start
CONTENTS = object.__basicsize__  # where a float keeps its value, and an array its address

CYCLES_PER_CHUNK = 40_000
MOST_CHUNKS = 16
CYCLES_WORTH_A_THREAD = 1_000_000

FUNCTION_TYPE = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.py_object, ctypes.py_object)


def require_known_layout() -> None:
    """Look where native code will look. With or without the GIL, CPython keeps things there."""
    array, number = np.zeros(1), 0.5
    items = (number, array)
    if not (
        sys.implementation.name == "cpython"
        and ctypes.sizeof(ctypes.c_void_p) == 8
        and ctypes.c_void_p.from_address(id(items) + ITEMS + 8).value == id(array)
        and ctypes.c_void_p.from_address(id(array) + CONTENTS).value == array.ctypes.data
        and ctypes.c_double.from_address(id(number) + CONTENTS).value == number
    ):
        raise MissingExtraError(
            "tg.jit needs a 64-bit CPython: native code cannot read the objects of this Python. "
            "Without tg.jit, the function gives the same results."
        )


def thread_count() -> int:
    """How many threads a stage may use: few enough that each has two chunks."""
    return min(core_count(), MOST_CHUNKS // 2)


class RepeatBody(NamedTuple):
    """A `Repeat`, and the code of each of its kernels."""

    repeat: Repeat
    bodies: list[Body]


class Stage:
    """Kernels with no NumPy call between them.

    Their source goes into `functions`, whose keys are texts, so equal kernels are compiled once.
    """

    def __init__(self, kernels: Sequence[Any], functions: dict[str, str], target: Target) -> None:
        bodies = [_write(kernel, target) for kernel in kernels]
        cycles = sum(map(_cycles_to_share, bodies))
        self.threads = max(1, min(thread_count(), round(cycles / CYCLES_WORTH_A_THREAD + 0.5)))
        caller = _Caller(bodies, functions, self.threads > 1)
        self.counters, self.declarations = caller.counters, caller.code.declarations
        text = f"(ptr %arguments, ptr %progress) {{\n{caller.code}\n}}"
        self.name = _define(functions, "zeroext i1", "stage", text)
        self.function: Callable[[Any, Any], bool]
        self.engine: object  # which holds the function's machine code

    def run(self, arguments: tuple[Any, ...]) -> bool:
        """Return whether the checks held."""
        if self.threads == 1:
            return self.function(arguments, None)
        progress = np.zeros((self.counters, 8), np.int64)  # a cache line for each
        helpers = []
        with suppress(RuntimeError):  # once the main script has ended, Python gives us no helpers
            for _ in range(self.threads - 1):
                helpers.append(_pool(os.getpid()).submit(self._help, arguments, progress))
        passed = self.function(arguments, progress)
        # A helper that comes late finds every chunk taken, unless a check stopped us early.
        late = [helper for helper in helpers if not helper.cancel()]
        if not passed:
            futures.wait(late)
        return passed

    def _help(self, arguments: tuple[Any, ...], progress: Any) -> None:
        """As a method, this keeps the machine code alive for a helper that is late."""
        self.function(arguments, progress)


class _Caller:
    """Writes the `code` of a stage's function, which calls each kernel in turn.

    Threads that share a kernel take its chunks by a *counter*: a row of the array `%progress`.
    """

    def __init__(self, bodies: Sequence[Any], functions: dict[str, str], threaded: bool) -> None:
        self.code, self.functions, self.threaded = Code(), functions, threaded
        self.counters = len(bodies)
        for counter, body in enumerate(bodies):
            if isinstance(body, Check):
                _check(self.code, body)
            elif isinstance(body, Body):
                self._call(counter if threaded else None, body)
            elif body.repeat.in_any_order and threaded:
                self._share_turns(counter, body)
            else:
                self._repeat(counter, body)
        self.code.write("ret i1 true")

    def _repeat(self, counter: int, loop: RepeatBody) -> None:
        """Threads share the kernels of each turn if those are long. If not, one takes the loop."""
        code, is_shared = self.code, self.threaded and _cycles_to_share(loop) > 0

        def run(_: str = "") -> None:
            turns = str(loop.repeat.turns)
            if limit := loop.repeat.limit:
                number = code.value(f"load double, ptr {_address(code, limit)}")
                turns = code.minimum(code.value(f"fptosi double {number} to i64"), turns)
            with code.repeat(0, turns) as turn:
                for body in loop.bodies:  # a shared kernel needs a new counter on each turn
                    own = code.value(f"add i64 {turn}, {self.counters}") if is_shared else None
                    self.counters += loop.repeat.turns * is_shared
                    self._call(own, body, turn)

        if is_shared or not self.threaded:
            run()
        else:
            _share(code, counter, 1, run)

    def _share_turns(self, counter: int, loop: RepeatBody) -> None:
        """Each chunk is a run of whole turns."""
        code, chunks = self.code, min(MOST_CHUNKS, loop.repeat.turns)

        def run(chunk: str) -> None:
            ends = [code.value(f"add i64 {chunk}, {i}") for i in (0, 1)]
            ends = [code.value(f"mul i64 {end}, {loop.repeat.turns}") for end in ends]
            with code.repeat(*[code.value(f"sdiv i64 {end}, {chunks}") for end in ends]) as turn:
                for body in loop.bodies:
                    self._call(None, body, turn)

        _share(code, counter, chunks, run)

    def _call(self, counter: int | str | None, body: Body, turn: str = "0") -> None:
        """Call a kernel. With a `counter`, threads share its chunks."""
        code = self.code
        code.declarations |= body.code.declarations
        parameters = "".join(f", ptr %p{i}" for i in range(len(body.arrays)))
        text = f"(i64 %first, i64 %last{parameters}) #0 {{\n{body.code}\n  ret void\n}}"
        name = _define(self.functions, "internal void", "kernel", text)
        addresses = "".join(f", ptr {_address(code, array, turn)}" for array in body.arrays)
        # One thread, too, works in chunks: they are what keeps a long axis within the cache.
        wanted = min(MOST_CHUNKS, max(1, round(body.cycles / CYCLES_PER_CHUNK)))
        size = math.ceil(body.steps / wanted)
        chunks = math.ceil(body.steps / size)

        def run(chunk: int | str) -> None:
            first = code.value(f"mul i64 {chunk}, {size}")
            last = code.value(f"add i64 {first}, {size}")
            code.write(f"call void @{name}(i64 {first}, i64 {last}{addresses})")

        if counter is not None:
            _share(code, counter, chunks, run)
        else:
            for chunk, _ in code.steps(chunks, 1, shared=False):
                run(chunk)


@functools.cache
def _pool(process: int) -> futures.Executor:
    """The helper threads. A forked process has none of its parent's, and gets its own."""
    return futures.ThreadPoolExecutor(MOST_CHUNKS // 2, "tinygrad_edu")


def _address_of_yield() -> int | None:
    """Where the system's function is that lets another thread have this core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value


def _define(functions: dict[str, str], result: str, kind: str, text: str) -> str:
    """Add a function, unless one with this text is there already. Return its name."""
    return functions.setdefault(text, f"{result} @{kind}{len(functions)}").partition("@")[2]


def _cycles_to_share(body: Body | RepeatBody | Check) -> float:
    if isinstance(body, RepeatBody):  # threads meet on every turn, so a turn must have a few chunks
        cycles = sum(map(_cycles_to_share, body.bodies))
        can_share = body.repeat.in_any_order or cycles > 2 * CYCLES_PER_CHUNK
        return cycles * body.repeat.turns if can_share else 0
    return body.cycles if isinstance(body, Body) and body.steps > 1 else 0


def _write(kernel: Any, target: Target) -> Any:
    if isinstance(kernel, Repeat):
        return RepeatBody(kernel, [_write(each, target) for each in kernel.kernels])
    if isinstance(kernel, Indexing):
        return write_indexing(kernel, target)
    if isinstance(kernel, Contraction):
        return write_contraction(kernel, target)
    return write_loop(kernel, target) if isinstance(kernel, Loop) else kernel


def _address(code: Code, array: Access, turn: str = "0") -> str:
    buffer = array.buffer
    if over := buffer.over:  # a cursor
        start = Pointer(code, _address(code, over), buffer.dtype).plus(array.offset)
        return start.plus(turn, over.strides[0]).name
    item = code.bytes_after("%arguments", ITEMS + 8 * buffer.argument)
    memory = code.bytes_after(code.value(f"load ptr, ptr {item}"), CONTENTS)
    if buffer.role != "number":
        memory = code.value(f"load ptr, ptr {memory}")
    return code.bytes_after(memory, buffer.start + array.offset * buffer.dtype.itemsize)


def _check(code: Code, check: Check) -> None:
    for condition in check.reads:
        holds = code.value(f"load i8, ptr {_address(code, condition)}")
        with code.when(code.value(f"icmp eq i8 {holds}, 0")):
            code.write("ret i1 false")


def _share(code: Code, counter: int | str, chunks: int, run: Callable[[str], None]) -> None:
    """Take chunks until none is left, and then wait for those that others have taken.

    Nobody ever waits for a thread that has not started, and a waiting thread gives up its core. So
    threads that must share a core are about as fast as one.
    """
    counters = code.value(f"load ptr, ptr {code.bytes_after('%progress', CONTENTS)}")
    taken = code.bytes_after(counters, code.value(f"mul i64 {counter}, 64"))
    done = code.bytes_after(taken, 8)
    take, work, look, pause, after = [code.new_name() for _ in range(5)]
    code.write(f"br label {take}\n{take[1:]}:")
    chunk = code.value(f"atomicrmw add ptr {taken}, i64 1 acq_rel")
    is_left = code.value(f"icmp slt i64 {chunk}, {chunks}")
    code.write(f"br i1 {is_left}, label {work}, label {look}\n{work[1:]}:")
    run(chunk)
    code.value(f"atomicrmw add ptr {done}, i64 1 acq_rel")
    code.write(f"br label {take}\n{look[1:]}:")
    count = code.value(f"load atomic i64, ptr {done} acquire, align 8")
    finished = code.value(f"icmp eq i64 {count}, {chunks}")
    code.write(f"br i1 {finished}, label {after}, label {pause}\n{pause[1:]}:")
    code.value(f"call i32 inttoptr (i64 {_address_of_yield()} to ptr)()")
    code.write(f"br label {look}\n{after[1:]}:")
