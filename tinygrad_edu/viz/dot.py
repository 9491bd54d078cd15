"""How a picture looks: cards written in DOT, the language of Graphviz."""

import math
import textwrap
from collections.abc import Callable
from typing import Any

from ..inspection import Fold
from .cards import Card, Diagram, Kind, title
from .colours import INK, LINE, MUTED, SIGNED, WARM, GradientScale, blend, signed
from .columns import Column, Layout, lay_out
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
    "tag": (MUTED, MUTED, "rounded,filled"),
}
SHORT = 4  # a graph with no more cards than this in a row runs from left to right


def to_dot(diagram: Diagram, width: float, height: float) -> str:
    """Write a diagram as DOT, to fit a size in points. Values flow down, or right in a short one.

    >>> to_dot(Diagram([Card("op", "y", "exp")], "Nothing yet"), 800, 600).startswith("digraph")
    True
    """
    import graphviz

    sizes = [size for card in diagram.cards for size in _sizes(card)]
    scale, layout = GradientScale(sizes), lay_out(diagram.cards, width, height)
    graph = graphviz.Digraph("computation")
    graph.attr(bgcolor="white", pad="0.25", nodesep="0.3", ranksep="0.32", fontname=SANS)
    graph.attr(label=f"<{_legend(diagram, scale if sizes else None, layout)}>")
    graph.attr("node", shape="box", fontname=SANS, margin="0.06,0.04", width="0.4", height="0.3")
    graph.attr("edge", arrowsize="0.6", fontname=SANS, fontsize="9", fontcolor=MUTED)
    if len(layout.columns) > 1:  # each is laid out alone, and they are set side by side
        graph.attr(pack="12", packmode=f"array_it{len(layout.columns)}", ranksep="0.15")
        graph.attr(TBbalance="max")  # or a card with a choice of rows takes one between two others
        graph.attr("edge", minlen="2")  # a row for the labels, which Graphviz then forgets to add
    for number, cards in enumerate(layout.columns):
        spine = _longest_path(cards)
        if len(layout.columns) == 1 and len(spine) <= SHORT and 240 * len(spine) <= width:
            graph.attr(rankdir="LR")
        with graph.subgraph(name=f"cluster_{number}") as column:
            column.attr(label="", peripheries="0", margin="0")
            _add_cards(column, cards, lambda card: _label(card, scale, layout.is_brief), level=0)
        for place in spine[1:]:
            graph.node(f"n{place}", group=f"spine{number}")
        _add_arrows(graph, cards, scale)
    return str(graph.source)


def _sizes(card: Card) -> list[float]:
    sizes = [card.gradient.size if card.gradient else None, *(size for _, size in card.rows)]
    return [x for x in sizes if x is not None] + [x for _, strip in card.strips for x in strip]


def _longest_path(cards: Column) -> list[int]:
    """The places of the most cards in a row. Drawn in a straight line, they lead the eye."""
    paths: dict[int, list[int]] = {}
    for place, card in cards.items():
        before = [paths[arrow.source] for arrow in card.inputs]
        paths[place] = [*max(before, key=len, default=[]), place]
    return max(paths.values(), key=len)


def _add_arrows(graph: Any, cards: Column, scale: GradientScale) -> None:
    for place, card in cards.items():
        for source, label, _, _, size in card.inputs:
            colour, width = LINE, 1.1
            if size is not None:
                colour = blend((scale.colour(size), "#b4530f"), 0.3)
                width = 1.4 + 1.4 * scale.fraction(size)
            words = f"<{table([[cell(text(label, 9, MUTED))]], cellpadding=3)}>" if label else None
            graph.edge(f"n{source}", f"n{place}", words, color=colour, penwidth=f"{width:.1f}")


def _add_cards(graph: Any, cards: Column, label: Callable[[Card], str], level: int) -> None:
    """Add cards, with a frame around those of each fold that is open at this level."""
    frames: dict[Fold, Column] = {}
    for place, card in cards.items():
        if len(card.around) > level:
            frames.setdefault(card.around[level], {})[place] = card
        else:
            fill, outline, style = LOOKS[card.kind]
            graph.node(f"n{place}", f"<{label(card)}>", fillcolor=fill, color=outline, style=style)
    for fold, inside in frames.items():
        with graph.subgraph(name=f"cluster_{min(inside)}_{level}") as frame:
            heading = text(title(fold), 11, MUTED, bold=True)
            frame.attr(label=f"<{heading}>", labeljust="l", labelloc="t", margin="8")
            frame.attr(style="rounded", color="#d9dfe7", bgcolor=("#f8fafc", "white")[level % 2])
            frame.attr(peripheries="1")
            _add_cards(frame, inside, label, level + 1)


