"""Which folds a picture opens, from the `depth`, `open` and `close` that were given to `draw`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..core import Node
from ..inspection import Fold, find_boxes, is_repetition, open_at_first, opening


@dataclass(frozen=True)
class Choice:
    """What the user asked to see. `draw` says what each means."""

    depth: int | None = None
    open: Sequence[str] = ()
    close: Sequence[str] = ()


def choose_open(whole: Fold, choice: Choice, names: Mapping[Node, str]) -> set[Fold]:
    """The folds to open. To open one by name is to open all around it too.

    >>> y = tg.nansum(tg.Tensor(1.0, requires_grad=True))
    >>> whole = tg.inspection.find_folds(tg.core.topological_order(y.node))
    >>> choose_open(whole, Choice(), {}), choose_open(whole, Choice(depth=1), {})
    (set(), {<function nansum>})
    """
    folds = list(whole.walk())[1:]

    def is_shown(fold: Fold) -> bool:
        """Whether a fold is outside all long loops, or in the turn of each that stands for all."""
        turns = ((x, x.parent) for x in fold.outward() if x.parent and is_repetition(x.parent))
        return all(turn is loop.example or turn.label in choice.open for turn, loop in turns)

    def called(name: str) -> list[Fold]:
        """The folds with this label, or else the one on the card of the tensor with this name."""
        found = [fold for fold in folds if fold.label == name]
        cards = [] if found else find_boxes(whole, opened)
        found += [box.folds[-1] for box in cards if box.folds and names.get(box.node) == name]
        if not found:
            labels = dict.fromkeys(repr(fold.label) for fold in folds if fold.kind != "turn")
            raise ValueError(
                f"This graph has no module, function, loop or folded card called {name!r}. "
                f"It has {', '.join(labels) or 'none at all'}."
            )
        return found

    if choice.depth is None:
        opened = open_at_first(whole)
    else:
        within = (x for x in folds if sum(bool(y.scope) for y in x.outward()) <= choice.depth)
        opened = set(filter(is_shown, within))
    for name in choice.open:
        named = called(name)
        for fold in list(filter(is_shown, named)) or named[:1]:
            opened.update(opening(fold), fold.outward())
    return opened.difference(*map(called, choice.close))
