"""Fitting a long picture to a slide: it is cut into columns, as a newspaper cuts a long story.

An arrow from one column to another ends at a tag (a flowchart's off-page connector), and starts
again from a tag of the same name. Cuts are chosen by dynamic programming, as TeX breaks lines.
Sizes are in points. They are estimates, since Graphviz measures nothing until a picture is saved.
"""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from ..core import Node
from .cards import Card

ACROSS, DOWN, FRAME = 22, 24, 32  # between cards, and above and below the cards of a frame
LEGEND = 80  # under the columns
LOOPING = ("loop", "turn")
# What is tried, in order: whether cards are brief, and how many times too large the picture is.
ATTEMPTS = [(False, 1.0), (True, 1.0), (True, 1.2), (True, 1.5)]

Column = dict[int, Card]
"""Cards by their places. Their inputs are all in the same column."""


@dataclass(frozen=True)
class Layout:
    """Columns from left to right. Brief cards leave out the values of arrays."""

    columns: list[Column]
    is_brief: bool


def lay_out(cards: list[Card], width: float, height: float) -> Layout:
    """Fit the cards, if need be briefly. If they cannot fit, keep to the same proportions.

    >>> from tinygrad_edu.viz.cards import Arrow
    >>> cards = [Card("op", "", "exp", inputs=[Arrow(n - 1)] * (n > 0)) for n in range(6)]
    >>> [[card.kind for card in each.values()] for each in lay_out(cards, 900, 330).columns]
    [['op', 'op', 'op', 'tag'], ['tag', 'op', 'op', 'op']]
    """
    # A frame around most of a long picture would take room in every column, and say little.
    counts = Counter(frame for card in cards for frame in card.around)
    wide = {x for x in counts if counts[x] > max(10, 0.7 * len(cards)) and x.kind not in LOOPING}
    cards = [replace(x, around=tuple(y for y in x.around if y not in wide)) for x in cards]
    larger = ((False, 1.2**power) for power in itertools.count(1))
    # Where every array is small enough to write out, the numbers are what the picture is for.
    has_maps = any(card.value and card.value.shades for card in cards)
    for is_brief, scale in itertools.chain(ATTEMPTS if has_maps else ATTEMPTS[:1], larger):
        needed, cuts = _best_cuts(cards, is_brief, height * scale - LEGEND)
        if needed <= width * scale:
            break
    return Layout(_with_tags(cards, cuts), is_brief)


def _best_cuts(cards: list[Card], is_brief: bool, height: float) -> tuple[float, list[int]]:
    """Where columns start and end, so that together they are narrow and few arrows are cut."""
    sizes = [size_of(card, is_brief) for card in cards]
    last_use = {x.source: place for place, card in enumerate(cards) for x in card.inputs}
    # For the cards up to each place: the least cost, and the width and cuts that have it.
    best: dict[int, tuple[float, float, list[int]]] = {0: (0, 0, [0])}
    for end in range(1, len(cards) + 1):
        if end < len(cards) and not cards[end - 1].inputs:  # a leaf stays with its first user
            continue
        leaving = sum(source < end <= user for source, user in last_use.items())
        # Costs are in points of width: 40 for each arrow that is cut, and 20 for each frame.
        cutting, choices = 40 * leaving + 20 * len(cards[end - 1].around), []
        for start in reversed(best):
            across, down = _size_of_column(cards, sizes, start, end)
            if down > height:
                break
            cost, before, cuts = best[start]
            cost += across + cutting + 350 * (down / height) ** 2  # the last evens them out
            choices.append((cost, before + across, [*cuts, end]))
        if choices:
            best[end] = min(choices)
    return best.get(len(cards), (0, math.inf, []))[1:]


def _size_of_column(
    cards: list[Card], sizes: list[tuple[float, float]], start: int, end: int
) -> tuple[float, float]:
    """Each card is taken to stand in the row above its highest user."""
    rows: dict[int, int] = defaultdict(int)
    for place in reversed(range(start, end)):
        row = rows[place]
        for source, *_ in cards[place].inputs:
            rows[source] = max(rows[source], row + 1)
    widths: dict[int, float] = defaultdict(float)
    heights: dict[int, float] = defaultdict(float)
    for place, row in rows.items():
        across, down = sizes[place] if place >= start else (50, 22)
        widths[row], heights[row] = widths[row] + across + ACROSS, max(heights[row], down + DOWN)
    frames = {frame for card in cards[start:end] for frame in card.around}
    labels = {rows[at] for at in range(start, end) if any(x.label for x in cards[at].inputs)}
    around = FRAME * len(frames) + 10 * len(labels) + (22 + DOWN) * (end < len(cards))
    deepest = max(len(card.around) for card in cards[start:end])
    return max(widths.values()) + 20 * deepest + ACROSS, sum(heights.values()) + around


def size_of(card: Card, is_brief: bool) -> tuple[float, float]:
    """About how wide and how high `dot.py` draws a card.

    >>> size_of(Card("number", "", "number"), False)
    (30, 22)
    """
    if card.kind == "number":
        return 30, 22
    heading = 8.5 * len(card.name) + 6 * len(card.origin) + 5 * len(card.shape) * (not is_brief)
    widths = [heading + 25, *(4.6 * len(words) + 82 for words, _ in card.rows)]
    widths += [4.6 * len(words) + 130 for words, _ in card.strips]
    height = 31 + 17 * len(card.rows) + 32 * len(card.strips)
    panels = [each for each in (card.value, card.gradient) if each]
    if is_brief:
        return max(*widths, 4.6 * len(card.shape) + 82 * bool(card.gradient)), height + 18
    lengths = (max(96 * bool(x.shades), 5.6 * len(x.lines[0])) + 16 for x in panels)
    heights = (12 * len(x.lines) + min(32, 10 * len(x.shades)) + 28 for x in panels)
    return max(*widths, sum(lengths) + 12), height + max(heights, default=0)


def _with_tags(cards: list[Card], cuts: list[int]) -> list[Column]:
    columns: list[Column] = [{} for _ in cuts[1:]]
    homes: dict[int, Column] = {}
    tags: dict[tuple[Node, ...], str] = {}  # by what goes through them
    places, numbers = itertools.count(len(cards)), itertools.count(1)
    for column, (start, end) in zip(columns, itertools.pairwise(cuts), strict=True):
        near: dict[tuple[Node, ...], int] = {}  # the places of the tags that lead into this column
        for place, card in enumerate(cards[start:end], start):
            inputs = []
            for arrow in card.inputs:
                source, _, name, nodes, _ = arrow
                if source < start and nodes not in tags:
                    tags[nodes] = name if name and len(nodes) == 1 else f"({next(numbers)})"
                    around = cards[source if source + 1 in cuts else source + 1].around
                    tag = Card("tag", tags[nodes], "", inputs=[arrow._replace(label="")])
                    homes[source][next(places)] = replace(tag, around=around)
                if source < start:
                    source = near.setdefault(nodes, next(places))
                    column.setdefault(source, Card("tag", tags[nodes], "", around=card.around))
                inputs.append(arrow._replace(source=source))
            column[place], homes[place] = replace(card, inputs=inputs), column
    return columns
