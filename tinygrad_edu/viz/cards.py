"""What a picture shows: a card for each tensor, and for each closed module, function or loop."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ..core import Array, Node, topological_order
from ..inspection import Box, Fold, find_boxes, find_folds, is_repetition, largest
from ..inspection.boxes import READABLE
from ..naming import find_expressions, find_names
from ..naming.source import is_part_of
from ..ops.recurrent import recurrence
from .calls import call_text, operand_labels
from .excerpts import Excerpt, excerpt, spread
from .folding import Choice, choose_open
from .gradients import find_gradients

Kind: TypeAlias = Literal["number", "input", "parameter", "op", "module", "result", "gap", "tag"]
Names: TypeAlias = Mapping[Node, str]
Arrays: TypeAlias = Mapping[Node, Array]

LISTED = 4  # the most parameters, results, carried values or kinds of op on one card
STRIP = 24  # colours in a strip, which shows gradients' sizes along a loop or a part left out
LONGEST, LONGEST_IF_ASKED = 80, 300  # more boxes than this, and the middle is left out
ENDS = 9  # the boxes that are then kept at each end


class Arrow(NamedTuple):
    """What a card takes from an earlier one, which may have other results too."""

    source: int  # that card's place
    label: str = ""  # "1st" or "labels", after the name if that card has several results
    name: str = ""
    nodes: tuple[Node, ...] = ()
    size: float | None = None  # of their gradient, if any comes back this way


@dataclass
class Card:
    """One box of the picture. A size is that of a gradient's largest element, sign aside."""

    kind: Kind
    name: str
    origin: str  # the op with its options, the folded call, or the kind of leaf
    shape: str = ""
    value: Excerpt | None = None
    gradient: Excerpt | None = None
    rows: list[tuple[str, float | None]] = field(default_factory=list)  # text, and a size
    strips: list[tuple[str, list[float]]] = field(default_factory=list)  # text, and sizes in order
    inputs: list[Arrow] = field(default_factory=list)
    around: tuple[Fold, ...] = ()  # the frames that it is in, outermost first


@dataclass(frozen=True)
class Diagram:
    """The cards, each after its inputs, and a line that says what their gradients are."""

    cards: list[Card]
    caption: str


def describe(outputs: Sequence[Node], choice: Choice) -> Diagram:
    """Describe the outputs and all that they were computed from.

    >>> x = tg.Tensor(3.0, requires_grad=True, name="x")
    >>> [(card.origin, card.gradient.lines) for card in describe([(x * x).node], Choice()).cards]
    [('parameter', ['6']), ('multiply', ['1'])]
    """
    order, root = topological_order(*outputs), Node(0, inputs=outputs)  # it holds them together
    names = find_names(root)
    # In a large graph a line is one card. It ends at a name, but not at that of an argument.
    pairs = [*pairwise(node for node in order if node.op)]
    ends = {a for a, b in pairs if a in names and not is_part_of(a.source, b.source[1:])}
    is_large = choice.depth is None and len(pairs) >= READABLE
    whole = find_folds(order, outputs, ends.union(outputs) if is_large else ())
    names |= find_expressions(root, names)
    start = find_boxes(whole, choose_open(whole, choice, names))
    middle, end = [], []
    if len(start) > (LONGEST if choice == Choice() else LONGEST_IF_ASKED):
        start, middle, end = start[:ENDS], start[ENDS:-ENDS], start[-ENDS:]
    strip = _sample([box.node for box in middle if box.node.op and box.node.requires_grad])
    wanted = {node for box in start + end for node in _measured(box)}.union(strip)
    loss = max(outputs, key=lambda node: (node.requires_grad, math.prod(node.shape) == 1))
    gradients, problem = find_gradients(topological_order(loss), wanted)

    cards = [_card(box, outputs, names, gradients) for box in start + end]
    groups = [[box] for box in start + end]
    if middle:
        cards.insert(len(start), _gap(middle, _sizes(strip, gradients)))
        groups.insert(len(start), middle)
    _connect(cards, groups, names, gradients)
    return Diagram(cards, problem or f"Each gradient is ∂ {names.get(loss, 'result')} / ∂ value.")


def _connect(cards: list[Card], groups: list[list[Box]], names: Names, gradients: Arrays) -> None:
    """Give each card its arrows. A card stands for one box, and the gap for many."""
    places = {x: place for place, group in enumerate(groups) for box in group for x in box.results}
    for place, (card, group) in enumerate(zip(cards, groups, strict=True)):
        nodes = [node for box in group for node in box.inputs if places[node] != place]
        is_op = len(group) == 1 and not group[0].folds
        nodes = nodes if is_op else [*dict.fromkeys(nodes)]
        labels = operand_labels(group[0].node) if is_op else [""] * len(nodes)
        sends_back = any(x in gradients for box in group for x in box.results)
        for source in dict.fromkeys(places[node] for node in nodes):
            taken = [(x, y) for x, y in zip(nodes, labels, strict=True) if places[x] == source]
            many = [([x for x, _ in taken], "")]  # as from all turns of a loop into `np.stack`
            for each, label in many if len(taken) > 2 else [([x], y) for x, y in taken]:
                name = names.get(each[0], "") if len({*each}) == 1 else f"{len(each):,} values"
                size = _largest(each, gradients) if sends_back else None
                label = f"{name} {label}".strip() if groups[source][0].results[1:] else label
                card.inputs.append(Arrow(source, label, name, tuple(each), size))


