"""The graph that a reader sees: a box for each closed fold, and for each node outside them all.

>>> model = tg.nn.Sequential(tg.nn.Linear(2, 3), tg.nn.ReLU())
>>> order = tg.core.topological_order(model(np.ones((5, 2))).node)
>>> whole = tg.inspection.find_folds(order)
>>> [box.label for box in find_boxes(whole, set())]
['', 'Sequential']
>>> [(box.label, len(box.parameters)) for box in find_boxes(whole, open_at_first(whole))]
[('', 0), ('Linear', 2), ('ReLU', 0)]
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from ..core import Node
from .folds import Fold

READABLE = 26  # folds are opened while they make no more boxes than this
MOST_LAYERS = 12  # a loop over more layers than this is shown as a loop over time is


@dataclass(eq=False)
class Box:
    """A leaf, an op, a closed fold, or closed turns of one loop that follow one another."""

    results: list[Node]  # the leaf or the op, or what comes out of the folds
    around: Fold  # the open fold that it is in
    folds: list[Fold] = field(default_factory=list)
    inputs: list[Node] = field(default_factory=list)  # each is a result of an earlier box
    parameters: list[Node] = field(default_factory=list)  # those that have no box of their own

    @property
    def node(self) -> Node:
        """The last of its results."""
        return self.results[-1]

    @property
    def label(self) -> str:
        """ "Linear", "for t", "turns 2 to 99", or nothing for a leaf or an op."""
        if len(self.folds) > 1:
            first, last = (self.folds[at].label.split() for at in (0, -1))
            return f"{first[0]}s {first[1]} to {last[1]}"
        return self.folds[0].label if self.folds else ""


def find_boxes(whole: Fold, opened: Container[Fold]) -> list[Box]:
    """The boxes, each after its inputs. A fold is open if it and all around it are `opened`.

    A closed fold hides its numbers, and most leaves that only it uses: see `_hide_leaves`.
    """
    steps = list(_steps(whole, opened))
    uses = Counter([*whole.results, *(each for box in steps for each in set(box.inputs))])
    for box in steps:
        if box.folds:
            _hide_leaves(box, uses)
    places: dict[Node, Fold] = {}  # a leaf stands in the innermost fold that has all its users
    for box in steps:
        for leaf in (each for each in box.inputs if each.op is None):
            around = _outward(places.get(leaf, box.around))
            places[leaf] = next(fold for fold in _outward(box.around) if fold in around)
    boxes: list[Box] = []
    for box in steps:
        for leaf in box.inputs:
            if place := places.pop(leaf, None):
                is_input = box is steps[0] and not (leaf.requires_grad or leaf.is_number)
                boxes.append(Box([leaf], whole if is_input else place))
        boxes.append(box)
    shown = {box.node for box in boxes}
    return boxes + [Box([x], whole) for x in whole.results if not x.op and x not in shown]


def _outward(fold: Fold | None) -> list[Fold]:
    return [fold, *_outward(fold.parent)] if fold else []


def is_repetition(loop: Fold) -> bool:
    """Whether a loop is best shown by one of its turns. If not, each is shown, as a layer."""
    return bool(loop.turns) and (not loop.over_layers or len(loop.turns) > MOST_LAYERS)


def _steps(fold: Fold, opened: Container[Fold]) -> Iterator[Box]:
    """The boxes inside an open fold, without the leaves."""
    joins = is_repetition(fold)

    def is_closed(part: Fold | Node) -> bool:
        is_wrapper = (
            bool(fold.turns) and not joins and isinstance(part, Fold) and len(part.parts) < 2
        )
        return isinstance(part, Fold) and part not in opened and not is_wrapper

    for closed, run in itertools.groupby(fold.parts, is_closed):
        parts = list(run)
        if closed:
            folds = [part for part in parts if isinstance(part, Fold)]
            yield from (_closed(x, fold) for x in ([folds] if joins else [[y] for y in folds]))
            continue
        for part in parts:
            if isinstance(part, Fold):
                yield from _steps(part, opened)
            else:
                yield Box([part], fold, inputs=list(part.inputs))


def _closed(folds: list[Fold], around: Fold) -> Box:
    results = [node for fold in folds for node in fold.results]
    inputs = dict.fromkeys(node for fold in folds for node in fold.inputs)
    made = set(results)
    if len(folds) > 1:
        later = around.turns[around.turns.index(folds[-1]) + 1 :]
        wanted = {*around.results, *(node for turn in later for node in turn.inputs)}
        results = [node for node in results if node in wanted]
    return Box(results, around, folds, [x for x in inputs if x not in made and not x.is_number])


def _hide_leaves(box: Box, uses: Counter[Node]) -> None:
    """Take in a module's own parameters, or the parameters and constants that no other box uses."""
    scope = box.folds[0].scope
    module = scope.module() if scope and scope.module else None
    private = [node for node in box.inputs if node.op is None and uses[node] == 1]
    if module is not None:
        own = set(map(id, module.parameters()))
        box.parameters = [x for x in box.inputs if not x.op and x.owner and id(x.owner()) in own]
    elif any(x.op or not x.requires_grad for x in box.inputs):  # not the `x` of `sigmoid(x)`
        box.parameters = [node for node in private if node.requires_grad]
    constants = [node for node in private if not node.requires_grad]
    others = set(box.inputs).difference(box.parameters, constants)
    # An array becomes a node only when an op meets it, so we cannot tell data from a mask.
    given = [node for node in constants if node.source and node.scope is box.around.scope]
    shown = given[:2] or constants[: not (others and scope) and len(box.folds) == 1]
    others.update(shown)
    box.inputs = [node for node in box.inputs if node in others]


def open_at_first(whole: Fold, most: int = READABLE) -> set[Fold]:
    """The folds to open so that there are about `most` boxes at most. The largest go first.

    Folds of one name open together. A loop over time opens to show one turn, and what people think
    of as one step stays closed: one of our layers, or a function like `sigmoid` with no weights.
    """
    opened: set[Fold] = set()
    refused: set[Fold] = set()
    boxes = find_boxes(whole, opened)
    while True:
        groups = defaultdict(list)
        for fold in (box.folds[0] for box in boxes if len(box.folds) == 1):
            if fold not in refused and not _is_one_step(fold):
                groups[fold.parent if fold.kind == "turn" else fold.label].append(fold)
        if not groups:
            return opened
        folds = max(groups.values(), key=lambda group: max(len(fold.ops) for fold in group))
        wider = opened.union(*map(opening, folds))
        more = find_boxes(whole, wider)
        shows_little = sum(box.node.op is not None for box in boxes) <= 3
        if len(more) <= most or (shows_little and not is_repetition(folds[0])):
            opened, boxes = wider, more
        else:
            refused.update(folds)


def opening(fold: Fold) -> list[Fold]:
    """What to open to look inside a fold: itself and, in a loop over time, its first full turn."""
    if is_repetition(fold):
        return [fold, max(fold.turns, key=lambda turn: len(turn.ops))]
    return [fold]


def _is_one_step(fold: Fold) -> bool:
    if fold.kind == "turn":
        return fold.parent is not None and is_repetition(fold.parent)
    if fold.kind == "loop":
        return not fold.parameters
    if fold.scope is None:
        return not fold.parameters
    module = fold.scope.module() if fold.scope.module else None
    is_ours = type(module).__module__.startswith(__name__.partition(".")[0] + ".nn.")
    return fold.kind == "function" or (
        is_ours and not any(x.kind == "module" for x in _inner(fold))
    )


def _inner(fold: Fold) -> Iterator[Fold]:
    return itertools.islice(fold.walk(), 1, None)