def _label(card: Card, scale: GradientScale, is_brief: bool) -> str:
    if card.kind == "number" and card.value:
        return text(card.value.lines[0], 11, face=MONO)
    if card.kind == "tag":
        return text(card.name, 11, "white", bold=True)
    is_leaf = card.kind in ("input", "parameter")
    name = text(card.name, 15, bold=True) + text("   ", 12) if card.name else ""
    origin = text(card.origin, 11, MUTED) if is_leaf else text(card.origin, 12, bold=not name)
    shape = cell(text(f"  {card.shape}" if card.shape else "", 10, MUTED), align="right")
    parts = [table([[cell(name + origin, align="left"), *[shape] * (not is_brief)]], cellpadding=3)]
    rows = card.rows
    if card.value and is_brief:  # one number is still shown, and so is an inf or a nan
        words = card.value.lines[0] if card.shape == "scalar" else card.shape
        words += "" if math.isfinite(card.value.size) else f" has {card.value.size}"
        rows = [(words, card.gradient.size if card.gradient else None), *rows]
    elif card.value:
        panels = [_panel("value", card.value, "#f4f5f7" if card.kind != "input" else "white")]
        if card.gradient:
            panels.append(_panel("gradient", card.gradient, scale.colour(card.gradient.size)))
        parts.append(table([panels], cellspacing=3))
    if rows:
        parts.append(table((_row(*row, scale) for row in rows), cellspacing=2, cellpadding=2))
    parts += [_strip(*strip, scale) for strip in card.strips]
    return table([cell(part)] for part in parts)


def _strip(words: str, sizes: list[float], scale: GradientScale) -> str:
    if not sizes:
        return table([[cell(text(words, 10), align="left")]], cellpadding=3)
    heading = text(words, 10) + text(f"   gradient {sizes[0]:.2g} to {sizes[-1]:.2g}", 9, MUTED)
    strip = swatches([list(map(scale.colour, sizes))], 168 // len(sizes), 10)
    return table([[cell(heading, align="left")], [cell(strip)]], cellpadding=2)


def _panel(heading: str, excerpt: Excerpt, fill: str) -> str:
    rows = [text(heading, 9, "#4a4f57")]
    if shades := excerpt.shades:
        width, height = min(14, 96 // len(shades[0])), min(10, 32 // len(shades))
        rows.append(swatches([list(map(signed, row)) for row in shades], width, height))
    rows += [text(line, 9 if shades else 10, face=MONO) for line in excerpt.lines]
    lines = table(([cell(row, align="left")] for row in rows), cellpadding=1)
    return cell(lines, bgcolor=fill, valign="top", cellpadding=4, style="rounded")


def _row(words: str, size: float | None, scale: GradientScale) -> list[str]:
    row = [cell(text(words, 10), align="left")]
    if size is not None:
        row.append(cell(text(f"gradient {size:.2g}", 9), bgcolor=scale.colour(size)))
    return row


def _legend(diagram: Diagram, scale: GradientScale | None, layout: Layout) -> str:
    caption = diagram.caption
    if len(layout.columns) > 1:
        caption += " An arrow into a dark tag goes on from its twin."
    if layout.is_brief:
        caption += " For values, give a larger size."
    lines = [text(line, 11, MUTED) for line in textwrap.wrap(caption, 120)[:4]]
    keys = []
    if scale:
        low, high = (f"{float(f'1e{power}'):g}" for power in (scale.low, scale.high))
        low = f"≤ {low}" if scale.is_cut else low
        keys.append(key("gradient size", low, [blend(WARM, n / 10) for n in range(11)], high))
    if not layout.is_brief and any(card.value and card.value.shades for card in diagram.cards):
        keys.append(key("heat maps", "−", [blend(SIGNED, n / 10) for n in range(11)], "+"))
    lines += [table([map(cell, keys)])] if keys else []
    return table([[cell(height=8)], *([cell(line)] for line in lines)], cellpadding=1)
