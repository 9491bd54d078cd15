"""A graph's folds (modules, functions, loops, turns) as data, for the page to open and close."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...core import Array, Node
from ...core.backward import widened
from ...inspection import Box, Fold, find_boxes, find_folds, is_repetition, open_at_first
from ..cards import title
from ..excerpts import number_text
from ..formulas import derive
from ..textbook import whole_activations
from .glossary import mentions
from .grids import Grids
from .sources import call_of

Entry = dict[str, Any]
Shares = dict[Node, list[tuple[Node, Array]]]
"""For each op, those of its operands that have other uses too, and the share that it sends each."""


def describe_folds(
    order: list[Node],
    entries: Mapping[Node, Entry],
    sizes: Mapping[Node, float],
    shares: Shares,
    grids: Grids,
) -> list[Entry]:
    """An entry for each fold that can be closed. Each node's entry is told the innermost.

    `sizes` has the largest element of each gradient.
    """
    whole = find_folds(order)
    at_first = open_at_first(whole)
    has_users_function = any(x.kind == "function" and not x.scope for x in whole.walk())
    activations = whole_activations(whole, ()) if has_users_function else {}
    described: dict[Fold, Entry] = {}
    # Each round opens all that the last one saw closed.
    while closed := [box for box in find_boxes(whole, described) if box.folds]:
        hidden = _hidden_weights(whole, described)
        for box in closed:
            shown = [x for x in box.inputs if not (x.op or x in hidden or box.is_other_turns)]
            for fold in box.folds:
                entry: Entry = {"id": len(described), "kind": fold.kind, "source": call_of(fold)}
                entry["label"] = fold.label if fold.turns else title(fold)  # "down1: ConvBlock"
                entry |= {"parent": entries[fold.ops[0]].get("fold"), "open": fold in at_first}
                # Its `leaves` stay in sight while it is closed.
                entry |= {"leaves": [entries[x]["id"] for x in shown], "shares": defaultdict(list)}
                described[fold] = entry | _textbook(box, activations, entries)
                for op in fold.ops:
                    entries[op]["fold"] = entry["id"]
            for run in [box.folds, box.folds[::-1]][: len(box.folds)]:  # turns go both ways
                for fold, node, total in _running_totals(run, shares):
                    described[fold]["shares"][entries[node]["id"]].append(grids.add(total))
    for loop, entry in described.items():
        if loop.turns:
            entry |= {"count": len(loop.turns), "isLongLoop": is_repetition(loop)}
            entry["carried"] = [_carried(loop, chain, entries, sizes) for chain in loop.carried]
            entry["shownTurn"] = loop.turns.index(loop.example)
    return list(described.values())


def _hidden_weights(whole: Fold, opened: Collection[Fold]) -> set[Node]:
    """The weights that have no box if each long loop is open at only one turn, as on the page."""
    others = {turn for x in opened if is_repetition(x) for turn in x.turns if turn is not x.example}
    boxes = find_boxes(whole, {*opened} - others)
    return {x for box in boxes for x in box.parameters} - {box.node for box in boxes}


def _running_totals(folds: list[Fold], shares: Shares) -> Iterator[tuple[Fold, Node, Array]]:
    """For each fold and input, the share that it and the folds before it send back to that input.

    One box holds a loop's turns up to the open one, and another those from there to the end.
    """
    totals: dict[Node, Array] = {}
    for fold in folds:
        inside = set(fold.ops)
        sent = [(x, share) for op in fold.ops for x, share in shares.get(op, []) if x not in inside]
        for node, share in sent:
            totals[node] = totals.get(node, 0) + widened(share)
        yield from ((fold, node, totals[node]) for node in dict(sent))


def _carried(
    loop: Fold, chain: list[Node], entries: Mapping[Node, Entry], sizes: Mapping[Node, float]
) -> Entry:
    """What each turn hands on, named `h` for `h1` and `h2`, and its gradient's size by turn."""
    known = {node: number_text(sizes[node]) for node in chain if node in sizes}
    by_turn = [next((known[x] for x in turn.ops if x in known), None) for turn in loop.turns]
    name = entries[chain[len(chain) // 2]]["name"]  # a made-up `tmp7` stays as it is
    return {"name": re.sub(r"(?<!^tmp)(?<=\D)(_?\d+|\[\d+\])$", "", name), "sizes": by_turn}


def _textbook(box: Box, activations: Mapping[Node, Node], entries: Mapping[Node, Entry]) -> Entry:
    """For a function such as the user's `sigmoid`, one formula that goes back through it all."""
    op = activations.get(box.node)
    if op is None or box.results != [box.node] or box.inputs != list(op.inputs):
        return {}
    x = Node(op.inputs[0].value, True)
    out = Node(op.value, True, op.op, [x], op.options)
    names = {x: entries[op.inputs[0]]["name"], out: entries[box.node]["name"]}
    formula = derive(out, names).shares[out, 0]
    near = [entries[node] for node in (op.inputs[0], box.node)]
    reads = [entry["id"] for entry in near if mentions(formula, entry["name"])]
    return {"textbook": {"formula": formula, "reads": reads}}
