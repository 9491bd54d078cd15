"""The report on a backward pass written by hand."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core import Shape
from ..report import Report, Status, Verdict
from .slips import HINTS, Slip


@dataclass(frozen=True)
class FormulaVerdict(Verdict):
    """The verdict on one formula. `origin` names the tensor whose formula has the slip."""

    slip: str | None = None
    origin: str | None = None
    formula: str | None = None


def wrong(
    name: str,
    slip: Slip | None,
    reveal: bool,
    shapes: tuple[Shape, Shape] = ((), ()),
    origin: str | None = None,
    remark: str = "",
) -> FormulaVerdict:
    """The row for a wrong gradient. `shapes` are the one it has and the one it should have."""
    parts = []
    if slip:
        particulars = f" ({slip.particulars})" if reveal and slip.particulars else ""
        place = f"in d{origin}, " if origin not in (None, name) else ""
        parts.append(place + HINTS[slip.kind] + particulars)
    if shapes[0] != shapes[1]:
        parts.append(f"it has shape {shapes[0]}, and {name} has {shapes[1]}")
    detail = "; ".join(filter(None, [*parts, remark]))
    return FormulaVerdict(name, "wrong", detail, slip.kind if slip else None, origin or name)


def row(name: str, status: Status, detail: str = "") -> FormulaVerdict:
    return FormulaVerdict(name, status, detail)


def write_report(
    verdicts: Sequence[FormulaVerdict], culprit: str | None, notes: Sequence[str]
) -> Report:
    """Put the first wrong formula at the top, and what else there is to say under it."""
    right = sum(verdict.status == "right" for verdict in verdicts)
    if culprit is not None:
        first = next(each for each in verdicts if each.name == culprit and each.status == "wrong")
        stop = "" if first.detail.endswith("?") else "."
        lines = [f"The gradient of {culprit} is wrong: {first.detail}{stop}"]
        lines += [f"It should be: {first.formula}"] if first.formula else []
    elif not right:
        lines = ["Nothing was checked."]
    elif right < len(verdicts):
        lines = [f"{right} of {len(verdicts)} gradients are right. The rest were not checked."]
    else:
        lines = [f"All {right} gradients are right." if right > 1 else "The gradient is right."]
    return Report("\n".join([*lines, *notes]), tuple(verdicts), culprit)
