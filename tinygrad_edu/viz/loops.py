"""Loop rerolling: the lines of all turns (iterations) of a loop are written once, under a `for`.

Lines that differ only in their numbers become one line, and each number a formula in `t`:
`dh[4] += …` and `dh[3] += …` are `dh[t - 1] += …`. A line that some turns lack gets an `if`.
So the loop runs the very lines that it was made from, in the same order.
"""

import ast
import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .lines import Line
from .spelling import Vocabulary
from .turns import Index

# A number, but none in a string or a name. The sign of `-2**x` is not the number's.
NUMBER = re.compile(
    r"""'[^']*'|"[^"]*"|(?<![\w.])((?:-(?![\d.e+-]+\*\*))?\d+(?:\.\d+)?(?:e[-+]\d+)?)(?![\w.])"""
)
MANY = 5  # lines in a row that are alike get a loop of their own, as the parts of a stack do


class Loop(NamedTuple):
    """What stands at the head of a loop."""

    key: Hashable
    backwards: bool = False
    letters: str = "tsijk"  # for its variable, the first that is free
    remark: str = ""  # here and in the notes, … stands for that variable
    notes: tuple[str, ...] = ()  # comments, to come after it


class Placed(NamedTuple):
    """A line, the loops that it is in, and the turn of each."""

    line: Line
    loops: tuple[Loop, ...] = ()
    turn: Index = ()


@dataclass
class _Row:
    """A line or an inner loop of a loop's body, and what it was in each turn that had it."""

    key: Loop | tuple[str, ...]
    lines: dict[Index, Line] = field(default_factory=dict)
    turns: dict[Index, range] = field(default_factory=dict)
    body: list["_Row"] = field(default_factory=list)


def roll_up(lines: Iterable[Placed], vocabulary: Vocabulary) -> list[Line]:
    """The lines with their loops. Numbers that follow no formula are kept in `vocabulary`.

    >>> loop = Loop("time", backwards=True)
    >>> lines = [Placed(Line(f"a[{t}]", f"b[{2 * t + 1}]", ()), (loop,), (t,)) for t in (2, 1, 0)]
    >>> [line.text for line in roll_up(lines, Vocabulary())]
    ['for t in reversed(range(3)):', '    a[t] = b[2 * t + 1]']
    """
    rows: list[_Row] = []
    _merge(rows, _with_runs(lines), ())
    written = list(_write(rows, {()}, [], vocabulary))
    last = {line.text: line for line in written}  # a loop that is cut in two has its notes once
    return [line for line in written if not line.text.startswith("#") or last[line.text] is line]


