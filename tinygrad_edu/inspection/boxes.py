"""The graph that a reader sees, in which each closed module, function or loop is a single box.

Those parts are the folds of `folds.py`. Each node outside all closed folds has a box of its own.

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

import numpy as np

from ..core import Node
from ..package import is_in_package
from .folds import Fold

READABLE = 26  # folds are opened while that makes no more boxes than this, leaves aside
MOST_TURNS, MOST_LAYERS = 3, 20  # a loop with more than this is shown by one of its turns
SMALL = 12  # a function with more ops than this is more than one step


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
    def is_other_turns(self) -> bool:
        """Whether it holds turns of a long loop that is open at another turn."""
        return is_repetition(self.around)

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
    in_sight = {x for box in steps if not box.is_other_turns for x in box.inputs if x.op is None}
    for box in steps:
        if box.is_other_turns:  # a weight's arrow into the open turn stands for all its arrows
            box.inputs = [node for node in box.inputs if node not in in_sight]
    uses = Counter([*whole.results, *(each for box in steps for each in set(box.inputs))])
    for box in steps:
        if box.folds:
            _hide_leaves(box, uses)
    homes: dict[Node, Fold] = {}  # a leaf stands in the innermost fold that has all its users
    for box in steps:
        for leaf in (each for each in box.inputs if each.op is None):
            around = homes.get(leaf, box.around).outward()
            homes[leaf] = next(fold for fold in box.around.outward() if fold in around)
    boxes: list[Box] = []
    for box in steps:
        for leaf in box.inputs:
            if home := homes.pop(leaf, None):
                # `model(array)` makes the array's node inside the model, but it came from outside.
                is_input = not (boxes or leaf.requires_grad or leaf.is_number)
                boxes.append(Box([leaf], whole if is_input else home))
        boxes.append(box)
    shown = {box.node for box in boxes}
    return boxes + [Box([x], whole) for x in whole.results if not x.op and x not in shown]


def is_repetition(loop: Fold) -> bool:
    """Whether a loop is best shown by one of its turns. If not, each turn is shown."""
    if loop.over_layers:
        return len(loop.turns) > MOST_LAYERS and loop.alike and not loop.is_unrolled
    return len(loop.turns) > MOST_TURNS and not loop.is_unrolled


def _steps(fold: Fold, opened: Container[Fold]) -> Iterator[Box]:
    """The boxes inside an open fold, without the leaves."""
    is_long = is_repetition(fold)

    def is_closed(part: Fold | Node) -> bool:
        if isinstance(part, Node) or part in opened:
            return False
        # In a short loop, a turn with only one part is shown as that part.
        return is_long or part.kind != "turn" or len(part.parts) > 1

    for closed, run in itertools.groupby(fold.parts, is_closed):
        if closed and is_long:  # the turns before the open one share a box, as do those after it
            yield _closed([part for part in run if isinstance(part, Fold)], fold)
            continue
        for part in run:
            if isinstance(part, Node):
                yield Box([part], fold, inputs=list(part.inputs))
            else:
                yield from [_closed([part], fold)] if closed else _steps(part, opened)


def _closed(folds: list[Fold], around: Fold) -> Box:
    """One box for a fold, or for turns in a row. What those only hand one another is hidden."""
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
    is_unrolled = any(fold.is_unrolled for fold in box.around.outward())  # each turn lists them
    private = [x for x in box.inputs if not x.op and (uses[x] == 1 or is_unrolled)]
    if module is not None:
        own = set(map(id, module.parameters()))
        box.parameters = [x for x in box.inputs if not x.op and x.owner and id(x.owner()) in own]
    elif any(x.op or not x.requires_grad for x in box.inputs):  # not the `x` of `sigmoid(x)`
        box.parameters = [node for node in private if node.requires_grad]
    constants = [node for node in private if not node.requires_grad]
    shown = set(box.inputs).difference(box.parameters, constants)
    # Data should stay in sight. A Tensor made outside is data. An array becomes a node only when an
    # op meets it, so we show the first: but not a module's mask, nor the rows of `p[range(N), y]`.
    data = [node for node in constants if node.source and node.scope is box.around.scope][:2]
    arrays = [x for x in constants if x.shape and not np.array_equal(x.value, range(len(x.value)))]
    if not data and not (shown and scope):
        data = arrays[:1] if arrays or shown else constants[:1]
    box.inputs = [x for x in box.inputs if x in shown or (x in data and not box.is_other_turns)]


def open_at_first(whole: Fold, most: int = READABLE) -> set[Fold]:
    """The folds to open for about `most` boxes, leaves aside.

    The largest go first, and those of one name go together. A long loop opens to show one turn.
    What people think of as one step stays closed, such as `nn.Linear` or their own `sigmoid`.
    """
    opened: set[Fold] = set()
    refused: set[Fold] = set()
    steps = list(_steps(whole, opened))
    calls = Counter(fold.label for fold in whole.walk())
    while True:
        groups = defaultdict(list)
        for fold in (box.folds[0] for box in steps if len(box.folds) == 1):
            if fold not in refused and not _is_one_step(fold, calls[fold.label]):
                groups[fold.parent if fold.kind == "turn" else fold.label].append(fold)
        if not groups:
            return opened
        folds = max(groups.values(), key=lambda group: max(len(fold.ops) for fold in group))
        wider = opened.union(*map(opening, folds))
        more = list(_steps(whole, wider))
        # Three boxes would say too little, so we open those even if there is no room.
        if len(more) <= most or (len(steps) <= 3 and not is_repetition(folds[0])):
            opened, steps = wider, more
        else:
            refused.update(folds)


def opening(fold: Fold) -> list[Fold]:
    """What to open to see more than one box: a fold, one turn of a long loop, an only call."""
    if is_repetition(fold):
        return [fold, fold.example]
    part, *others = fold.parts
    if others or isinstance(part, Node):
        return [fold]
    is_wrapped = fold.kind == "turn" or (part.kind == "module" and not _is_one_step(part, 1))
    return [fold, *opening(part)] if is_wrapped else [fold]


def _is_one_step(fold: Fold, calls: int) -> bool:
    """Whether a fold stays closed though there is room. There are `calls` folds of its name."""
    if fold.kind in ("turn", "line"):
        return fold.kind == "line" or (fold.parent is not None and is_repetition(fold.parent))
    if fold.kind == "loop":
        is_penalty = fold.over_layers and not fold.ops[-1].shape
        return (is_penalty or not fold.parameters) and len(fold.example.ops) <= SMALL
    if fold.scope is None:  # the user's function: an activation, a cost, or one layer of several
        is_layer = calls >= 3 and not any(map(is_repetition, fold.outward()))
        operands = [node for node in fold.inputs if not node.is_number]
        return len(fold.ops) <= SMALL and (is_layer or not fold.parameters or len(operands) == 1)
    module = fold.scope.module() if fold.scope.module else None
    is_ours = module is None or is_in_package(type(module))  # of one that is freed, we cannot tell
    holds_layers = any(each.kind == "module" and each is not fold for each in fold.walk())
    return fold.kind == "function" or (is_ours and not holds_layers)
