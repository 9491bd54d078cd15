"""`explain`: the backward pass of a graph, to read, to run, and to step through."""

import functools
import html
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..core import Node, topological_order
from ..inspection import find_folds
from ..naming import find_names
from ..paths import expand_home
from ..tensors import Tensor, seed_for
from .folding import as_labels, choose_closed
from .lines import Line
from .listing import Listing, write_listing
from .page import notebook_html, page_html

COLUMN = 60  # the shapes line up after the lines that are no longer than this


def explain(
    loss: Tensor, *, open: str | Iterable[str] = (), close: str | Iterable[str] = ()
) -> "Explanation":
    """Write out the backward pass from `loss` as formulas, by running its ops' gradient rules.

    - `loss` is a tensor that is a single number.
    - `open` and `close` are a name or several, as `draw` takes them: "for t", "sigmoid", "Linear".
      A long loop is closed unless opened, and is written as a loop. A closed function or module is
      one line of the text. An open turn, such as "turn 7", is written out between the others.

    >>> W = tg.Tensor(np.ones((1, 2)), requires_grad=True, name="W")
    >>> X = tg.Tensor(np.ones((2, 5)), name="X")
    >>> Z = (W @ X).named("Z")
    >>> print(tg.explain((Z**2).sum()))
    dZ = 2 * Z     # (1, 5)
    dW = dZ @ X.T  # (1, 2)
    """
    if not isinstance(loss, Tensor):
        raise TypeError(f"explain takes a Tensor, such as the loss, not {type(loss).__name__}.")
    if loss.size != 1:
        raise ValueError(
            f"explain starts from a single number, but this tensor has shape {loss.shape}. "
            "Reduce it with .sum() or .mean()."
        )
    seed_for(loss)  # which refuses a tensor that has no graph
    return Explanation(loss.node, as_labels(open), as_labels(close))


class Explanation:
    """A backward pass. `str()` is for reading, `.code` runs, and `.save` writes a file."""

    def __init__(self, root: Node, open: Sequence[str] = (), close: Sequence[str] = ()) -> None:
        self._root, self._names = root, find_names(root)
        self._folding = choose_closed(find_folds(topological_order(root)), open, close)

    @functools.cached_property
    def _text(self) -> str:
        return _as_text(write_listing(self._root, self._names, False, self._folding))

    @functools.cached_property
    def _exact(self) -> Listing:
        return write_listing(self._root, self._names, True, self._folding)

    @property
    def code(self) -> str:
        """Python that defines each named tensor's gradient, given `np`, `tg` and `values`."""
        header = ["# The backward pass. Run it with np, tg, and the names in Explanation.values."]
        forward = [f"# {row}" for row in _table(self._exact.forward)]
        return "\n".join([*header, *forward, *_table(self._exact.backward), ""])

    @property
    def values(self) -> dict[str, Any]:
        """What `code` refers to: the forward arrays, and the ops that `tg` does not export."""
        return dict(self._exact.values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to `path` the step-through page (.html), the code (.py) or the formulas (.txt)."""
        contents = {
            ".html": lambda: page_html(self._root, self._names),
            ".py": lambda: self.code,
            ".txt": lambda: f"{self}\n",
        }
        file = expand_home(path)
        if file.suffix.lower() not in contents:
            raise ValueError(f"Cannot save {file.name!r}: end its name in .html, .py or .txt.")
        file.write_text(contents[file.suffix.lower()](), encoding="utf-8")

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        style = "max-height: 30em; overflow: auto; white-space: pre"
        page = notebook_html(self._root, self._names)
        return f'<pre style="{style}">{html.escape(self._text)}</pre>{page}'


def _as_text(listing: Listing) -> str:
    parts = [_table(listing.backward)]
    if any(re.search(r"1/m|multiplies out to \(", line.remark) for line in listing.backward):
        parts.append(["We divide by m at the loss. Course notes often do it later, in dW and db."])
    if listing.forward:
        parts.append(["where, in the forward pass,", *_table(listing.forward)])
    if listing.glossary:
        parts.append([f"{call}: {meaning}" for call, meaning in listing.glossary.items()])
    return "\n\n".join(map("\n".join, parts))


def _table(lines: list[Line]) -> list[str]:
    """Each line, with its shape and any remark beside it."""
    width = max([len(line.text) for line in lines if len(line.text) <= COLUMN], default=0)
    notes = [[str(line.shape)] * (line.shape is not None) + [line.remark] for line in lines]
    return [
        f"{line.text:{width}}  # {'  '.join(note)}".rstrip() if any(note) else line.text
        for line, note in zip(lines, notes, strict=True)
    ]
