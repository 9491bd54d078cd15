"""The step-through page: one HTML file that walks through a forward and a backward pass.

`story.py` computes all that it shows, as JSON. The JavaScript, from `story.js` on, only shows it.
"""

from .document import notebook_html, page_html

__all__ = ["notebook_html", "page_html"]
