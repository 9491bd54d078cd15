"""Where in the user's source an op was called."""

import dis
import linecache
import re
import unicodedata
from types import CodeType
from typing import NamedTuple

from ..core import Node
from ..inspection.instructions import index_at, instructions_of
from .bytecode import variables_of
from .source import Source


class Location(NamedTuple):
    """A line of the user's program. `text[start:end]` is the expression, or its part on this line.

    `text` is empty where the source is missing, or is no longer the code that ran.
    """

    file: str
    line: int
    text: str
    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def locate(node: Node) -> Location | None:
    """The place that made a node, or `None` for a number or an array that was just an operand.

    >>> x = tg.Tensor(2.0, requires_grad=True)
    >>> y = 1 + x * x
    >>> place = locate(y.node.inputs[1])
    >>> place.text, place.text[place.start : place.end]
    ('y = 1 + x * x', 'x * x')
    """
    return _locate(node.source)


def _locate(source: Source) -> Location | None:
    if not source:
        return None
    code, offset = source[0]
    instructions, index = instructions_of(code), index_at(code, offset)
    place = instructions[index].positions
    if place is None or place.lineno is None:
        return None
    file, line = code.co_filename, place.lineno
    text = source_line(code, line)
    if not text or not _still_reads_as(text.encode(), line, instructions, index):
        return Location(file, line, "", 0, 0)
    end = place.end_col_offset if place.end_lineno == line else None
    # Python counts columns in bytes of UTF-8.
    start, end = (
        len(text.encode()[:i].decode(errors="ignore")) for i in (place.col_offset or 0, end)
    )
    return Location(file, line, text, start, end)


def place_of(source: Source) -> str:
    """The file and line of a call, and the line's text if there is any."""
    place = _locate(source)
    if place is None:
        return "an unknown line"
    return f"{place} (`{place.text.strip()}`)" if place.text else str(place)


def source_line(code: CodeType, line: int) -> str:
    """The text of a line of the file, cell or prompt that `code` came from, or "" if it is lost."""
    linecache.checkcache(code.co_filename)
    text = linecache.getline(code.co_filename, line)
    # Recent Pythons keep what was typed at the prompt apart, and only their tracebacks look there.
    if not text and hasattr(linecache, "_getline_from_code"):
        text = linecache._getline_from_code(code, line)
    return text.rstrip("\r\n")


def _still_reads_as(
    text: bytes, line: int, instructions: list[dis.Instruction], index: int
) -> bool:
    """Whether the names, numbers and operators from around an instruction are still in place."""
    for each in instructions[max(index - 16, 0) : index + 8]:
        place = each.positions
        if place is None or not place.lineno == place.end_lineno == line:
            continue
        written = text[place.col_offset : place.end_col_offset].decode(errors="ignore")
        is_number = each.opname.startswith("LOAD") and type(each.argval) in (int, float)
        if is_number and re.fullmatch(r"\d+(\.\d*)?", written) and float(written) != each.argval:
            return False
        words = variables_of(each)[:1]
        if each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            words = (each.argval,)
        elif each.opname == "BINARY_OP":
            words = (each.argrepr[0],)
        # The compiler, and pytest in an `assert`, add names that nobody wrote.
        hidden = written == "super()" or any(word.startswith(("_", ".", "@py")) for word in words)
        if words and not hidden and words[0] not in unicodedata.normalize("NFKC", written):
            return text.lstrip().startswith(b"assert ")
    return True
