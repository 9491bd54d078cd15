"""The parts of a graph that people think in: modules, functions, loops, and a loop's iterations.

We call each a fold, since it can be opened and closed as in an editor, and an iteration a turn.
`find_folds(order)` returns them as a tree, whose root is the whole graph. The ops of a fold were
made one after another, so folds nest and never overlap. A leaf is in no fold.

>>> def sigmoid(z):
...     return 1 / (1 + np.exp(-z))
>>> U, h = tg.Tensor(np.eye(2), requires_grad=True), np.ones(2)
>>> for t in range(20):
...     h = sigmoid(U @ h)
>>> whole = find_folds(tg.core.topological_order(h.sum().node))
>>> loop, total = whole.parts
>>> loop, len(loop.turns), loop.alike, loop.over_layers, loop.parameters == [U.node]
(<loop for t>, 20, True, False, True)
>>> [loop.turns[0], *loop.turns[0].parts[1:]]
[<turn turn 1>, <function sigmoid>]
>>> [states] = loop.carried
>>> len(states), states[-1] is h.node
(20, True)

`boxes.py` makes a smaller graph of this tree, in which each closed fold is one box.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import shorten
from types import CodeType
from typing import Literal

from ..core import Node, Scope
from .layers import is_parameter, original
from .moves import find_moves
from .nesting import Level, find_nesting

Kind = Literal["graph", "module", "function", "loop", "turn", "line"]
Nodes = Container[Node]


@dataclass(eq=False, repr=False)
class Fold:
    """One call of a module or a function, one run of a loop, one turn of that run, or one line.

    A loop's parts are its turns, and it has at least two: the ops of a loop that ran once, as the
    training loop has for one loss, stand in the fold around it. So do those of a loop whose turns
    we cannot count, and of a function that holds the whole graph. Only ops that are in the graph
    count, so a turn may lack some.
    """

    kind: Kind
    label: str  # "Linear", "sigmoid", "for t", "while", "sum" (Python's), "turn 3", "layer 3"
    parts: list[Fold | Node] = field(default_factory=list)  # folds and ops, in order of making
    parent: Fold | None = None
    scope: Scope | None = None  # of a module, or of one of our functions; not of the user's
    code: CodeType | None = None  # of the user's function, or of the one that has the loop
    results: list[Node] = field(default_factory=list)  # its ops that are used outside, or outputs
    # For each op of the graph, the instruction that made it and the calls that led there.
    origins: dict[Node, Hashable] = field(default_factory=dict)
    is_unrolled: bool = False  # a loop of which the user wants to see each turn

    def __repr__(self) -> str:
        return f"<{self.kind} {self.label}>"

    def walk(self) -> Iterator[Fold]:
        """This fold and all inside it, each before its parts."""
        yield self
        for part in self.parts:
            if isinstance(part, Fold):
                yield from part.walk()

    def outward(self) -> list[Fold]:
        """This fold and all around it, ending with the whole graph."""
        return [self, *(self.parent.outward() if self.parent else [])]

    @cached_property
    def ops(self) -> list[Node]:
        """All its ops, at any depth, in order of making."""
        return [op for x in self.parts for op in (x.ops if isinstance(x, Fold) else [x])]

    @cached_property
    def inputs(self) -> list[Node]:
        """What its ops use and did not make, leaves and numbers too, in order of first use."""
        start = self.ops[0].time if self.ops else 0
        operands = (each for op in self.ops for each in op.inputs)
        return list(dict.fromkeys(x for x in operands if x.op is None or x.time < start))

    @cached_property
    def parameters(self) -> list[Node]:
        """The leaves that need a gradient and go in, perhaps as `W.T`."""
        return list(dict.fromkeys(map(original, filter(is_parameter, self.inputs))))

    @cached_property
    def attribute(self) -> str:
        """What the module around a module calls it: the "down1" of `self.down1`, or "blocks.2"."""
        modules = [x.scope.module() for x in self.outward() if x.scope and x.scope.module]
        holder = modules[1] if self.kind == "module" and modules[1:] else None
        inside = () if holder is None else holder._walk()
        return next((path[:-1] for path, module, _ in inside if module is modules[0]), "")

    # Of a loop

    @cached_property
    def turns(self) -> list[Fold]:
        """A loop's parts. Any other fold has none."""
        return [part for part in self.parts if isinstance(part, Fold) and part.kind == "turn"]

    @cached_property
    def example(self) -> Fold:
        """The turn that stands for all: one with the most ops, if possible the first or last."""
        return max([self.turns[0], *reversed(self.turns)], key=lambda turn: len(turn.ops))

    @cached_property
    def over_layers(self) -> bool:
        """Whether the turns have weights of their own, and do not share them as time steps do."""
        uses = Counter(each for turn in self.turns for each in turn.parameters)
        return len(uses) > 1 and max(uses.values()) == 1

    @cached_property
    def alike(self) -> bool:
        """Whether the turns ran the same ops at the same places, whatever the shapes and options.

        The first and the last may lack some: those on a constant `h0`, and those never used.
        """
        roles = [set(turn.roles) for turn in self.turns]
        full = max(roles, key=len, default=set())
        return all(each <= full for each in roles) and all(each == full for each in roles[1:-1])

    @cached_property
    def roles(self) -> dict[Hashable, Node]:
        """A turn's ops, by a key that is the same for the op that plays that part in every turn."""
        roles: dict[Hashable, Node] = {}
        counts: Counter[Hashable] = Counter()
        for node in self.ops:
            counts[origin := self.origins[node]] += 1
            roles[origin, counts[origin]] = node
        return roles

    @cached_property
    def carried(self) -> list[list[Node]]:
        """For each value that a turn hands to the next, such as `h`, its node in every turn."""
        handed: set[Hashable] = set()
        for turn, after in itertools.pairwise(self.turns):
            taken = set(after.inputs)
            handed.update(role for role, node in turn.roles.items() if node in taken)
        chains = defaultdict(list)
        for turn in self.turns:
            for role, node in turn.roles.items():
                if role in handed:
                    chains[role].append(node)
        return list(chains.values())