def _largest(nodes: list[Node], gradients: Arrays) -> float | None:
    return largest(np.array(sizes)) if (sizes := _sizes(nodes, gradients)) else None


def _sizes(nodes: list[Node], gradients: Arrays) -> list[float]:
    return [largest(gradients[node]) for node in nodes if node in gradients]


def _sample(nodes: list[Node]) -> list[Node]:
    return [nodes[place] for place in spread(len(nodes), STRIP)]


def _chains(box: Box) -> list[list[Node]]:
    """What a box's loop carries through its turns in the box, or else the last op of each turn."""
    if not box.folds:
        return []
    loop = box.around if box.is_other_turns else box.folds[0]
    if len(turns := box.folds if box.is_other_turns else loop.turns) < 2:
        return []
    first, last = turns[0].ops[0].time, turns[-1].ops[-1].time
    chains = [[x for x in chain if first <= x.time <= last] for chain in loop.carried]
    long = [chain for chain in chains if len(chain) > len(turns) / 2]
    return long[:LISTED] or [[turn.ops[-1] for turn in turns]]


def _recurrences(box: Box) -> list[Node]:
    """Our recurrent layers run a loop as one op, whose last operand has each step's gates."""
    ops = [op for fold in box.folds for op in fold.ops] or box.results
    return [node for node in ops if node.op is recurrence][:LISTED]


def _measured(box: Box) -> list[Node]:
    """The nodes whose gradients are on a box's card."""
    along = [node for chain in _chains(box) for node in _sample(chain)]
    gates = [node.inputs[-1] for node in _recurrences(box)]
    return [*box.results, *box.parameters, *along, *gates]


def _card(box: Box, outputs: Sequence[Node], names: Names, gradients: Arrays) -> Card:
    node, kind = box.node, _kind(box, outputs)
    card = Card(kind, names.get(node, ""), _heading(box) or kind, around=_frames(box.around))
    card.shape = str(node.shape) if node.shape else "scalar"
    card.value = excerpt(node.value)
    card.gradient = excerpt(gradients[node]) if node in gradients else None

    def row(words: str, nodes: list[Node]) -> tuple[str, float | None]:
        return words, _largest(nodes, gradients)

    if len(others := box.results[:-1]) < LISTED:
        card.rows = [row(f"also {names.get(x, 'returns')} {x.shape}", [x]) for x in others]
    else:
        card.rows = [(f"the last of {len(box.results):,} results", None)]
    if len(box.parameters) <= LISTED:
        card.rows += [row(f"{names.get(x, 'parameter')} {x.shape}", [x]) for x in box.parameters]
    else:
        count = sum(math.prod(each.shape) for each in box.parameters)
        card.rows.append(row(f"{count:,} parameters", box.parameters))
    for chain in _chains(box):
        ends = " to ".join(names.get(chain[at], ("first", "last")[at]) for at in (0, -1))
        card.strips.append((ends, _sizes(_sample(chain), gradients)))
    for gates in (each.inputs[-1] for each in _recurrences(box)):
        steps = spread(gates.shape[1], STRIP) if gates in gradients else []
        sizes = [largest(gradients[gates][:, step]) for step in steps]
        card.strips.append((f"steps 1 to {gates.shape[1]:,}", sizes))
    return card


def _frames(around: Fold) -> tuple[Fold, ...]:
    """The folds that get a frame. A short loop needs none, nor does its turn with one part."""
    folds = [
        x for x in around.outward()[-2::-1] if x.kind not in ("loop", "line") or is_repetition(x)
    ]
    return tuple(x for x in folds if x.kind != "turn" or len(x.parts) > 1 or x.parent in folds)


def _gap(boxes: list[Box], sizes: list[float]) -> Card:
    ops = Counter(_heading(box).split("(")[0].split(" [")[0] for box in boxes if box.node.op)
    title = f"{ops.total():,} more steps" if ops else f"{len(boxes):,} more operands"
    card = Card("gap", "", title, strips=[("first to last", sizes)] if sizes else [])
    card.rows = [(f"{count:,} × {name}", None) for name, count in ops.most_common(LISTED)]
    card.rows += [("…", None)] * (len(ops) > LISTED)
    return card


def title(fold: Fold) -> str:
    """A fold's label, with a loop's count or the attribute that holds a module.

    >>> title(Fold("loop", "for t", [Fold("turn", "turn 1"), Fold("turn", "turn 2")]))
    'for t × 2'
    """
    if fold.attribute[:1].isidentifier():  # a place in a Sequential is no name
        return f"{fold.attribute}: {fold.label}"
    return f"{fold.label} × {len(fold.turns):,}" if fold.turns else fold.label


def _heading(box: Box) -> str:
    return title(box.folds[0]) if len(box.folds) == 1 else box.label or call_text(box.node)


def _kind(box: Box, outputs: Sequence[Node]) -> Kind:
    node = box.node
    if node.op is None:
        return "number" if node.is_number else "parameter" if node.requires_grad else "input"
    if any(each in outputs for each in box.results):
        return "result"
    if box.is_other_turns:
        return "gap"
    return "module" if box.parameters or (box.folds and box.folds[0].kind == "module") else "op"
