"""The instructions that Python compiles a function to: which one is running, and where loops are.

A place in a function is an offset into its bytecode. A loop ends with a jump back to its start.
"""

import bisect
import dis
import functools
import sys
import weakref
from collections.abc import Callable, Iterable
from types import CodeType
from typing import TypeVar

T = TypeVar("T")

# After these, the next instruction can be reached only by a jump.
EXITS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")


def once_per_code(read: Callable[[CodeType], T]) -> Callable[[CodeType], T]:
    """Keep each result for as long as its code lives. `functools.cache` would hash all the code."""
    results: dict[int, T] = {}

    def cached(code: CodeType) -> T:
        if id(code) not in results:
            results[id(code)] = read(code)
            weakref.finalize(code, results.pop, id(code), None)
        return results[id(code)]

    return cached


instructions_of = once_per_code(lambda code: list(dis.get_instructions(code)))


def index_at(code: CodeType, offset: int) -> int:
    """Which instruction a frame is running when it reports this offset.

    The offset may point into the caches that follow the instruction, or at a prefix of it: Python
    3.11 may make a call from the PRECALL before it.
    """
    instructions = instructions_of(code)
    index = bisect.bisect_right(instructions, offset, key=lambda each: each.offset) - 1
    while instructions[index].opname in ("PRECALL", "EXTENDED_ARG"):
        index += 1
    return index


def instruction_at(code: CodeType, offset: int) -> dis.Instruction:
    return instructions_of(code)[index_at(code, offset)]


@functools.lru_cache(maxsize=1024)
def reachable(code: CodeType, start: int) -> dict[int, dis.Instruction]:
    """The instructions that can be reached from an offset with no jump back and no error."""
    found, targets, is_reached = {}, {start}, False
    for each in reachable(code, 0).values() if start else instructions_of(code):
        if is_reached or each.offset in targets:
            found[each.offset] = each
            targets.add(each.argval if each.opcode in dis.hasjrel else start)
            is_reached = not each.opname.startswith(EXITS)
    return found


def jumps_back(instructions: Iterable[dis.Instruction]) -> dict[int, int]:
    """For each offset that these instructions jump back to, that of the last one that does."""
    return {each.argval: each.offset for each in instructions if "BACKWARD" in each.opname}


@once_per_code
def loops_of(code: CodeType) -> list[tuple[int, int, str]]:
    """The first and last offset of each loop, and a label such as "for t". Outer ones first."""
    # The end of an `except` or a `with` may jump back too, but only an error leads there.
    instructions = reachable(code, 0).values()
    loops: list[tuple[int, int, str]] = []
    for start, end in sorted(jumps_back(instructions).items()):
        if sys.version_info >= (3, 14):  # a loop jumps back from within the `while` that ends it
            loops = [(first, end if start <= last < end else last, x) for first, last, x in loops]
        elif loops and start <= loops[-1][1] < end:  # a `continue` goes to an earlier start
            start, _, _ = loops.pop()
        body = [x for x in instructions if start <= x.offset <= end and x.opname != "EXTENDED_ARG"]
        name = next((each.argval for each in body if each.opname.startswith("STORE_")), "")
        if body[0].opname != "FOR_ITER":
            loops.append((start, end, "while"))
        elif name != "":  # since 3.14, Python writes a loop with no variable for `tuple(generator)`
            loops.append((start, end, f"for {name[0] if isinstance(name, tuple) else name}"))
    return loops
