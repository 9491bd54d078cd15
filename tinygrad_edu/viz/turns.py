"""A graph as its loops see it: cut into blocks of straight code, and with `h[t]` for each turn's h.

This only arranges and names. Any arrangement gives the right gradients, and a good one makes the
turns read alike, so that `loops.py` can write them once.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core import Node
from ..inspection import Fold, find_users
from ..ops.indexing import scatter_all, setitem
from ..ops.shape import copy

Index = tuple[int, ...]
"""A turn of each loop, from the outermost."""


@dataclass(eq=False)
class Block:
    """Ops in a row, with no start or end of a turn between them."""

    loops: tuple[Fold, ...]  # an inner loop runs many times. Its first run stands for them all.
    index: Index
    nodes: list[Node] = field(default_factory=list)
    closed: Fold | None = None  # the function or module that this is, if it is shown as one line


@dataclass(eq=False)
class Family:
    """The nodes that play one part in the turns of a loop: `h[0]`, `h[1]`, …"""

    members: dict[Index, Node] = field(default_factory=dict)
    is_input: bool = False  # they come from outside, as `x[t]` does, or a layer's `W[t]`

    @property
    def requires_grad(self) -> bool:
        return any(node.requires_grad for node in self.members.values())


class Use(NamedTuple):
    """An op in a loop, and its operand."""

    node: Node
    position: int
    operand: Node


class Turns:
    """The blocks of a graph, and the family and index of each node in a loop.

    What a loop takes from outside may join a family too: `h0` as `h[-1]`, or `W2` as `W[1]`. We put
    in a copy for that, so that `W2` keeps its own name and gradient.
    """

    def __init__(self, whole: Fold, closed: Container[Fold], made: Mapping[Node, Node]) -> None:
        self.closed = closed
        self.made = {node: made.get(node, node) for node in whole.ops}  # its op and operands
        self.blocks = [Block((), ())]
        self.place: dict[Node, tuple[Family, Index]] = {}
        self.copies: dict[Node, Node] = {}  # each that we put in, and what it is a copy of
        self._families: dict[Hashable, Family] = defaultdict(Family)
        self._loops: dict[Hashable, Fold] = {}
        self._before: dict[tuple[Fold, Index], Block] = {}  # each run of a loop
        self._cut(whole, Counter())
        self.block = {node: block for block in self.blocks for node in block.nodes}
        self.filled: dict[Node, Family] = {}
        users = find_users([*whole.inputs, *whole.ops])
        for family in self._families.values():
            self._as_one_stack(family, users)

        uses = defaultdict(list)
        for node, (family, _) in self.place.items():
            for position, operand in enumerate(self.made[node].inputs):
                if not operand.is_number:
                    uses[family, position].append(Use(node, position, operand))
        for each in uses.values():
            self._join(each)

    def with_families(self, nodes: Iterable[Node]) -> set[Node]:
        """These nodes, and those that play the same parts in other turns."""
        found = set(nodes)
        families = {self.place[node][0] for node in found if node in self.place}
        return found.union(*(family.members.values() for family in families))

    def _cut(self, fold: Fold, seen: Counter[Hashable]) -> None:
        """Add the parts of a fold. `seen` counts what has come before in this turn."""
        for part in fold.parts:
            block = self.blocks[-1]
            kind = fold.origins[part] if isinstance(part, Node) else part.label
            seen[kind] += 1
            key = block.loops, kind, seen[kind]
            if isinstance(part, Node):
                block.nodes.append(part)
                if block.loops:
                    self._enrol(part, self._families[key], block.index)
            elif block.closed or part not in self.closed:
                self._cut(part, seen)
            elif part.turns:
                loops = (*block.loops, self._loops.setdefault(key, part))
                self._before[loops[-1], block.index] = block
                for t, turn in enumerate(part.turns):
                    self.blocks.append(Block(loops, (*block.index, t)))
                    self._cut(turn, Counter())
                self.blocks.append(Block(block.loops, block.index))
            else:
                self.blocks.append(Block(block.loops, block.index, closed=part))
                self._cut(part, seen)
                self.blocks.append(Block(block.loops, block.index))

    def _enrol(self, node: Node, family: Family, index: Index) -> None:
        self.place[node], family.members[index] = (family, index), node

    def _as_one_stack(self, family: Family, users: Mapping[Node, list[Node]]) -> None:
        """Take `y[:, t] = …` in each turn as one op after the loop, if it only fills `y` in."""
        *earlier, last = writes = [*family.members.values()]
        if any(x.op is not setitem or len(x.inputs) > 2 for x in writes):
            return
        end = self.block[last].loops[0].ops[-1]
        is_chain = all(users[x] == [y] and y.inputs[0] is x for x, y in itertools.pairwise(writes))
        is_used_after = all(x.time > end.time for x in users[last])
        if writes[0].inputs[0].requires_grad or not (earlier and is_chain and is_used_after):
            return
        indices, values = [x.options["index"] for x in writes], [x.inputs[1] for x in writes]
        times = np.zeros(last.shape, int)
        for index, value in zip(indices, values, strict=True):
            times[index] += 1 + (len(value.shape) > times[index].ndim)
        if times.max(initial=0) <= 1:
            later = self.blocks[self.blocks.index(self.block[last]) :]
            after = next(block for block in later if not block.loops)
            for node in writes:
                self.block[node].nodes.remove(node)
                del self.place[node]
            after.nodes.insert(0, last)
            options = {"indices": tuple(indices), "shape": last.shape}
            self.made[last] = Node(last.value, True, scatter_all, values, options)
            self.block[last], self.filled[last] = after, family

    def _join(self, uses: list[Use]) -> None:
        """Give one name to what an op takes as this operand in each turn."""
        last, block = uses[-1].operand, self.block[uses[-1].node]
        if (source := self.block.get(last)) and source.loops == block.loops:
            back = block.index[-1] - source.index[-1]  # 1 for `h[t - 1]`
            for use in uses if back < 3 else ():
                *outer, t = self.block[use.node].index
                before = self._before[block.loops[-1], tuple(outer)]
                home = self.block.get(use.operand, before)
                is_inside = block.loops[-1] in home.loops and [*home.index[: len(outer)]] == outer
                if not is_inside:
                    self._stand_in(use, self.place[last][0], (*outer, t - back), before)
            return
        if any(use.operand in self.place for use in uses):
            return
        axes = [*range(len(block.loops))]  # the loops that it changes with
        for axis in reversed(range(len(axes))):
            firsts: dict[Index, Node] = {}
            others = [each for each in axes if each != axis]
            keys = ((self._index(use, others), use.operand) for use in uses)
            if all(_is_same(firsts.setdefault(key, x), x) for key, x in keys):
                axes = others
        if not axes:  # each use of a plain array has its own copy
            for use in uses:
                self._replace(use, uses[0].operand)
            return
        # The four gates of an LSTM all take one `x[t]`.
        shared = (x for x in self._families.values() if x.is_input)
        family = next((x for x in shared if self._holds(x, uses, axes)), None)
        family = family or self._families.setdefault(uses[0], Family(is_input=True))
        for use in uses:
            self._stand_in(use, family, self._index(use, axes), self._before[block.loops[0], ()])

    def _index(self, use: Use, axes: list[int]) -> Index:
        return tuple(self.block[use.node].index[axis] for axis in axes)

    def _holds(self, family: Family, uses: list[Use], axes: list[int]) -> bool:
        pairs = ((family.members.get(self._index(use, axes)), use.operand) for use in uses)
        return all(member and _is_same(self.copies[member], x) for member, x in pairs)

    def _stand_in(self, use: Use, family: Family, index: Index, block: Block) -> None:
        """Let an op take `family[index]` for its operand, unless that is something else."""
        if index not in family.members:
            node = Node(use.operand.value, use.operand.requires_grad, copy, [use.operand])
            self._enrol(node, family, index)
            self.made[node], self.block[node], self.copies[node] = node, block, use.operand
            block.nodes.append(node)
        node = family.members[index]
        if node in self.copies and _is_same(self.copies[node], use.operand):
            self._replace(use, node)

    def _replace(self, use: Use, operand: Node) -> None:
        old = self.made[use.node]
        inputs = [*old.inputs[: use.position], operand, *old.inputs[use.position + 1 :]]
        self.made[use.node] = Node(old.value, True, old.op, inputs, old.options)

    def shared_name(self, family: Family, given: Mapping[Node, str]) -> str:
        """What the names in a family have in common: "h" for h1, h2, …, or "" if it has none."""
        nodes = [*family.members.values()]
        names = [given.get(self.copies[x] if family.is_input else x) for x in nodes]
        named = [*dict.fromkeys(filter(None, names))]
        if sum(map(bool, names)) < len(nodes) / 2:
            return ""
        middle = len(named) // 2  # the last may have the name that a caller gave it
        one, other = (re.split(r"(\d+|_[a-z]$)", named[at]) for at in (middle - 1, middle))
        shared = "".join(x for x, y in zip(one, other, strict=False) if x == y)
        return shared.replace("..", ".").partition("[")[0].rstrip("_." * (len(named) > 1))


def _is_same(a: Node, b: Node) -> bool:
    """Whether two nodes are one, or are equal constants."""
    are_constants = not (a.requires_grad or b.requires_grad) and a.dtype == b.dtype
    return a is b or (are_constants and np.array_equal(a.value, b.value))
