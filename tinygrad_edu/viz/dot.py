"""How a picture looks: cards written in DOT, the language of Graphviz."""

import html

from .cards import Card, Diagram, Kind

SANS, MONO = "Helvetica,Arial,sans-serif", "DejaVu Sans Mono,Menlo,Consolas,monospace"
INK, MUTED, ARROW, GRADIENT = "#1f2933", "#5f6b7a", "#8d99a8", "#b8480a"
COLOURS: dict[Kind, tuple[str, str]] = {  # (fill, outline)
    "number": ("#f6f7f9", "#c3cad2"),
    "input": ("#f1f3f5", "#aab4c0"),
    "parameter": ("#e6f0fb", "#5b93cc"),
    "op": ("#ffffff", "#8d99a8"),
    "result": ("#fff4e3", "#e08a2e"),
}


def to_dot(diagram: Diagram) -> str:
    """Write a diagram as DOT, with values flowing from the top down.

    >>> to_dot(Diagram([], "Nothing yet")).startswith("digraph")
    True
    """
    import graphviz

    graph = graphviz.Digraph("computation")
    graph.attr(bgcolor="white", pad="0.25", nodesep="0.35", ranksep="0.42", fontname=SANS)
    graph.attr(label=f"<<br/>{_text(diagram.caption, 11, MUTED)}>")
    graph.attr("node", shape="box", style="rounded,filled", fontname=SANS, penwidth="1.2")
    graph.attr("node", margin="0.1,0.05", width="0.4", height="0.3")
    graph.attr("edge", color=ARROW, arrowsize="0.7", penwidth="1.2")
    graph.attr("edge", fontname=SANS, fontsize="9", fontcolor=MUTED)
    for place, card in enumerate(diagram.cards):
        fill, outline = COLOURS[card.kind]
        graph.node(f"n{place}", f"<{_label(card)}>", fillcolor=fill, color=outline)
        for operand, label in zip(card.inputs, card.input_labels, strict=True):
            graph.edge(f"n{operand}", f"n{place}", f"  {label}" if label else None)
    return str(graph.source)


def _label(card: Card) -> str:
    if card.kind == "number":
        return _text(card.value[0], 11, INK, MONO)
    name = f"<b>{_text(card.name, 15, INK)}</b>" if card.name else ""
    origin = _text(card.origin, 12, INK if card.inputs else MUTED)
    title = [f'<td align="left">{part}</td>' for part in (name, origin) if part]
    title.append(f'<td align="right">{_text(card.shape, 11, MUTED)}</td>')
    panels = [_panel("value", card.value, INK)]
    if card.gradient:
        panels.append(_panel("gradient", card.gradient, GRADIENT))
    header, body = _table([title], padding=4), _table([panels], padding=5)
    return _table([[f"<td>{header}</td>"], [f'<td border="1" sides="t">{body}</td>']], padding=0)


def _panel(heading: str, lines: list[str], colour: str) -> str:
    rows = [_text(heading, 9, colour), *(_text(line, 10, colour, MONO) for line in lines)]
    table = _table([[f'<td align="left">{row}</td>'] for row in rows], padding=1)
    return f'<td valign="top">{table}</td>'


def _table(rows: list[list[str]], padding: int) -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    style = f'border="0" cellspacing="0" cellpadding="{padding}" color="#d5dae0"'
    return f"<table {style}>{body}</table>"


def _text(text: str, size: int, colour: str, face: str | None = None) -> str:
    font = f' face="{face}"' if face else ""
    return f'<font point-size="{size}" color="{colour}"{font}>{_escape(text)}</font>'


def _escape(text: str) -> str:
    r"""Keep text as text. Graphviz reads a label as XML, and then expands the likes of `\N`."""
    visible = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return html.escape(visible).replace("\\", "\\\\")
