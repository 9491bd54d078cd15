"""How a picture looks: cards written in DOT, the language of Graphviz."""

import textwrap
from typing import Any

from .cards import Card, Diagram, Kind
from .colours import INK, LINE, MUTED, SIGNED, WARM, GradientScale, blend, signed
from .excerpts import Excerpt
from .labels import MONO, SANS, cell, key, swatches, table, text

LOOKS: dict[Kind, tuple[str, str, str]] = {  # fill, outline, style
    "number": ("#f6f7f9", LINE, "rounded,filled"),
    "input": ("#eceff3", "#9aa5b1", "filled"),
    "parameter": ("#dcebfc", "#3f83cf", "filled"),
    "op": ("#ffffff", "#9aa5b1", "rounded,filled"),
    "module": ("#f0f6fe", "#3f83cf", "rounded,filled"),
    "result": ("#ffffff", INK, "rounded,filled,bold"),
    "gap": ("#ffffff", MUTED, "rounded,filled,dashed"),
}
SHORT = 4  # a graph with no more cards than this in a row runs from left to right


def to_dot(diagram: Diagram) -> str:
    """Write a diagram as DOT. Values flow from the top down, or from the left in a short graph.

    >>> to_dot(Diagram([], "Nothing yet")).startswith("digraph")
    True
    """
    import graphviz

    cards = diagram.cards
    sizes = [size for card in cards for size in _sizes(card)]
    scale = GradientScale(sizes)
    graph = graphviz.Digraph("computation")
    graph.attr(bgcolor="white", pad="0.25", nodesep="0.3", ranksep="0.32", fontname=SANS)
    spine = _longest_path(cards)
    graph.attr(rankdir="LR" if len(spine) <= SHORT else "TB")
    graph.attr(label=f"<{_legend(diagram, scale if sizes else None)}>")
    graph.attr("node", shape="box", fontname=SANS, margin="0.06,0.04", width="0.4", height="0.3")
    graph.attr("edge", arrowsize="0.6", fontname=SANS, fontsize="9", fontcolor=MUTED)
    _add_cards(graph, list(enumerate(cards)), scale, level=0)
    for place in spine[1:]:
        graph.node(f"n{place}", group="spine")
    for place, card in enumerate(cards):
        for source, label in card.inputs:
            colour, width = LINE, 1.1
            if gradient := cards[source].gradient:
                colour = blend((scale.colour(gradient.size), "#b4530f"), 0.3)
                width = 1.4 + 1.4 * scale.fraction(gradient.size)
            words = f"  {label} " if label else None
            graph.edge(f"n{source}", f"n{place}", words, color=colour, penwidth=f"{width:.1f}")
    return str(graph.source)


def _sizes(card: Card) -> list[float]:
    sizes = [card.gradient.size if card.gradient else None, *(size for _, size in card.rows)]
    return [size for size in sizes + list(card.trail) if size is not None]


def _longest_path(cards: list[Card]) -> list[int]:
    """The places of the most cards in a row. Drawn in a straight line, they lead the eye."""
    paths: list[list[int]] = []
    for place, card in enumerate(cards):
        before = [paths[source] for source, _ in card.inputs]
        paths.append([*max(before, key=len, default=[]), place])
    return max(paths, key=len, default=[])


def _add_cards(graph: Any, cards: list[tuple[int, Card]], scale: GradientScale, level: int) -> None:
    """Add cards, with a frame around those of each call that is open at this level."""
    frames: dict[object, list[tuple[int, Card]]] = {}
    for place, card in cards:
        if len(card.around) > level:
            frames.setdefault(card.around[level], []).append((place, card))
        else:
            fill, outline, style = LOOKS[card.kind]
            label = f"<{_label(card, scale)}>"
            graph.node(f"n{place}", label, fillcolor=fill, color=outline, style=style)
    for inside in frames.values():
        place, first = inside[0]
        with graph.subgraph(name=f"cluster_{place}_{level}") as frame:
            title = text(first.around[level].label, 11, MUTED, bold=True)
            frame.attr(label=f"<{title}>", labeljust="l", labelloc="t", margin="10")
            frame.attr(style="rounded", color="#d9dfe7", bgcolor=("#f8fafc", "white")[level % 2])
            _add_cards(frame, inside, scale, level + 1)


def _label(card: Card, scale: GradientScale) -> str:
    if card.kind == "number" and card.value:
        return text(card.value.lines[0], 11, face=MONO)
    is_leaf = card.kind in ("input", "parameter")
    name = text(card.name, 15, bold=True) + text("   ", 12) if card.name else ""
    origin = text(card.origin, 11, MUTED) if is_leaf else text(card.origin, 12, bold=not name)
    shape = cell(text(f"  {card.shape}" if card.shape else "", 10, MUTED), align="right")
    parts = [table([[cell(name + origin, align="left"), shape]], cellpadding=3)]
    if card.value:
        panels = [_panel("value", card.value, "#f4f5f7" if card.kind != "input" else "white")]
        if card.gradient:
            panels.append(_panel("gradient", card.gradient, scale.colour(card.gradient.size)))
        parts.append(table([panels], cellspacing=3))
    if card.rows:
        parts.append(table((_row(*row, scale) for row in card.rows), cellspacing=2, cellpadding=2))
    if card.trail:
        strip = swatches([list(map(scale.colour, card.trail))], 7, 12)
        heading = text("gradient, from first to last", 9, MUTED)
        parts.append(table([[cell(heading, align="left")], [cell(strip)]], cellpadding=3))
    return table([cell(part)] for part in parts)


def _panel(heading: str, excerpt: Excerpt, fill: str) -> str:
    rows = [text(heading, 8, "#4a4f57")]
    if shades := excerpt.shades:
        width, height = min(14, 96 // len(shades[0])), min(10, 32 // len(shades))
        rows.append(swatches([list(map(signed, row)) for row in shades], width, height))
    rows += [text(line, 8 if shades else 10, face=MONO) for line in excerpt.lines]
    lines = table(([cell(row, align="left")] for row in rows), cellpadding=1)
    return cell(lines, bgcolor=fill, valign="top", cellpadding=4, style="rounded")


def _row(words: str, size: float | None, scale: GradientScale) -> list[str]:
    row = [cell(text(words, 10), align="left")]
    if size is not None:
        row.append(cell(text(f"gradient {size:.2g}", 9), bgcolor=scale.colour(size)))
    return row


def _legend(diagram: Diagram, scale: GradientScale | None) -> str:
    lines = [text(line, 11, MUTED) for line in textwrap.wrap(diagram.caption, 90)[:4]]
    if scale:
        low, high = (f"{float(f'1e{power}'):g}" for power in (scale.low, scale.high))
        lines.append(key("gradient size", low, [blend(WARM, n / 10) for n in range(11)], high))
    if any(card.value and card.value.shades for card in diagram.cards):
        lines.append(key("heat maps", "−", [blend(SIGNED, n / 10) for n in range(11)], "+"))
    return table([[cell(height=8)], *([cell(line)] for line in lines)], cellpadding=1)
