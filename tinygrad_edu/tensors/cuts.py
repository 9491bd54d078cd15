"""Notes on the constants that an op with no slope, such as `round`, made from a parameter's work.

The graph has no link to such an op, so `diagnose` could not otherwise see it. A note is small,
keeps nothing alive, and goes with its constant. `detach` cuts on purpose, and leaves no note.
"""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core import Node, Op
from ..naming.source import Source
from ..ops import matmul
from ..ops.images import CONVOLUTIONS
from ..ops.logic import CONSTANT_OPS, detach, round_op
from ..ops.products import linear
from ..ops.reductions import argmax_op, argmin_op
from ..ops.shape import astype_op

WITHOUT_SLOPE = {*CONSTANT_OPS.values(), round_op, argmax_op, argmin_op, astype_op}
FARTHEST = 24  # steps back, so that a long chain costs no more


class Cut(NamedTuple):
    """An op with no slope, and the nearest layer or parameter before it."""

    op: Op
    source: Source
    before: weakref.ref[Node]
    after_layer: bool
    parameters: list[weakref.ref[Any]]  # the tensors, as their nodes change at each update


CUTS: weakref.WeakKeyDictionary[Node, Cut] = weakref.WeakKeyDictionary()


def note_cut(node: Node, op: Op, inputs: Sequence[Node]) -> None:
    """Note the cut that made `node`, be it this op or one before an operand."""
    for operand in inputs:
        if operand.requires_grad:
            break
    else:
        for operand in inputs if op is not detach and CUTS else ():
            if operand in CUTS:
                CUTS[node] = CUTS[operand]
        return
    if op in WITHOUT_SLOPE and not (op is astype_op and node.dtype.kind == "f"):
        before = _layer_before(operand)
        leaves = (_behind_views(each) for each in before.inputs or [before] if each.requires_grad)
        parameters = [each.owner for each in leaves if each.op is None and each.owner]
        CUTS[node] = Cut(op, node.source, weakref.ref(before), before.op is not None, parameters)


def _layer_before(node: Node) -> Node:
    for _ in range(FARTHEST):
        if node.op in (None, matmul, linear, *CONVOLUTIONS):
            break
        learners = (each for each in node.inputs if each.requires_grad)
        node = max(learners, key=lambda each: (_behind_views(each).op is not None, each.time))
    return node


def _behind_views(node: Node) -> Node:
    return node.inputs[0] if node.op and node.op.view else node
