"""Rewriting a graph so that all turns (iterations) of a loop read alike, and can be written once.

The ops are cut into basic blocks, and the `h` of each turn becomes `h[t]`. This only arranges and
names: any arrangement gives the right gradients, and a poor one only gives a longer listing.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core import Node
from ..inspection import Fold, find_users
from ..naming.bytecode import first_count
from ..ops.indexing import scatter_all, setitem
from ..ops.shape import copy

Index = tuple[int, ...]
"""A turn of each loop, from the outermost."""


@dataclass(eq=False)
class Block:
    """A basic block: ops in a row, with no start or end of a turn between them."""

    loops: tuple[Fold, ...]  # an inner loop runs many times. Its first run stands for them all.
    index: Index
    nodes: list[Node] = field(default_factory=list)
    closed: Fold | None = None  # the function or module that this is, if it is shown as one line


@dataclass(eq=False)
class Family:
    """A variable with an index, whose nodes play one part in each turn: `h[0]`, `h[1]`, …"""

    members: dict[Index, Node] = field(default_factory=dict)
    is_input: bool = False  # they come from outside, as `x[t]` does, or a layer's `W[t]`
    loops: tuple[Fold, ...] = ()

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

    def __init__(
        self, whole: Fold, closed: Container[Fold], fused: dict[Node, Node], named: Container[Node]
    ) -> None:
        self.closed = closed
        # The graph itself must not change, so each op's new form is a node that stands beside it.
        self.rewritten = {node: fused.get(node, node) for node in whole.ops}
        for node in whole.ops:  # `W.copy()`, as `tg.grad` makes it, reads as `W`
            for position, x in enumerate(self.rewritten[node].inputs):
                if x.op is copy and x not in named:
                    self._replace(Use(node, position, x), self.rewritten[x].inputs[0])
        self.blocks = [Block((), ())]
        self.family: dict[Node, Family] = {}
        self.index: dict[Node, Index] = {}
        self.copies: dict[Node, Node] = {}  # each that we put in, and what it is a copy of
        self._families: dict[Hashable, Family] = {}
        self._loops: dict[Hashable, Fold] = {}
        self._before: dict[tuple[Fold, Index], Block] = {}  # the block before each run of a loop
        self.starts: dict[Fold, int | None] = {}  # of the user's own counter, if a loop has one
        self.folds: dict[tuple[Fold, int], Fold] = {}  # each turn, by its loop and its index
        self._cut(whole, Counter())
        self.block = {node: block for block in self.blocks for node in block.nodes}
        self.filled: dict[Node, Family] = {}  # see `_as_one_stack`
        users = find_users([*whole.inputs, *whole.ops])
        for family in self._families.values():
            self._as_one_stack(family, users)

        uses = defaultdict(list)
        for node, family in self.family.items():
            for position, operand in enumerate(self.rewritten[node].inputs):
                if not operand.is_number:
                    uses[family, position].append(Use(node, position, operand))
        for each in uses.values():  # one name is to serve for this operand in every turn
            source, block = self.block.get(each[-1].operand), self.block[each[-1].node]
            if source and source.loops == block.loops:
                self._from_earlier_turn(each, block, back=block.index[-1] - source.index[-1])
            elif not any(use.operand in self.family for use in each):
                self._from_outside(each, block)

    def with_families(self, nodes: Iterable[Node]) -> set[Node]:
        """These nodes, and those that play the same parts in other turns."""
        found = set(nodes)
        families = {self.family[node] for node in found if node in self.family}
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
                    family = self._families.setdefault(key, Family(loops=block.loops))
                    self._add_member(part, family, block.index)
            elif block.closed or part not in self.closed:
                self._cut(part, seen)
            elif part.turns:
                loops = (*block.loops, self._loops.setdefault(key, part))
                self._before[loops[-1], block.index] = block
                sites = [site for site in part.ops[0].source if site[0] is part.code]
                self.starts[loops[-1]] = first_count(sites[0], part.label[4:]) if sites else None
                for t, turn in enumerate(part.turns, self.starts[loops[-1]] or 0):
                    self.folds[loops[-1], t] = turn
                    self.blocks.append(Block(loops, (*block.index, t)))
                    self._cut(turn, Counter())
                self.blocks.append(Block(block.loops, block.index))
            else:
                self.blocks.append(Block(block.loops, block.index, closed=part))
                self._cut(part, seen)
                self.blocks.append(Block(block.loops, block.index))

    def _add_member(self, node: Node, family: Family, index: Index) -> None:
        self.family[node], self.index[node], family.members[index] = family, index, node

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
        times = np.zeros(last.shape, int)  # no element may be written twice
        for index, value in zip(indices, values, strict=True):
            times[index] += 1 + (len(value.shape) > times[index].ndim)
        if times.max(initial=0) <= 1:
            later = self.blocks[self.blocks.index(self.block[last]) :]
            after = next(block for block in later if not block.loops)
            for node in writes:
                self.block[node].nodes.remove(node)
                del self.family[node], self.index[node]
            after.nodes.insert(0, last)
            options = {"indices": tuple(indices), "shape": last.shape}
            self.rewritten[last] = Node(last.value, True, scatter_all, values, options)
            self.block[last], self.filled[last] = after, family

    def _from_earlier_turn(self, uses: list[Use], block: Block, back: int) -> None:
        """For an operand that is `h[t - back]`, let what the first turns take join that family."""
        for use in uses if back < 3 else ():
            *outer, t = self.block[use.node].index
            before = self._before[block.loops[-1], tuple(outer)]
            home = self.block.get(use.operand, before)
            if block.loops[-1] not in home.loops or [*home.index[: len(outer)]] != outer:
                self._use_member(use, self.family[uses[-1].operand], (*outer, t - back), before)

    def _from_outside(self, uses: list[Use], block: Block) -> None:
        """Give an operand an index for each loop that changes it: none for `W`, one for `x[t]`."""
        axes = [*range(len(block.loops))]
        for axis in reversed(range(len(axes))):
            firsts: dict[Index, Node] = {}
            others = [each for each in axes if each != axis]
            keys = ((self._turn_of(use, others), use.operand) for use in uses)
            if all(_is_same(firsts.setdefault(key, x), x) for key, x in keys):
                axes = others
        if not axes:  # each use of a plain array has its own copy
            for use in uses:
                self._replace(use, uses[0].operand)
            return
        # The four gates of an LSTM all take one `x[t]`.
        shared = (x for x in self._families.values() if x.is_input)
        family = next((x for x in shared if self._holds(x, uses, axes)), None)
        family = family or self._families.setdefault(uses[0], Family({}, True, block.loops))
        before = self._before[block.loops[0], ()]
        for use in uses:
            self._use_member(use, family, self._turn_of(use, axes), before)

    def _turn_of(self, use: Use, axes: list[int]) -> Index:
        return tuple(self.block[use.node].index[axis] for axis in axes)

    def _holds(self, family: Family, uses: list[Use], axes: list[int]) -> bool:
        pairs = ((family.members.get(self._turn_of(use, axes)), use.operand) for use in uses)
        return all(member and _is_same(self.copies[member], x) for member, x in pairs)

    def _use_member(self, use: Use, family: Family, index: Index, block: Block) -> None:
        """Let an op take `family[index]` for its operand, unless that is something else."""
        if index not in family.members:
            node = Node(use.operand.value, use.operand.requires_grad, copy, [use.operand])
            self._add_member(node, family, index)
            self.rewritten[node], self.block[node], self.copies[node] = node, block, use.operand
            block.nodes.append(node)
        node = family.members[index]
        if node in self.copies and _is_same(self.copies[node], use.operand):
            self._replace(use, node)

    def _replace(self, use: Use, operand: Node) -> None:
        old = self.rewritten[use.node]
        inputs = [*old.inputs[: use.position], operand, *old.inputs[use.position + 1 :]]
        self.rewritten[use.node] = Node(old.value, True, old.op, inputs, old.options)


def _is_same(a: Node, b: Node) -> bool:
    """Whether two nodes are one, or are equal constants."""
    are_constants = not (a.requires_grad or b.requires_grad) and a.dtype == b.dtype
    return a is b or (are_constants and np.array_equal(a.value, b.value))
