"""The lines that a learner's code runs, each with the variables that it saw."""

import ast
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from types import FrameType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from ..by_hand.trees import leaves, replaced
from .source import Definition, Source, Version, compiled, statements

LARGEST_COPY = 100_000  # a larger array is not copied, so a later line may still write to it


class Visit(NamedTuple):
    """One run of a line, and the variables just before it."""

    time: int
    variables: dict[str, Any]


@dataclass(eq=False)
class Line:
    """A statement, or the head of a loop or of an `if`. A lambda's body counts as one."""

    source: Source
    function: Definition
    node: ast.stmt | ast.expr
    block: list[ast.stmt] = field(default_factory=list)
    loops: tuple[ast.stmt, ...] = ()
    visits: list[Visit] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)  # those of the most telling visit
    raised: bool = False

    @cached_property
    def value(self) -> ast.expr | None:
        """What the line computes."""
        if isinstance(self.node, ast.expr):
            return self.node
        return next(
            filter(None, (getattr(self.node, a, None) for a in ("value", "iter", "test"))), None
        )

    @cached_property
    def targets(self) -> list[ast.expr]:
        one = getattr(self.node, "target", None)
        return [one] if one else getattr(self.node, "targets", [])

    @cached_property
    def name(self) -> str:
        """What the line writes to, without its index."""
        if not self.targets:
            return "the result"
        target = self.targets[0]
        while isinstance(target, ast.Subscript):
            target = target.value
        return self.source.of(target)

    @property
    def place(self) -> tuple[str, int]:
        """The file and the line's number, which are the same in every version."""
        return self.source.file, self.node.lineno

    @property
    def function_name(self) -> str:
        return getattr(self.function, "name", "<lambda>")

    @cached_property
    def reads(self) -> set[str]:
        """The names and attributes that the line mentions."""
        return _words([*filter(None, [self.value]), *self.targets])

    @cached_property
    def writes(self) -> set[str]:
        return _words(self.targets) - {"self"}

    @property
    def only_moves(self) -> bool:
        """Whether the line hands values on and computes nothing, as `W = cache["W"]` does."""
        parts = getattr(self.value, "elts", getattr(self.value, "values", [self.value]))
        return all(each and _is_lookup(each) for each in parts)

    @cached_property
    def numbers(self) -> range:
        last = self.value if hasattr(self.node, "body") and self.value else self.node
        return range(self.node.lineno, (last.end_lineno or 0) + 1)

    def evaluate(self, text: str, variables: dict[str, Any] | None = None) -> Any:
        """The value of an expression just before this line, or `None` if it has none."""
        try:
            return eval(compiled(f"({text})", "eval"), variables or self.variables)
        except Exception:
            return None

    @cached_property
    def terms(self) -> dict[str, Any]:
        """The arrays and numbers at hand, by their text: `dZ`, `self.W`, `hs[t]`, `X.shape[1]`."""
        nodes = [each for each in ast.walk(self.function) if isinstance(each, ast.expr)]
        texts = [self.source.of(each) for each in nodes if _is_lookup(each)]
        texts += [each.arg for each in ast.walk(self.function.args) if isinstance(each, ast.arg)]
        for name, x in [(text, self.evaluate(text)) for text in dict.fromkeys(texts)]:
            if isinstance(x, dict):
                texts += [f'{name}["{key}"]' for key in x if isinstance(key, str)]
            elif hasattr(x, "__dict__") and not callable(x) and not isinstance(x, type(sys)):
                texts += [f"{name}.{key}" for key in [*vars(x), *vars(type(x))]]
        values = {text: self.evaluate(text) for text in texts}
        return {
            text: x
            for text, x in values.items()
            if isinstance(x, np.ndarray | np.number | int | float)
        }

    @cached_property
    def helpers(self) -> list[str]:
        """The learner's functions that this line could call."""
        return [name for name, x in self.variables.items() if isinstance(x, FunctionType)]


def _words(roots: list[ast.expr]) -> set[str]:
    nodes = (each for root in roots for each in ast.walk(root))
    return {getattr(each, "id", "") or getattr(each, "attr", "") for each in nodes} - {""}


def _is_lookup(node: ast.expr) -> bool:
    is_length = isinstance(node, ast.Call) and ast.unparse(node.func) == "len"
    if isinstance(node, ast.Attribute | ast.Subscript):
        return getattr(node, "attr", "") != "T" and _is_lookup(node.value)
    return is_length or (isinstance(node, ast.Name) and node.id != "_")


def _lines_of(source: Source, function: Definition) -> Iterator[Line]:
    if isinstance(function, ast.Lambda):
        yield Line(source, function, function.body)
    for block, node, loops in statements(function):
        if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.With | ast.Try | ast.Assert):
            yield Line(source, function, node, block, loops)


def watch(version: Version, run: Callable[[], object]) -> list[Line]:
    """The lines that `run` goes through, in the order in which it first finishes them."""
    at: dict[tuple[str, str, int], Line] = {}
    for function, outer in version.definitions.items():
        source = version.source_of(function)
        for inner in (
            each for each in ast.walk(outer) if each is outer or isinstance(each, ast.FunctionDef)
        ):
            assert isinstance(inner, Definition)
            for line in _lines_of(source, inner):
                for number in line.numbers:
                    at[source.file, line.function_name, number] = line
    functions, clock = {key[:2] for key in at}, count()
    runs, wanted = Counter[Line](), dict[Line, set[int]]()

    def enter(frame: FrameType, *_: object) -> Any:
        place, running, seen = (frame.f_code.co_filename, frame.f_code.co_name), None, None

        def step(frame: FrameType, event: str, error: Any) -> Any:
            nonlocal running, seen
            line = at.get((*place, frame.f_lineno))
            if event == "exception" and issubclass(error[0], StopIteration):
                pass  # the ordinary end of a loop
            elif event == "exception" and line:
                line.raised, line.visits, seen = True, [Visit(next(clock), _variables(frame))], None
            elif event == "return" or line is not running:
                if running and seen is not None:
                    running.visits.append(Visit(next(clock), seen))
                running, seen = line, None
                if event == "line" and line:
                    seen = _variables(frame) if runs[line] in wanted.get(line, ()) else None
                    runs[line] += 1
            return step

        return step if place in functions else None

    sys.settrace(enter)
    try:
        run()  # only to count. A loop's first steps hide many slips, so we keep later ones too.
        wanted |= {line: {0, 1, 2, n // 3 + 1, 2 * n // 3 + 1, n - 1} for line, n in runs.items()}
        runs.clear()
        sys.settrace(enter)
        run()
    finally:
        sys.settrace(None)
    lines = sorted(
        {line for line in at.values() if line.visits}, key=lambda line: line.visits[0].time
    )
    for line in lines:
        line.variables = line.visits[-2 if len(line.visits) > 3 else -1].variables
    return lines


def _variables(frame: FrameType) -> dict[str, Any]:
    """What a frame can see, in a form that its later lines cannot change."""
    own = dict(frame.f_locals)
    small = {
        p: x for p, x in leaves(own).items() if isinstance(x, np.ndarray) and x.size < LARGEST_COPY
    }
    return frame.f_globals | replaced(own, {path: x.copy() for path, x in small.items()})  # type: ignore[no-any-return]
