"""A copy of a graph in float64, in which each activation is one op, however it was written.

`1 / (1 + np.exp(-Z))` is four ops and `Z * (Z > 0)` hides its kink, but the learner's backward
pass takes each in one step. It also leaves out the `Z.max()` that keeps a softmax from overflowing.
"""

from collections.abc import Container

import numpy as np

from ...core import Array, Node, backpropagate, topological_order
from ...inspection import find_users, largest, written_out
from ...ops import subtract
from ...ops.indexing import getitem
from ...ops.reductions import max_op
from ...ops.shape import reshape_op


def widen(value: Array) -> Array:
    """An array of floats in float64, and anything else as it is."""
    is_float = isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"
    return np.asarray(value, np.float64) if is_float else value


def tidy(root: Node, keep: Container[Node]) -> dict[Node, Node]:
    """Map each node to its copy. No node in `keep` disappears inside an activation."""
    users = find_users(topological_order(root))
    copies: dict[Node, Node] = {}
    shifts = _idle_shifts([*users])
    for node in users:
        op, inputs, options = node.op, node.inputs, node.options
        if found := written_out(node, users, keep):
            op, inputs, options = found.op, [found.scores], found.options
        inputs = [copies[operand] for operand in inputs]
        if node in shifts:
            inputs[1] = Node(inputs[1].value)
        copies[node] = Node(widen(node.value), node.requires_grad, op, inputs, options)
        copies[node].source = node.source
    return copies


def _idle_shifts(order: list[Node]) -> set[Node]:
    """Each `Z - Z.max()` whose maximum gets no gradient, because the cost takes it off again."""
    shifts = {n for n in order if n.op is subtract and _is_maximum(n.inputs[1])}
    idle, root = set(), order[-1]
    for node, gradient, shares in backpropagate(root, np.ones(root.shape)) if shifts else ():
        if node in shifts and 1 in shares:
            rounding = 32 * np.finfo(node.dtype).eps * np.sum(abs(gradient))
            if largest(shares[1]) < rounding:
                idle.add(node)
    return idle


def _is_maximum(node: Node) -> bool:
    return (node.inputs[0] if node.op in (getitem, reshape_op) else node).op is max_op