def find_folds(order: Sequence[Node], outputs: Iterable[Node] = (), ends: Nodes = ()) -> Fold:
    """The tree of folds of a graph in topological order. See the top of this file for an example.

    `outputs` count as results, as does any node that nothing uses. The ops that lead up to one
    of `ends`, as to the `f` of `f = sigmoid(W @ h + b)`, become a fold too: a line.
    """
    ops = [node for node in order if node.op is not None]
    nestings = dict(zip(ops, find_nesting(ops), strict=True))
    doubtful = set()
    whole = Fold("graph", "")
    folds = [whole]  # `folds[n]` takes the ops that are inside the first `n` levels
    for (node, levels), (kept, move) in zip(nestings.items(), find_moves(nestings), strict=False):
        path = (x.key for x in levels if x.kind in ("call", "instruction"))
        whole.origins[node] = node.op, *path
        del folds[kept + 1 :]
        if move == "in doubt":
            doubtful.add(next(x for x in folds[-1].outward() if x.kind == "loop"))
        if move == "new turn":
            folds[-1] = _add(folds[-1].parent, Fold("turn", "turn"))
        for level in levels[kept:]:
            folds.append(_enter(folds[-1], level))
        folds[-1].parts.append(node)
    _flatten(whole, len(ops), doubtful)
    for fold in [*whole.walk()] if ends else ():
        fold.parts = _with_lines(fold.parts, ends)

    last_use = {each: node.time for node in ops for each in node.inputs}
    for node in outputs:
        last_use.pop(node, None)
    whole.results = [node for node in order if node not in last_use]
    for parent, fold in ((x, y) for x in whole.walk() for y in x.parts if isinstance(y, Fold)):
        fold.parent = parent  # which may have changed
        end = fold.ops[-1].time
        fold.results = [node for node in fold.ops if last_use.get(node, end + 1) > end]
        for n, turn in enumerate(fold.turns, 1):  # a penalty on a weight, one number, is no layer
            turn.label = f"layer {n}" if fold.over_layers and fold.ops[-1].shape else f"turn {n}"
    return whole


def _add(parent: Fold | None, fold: Fold) -> Fold:
    assert parent is not None
    fold.parent, fold.origins = parent, parent.origins
    parent.parts.append(fold)
    return fold


def _enter(around: Fold, level: Level) -> Fold:
    """The fold that takes the ops inside a level."""
    if isinstance(scope := level.key, Scope):
        kind: Kind = "module" if scope.module else "function"
        return _add(around, Fold(kind, scope.label, scope=scope))
    if level.kind == "loop":
        return _add(_add(around, Fold("loop", level.label, code=level.code)), Fold("turn", "turn"))
    return _add(around, Fold("function", level.label, code=level.code)) if level.label else around


def _flatten(fold: Fold, count: int, doubtful: Container[Fold]) -> None:
    """Dissolve each loop that ran once or is in doubt, and a function with all `count` ops."""
    parts, fold.parts = fold.parts, []
    for part in parts:
        inside = [part]
        if isinstance(part, Fold):
            first_turn = part.turns[0].parts if part.turns else []
            _flatten(part, count, doubtful)
            if part.kind == "function" and not part.scope and len(part.ops) == count:
                inside = part.parts
            elif part.kind == "loop" and (len(part.parts) == 1 or part in doubtful):
                inside = [each for turn in part.turns for each in turn.parts]
                # This loop may have gone round unseen, so that an inner one has the turns of both:
                # if it holds nothing else, or if weights were updated in the middle of the inner.
                for inner in (x for x in part.walk() if x.turns and x is not part):
                    updated = any(x.time > inner.turns[0].ops[-1].time for x in inner.parameters)
                    if updated or inside == first_turn == [inner]:
                        inner.label = f"{part.label}, {inner.label.removeprefix('for ')}"
        fold.parts += inside


def _with_lines(parts: list[Fold | Node], ends: Nodes) -> list[Fold | Node]:
    """The parts, with a line for each run of ops and weightless functions up to one of `ends`."""
    found: list[Fold | Node] = []
    start = 0
    for part in parts:
        found.append(part)
        if isinstance(part, Fold) and (part.kind != "function" or part.parameters):
            start = len(found)
        elif (part.ops[-1] if isinstance(part, Fold) else part) in ends:
            if 1 < len(run := found[start:]) < len(parts):
                steps = {y.label: None for x in run if (y := x if isinstance(x, Fold) else x.op)}
                found[start:] = [Fold("line", shorten(", ".join(steps), 32, placeholder=" …"), run)]
            start = len(found)
    return found
