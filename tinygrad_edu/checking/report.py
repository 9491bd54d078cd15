"""What a check returns: a verdict for each thing checked, as a table."""

import html
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

Status: TypeAlias = Literal["right", "wrong", "follows", "unchecked"]
"""A gradient that "follows" is wrong only because an earlier one was."""


@dataclass(frozen=True)
class Verdict:
    """One row of a report. It `counts` for the score unless no answer could have been judged."""

    name: str
    status: Status
    detail: str = ""
    counts: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class Fix:
    """A line of the learner's code, `before` and `after` the edit that mends it.

    `after` is `None` under `reveal=False`. Both have several lines where a statement has, or where
    the edit adds or moves one.
    """

    file: str
    line: int
    before: str
    after: str | None


@dataclass(frozen=True, repr=False)
class Report:
    """The verdicts of a check. It prints as a table, and shows itself in a notebook.

    - `summary`: the finding, in words.
    - `verdicts`: a row for each thing checked, with its `name`, `status` and `detail`.
    - `culprit`: the name of the first wrong gradient, op or function, or `None`.
    - `fixes`: the edits that were found to mend the code.
    """

    summary: str
    verdicts: tuple[Verdict, ...]
    culprit: str | None = None
    fixes: tuple[Fix, ...] = ()

    @property
    def fix(self) -> Fix | None:
        """The first of the `fixes`, with `file`, `line`, `before` and `after`, or `None`."""
        return self.fixes[0] if self.fixes else None

    @property
    def passed(self) -> bool:
        """Whether nothing is wrong and something is right. A check that checked nothing fails."""
        statuses = {verdict.status for verdict in self.verdicts}
        return "right" in statuses and "wrong" not in statuses

    @property
    def score(self) -> float:
        """From 0 to 1: the share of the rows that are right, or right but for their input."""
        earned = [each.status in ("right", "follows") for each in self.verdicts if each.counts]
        return sum(earned) / len(earned) if earned else 0.0

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, for grading."""
        verdicts = [asdict(verdict) for verdict in self.verdicts]
        result = {"passed": self.passed, "score": self.score, "culprit": self.culprit}
        return result | {"verdicts": verdicts, "fixes": [asdict(fix) for fix in self.fixes]}

    def conclude(self, raises: bool) -> "Report":
        """Return this report or, if it has failed and `raises` is set, raise it."""
        __tracebackhide__ = True  # pytest then shows the table, and not this code
        if raises and not self.passed:
            raise GradientError(self)
        return self

    def __repr__(self) -> str:
        width = max((len(verdict.name) for verdict in self.verdicts), default=0)
        rows = [f"  {v.name:{width}}  {v.status:9}  {v.detail}".rstrip() for v in self.verdicts]
        return "\n".join([self.summary, *rows])

    def _repr_html_(self) -> str:
        row = "<tr>" + '<td style="text-align: left">{}</td>' * 3 + "</tr>"
        cells = [map(html.escape, (each.name, each.status, each.detail)) for each in self.verdicts]
        rows = "".join(row.format(*each) for each in cells)
        summary = f'<p style="white-space: pre-wrap">{html.escape(self.summary)}</p>'
        return f"{summary}<table>{rows}</table>"


class GradientError(AssertionError):
    """A check has failed. The message is its `report`, and `.report.culprit` names the cause."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
