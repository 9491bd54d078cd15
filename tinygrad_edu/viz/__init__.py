"""Seeing a graph. Two pipelines start from the modules, functions and loops in `inspection/folds`.

- `draw`, in `picture`: `folding` chooses what is open, `cards` says what is shown, `columns` fits
  it to a size, and `dot` says how it looks.
- `explain`, in `explanation`: `steps` records what each gradient rule computes, `terms` simplifies
  that, and `spelling` and `lines` write it as NumPy. `formulas` does so for each op alone, and is
  the one to read first. `listing` joins all ops, with `turns`, `variables` and `loops` for loops.
"""

from . import plots
from .explanation import Explanation, explain
from .network import draw_network
from .picture import Picture, draw

__all__ = ["Explanation", "Picture", "draw", "explain", "draw_network", "plots"]
