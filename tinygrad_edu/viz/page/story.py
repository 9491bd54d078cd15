"""What the page shows, as plain data: each tensor, and each path that its gradient comes by."""

from collections import defaultdict
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from ...core import Array, Node, backpropagate, no_grad, topological_order
from ...naming import locate
from ..formulas import Derivation, derive
from ..gradients import past_budget
from .grids import Grids, broadcast_sum
from .layout import arrange

MOST_TENSORS = 10_000
BUDGET = 80_000_000  # numbers computed by the ops whose gradients we work out
PATHS = 4  # shown one by one. Any more paths to the same tensor are shown as their sum.
CONTEXT = 160  # characters of each part of a source line

Entry = dict[str, Any]


class TooLargeError(ValueError):
    """The graph has more tensors than a page holds."""


def tell(root: Node, names: dict[Node, str] | None = None) -> Entry:
    """Describe the forward and backward pass of `root`. No `.grad` is read or changed.

    >>> x = tg.Tensor(3.0, requires_grad=True, name="x")
    >>> story = tell((x * x).node)
    >>> [story["grids"][path["share"]]["cells"] for path in story["nodes"][0]["paths"]]
    ['3', '3']
    """
    nodes = [node for node in topological_order(root) if not node.is_number]
    if len(nodes) > MOST_TENSORS:
        raise TooLargeError(
            f"This graph has {len(nodes):,} tensors, and the page holds at most {MOST_TENSORS:,}. "
            "Step through a smaller part: fewer layers, or fewer turns of a loop."
        )
    derivation = derive(root, names)
    grids = Grids(expected=sum(2 + len(node.inputs) for node in nodes))
    entries = {
        node: _describe(node, place, derivation) | {"value": grids.add(node.value)}
        for place, node in enumerate(nodes)
    }
    _add_layout(entries)
    # All that an op past the budget came from would get only a part of its gradient.
    skipped = set(topological_order(*past_budget(nodes, BUDGET)))
    with no_grad(), np.errstate(all="ignore"):  # an inf or a nan is shown on the page
        _add_gradients(root, entries, derivation, grids, within=entries.keys() - skipped)
    _add_formulas_alone(skipped, entries, derivation, grids)
    return {"nodes": list(entries.values()), "grids": grids.all}


def _describe(node: Node, place: int, derivation: Derivation) -> Entry:
    entry: Entry = {"id": place, "name": derivation.names[node]}
    entry["gradientName"] = derivation.gradient_names[node]
    if node.op is None:
        return entry | {"kind": "parameter" if node.requires_grad else "input"}
    entry |= {"kind": "op", "op": node.op.label, "formula": derivation.forward[node]}
    if (location := locate(node)) is not None:
        file, line, text, start, end = location
        before, own, after = text[:start].lstrip(), text[start:end], text[end:].rstrip()
        # Pages get shared, so the folders are left out, whichever slash is between them.
        place_in_file = f"{PureWindowsPath(file).name}:{line}"
        entry["source"] = [place_in_file, before[-CONTEXT:], own[:CONTEXT], after[:CONTEXT]]
    return entry


def _add_layout(entries: dict[Node, Entry]) -> None:
    for node, entry in entries.items():
        least = 140 if len(node.shape) in (1, 2) else 164  # two numbers or a long shape need room
        letters = len(entry["name"]) + len(entry.get("op") or entry["kind"])
        entry["width"] = min(max(36 + round(7.5 * letters), least), 300)
    layout = arrange({node: entry["width"] for node, entry in entries.items()})
    for node, entry in entries.items():
        entry["row"], entry["x"] = layout.row[node], round(layout.x[node])
        entry["inputs"] = [
            [entries[operand]["id"], *map(round, layout.lanes[node, position])]
            for position, operand in enumerate(node.inputs)
            if operand in entries
        ]


def _add_gradients(
    root: Node, entries: dict[Node, Entry], derivation: Derivation, grids: Grids, within: set[Node]
) -> None:
    others: dict[Node, list[Array]] = defaultdict(list)
    seed = np.ones(root.shape, root.dtype)
    for node, gradient, shares in backpropagate(root, seed, within=within):
        entry = entries[node]
        entry["gradient"] = grids.add(gradient)
        if rest := others.pop(node, None):
            entry["others"] = {"count": len(rest), "share": grids.add(sum(rest))}
        for position, share in shares.items():
            operand = node.inputs[position]
            paths = entries[operand].setdefault("paths", [])
            if len(paths) == PATHS:
                others[operand].append(share)
                continue
            formula = derivation.shares[node, position]
            paths.append({"user": entry["id"], "formula": formula, "share": grids.add(share)})
            copies = _before_summing(node, position, gradient)
            if copies is not None and copies.size > share.size:
                paths[-1]["sum"] = broadcast_sum(copies, share, operand.shape)


def _add_formulas_alone(
    skipped: set[Node], entries: dict[Node, Entry], derivation: Derivation, grids: Grids
) -> None:
    """A gradient that would take too long to work out still has its step, without numbers."""
    for (user, position), formula in derivation.shares.items():
        if (operand := user.inputs[position]) in skipped:
            entry = entries[operand]
            entry["gradient"] = blank = grids.add_skipped(operand.shape)
            paths = entry.setdefault("paths", [])
            if len(paths) < PATHS:
                paths.append({"user": entries[user]["id"], "formula": formula, "share": blank})
            else:
                entry.setdefault("others", {"count": 0, "share": blank})["count"] += 1


def _before_summing(node: Node, position: int, gradient: Array) -> Array | None:
    """What the rule returns for an operand that may have been broadcast."""
    shape = node.inputs[position].shape
    if 1 not in shape and all(len(other.shape) <= len(shape) for other in (node, *node.inputs)):
        return None
    assert node.op is not None
    values = [operand.value for operand in node.inputs]
    return node.op.rule(position)(gradient, node.value, *values, **node.options)
