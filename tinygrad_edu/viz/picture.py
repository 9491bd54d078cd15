"""`draw`, and the picture that it returns."""

import functools
import numbers
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..core import BaseTensor
from ..paths import expand_home
from .cards import describe
from .dot import to_dot
from .folding import Choice, as_labels

SUFFIXES = (".svg", ".png", ".pdf", ".dot")
POINTS = 0.75  # to a pixel
PNG_DPI = 144
PNG_INCHES = 56  # a longer side is scaled down to this, or the bitmap could take gigabytes


def _render(source: str, format: str) -> bytes:
    """Lay out a graph that is written in DOT, and return it in one of Graphviz's formats."""
    scale = {"dpi": PNG_DPI, "size": PNG_INCHES} if format == "png" else {}
    try:
        import pygraphviz  # its wheel holds Graphviz, but only the common machines have one
    except ImportError:
        return _run_dot(source, f"-T{format}", *(f"-G{name}={scale[name]}" for name in scale))
    _load_fonts()
    graph = pygraphviz.AGraph(string=source)
    graph.graph_attr.update(scale)
    return bytes(graph.draw(format=format, prog="dot"))


def _run_dot(source: str, *options: str) -> bytes:
    dot = shutil.which("dot")
    if dot is None:
        raise FileNotFoundError(
            "Drawing needs Graphviz, and there is neither pygraphviz nor a `dot` program on PATH. "
            "Install Graphviz with `apt install graphviz`, `apk add graphviz font-dejavu`, "
            "`brew install graphviz` or `winget install graphviz`, and put `dot` on PATH. "
            'Without it, .save("graph.dot") and tg.explain still work.'
        )
    run = subprocess.run([dot, *options], input=source.encode(), capture_output=True)
    if run.returncode:
        raise OSError(f"{dot} could not draw the graph: {run.stderr.decode(errors='replace')}")
    return run.stdout


@functools.cache
def _load_fonts() -> None:
    """Draw a letter with stderr off: at first use, the wheel's Fontconfig may print warnings."""
    import pygraphviz

    if sys.platform == "linux":
        with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as stderr:
            os.dup2(nowhere.fileno(), 2)
            try:
                pygraphviz.AGraph(string="graph { a }").draw(format="svg", prog="dot")
            finally:
                os.dup2(stderr.fileno(), 2)


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawn graph. It shows itself in a notebook, and `source` is its DOT.

    >>> tg.draw(tg.Tensor(1.0))
    <Picture: see it in a notebook, or with .save("graph.svg")>
    """

    source: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture in the format that `path` ends in: .svg, .png, .pdf or .dot.

        >>> tg.draw(tg.Tensor(1.0)).save("graph.jpg")
        Traceback (most recent call last):
        ValueError: Cannot save 'graph.jpg': the name must end in one of .svg, .png, .pdf, .dot.
        """
        file = expand_home(path)
        suffix = file.suffix.lower()
        problem = f"Cannot save '{os.fspath(path)}'"
        if suffix not in SUFFIXES:
            raise ValueError(f"{problem}: the name must end in one of {', '.join(SUFFIXES)}.")
        if not file.parent.is_dir():
            raise FileNotFoundError(f"{problem}: there is no folder '{file.parent}'.")
        content = self.source.encode() if suffix == ".dot" else _render(self.source, suffix[1:])
        file.write_bytes(content)

    def _repr_svg_(self) -> str:
        return _render(self.source, "svg").decode()

    def __repr__(self) -> str:
        return '<Picture: see it in a notebook, or with .save("graph.svg")>'


def draw(
    loss: BaseTensor | Sequence[BaseTensor],
    depth: int | None = None,
    *,
    open: str | Iterable[str] = (),
    close: str | Iterable[str] = (),
    size: tuple[float, float] = (1920, 1080),
) -> Picture:
    """Draw the graph behind `loss`, with each node's name, op, shape, values and gradient.

    It works before or after `backward`, and leaves every `.grad` alone. A module, a function of
    yours or a loop may be folded into one card. By default they are opened while there is room.

    - `loss` is a tensor, or a list or tuple of them. The gradients are those of the first that is
      a single number and has a graph. If none is, there are no gradients.
    - `depth` is how many levels of modules and functions are opened. A function of yours that
      calls a module is not counted.
    - `open` and `close` are a name or several, as the picture shows them: "sigmoid", "Attention",
      "down1", "turn 3". Opening "for t" shows all its turns. To open just one card, give the name
      of its tensor.
    - `size` is the width and height to fit, in pixels. A long graph is cut into columns.

    >>> w = tg.Tensor(3.0, requires_grad=True, name="w")
    >>> picture = tg.draw(w * w)
    >>> "multiply" in picture.source, w.grad
    (True, None)
    """
    outputs = []
    if isinstance(loss, list | tuple) and not loss:
        raise ValueError("draw needs at least one Tensor, and this list is empty.")
    for output in loss if isinstance(loss, list | tuple) else [loss]:
        if not isinstance(output, BaseTensor):
            raise TypeError(
                f"draw needs a Tensor, not {type(output).__name__}. Pass the loss itself, "
                "without .item() or .numpy(), computed from at least one Tensor."
            )
        outputs.append(output.node)
    if depth is not None and not (isinstance(depth, numbers.Integral) and depth >= 0):
        raise ValueError(
            f"depth is a number of levels to open, 0 or more, not {depth!r}. "
            "Several tensors go in a list: draw([a, b])."
        )
    if np.shape(size) != (2,) or not all(isinstance(x, numbers.Real) and x >= 100 for x in size):
        raise ValueError(f"size is a width and a height of 100 pixels or more, not {size!r}.")
    diagram = describe(outputs, Choice(depth, as_labels(open), as_labels(close)))
    return Picture(to_dot(diagram, size[0] * POINTS, size[1] * POINTS))
