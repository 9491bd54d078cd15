"""Text and tables in the HTML-like language that Graphviz reads in a label."""

import html
from collections.abc import Iterable

from .colours import INK, MUTED

SANS, MONO = "Helvetica,Arial,sans-serif", "DejaVu Sans Mono,Menlo,Consolas,monospace"


def text(words: str, size: int, colour: str = INK, face: str = SANS, bold: bool = False) -> str:
    r"""Keep text as text. Graphviz reads a label as XML, and then expands the likes of `\N`.

    >>> text("a<b", 9, "red", "Arial")
    '<font point-size="9" color="red" face="Arial">a&lt;b</font>'
    """
    visible = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in words)
    escaped = html.escape(visible).replace("\\", "\\\\") or " "
    content = f"<b>{escaped}</b>" if bold else escaped
    return f'<font point-size="{size}" color="{colour}" face="{face}">{content}</font>'


def cell(content: str = "", **attributes: object) -> str:
    """A cell of a table.

    >>> cell("x", align="left")
    '<td align="left">x</td>'
    """
    return f"<td{_attributes(attributes)}>{content}</td>"


def table(rows: Iterable[Iterable[str]], **attributes: object) -> str:
    """A table of cells, with no border, spacing or padding unless they are asked for.

    >>> table([[cell("x")]]).endswith("<tr><td>x</td></tr></table>")
    True
    """
    style = _attributes({"border": 0, "cellspacing": 0, "cellpadding": 0} | attributes)
    return f"<table{style}>{''.join('<tr>' + ''.join(row) + '</tr>' for row in rows)}</table>"


def swatches(rows: list[list[str]], width: int, height: int) -> str:
    """A grid of colours, each `width` by `height` points.

    >>> swatches([["red", "blue"]], 5, 5).count("<td")
    2
    """
    cells = ([cell(bgcolor=each, width=width, height=height) for each in row] for row in rows)
    size = {"width": width * len(rows[0]), "height": height * len(rows)}
    return table(cells, fixedsize="true", bgcolor="white", **size)


def key(title: str, low: str, colours: list[str], high: str) -> str:
    """A line of a legend: a strip of colours between the values at its ends.

    >>> "weight" in key("weight", "-1", ["red", "blue"], "1")
    True
    """
    left = cell(text(f"{title}   {low}", 10, MUTED), align="right", width=120)
    right = cell(text(high, 10, MUTED), align="left", width=40)
    strip = cell(swatches([colours], 7, 9), width=7 * len(colours) + 4)
    return table([[left, strip, right]], cellpadding=2)


def _attributes(attributes: dict[str, object]) -> str:
    return "".join(f' {name}="{value}"' for name, value in attributes.items())
