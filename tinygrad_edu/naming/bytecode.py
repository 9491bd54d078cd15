"""What a function's bytecode says about each expression: what it uses, and where it is stored.

We read bytecode, not source, because it is always there and is always the code that ran. Python
evaluates on a stack, so we step through the instructions with a stack of descriptions.
"""

from __future__ import annotations

import dis
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from ..inspection.instructions import EXITS, index_at, instructions_of, jumps_back, once_per_code
from .source import Site

GAP = "{}"
"""Stands for the part of a key that is computed: `params["W" + str(l)]` is called `W{}`."""


@dataclass(eq=False, slots=True)
class Expression:
    """One value on Python's stack."""

    # Or: name, literal, operator, call, keywords, attribute, item, sequence, either.
    kind: str = "other"
    text: str = ""  # as the user would write it, if it is short enough to say
    name: str = ""  # what to call its value: `cache["A1"]` is A1
    operands: Sequence[Expression] = ()
    literal: Any = None  # a constant, or the constant that a string starts with
    callee: Expression | None = None
    target: str = ""  # the name that it is stored under
    returned: tuple[int, ...] | None = None  # () for `return it`, (1,) for `return x, it`
    unpacked: Sequence[Expression] = ()  # the `a` and `b` of `a, b = it`
    holds: Expression | None = None  # for a variable, what was last stored in it

    @property
    def calls_forward(self) -> bool:
        """Whether this is `model.forward(x)` or `super().forward(x)`."""
        return self.callee is not None and self.callee.text.endswith(".forward")

    def store(self, target: str) -> None:
        self.target = self.target or target
        if self.kind == "either":
            for branch in self.operands:
                branch.store(target)

    def give_back(self) -> None:
        """Note that the function returns this, and so whatever it stands for."""
        stack: list[tuple[Expression, tuple[int, ...]]] = [(self, ())]
        while stack:
            each, path = stack.pop()
            if each.returned is None:
                each.returned = path
                stack += [(each.holds, path)] if each.holds else []
                if each.kind == "either":
                    stack += [(branch, path) for branch in each.operands]
                elif each.kind == "sequence":
                    stack += [(item, (*path, i)) for i, item in enumerate(each.operands)]


@dataclass
class _Frame:
    """The stack and the variables at one point in the code."""

    stack: list[Expression] = field(default_factory=list)
    variables: dict[str, Expression] = field(default_factory=dict)

    def pop(self, count: int) -> list[Expression]:
        """The top `count` values, deepest first. An `except` block starts with some unknown."""
        return [self.stack.pop() if self.stack else Expression() for _ in range(count)][::-1]

    def join(self, other: _Frame) -> _Frame:
        """What is known where two branches meet."""
        pairs = zip(self.stack[::-1], other.stack[::-1], strict=False)
        variables = self.variables | other.variables
        for name in self.variables.keys() & other.variables.keys():
            variables[name] = _either(self.variables[name], other.variables[name])
        return _Frame([_either(a, b) for a, b in pairs][::-1], variables)


def expression_at(site: Site) -> Expression:
    """The expression that was being evaluated at a site.

    >>> code = compile("Z = W @ X", "<cell>", "exec")
    >>> offset = next(each.offset for each in dis.get_instructions(code) if each.argrepr == "@")
    >>> product = expression_at((code, offset))
    >>> product.text, product.target
    ('W @ X', 'Z')
    """
    return _expressions(site[0])[index_at(*site)]


def first_count(site: Site, variable: str) -> int | None:
    """Where the variable of a loop around `site` starts, if it surely goes up by 1 in each turn.

    That is so in `for t in range(n)`, `for l in range(1, n)` and `for t, x in enumerate(xs)`.
    """
    instructions, expressions = instructions_of(site[0]), _expressions(site[0])
    for at in reversed(range(index_at(*site))):
        is_around = instructions[at].opname == "FOR_ITER" and instructions[at].argval > site[1]
        if is_around and variable == next(x for y in instructions[at:] for x in variables_of(y)):
            end = at - 1 - (instructions[at - 1].opname == "EXTENDED_ARG")  # the GET_ITER
            call, has_branches = expressions[end - 1], instructions[end].is_jump_target
            form = call.callee and not has_branches and (call.callee.text, len(call.operands))
            if form == ("range", 2) and call.operands[0].text.isdigit():
                return int(call.operands[0].text)
            return 0 if form in (("range", 1), ("enumerate", 1)) else None
    return None


