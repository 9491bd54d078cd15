"""Which nodes are a layer: a product of data and a weight, perhaps with a bias added."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core import Node
from ..ops import add, matmul
from ..ops.images import CONVOLUTIONS, biased_conv2d, conv2d_op
from ..ops.products import linear
from ..ops.shape import astype_op, copy, reshape_op, transpose_op


@dataclass(eq=False)
class Layer:
    """One use of a weight. A recurrent network has a layer for each step, all with one weight."""

    product: Node
    input: Node
    operand: Node  # the weight as the product takes it, such as `W.T`
    weight_axis: int  # the axis of that operand which has an entry for each unit
    axis: int  # the same for the product
    output: Node  # the product plus its bias
    bias: Node | None

    @property
    def weight(self) -> Node:
        return original(self.operand)

    @property
    def width(self) -> int:
        return self.product.shape[self.axis]


def original(node: Node) -> Node:
    """The `W` of `W.T`. We look back only a few ops, so that a long chain costs no more."""
    for _ in range(4):
        if node.op in (transpose_op, reshape_op, astype_op, copy):
            node = node.inputs[0]
    return node


def is_parameter(node: Node) -> bool:
    """Whether this is a leaf that needs a gradient, or such a leaf in another shape or type."""
    return node.requires_grad and original(node).op is None


def find_layers(users: Mapping[Node, list[Node]]) -> dict[Node, Layer]:
    """The layers of a graph, from first to last, by their products. `users` is from `find_users`.

    >>> W = tg.Tensor(np.ones((4, 2)), requires_grad=True)
    >>> order = tg.core.topological_order((np.ones((9, 2)) @ W.T).node)
    >>> [layer] = find_layers(tg.inspection.find_users(order)).values()
    >>> layer.weight is W.node, layer.width
    (True, 4)
    """
    products = (node for node in users if node.op in (matmul, linear, *CONVOLUTIONS))
    return {node: layer for node in products if (layer := _layer(node, users[node]))}


def _layer(node: Node, users: list[Node]) -> Layer | None:
    a, b, last = node.inputs[0], node.inputs[1], len(node.shape) - 1
    if node.op is linear:
        return Layer(node, a, b, 0, last, node, node.inputs[2] if node.inputs[2].shape else None)
    if node.op is biased_conv2d:
        return Layer(node, a, b, 0, last - 2, node, node.inputs[2])
    output, bias = node, None
    if len(users) == 1 and users[0].op is add and users[0].shape == node.shape:
        other = users[0].inputs[users[0].inputs[0] is node]
        if is_parameter(other):
            output, bias = users[0], other
    if node.op is conv2d_op:
        return Layer(node, a, b, 0, last - 2, output, bias)
    left, right = is_parameter(a), is_parameter(b)
    if left and right and bias:  # the data needs a gradient too: `W @ X` has a column as its bias
        left = bias.shape == (*node.shape[:1], 1)
        right = not left
    if left and not right and len(a.shape) <= 2:
        return Layer(node, b, a, 0, max(last - 1, 0), output, bias)
    if right and not left and len(b.shape) <= 2:
        return Layer(node, a, b, -1, last, output, bias)
    return None
