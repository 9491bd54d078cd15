"""The line of the user's program that a step shows: of an op, or of the call of a closed fold."""

from pathlib import PureWindowsPath

from ...core import Node
from ...inspection import Fold
from ...inspection.nesting import find_nesting
from ...naming import locate

CONTEXT = 160  # characters of each part of a line


def source_of(node: Node) -> list[str] | None:
    """The file and line that made a node, then the text before, of and after its expression."""
    if (location := locate(node)) is None:
        return None
    file, line, text, start, end = location
    before, own, after = text[:start].lstrip(), text[start:end], text[end:].rstrip()
    # Pages get shared, so the folders are left out, whichever slash is between them.
    place_in_file = f"{PureWindowsPath(file).name}:{line}"
    return [place_in_file, before[-CONTEXT:], own[:CONTEXT], after[:CONTEXT]]


def call_of(fold: Fold) -> list[str] | None:
    """The same for the call of a module or a function, unless recursion leaves that in doubt."""
    levels = next(find_nesting(fold.ops)) if fold.kind in ("module", "function") else []
    calls = [at for at, level in enumerate(levels) if level.key == (fold.scope or id(fold.code))]
    outside = levels[: calls[0]] if len(calls) == 1 else []
    stand_in = Node(0.0)  # as if made by the last instruction outside the fold
    stand_in.source = tuple((x.code, x.offset) for x in outside[::-1] if x.code)
    return source_of(stand_in)