def _split(text: str) -> tuple[tuple[str, ...], list[str]]:
    """The text between the numbers, and the numbers."""
    numbers = [each for each in NUMBER.finditer(text) if each[1]]
    edges = [0, *(edge for each in numbers for edge in each.span()), len(text)]
    between = tuple(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
    return between, [each[1] for each in numbers]


def _with_runs(lines: Iterable[Placed]) -> Iterator[Placed]:
    """Put each long run of like lines, `dx[0] = …`, `dx[1] = …`, in a loop of its own."""
    for (key, *_), group in itertools.groupby(lines, lambda x: (_split(x.line.text)[0], *x[1:])):
        run = list(group)
        for k, (line, loops, index) in enumerate(run):
            is_long = len(run) >= MANY and "[" in line.text.partition("=")[0]
            yield (
                Placed(line, (*loops, Loop(key, letters="kji")), (*index, k)) if is_long else run[k]
            )


def _merge(rows: list[_Row], lines: Iterable[Placed], index: Index) -> None:
    """Match the lines of one turn to the rows, in order, and put in rows for those that are new."""
    depth, at = len(index), 0

    def next_row(key: Loop | tuple[str, ...]) -> _Row:
        nonlocal at
        found = next((place for place in range(at, len(rows)) if rows[place].key == key), None)
        if found is None:
            rows.insert(found := at, _Row(key))
        at = found + 1
        return rows[found]

    for inner, group in itertools.groupby(lines, lambda x: x.loops[depth : depth + 1]):
        if not inner:
            for each in group:
                next_row(_split(each.line.text)[0]).lines[index] = each.line
            continue
        row, seen = next_row(inner[0]), []
        for t, turn in itertools.groupby(group, lambda x: x.turn[depth]):
            _merge(row.body, turn, (*index, t))
            seen.append(t)
        row.turns[index] = range(min(seen), max(seen) + 1)


def _write(
    rows: list[_Row], turns: set[Index], letters: list[str], vocabulary: Vocabulary
) -> Iterator[Line]:
    for present, group in itertools.groupby(rows, lambda row: {*row.lines, *row.turns}):
        lines = [line for row in group for line in _write_row(row, letters, vocabulary)]
        if present != turns:
            yield Line("", f"if {_condition(present, turns, letters, vocabulary)}:")
        yield from lines if present == turns else map(Line.indented, lines)


def _write_row(row: _Row, letters: list[str], vocabulary: Vocabulary) -> Iterator[Line]:
    def one_text(texts: Mapping[Index, str]) -> str:
        """The text that gives each of these in its turn. They differ only in their numbers."""
        between, _ = _split(next(iter(texts.values())))
        numbers = {index: _split(text)[1] for index, text in texts.items()}
        text = between[0]
        for place, after in enumerate(between[1:]):
            number = _formula({i: each[place] for i, each in numbers.items()}, letters, vocabulary)
            is_alone = re.search(r"[\[(,:] ?$", text) and re.match(r"[\]),:]", after)
            is_plain = all(each[place] == number for each in numbers.values()) or "[" in number
            text += (number if is_alone or is_plain or number in letters else f"({number})") + after
        return text

    if not isinstance(loop := row.key, Loop):
        line = next(iter(row.lines.values()))
        if letters:
            text = one_text({index: each.text for index, each in row.lines.items()})
            remarks = {index: each.remark for index, each in row.lines.items()}
            holds = len({_split(each)[0] for each in remarks.values()}) == 1  # in every turn
            remark = one_text(remarks) if holds else ""
            shapes = {each.shape for each in row.lines.values()}
            line = Line("", text, line.shape if len(shapes) == 1 else None, remark)
        yield line
        return
    taken = vocabulary.taken.union(letters)
    spare = (f"t{'_' * n}" for n in itertools.count(1))
    letter = next(x for x in itertools.chain(loop.letters, spare) if x not in taken)
    bounds = one_text({index: f"range({x.start}, {x.stop})" for index, x in row.turns.items()})
    bounds = bounds.replace("range(0, ", "range(")
    head = f"for {letter} in {f'reversed({bounds})' if loop.backwards else bounds}:"
    yield Line("", head, None, loop.remark.replace("…", letter))
    turns = {(*index, t) for index, each in row.turns.items() for t in each}
    yield from map(Line.indented, _write(row.body, turns, [*letters, letter], vocabulary))
    yield from (Line("", f"# {note.replace('…', letter)}") for note in loop.notes)


def _formula(texts: Mapping[Index, str], letters: list[str], vocabulary: Vocabulary) -> str:
    """A number in terms of the turn: `3`, `2 * t + 1` or, failing that, `k1[t]`."""
    if len(different := set(texts.values())) == 1:
        return different.pop()
    numbers = {index: ast.literal_eval(text) for index, text in texts.items()}
    if is_whole := all(type(x) is int and abs(x) < 2**31 for x in numbers.values()):
        indices, values = np.array([*numbers]), np.array([*numbers.values()])
        # Fit `slopes @ index + rest`, and take it only if it gives every number exactly.
        slopes = np.rint(np.linalg.lstsq(indices - indices[0], values - values[0], None)[0])
        if len(rest := set(values - indices @ slopes.astype(int))) == 1:
            terms = [f"{n:.0f} * {x}" for n, x in zip(slopes, letters, strict=True) if n]
            terms = sorted([*terms, *map(str, rest - {0})], key=lambda term: term[0] == "-")
            text = " + ".join(terms).replace("+ -", "- ")
            return re.sub(r"\b1 \* ", "", text)
    table: dict[Any, Any] = {i if len(i) > 1 else i[0]: x for i, x in sorted(numbers.items())}
    return f"{vocabulary.table(table, 'k' if is_whole else 'number')}[{', '.join(letters)}]"


def _condition(some: set[Index], turns: set[Index], letters: list[str], names: Vocabulary) -> str:
    """What tells `some` of the turns from the others: `t > 0`, `t % 2 == 1`, or a list of them."""
    tests, left = list[str](), turns
    for axis, t in enumerate(letters):
        values = {index[axis] for index in some}
        low, high = min(values), max(values)
        step = int(np.gcd.reduce([value - low for value in values])) or 1
        ways = {f"{t} == {low}": range(low, low + 1)} if low == high else {}
        ways[f"{t} % {step} == {low % step}"] = range(low % step, 2**62, step)
        ways |= {f"{t} > {low - 1}": range(low, 2**62), f"{t} < {high + 1}": range(high + 1)}
        for test, allowed in ways.items():
            if (fewer := {index for index in left if index[axis] in allowed}) != left:
                tests, left = [*tests, test], fewer
    if left == some:
        return " and ".join(tests)
    if len(others := turns - some) == 1 and len(letters) > 1:
        return f"({', '.join(letters)}) != {others.pop()}"
    if len(letters) == 1:
        return f"{letters[0]} in {names.table({t for (t,) in some}, 'turns')}"
    return f"({', '.join(letters)}) in {names.table(some, 'turns')}"
