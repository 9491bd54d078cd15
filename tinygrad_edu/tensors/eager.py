"""The runner that is in charge unless another takes over. Like the engine's, it does all at once.

Besides, it notes where in the user's program each node was made, and puts errors in their names.
It also notes which constants came from an op with no slope: see cuts.py.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from ..core import Array, Node, Op, Runner, backpropagate, mode
from ..core.backward import Reader, Step
from ..kernels.dense import dense_shares
from ..kernels.indexing import JointShares
from ..naming.source import find_source
from ..ops.indexing import getitem
from ..ops.products import linear
from . import errors
from .cuts import WITHOUT_SLOPE, note_cut


class Eager(Runner):
    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        try:
            node = Runner.run(self, op, inputs, options)
        except (ValueError, IndexError) as error:
            raise errors.in_users_names(error, op, inputs) from error.__cause__
        if (scope := mode.scope) is not None:
            node.scope = scope
            for each in inputs:
                if each.owner is None:  # a number or an array, which has only now become a node
                    each.scope = scope
        if mode.grad_enabled or op.view:  # without a graph, it serves only to refuse `x[0][1] = 5`
            node.source = find_source(skip=4)  # find_source, run, record, and whoever called that
            if op in WITHOUT_SLOPE or not (inputs[0].requires_grad or inputs[-1].requires_grad):
                note_cut(node, op, inputs)
        return node

    def backpropagate(
        self, root: Node, seed: Array, read: Reader, within: Container[Node] | None = None
    ) -> Iterator[Step]:
        return backpropagate(
            root, seed, read, within, {getitem: JointShares(root), linear: dense_shares}
        )


EAGER = type(mode).runner = Eager()
