"""The step-through page. `story` says what it shows, and the JavaScript beside it shows that."""

from .document import notebook_html, page_html

__all__ = ["notebook_html", "page_html"]
