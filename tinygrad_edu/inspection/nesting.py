"""What each op ran inside: the user's calls, the loops in them, and the calls of modules.

An op of `h = sigmoid(U @ h)` may have the levels: call of the script, loop `for t`, instruction 40,
call of `sigmoid`, instruction 12. A node knows its call stack (`source`) and the modules around it
(`scope`). The loops are read from the bytecode, by `instructions.py`.
"""

import functools
import inspect
import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Literal

from ..core import Node, Scope
from ..ops import add
from .instructions import instruction_at, loops_of, reachable

Stack = tuple[tuple[CodeType, int], ...]
"""Calls, outermost first, each as a code object and the offset of an instruction in it."""


@dataclass(frozen=True, slots=True)
class Level:
    """One thing that an op ran inside. A "call" is the user's, and a "scope" is one of ours."""

    kind: Literal["scope", "call", "loop", "instruction"]
    key: Hashable  # which one it is
    label: str = field(default="", compare=False)  # none for a call that nobody thinks of as one
    code: CodeType | None = field(default=None, compare=False)
    offset: int = field(default=0, compare=False)  # how far the program had got in `code`


def find_nesting(ops: Sequence[Node]) -> Iterator[list[Level]]:
    """For each op, all that it ran inside, outermost first."""
    stacks = _whole_stacks(ops)
    shared: dict[Scope, Stack] = {}  # the calls that all ops of a scope have in common
    for node, stack in zip(ops, stacks, strict=True):
        for scope in scopes_outward(node.scope):
            before = shared.get(scope, stack)
            shared[scope] = before[: common_length(before, stack)]
    codes = {id(code): code for stack in stacks for code, _ in stack}  # hashing code is slow

    @functools.cache
    def inside_call(key: int, offset: int) -> list[Level]:
        around = (each for each in loops_of(codes[key]) if each[0] <= offset <= each[1])
        found = [Level("loop", (key, at), label, codes[key], offset) for at, _, label in around]
        return [*found, Level("instruction", (key, offset), "", codes[key], offset)]

    for node, stack in zip(ops, stacks, strict=True):
        # A scope begins at its module's `forward`, or else after the calls that its ops share.
        scopes, forwards = [*scopes_outward(node.scope)][::-1], dict[Scope, int]()
        for scope in scopes:
            for at in range(max(forwards.values(), default=-1) + 1, len(stack)):
                if _is_forward(stack[at][0], scope):
                    forwards[scope] = at
                    break
        depths = [forwards.get(scope, len(shared[scope])) for scope in scopes]
        levels = []
        for depth in range(len(stack) + 1):
            while depths and min(depths) <= depth:
                levels.append(Level("scope", scopes.pop(0)))
                depths.pop(0)
            if depth < len(stack):
                code, offset = stack[depth]
                label = "" if depth in forwards.values() else _label(code)  # the scope has one
                levels += [Level("call", id(code), label, code), *inside_call(id(code), offset)]
        # An addition that is made by a call, and not by `+`, is a turn of Python's `sum`.
        is_direct = stack and levels[-1].kind == "instruction"
        if node.op is add and is_direct and "CALL" in instruction_at(code, offset).opname:
            levels += [Level("loop", (id(code), offset, "sum"), "sum", code, offset), levels[-1]]
        yield levels


def scopes_outward(scope: Scope | None) -> Iterator[Scope]:
    """This call of a module or of a function of ours, and then those around it."""
    while scope is not None:
        yield scope
        scope = scope.parent


def common_length(a: Sequence[object], b: Sequence[object]) -> int:
    """How many items two sequences start with in common.

    >>> common_length("fold", "form")
    2
    """
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


def _whole_stacks(ops: Sequence[Node]) -> list[Stack]:
    """Each op's calls. A `source` has only the innermost, so the rest come from the next op."""
    stacks: list[Stack] = []
    later: Stack = ()
    for node in reversed(ops):
        stack = tuple((x, instruction_at(x, at).offset) for x, at in node.source[::-1]) or later
        if later and stack[0][0].co_name != "<module>":
            stack = _lined_up(stack, later)
        stacks.append(later := stack)
    stacks.reverse()
    # The additions of `sum(f(x) for x in xs)` take turns with the generator, so count them in it.
    for at, (before, stack) in enumerate(itertools.pairwise(stacks), 1):
        if ops[at].op is add and before[: len(stack)] == stack != before:
            code = before[len(stack)][0]
            if code.co_flags & inspect.CO_GENERATOR and (loops := loops_of(code)):
                stacks[at] = (*stack, (code, loops[-1][1]))
    return stacks


def _lined_up(stack: Stack, other: Stack) -> Stack:
    """Make a stack start with the same call as another, where the two overlap most."""
    starts = [(0, 0), *((0, at) for at, site in enumerate(other) if site == stack[0])]
    starts += [(at, 0) for at, site in enumerate(stack) if site == other[0]]
    cut, added = max(starts, key=lambda at: common_length(stack[at[0] :], other[at[1] :]))
    return other[:added] + stack[cut:]


def _is_forward(code: CodeType, scope: Scope) -> bool:
    """Whether this is the `forward` that the user wrote for the module of a scope."""
    if scope.module is None or code.co_name != "forward":
        return False
    classes = [scope.label, *(each.__name__ for each in type(scope.module()).__mro__)]
    return code.co_qualname.rpartition(".")[0].rpartition(".")[2] in classes


def _label(code: CodeType) -> str:
    """What to call a function. A script, a cell and a comprehension are not thought of as one."""
    if code.co_name.startswith("<"):
        return "lambda" if code.co_name == "<lambda>" else ""
    name = code.co_qualname.rpartition("<locals>.")[2]
    return name.removesuffix(".forward").removesuffix(".__call__").lstrip("_")


def goes_forward(a: Level, b: Level) -> bool:
    """Whether one pass through a function can come to `a` and then `b`: not an `if` and `else`."""
    if a.code is None or b.code is None or "call" in (a.kind, b.kind) or a.offset > b.offset:
        return False
    start = a.key[1] if isinstance(a.key, tuple) else a.offset  # a loop is left from its start
    is_after_error = not {a.offset, b.offset} <= reachable(a.code, 0).keys()
    return is_after_error or b.offset in reachable(a.code, start)
