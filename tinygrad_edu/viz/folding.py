"""Which modules, functions and loops are open, given the `depth`, `open` and `close` of a call."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..core import BaseTensor, Node
from ..inspection import Fold, find_boxes, is_repetition, open_at_first, opening


class Choice(NamedTuple):
    """What the user asked to see. `draw` says what each means."""

    depth: int | None = None
    open: Sequence[str] = ()
    close: Sequence[str] = ()


class Folding(NamedTuple):
    """For `explain`. A closed loop is written as a loop, and another closed fold as one line."""

    whole: Fold
    closed: set[Fold]
    opened: set[Fold]  # by the user, who wants to see each op


def as_labels(labels: str | Iterable[str]) -> tuple[str, ...]:
    """`open` and `close` take one name or several, also as shown: "for t × 9", "fc: Linear"."""
    is_several = isinstance(labels, Iterable) and not isinstance(labels, str | BaseTensor)
    names = [*labels] if is_several else [labels]
    if not all(isinstance(name, str) for name in names):
        raise TypeError('open and close take a name as a string, like "for t", or a list of them.')
    return tuple(re.split(" × |: ", str(name))[0] for name in names)


def choose_open(whole: Fold, choice: Choice, names: Mapping[Node, str]) -> set[Fold]:
    """The folds that `draw` opens. To open one by name is to open all around it too.

    >>> y = tg.nansum(tg.Tensor(1.0, requires_grad=True))
    >>> whole = tg.inspection.find_folds(tg.core.topological_order(y.node))
    >>> choose_open(whole, Choice(), {}), choose_open(whole, Choice(depth=1), {})
    (set(), {<function nansum>})
    """

    def is_shown(fold: Fold) -> bool:
        """Whether a fold is outside all long loops, or in the turn of each that stands for all."""
        turns = ((x, x.parent) for x in fold.outward() if x.parent and is_repetition(x.parent))
        return all(turn is loop.example or turn.label in choice.open for turn, loop in turns)

    def called(name: str) -> list[Fold]:
        """The folds with this label, or else the one on the card of the tensor with this name."""
        boxes = find_boxes(whole, opened)
        on_card = [box.folds[-1] for box in boxes if box.folds and names.get(box.node) == name]
        return _labelled(whole, name, "module, function, loop or folded card", on_card)

    for fold in whole.walk():
        fold.is_unrolled = fold.kind == "loop" and fold.label in choice.open
    depth = choice.depth
    opened = open_at_first(whole) if depth is None else {*filter(is_shown, _within(whole, depth))}
    for name in choice.open:
        named = called(name)
        for fold in list(filter(is_shown, named)) or named[:1]:
            lines = (x for x in opening(fold)[-1].parts if isinstance(x, Fold) and x.kind == "line")
            opened.update(opening(fold), fold.outward(), lines)
    return opened.difference([whole], *map(called, choice.close))


def _within(whole: Fold, depth: int) -> set[Fold]:
    """A function of the user's is a level too, but hides none of ours that is within the depth."""
    opened = set()
    for fold in whole.walk():
        levels = [x for x in fold.outward() if x.kind in ("module", "function")]
        ours = sum(bool(x.scope) for x in levels)
        if len(levels) <= depth or (fold.scope and ours <= depth):
            opened.update(fold.outward())
        elif fold.kind == "module" and ours == depth + 1:
            opened.update(fold.outward()[1:])
    return opened


def choose_closed(whole: Fold, open: Sequence[str], close: Sequence[str]) -> Folding:
    """The folds that `explain` closes: those asked for, and long loops that are not opened."""
    opened, closed = (
        {fold for label in labels for fold in _labelled(whole, label, "module, function or loop")}
        for labels in (open, close)
    )
    # An inner loop runs many times, perhaps for more turns or fewer. Its runs go together.
    runs = {x: (x.label, id(x.code)) for x in whole.walk() if x.turns}
    long = {runs[x] for x in runs if is_repetition(x) and _has_short_body(x)}
    return Folding(whole, closed | ({x for x in runs if runs[x] in long} - opened), opened)


def _has_short_body(loop: Fold) -> bool:
    """Whether the turns have enough in common that one body for them all is short."""
    return len(loop.ops) > 2 * len({role for turn in loop.turns for role in turn.roles})


def _names(fold: Fold) -> list[str]:
    """Its label, and for a module its attribute and its whole path: "convs", "down1.convs"."""
    path = (x.attribute for x in fold.outward()[::-1] if x.attribute)
    return [fold.label, fold.attribute, ".".join(path)] if fold.attribute else [fold.label]


def _labelled(whole: Fold, label: str, kinds: str, or_else: Iterable[Fold] = ()) -> list[Fold]:
    _, *folds = whole.walk()
    if found := [fold for fold in folds if label in _names(fold)] or [*or_else]:
        return found
    names = [repr(x.label) for x in folds if x.kind not in ("turn", "line")]
    names += [repr(x.attribute) for x in folds if x.attribute[:1].isidentifier()]
    names += [f"{x.turns[0].label!r} to {x.turns[-1].label!r}" for x in folds if x.turns]
    known = ", ".join(dict.fromkeys(names)) or "none at all"
    raise ValueError(f"This graph has no {kinds} called {label!r}. It has {known}.")