@once_per_code
def _expressions(code: CodeType) -> list[Expression]:
    """The expression that each instruction of `code` completes."""
    instructions = instructions_of(code)
    loop_ends = jumps_back(instructions)
    expressions, loop_end = [], -1
    frame: _Frame | None = _Frame()
    waiting: dict[int, _Frame] = {}  # by the offset that a jump leads to
    for instruction in instructions:
        offset, opname = instruction.offset, instruction.opname
        if jumped := waiting.pop(offset, None):
            frame = frame.join(jumped) if frame else jumped
        frame = frame or _Frame()
        loop_end = max(loop_end, loop_ends.get(offset, -1))
        if instruction.opcode in dis.hasjrel and instruction.argval > offset:
            jumped = _Frame(frame.stack.copy(), frame.variables.copy())
            _shift(jumped, dis.stack_effect(instruction.opcode, instruction.arg, jump=True))
            earlier = waiting.get(instruction.argval)
            waiting[instruction.argval] = earlier.join(jumped) if earlier else jumped
        if opname == "KW_NAMES":  # before 3.13, a call's keywords were not on the stack
            frame.stack.append(Expression("keywords", literal=code.co_consts[instruction.arg or 0]))
        expressions.append(_step(frame, instruction))
        if offset <= loop_end and opname.startswith("STORE_FAST"):
            for each in (frame, *waiting.values()):  # which round's value is left is not known
                for name in variables_of(instruction):
                    each.variables.pop(name, None)
        if opname.startswith(EXITS):
            frame = None
    return expressions


def variables_of(instruction: dis.Instruction) -> tuple[str, ...]:
    """The variables that an instruction loads or stores. Since 3.13 there can be two."""
    action, _, rest = instruction.opname.partition("_")
    kinds = ("FAST", "NAME", "GLOBAL", "DEREF")
    if action not in ("LOAD", "STORE") or not rest.startswith(kinds):
        return ()
    names = instruction.argval
    return names if isinstance(names, tuple) else (names,)


def _step(frame: _Frame, instruction: dis.Instruction) -> Expression:
    """Do to the frame what the instruction does, and return the expression that it completes."""
    opname, argument, stack = instruction.opname, instruction.argval, frame.stack
    effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
    if names := variables_of(instruction):
        actions = [word for word in opname.split("_") if word in ("LOAD", "STORE")]
        for action, name in zip(actions, names, strict=True):
            if action == "STORE":
                frame.variables[name] = value = frame.pop(1)[0]
                value.store(name if name.isidentifier() and name != "_" else "")
            elif name.isidentifier():
                stack.append(Expression("name", name, name, holds=frame.variables.get(name)))
            else:  # a temporary that nobody wrote, such as pytest's `@py_assert1`
                stack.append(frame.variables.get(name) or Expression())
        if opname == "LOAD_GLOBAL" and effect == 2:  # the place of `self` in a call
            is_below = instruction.argrepr.startswith("NULL + ")  # as it was before 3.13
            stack.insert(len(stack) - is_below, Expression())
    elif opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        text = repr(argument) if isinstance(argument, str | float | bool) else ""
        small = isinstance(argument, int) and abs(argument) < 10**9
        stack.append(Expression("literal", str(argument) if small else text, literal=argument))
    elif opname in ("LOAD_ATTR", "LOAD_METHOD"):
        attribute = _attribute(frame.pop(1)[0], argument)
        stack += [attribute, *(Expression() for _ in range(effect))]
        return attribute
    elif opname == "LOAD_SUPER_ATTR":  # since 3.12, `super().name` is one instruction
        frame.pop(3)
        stack.append(_attribute(Expression("call", "super()"), argument))
        _shift(frame, effect + 2)
    elif opname == "STORE_ATTR":
        value, holder = frame.pop(2)
        value.store(_attribute(holder, argument).name)
    elif opname == "STORE_SUBSCR":
        value, holder, index = frame.pop(3)
        value.store(_item(holder, index).name)
        return Expression("name", target=holder.name)  # a write makes a new version of a tensor
    elif opname == "RETURN_VALUE":
        frame.pop(1)[0].give_back()
    elif opname == "UNPACK_SEQUENCE":
        (whole,) = frame.pop(1)
        shown = whole.kind == "sequence" and len(whole.operands) == argument
        whole.unpacked = whole.operands if shown else [Expression() for _ in range(argument)]
        stack += whole.unpacked[::-1]
        return Expression(unpacked=whole.unpacked)
    elif opname == "COPY":
        top = frame.pop(argument)
        stack += [*top, top[0]]
    elif opname == "SWAP":
        first, *middle, last = frame.pop(argument)
        stack += [last, *middle, first]
    elif opname in ("PRECALL", "KW_NAMES", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "FORMAT_SIMPLE"):
        pass
    elif opname.startswith(("POP_", "JUMP", "PUSH_", "LIST_APPEND", "MAP_ADD")) or effect > 0:
        _shift(frame, effect)
    else:
        has_keywords = opname == "CALL_KW" or (bool(stack) and stack[-1].kind == "keywords")
        count = argument + 2 + has_keywords if opname in _CALLS else 1 - effect
        stack.append(_combine(instruction, frame.pop(count)))
        return stack[-1]
    return Expression()


