"""`mend`: run the search, and put what it finds at the top of a report."""

import difflib
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import TypeAlias

from ...tensors import Tensor
from ...tensors.containers import Path
from ..by_hand.program import Program
from ..by_hand.wording import all_right
from ..report import Fix, Report
from .candidates import Change
from .sandbox import NoAnswerError, run_in_child
from .search import Findings, search
from .source import NEW_LINE
from .truth import Graph

SECONDS = 10.0

Recorded: TypeAlias = tuple[Tensor, Mapping[Path, Tensor]]  # a cost, and its parameters


def mend(
    report: Report, program: Program, recorded: Recorded | None, reveal: bool, raised: bool
) -> Report:
    """A failed report, with the line and the fix. `raised` says that the code gave no gradients."""
    graph = None
    if recorded and recorded[1]:
        nodes = {path: each.node for path, each in recorded[1].items()}
        graph = Graph.of(recorded[0].node, nodes, {path: program.claims[path][1] for path in nodes})
    job = program.passes, list(program.arrays), graph, raised
    try:
        found: Findings = run_in_child(search, job, SECONDS)
    except NoAnswerError as error:
        return replace(report, summary=f"{report.summary}\nThe search for a fix gave up: {error}.")
    if not found.changes and found.right == found.total:  # what is wrong is no parameter's gradient
        return report
    fixes = tuple(
        Fix(each.file, each.line, each.before.strip(), _after(each).strip() if reveal else None)
        for each in found.changes
    )
    lines = [line for change in found.changes for line in _shown(change, reveal)]
    if found.changes:
        lines.append(_result(found, only_parameters=len(program.claims) > found.total))
    if found.is_narrow:
        lines.append("That is so for these sizes and settings, but not for all: look for more.")
    if found.suspect:
        lines += _shown(found.suspect, reveal)
    is_mended = bool(found.changes) and found.right == found.total
    if raised or not found.changes:
        lines.append(report.summary)
    if not is_mended:
        stop = f"The search stopped after {SECONDS:g} s"
        lines.append(
            f"{stop} with no fix for this." if found.timed_out else "No small edit mends this."
        )
    return replace(report, summary="\n".join(lines), fixes=fixes)


def _after(change: Change) -> str:
    """The new lines as one would type them."""
    lines = []
    for line in (change.after or "").split("\n"):
        indent = re.match(r"\s*", line)[0]  # type: ignore[index]
        lines += [line.replace(NEW_LINE, f"\n{indent}")] if line.strip() else []
    return "\n".join(lines)


def place(file: str, line: int, function: str) -> str:
    """`rnn.py:41, in rnn_backward`. A notebook's cell has no name that its author would know."""
    is_cell = file.startswith("<") or PurePath(file).parent.name.startswith("ipykernel_")
    if is_cell:
        return f"In {function}, at line {line} of the cell that defines it"
    return f"{PurePath(file).name}:{line}, in {function}"


def _shown(change: Change, reveal: bool) -> Iterator[str]:
    is_told = reveal or change.after is None
    why = change.why if is_told else "the slip is here"
    yield f"{place(change.file, change.line, change.function)}: {why}."
    before = change.before.split("\n")
    after = _after(change).split("\n") if reveal and change.after else before
    text = textwrap.dedent("\n".join(before + after)).split("\n")
    before, after = (
        text[: len(before)],
        [each for each in text[len(before) :] if each.strip() != "pass"],
    )
    yield from (f"  {each}" for each in difflib.ndiff(before, after) if each[0] != "?")


def _result(found: Findings, only_parameters: bool) -> str:
    changes = (
        "this one change" if len(found.changes) == 1 else f"these {len(found.changes)} changes"
    )
    what = "parameters' gradients" if only_parameters else "gradients"
    if found.right < found.total:
        return f"With {changes}, {found.right} of {found.total} {what} are right."
    return f"With {changes}, {all_right(found.total, what)}."
