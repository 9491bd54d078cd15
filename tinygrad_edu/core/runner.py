"""The seam between what an op means and how it is run.

Every op, backward pass and update goes through `mode.runner`. The one here does the work at once.
The usual one, in tensors/eager.py, only adds to it the user's names and lines for errors.
Another can take its place for a while, as that of `tg.jit` does, which puts the work off. Runners
nest: each hands what it does not do itself to the one that it replaced.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .arrays import Array
from .backward import Reader, Step, backpropagate
from .graph import Node
from .op import Op


class Runner:
    """Does everything at once, in NumPy."""

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        """A new node for an op's result. The op itself then links it into the graph."""
        values = []
        for node in inputs:
            values.append(node.value)
        return Node(np.asarray(op.compute(values, options)))

    def backpropagate(
        self, root: Node, seed: Array, read: Reader, within: Container[Node] | None = None
    ) -> Iterator[Step]:
        """Go backward from `root`."""
        return backpropagate(root, seed, read, within)

    def update(self, optimizer: Any) -> bool:
        """Take an optimiser's step, or return False to leave that to the optimiser."""
        return False

    def branch(self, node: Node) -> bool:
        """Decide `if tensor:`."""
        return bool(node.value)
