"""An ONNX graph while it is being built. It is made of `Node`s, as our own graphs are.

An `Operator` is a node that ONNX will compute, such as `Operator("Add", a, b)`. Any other node is a
constant. The operators are described at https://onnx.ai/onnx/operators.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core import Node, Shape, topological_order


class NoForm(ValueError):
    """ONNX cannot do this. The message says what, and the user's line is added later."""


class Operator(Node):
    """`op_type(*operands, **attributes)`, of its first operand's dtype unless one is given."""

    is_number = False

    def __init__(
        self, op_type: str, *operands: Any, dtype: DTypeLike | None = None, **attributes: Any
    ) -> None:
        super().__init__(0, inputs=[*map(as_node, operands)], options=attributes)
        self.op_type = op_type
        self.dtype = self.inputs[0].dtype if dtype is None else np.dtype(dtype)


class Graph:
    """The translation of one call of a model, whose values took `memory` bytes."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node], memory: int) -> None:
        self.inputs, self.outputs, self.memory = inputs, outputs, memory
        self.nodes = topological_order(*inputs, *outputs)


def as_node(x: Any) -> Node:
    """A node as it is, an array as a constant, and a list or tuple as a constant of integers."""
    if isinstance(x, Node):
        return x
    return Node(np.array(x, np.int64 if isinstance(x, list | tuple) else None))


def placeholder(shape: Shape, dtype: DTypeLike) -> Operator:
    """An input of the graph, or of the body of a loop."""
    node = Operator("input", dtype=dtype)
    node.shape = shape
    return node


def cast(x: Node, dtype: DTypeLike) -> Node:
    if x.is_number:
        return Node(np.array(x.value).astype(dtype))
    return x if x.dtype == dtype else Operator("Cast", x, dtype=dtype)


def reshape(x: Node, shape: Any) -> Node:
    return Operator("Reshape", x, shape, allowzero=1)  # otherwise a 0 would mean "as it was"


def promoted(out: Node, *operands: Node) -> list[Node]:
    """The operands in one dtype, as ONNX wants them. It is one that every runtime computes in."""
    dtype = np.result_type(out.dtype, *[x.value if x.is_number else x.dtype for x in operands])
    wide = np.promote_types(dtype, np.float32) if dtype.kind == "f" else np.dtype(np.int64)
    return [cast(x, wide) for x in operands]