_CALLS = ("CALL", "CALL_KW")


def _combine(instruction: dis.Instruction, parts: list[Expression]) -> Expression:
    """The one expression that an instruction makes of several."""
    opname, symbol = instruction.opname, instruction.argrepr
    if opname == "BINARY_SUBSCR" or (opname == "BINARY_OP" and symbol == "[]"):
        return _item(*parts)
    if opname == "BINARY_SLICE":
        return _item(parts[0], Expression())
    if opname in ("BINARY_OP", "COMPARE_OP"):
        symbol = symbol.removeprefix("bool(").removesuffix(")")
        a, b = (f"({each.text})" if each.kind == "operator" else each.text for each in parts)
        text = f"{a} {symbol} {b}" if all(each.text for each in parts) else ""
        return Expression("operator", text * (len(text) < 40), "", parts, parts[0].literal)
    if opname == "UNARY_NEGATIVE":
        (value,) = parts
        return Expression("operator", value.name and f"-{value.text}", operands=parts)
    if opname in _CALLS:
        first, second, *arguments = parts[: instruction.argval + 2]
        keywords = parts[-1].literal if len(parts) > instruction.argval + 2 else ()
        by_keyword = arguments[len(arguments) - len(keywords or ()) :]
        if sum(each.kind != "literal" for each in by_keyword) > 1:  # they may be in any order
            arguments[-len(by_keyword) :] = [Expression() for _ in by_keyword]
        callee = second if second.text else first  # the other is the place of `self`
        text = callee.text and callee.text + ("(…)" if arguments else "()")
        return Expression("call", text, operands=arguments, callee=callee)
    if opname in ("BUILD_TUPLE", "BUILD_LIST"):
        return Expression("sequence", operands=parts)
    if opname == "BUILD_STRING":
        return Expression(literal=parts[0].literal)
    if opname == "BUILD_MAP":
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            value.store(_key(key))
    if opname == "BUILD_CONST_KEY_MAP":
        for name, value in zip(parts[-1].literal or (), parts[:-1], strict=False):
            value.store(name if isinstance(name, str) else "")
    return Expression()


def _attribute(holder: Expression, name: str) -> Expression:
    known = holder.text and holder.kind != "operator"
    short = f"{holder.name}.{name}".removeprefix("self.") if holder.name else ""
    return Expression("attribute", f"{holder.text}.{name}" if known else "", short, [holder])


def _item(holder: Expression, index: Expression) -> Expression:
    brackets = f"[{index.text or '…'}]"
    parts = index.operands if index.kind == "sequence" else [index]
    name = _key(index) or (holder.name and holder.name + brackets)
    return Expression("item", holder.name and holder.text + brackets, name, [holder, *parts])


def _key(index: Expression) -> str:
    """The key "W1", or `W{}` for `"W" + str(l)`, `f"W{l}"` and `"W%d" % l`."""
    if not isinstance(index.literal, str):
        return ""
    if index.kind == "literal":
        return index.literal
    start = index.literal.partition("%")[0]
    return start and start + GAP


def _either(a: Expression, b: Expression) -> Expression:
    return a if a is b else Expression("either", operands=(a, b))


def _shift(frame: _Frame, effect: int) -> None:
    """Pop or push values that we need know nothing about."""
    frame.pop(-effect)
    frame.stack += [Expression() for _ in range(effect)]
