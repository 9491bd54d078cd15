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
    if fold.kind not in ("module", "function"):
        return None
    stand_in, calls = Node(0.0), []
    for level in next(find_nesting(fold.ops)):
        if level.key == (fold.scope or id(fold.code)):
            calls.append(source_of(stand_in))
        if level.kind == "call":
            code = level.code
        elif level.kind == "instruction" and code:
            stand_in.source = ((code, level.offset),)
    return calls[0] if len(calls) == 1 else None
