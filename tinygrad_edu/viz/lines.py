"""Cutting formulas into lines of Python. Only a part that is shared, or very long, gets its own."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..core import Shape
from ..ops import negative
from ..ops.shape import reshape_op, transpose_op
from .spelling import WRITES, Speller, Text
from .terms import ADD_TO, FULL, NAME, UNSAID, Term

LONG = 130  # characters. This also bounds the nesting, which Python's parser limits.
SHORT = 12  # anything up to this length is easier to read twice than to look up


class Line(NamedTuple):
    """`name = formula` or, with no name, any other line of Python."""

    name: str
    formula: str
    shape: Shape | None = None
    remark: str = ""

    @property
    def text(self) -> str:
        return f"{self.name} = {self.formula}" if self.name else self.formula

    def remarking(self, remark: str) -> "Line":
        return self._replace(remark="; ".join(filter(None, [self.remark, remark])))

    def indented(self) -> "Line":
        return self._replace(name="", formula=f"    {self.text}")


def count_uses(terms: Sequence[Term], wanted: Iterable[Term]) -> Counter[Term]:
    """How often the wanted terms use each of `terms`, which stand in the order they were made."""
    uses = Counter(wanted)
    for term in reversed(terms):
        if term in uses:
            uses.update(term.inputs)
    return uses


def write_lines(
    terms: Sequence[Term], wanted: Iterable[Term], speller: Speller, parts_so_far: list[str]
) -> list[Line]:
    """The lines that define the wanted names, each line after those that it uses.

    A part with no name takes the next of `parts_so_far`, so that all turns of a loop can agree.
    """
    made_up = itertools.count()
    uses = count_uses(terms, wanted)
    defined = {x.inputs[0]: x.name for x in reversed(terms) if x.op is NAME and x.inputs}
    texts: dict[Term, Text] = {}
    remarks: dict[Term, str] = {}
    lines: list[Line] = []
    said = {"", UNSAID}

    def give_line(term: Term, name: str) -> None:
        remark = "" if remarks[term] in said else remarks[term]
        said.add(remark)
        lines.append(Line(name, texts[term].text, term.shape, remark))
        if term.op not in (NAME, FULL):
            texts[term] = Text(name)

    def name_of(term: Term) -> str:
        if name := defined.get(term) or term.name:
            return name
        if (place := next(made_up)) == len(parts_so_far):
            parts_so_far.append(speller.vocabulary.numbered("u"))
        return parts_so_far[place]

    for term in filter(uses.__contains__, terms):
        if term.op is NAME:
            if term.inputs and texts[term.inputs[0]].text != term.name:
                give_line(term.inputs[0], term.name)
            texts[term], remarks[term] = Text(term.name), ""
            continue
        parts = [x for x in term.inputs if x.inputs and x.op is not NAME]
        length = sum(len(texts[x].text) for x in term.inputs)
        for part in sorted(dict.fromkeys(parts), key=lambda x: -len(texts[x].text)):
            if length > LONG and len(texts[part].text) > LONG // 3:
                length -= len(texts[part].text)
                give_line(part, name_of(part))
        name = name_of(term) if term.op in WRITES else ""
        texts[term] = speller.spell(term, [texts[x] for x in term.inputs], name)
        unsaid = [remarks[x] for x in term.inputs if remarks[x] not in said]
        remarks[term] = term.remark or next(iter(unsaid), "")
        if term.op is ADD_TO:
            give_line(term, "")
        elif name or (uses[term] > 1 and _is_work(term, texts[term])):
            give_line(term, name or name_of(term))
    return lines


def _is_work(term: Term, text: Text) -> bool:
    """Whether a shared term deserves a line. Another view of a name does not."""
    is_view = term.op in (transpose_op, reshape_op, negative) and term.inputs[0].op is NAME
    is_plain = is_view or term.op is FULL or not term.inputs
    return not is_plain and (bool(term.name) or len(text.text) > SHORT)
