"""Packing the page's data (see `story.py`), its style sheet and its scripts into one HTML file."""

import html
import json
from importlib.resources import files
from string import Template

from ...core import Node
from ..colours import ALARM, SIGNED
from .story import TooLargeError, tell

SCRIPTS = ["elements", "story", "boxes", "steps", "layout", "camera", "grids", "charts"]
SCRIPTS += ["graph", "panel", "fold_panel", "address", "player", "controls"]


def page_html(root: Node, names: dict[Node, str] | None = None) -> str:
    """A whole document that steps forward and backward through the graph behind `root`.

    Give `names` if `find_names` was called earlier, while the user's variables still existed.

    >>> x = tg.Tensor(3.0, requires_grad=True)
    >>> page_html((x * x).node).startswith("<!doctype html>")
    True
    """
    # With no "<" in it, no name or line of source can end the script element that holds it.
    story = json.dumps(tell(root, names), separators=(",", ":")).replace("<", r"\u003c")
    hues = {"negative": SIGNED[0], "positive": SIGNED[-1], "nan": ALARM}
    script = "\n".join([f"const HUES = {json.dumps(hues)};", *(_read(f"{x}.js") for x in SCRIPTS)])
    return Template(_read("page.html")).substitute(
        style=_read("page.css"), story=story, script=script
    )


def notebook_html(root: Node, names: dict[Node, str] | None = None) -> str:
    """The page in a frame, so that its keys and styles and the notebook's leave each other alone.

    >>> x = tg.Tensor(3.0, requires_grad=True)
    >>> notebook_html((x * x).node).startswith("<iframe")
    True
    """
    try:
        page = page_html(root, names)
    except TooLargeError as error:  # the formulas beside it are still worth showing
        return f"<p>{error}</p>"
    return (
        '<iframe title="Backpropagation, step by step" sandbox="allow-scripts" '
        'style="width:100%;height:600px;box-sizing:border-box;border:1px solid #8885;'
        f'border-radius:10px" srcdoc="{html.escape(page)}"></iframe>'
    )


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
