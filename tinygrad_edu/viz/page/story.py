"""All that the page shows, as data for JSON: each tensor's value, formula and gradient.

Each use of a tensor is a "path", and sends back a "share". Its gradient is the sum of the shares.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ...core import Array, Node, backpropagate, no_grad, topological_order
from ...inspection import largest
from ...ops.losses import binary_cross_entropy_op
from ...ops.recurrent import recurrence
from ..excerpts import number_text
from ..formulas import Derivation, derive
from ..gradients import past_budget
from .births import Traced, first_births, trace
from .folds import Shares, describe_folds
from .glossary import glossary, mentions
from .grids import Grids, broadcast_sum
from .sources import source_of

MOST_TENSORS = 10_000
BUDGET = 80_000_000  # numbers computed by the ops whose gradients we work out
PATHS = 4  # shown one by one. Any more paths to the same tensor are shown as their sum.
OPERANDS = 24  # of one op, that a step can show
ENDS = 80  # tensors at each end of a long graph, whose corners stay large enough to check by hand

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
    order = topological_order(root)
    nodes = [node for node in order if not node.is_number]
    if len(nodes) > MOST_TENSORS:
        raise TooLargeError(
            f"This graph has {len(nodes):,} tensors, and the page holds at most {MOST_TENSORS:,}. "
            "Step through a smaller part: fewer layers, or fewer turns of a loop."
        )
    story = _Story(nodes, derive(root, names))
    # All that an op past the budget came from would get only a part of its gradient.
    skipped = set(topological_order(*past_budget(nodes, BUDGET)))
    with no_grad(), np.errstate(all="ignore"):  # an inf or a nan is shown on the page
        results = [story.values[root], *story.go_back(root, within={*nodes} - skipped)]
        folds = describe_folds(order, story.entries, story.sizes, story.shares, story.grids)
    story.add_formulas_alone(skipped)
    formulas = [*story.derivation.forward.values(), *story.derivation.shares.values()]
    return {
        "nodes": list(story.entries.values()),
        "grids": story.grids.all,
        "folds": folds,
        "births": first_births(results),
        "glossary": glossary(formulas, (node.op for node in nodes if node.op)),
    }


class _Story:
    """An entry for each tensor. It starts with the forward pass, and `go_back` adds the rest."""

    def __init__(self, nodes: list[Node], derivation: Derivation) -> None:
        self.derivation = derivation
        self.grids = Grids(
            expected=sum(2 + len(node.inputs) for node in nodes),
            weights=sum(map(_is_weight, nodes)),
            stacks=sum(2 for node in nodes if len(node.shape) > (2 if _is_weight(node) else 3)),
        )
        self.ends = {*nodes[:ENDS], *nodes[-ENDS:]}
        self.entries: dict[Node, Entry] = {}
        self.values: dict[Node, Traced] = {}
        self.sizes: dict[Node, float] = {}  # the largest element of each gradient
        self.uses = Counter(operand for node in nodes for operand in node.inputs)
        self.shares: Shares = defaultdict(list)
        for node in nodes:
            self.entries[node] = entry = self._describe(node)
            operands = [self.values[x] for x in dict.fromkeys(node.inputs) if not x.is_number]
            step = _step("forward", entry, entry.get("formula"), entry)
            self.values[node] = trace(entry["name"], node.value, operands, node, step)

    def _describe(self, node: Node) -> Entry:
        entry = {
            "id": len(self.entries),
            "name": self.derivation.names[node],
            "gradientName": self.derivation.gradient_names[node],
            "inputs": [self.entries[x]["id"] for x in node.inputs if not x.is_number],
            "value": self._grid(node.value, node),
        }
        if node.op is None:
            return entry | {"kind": "parameter" if node.requires_grad else "input"}
        entry |= {"kind": "op", "op": node.op.label, "formula": self.derivation.forward[node]}
        if node.op.elementwise:
            entry["elementwise"] = True
        if node.op.builtin and node.options.get("reduction") in ("mean", "sum"):
            entry["reduction"] = node.options["reduction"]
        if node.op is binary_cross_entropy_op:
            p, y = (x.value for x in node.inputs)
            entry["stoppedLogs"] = int(np.sum((p < np.exp(-100)) & (y > 0) | (p == 1) & (y < 1)))
        return entry | {"source": source_of(node)}

    def _grid(self, array: Array, like: Node) -> int:
        return self.grids.add(array, _is_weight(like), roomy=like in self.ends)

    def go_back(self, root: Node, within: set[Node]) -> list[Traced]:
        """Add each gradient and the paths that it comes by. Return those of the parameters."""
        others: dict[Node, list[Array]] = defaultdict(list)  # the shares past the first PATHS
        not_finite: dict[Node, list[Traced]] = defaultdict(list)  # shares with an inf or a nan
        results = []
        seed = np.ones(root.shape, root.dtype)
        for node, gradient, shares in backpropagate(root, seed, within=within):
            entry = self.entries[node]
            entry["gradient"], self.sizes[node] = self._grid(gradient, node), largest(gradient)
            if rest := others.pop(node, None):
                entry["others"] = {"count": len(rest), "share": self._grid(sum(rest), node)}
            step = _step("backward", entry, "the sum of its shares", {})
            traced = trace(entry["gradientName"], gradient, not_finite.pop(node, []), None, step)
            results += [traced] if node.op is None else []
            if node.op is recurrence and 2 in shares:  # an RNN in one op. Operand 2 is its gates.
                entry["gateSizes"] = [number_text(largest(x)) for x in shares[2].swapaxes(0, 1)]
            for position, share in shares.items():
                operand = node.inputs[position]
                if self.uses[operand] > 1:
                    self.shares[node].append((operand, share))
                if not np.isfinite(share).all():
                    not_finite[operand].append(self._trace_share(node, position, traced, share))
                if len(self.entries[operand].get("paths", [])) == PATHS:
                    others[operand].append(share)
                    continue
                path = self._add_path(node, position, self._grid(share, operand))
                copies = _before_summing(node, position, gradient)
                if copies is not None and copies.size > share.size:
                    path["sum"] = broadcast_sum(copies, share, operand.shape)
        return results

    def add_formulas_alone(self, skipped: set[Node]) -> None:
        """A gradient that would take too long to work out still has its step, without numbers."""
        for user, position in self.derivation.shares:
            if (operand := user.inputs[position]) in skipped:
                entry = self.entries[operand]
                entry["gradient"] = blank = self.grids.add_skipped(operand.shape)
                if len(entry.get("paths", [])) < PATHS:
                    self._add_path(user, position, blank)
                else:
                    entry.setdefault("others", {"count": 0, "share": blank})["count"] += 1

    def _add_path(self, user: Node, position: int, grid: int) -> Entry:
        path = {
            "user": self.entries[user]["id"],
            "formula": self.derivation.shares[user, position],
            "reads": [self.entries[x]["id"] for x in self._reads(user, position)],
            "share": grid,
        }
        self.entries[user.inputs[position]].setdefault("paths", []).append(path)
        return path

    def _reads(self, user: Node, position: int) -> list[Node]:
        """Those of an op's operands, and its result, that stand in the formula of a share."""
        names, formula = self.derivation.names, self.derivation.shares[user, position]
        near = dict.fromkeys([*user.inputs[:OPERANDS], user])
        return [x for x in near if not x.is_number and mentions(formula, names[x])]

    def _trace_share(self, user: Node, position: int, gradient: Traced, share: Array) -> Traced:
        entry = self.entries[user.inputs[position]]
        operands = [gradient, *(self.values[x] for x in self._reads(user, position))]
        step = _step("backward", entry, self.derivation.shares[user, position], self.entries[user])
        return trace(entry["gradientName"], share, operands, user, step)


def _step(phase: str, node: Entry, formula: str | None, op: Entry) -> Entry:
    """Where the page finds a value or a gradient, and the op whose line of source is behind it."""
    return {"phase": phase, "node": node["id"], "formula": formula, "op": op.get("id")}


def _is_weight(node: Node) -> bool:
    return node.op is None and node.requires_grad


def _before_summing(node: Node, position: int, gradient: Array) -> Array | None:
    """What the rule returns for an operand that may have been broadcast."""
    shape = node.inputs[position].shape
    if 1 not in shape and all(len(other.shape) <= len(shape) for other in (node, *node.inputs)):
        return None
    assert node.op is not None
    values = [operand.value for operand in node.inputs]
    return node.op.rule(position)(gradient, node.value, *values, **node.options)
