"""Running each op's gradient rules on Tensors, so that what they compute is recorded."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core import Array, Node, Op, backpropagate, setting
from ..tensor import Tensor


class Step(NamedTuple):
    """One op's part of the backward pass, as a small graph of its own."""

    node: Node
    arguments: list[Node]  # the leaves of that graph: `grad`, `out`, and then each operand
    shares: dict[int, Node]  # its results, by the position of the operand


def steps(root: Node) -> Iterator[Step]:
    """Record the backward pass from `root`, op by op. No `.grad` is touched."""
    for node, gradient, shares in backpropagate(root, np.ones(root.shape, root.dtype)):
        if shares:
            with (
                setting("grad_enabled", True),
                setting("record_constants", True),
                np.errstate(all="ignore"),  # the pass on arrays has just given any warning
            ):
                step = _record(node, gradient, shares)
            yield step


def _record(node: Node, gradient: Array, shares: dict[int, Array]) -> Step:
    assert node.op is not None
    # Each argument needs a gradient, so that a rule cannot quietly make an array of it.
    values = [np.array(gradient), node.value, *[operand.value for operand in node.inputs]]
    arguments = [Node(value, requires_grad=np.asarray(value).dtype.kind == "f") for value in values]
    grad, *tensors = map(Tensor.read_tensor, arguments)
    try:
        results = _shares(node, grad, tensors)
    except Exception:  # the rule has run on arrays, so it is sound, but it does what Tensors cannot
        if node.op.builtin:
            raise
        results = {}
    recorded = {}
    for position, share in shares.items():
        if isinstance(results.get(position), Tensor):
            recorded[position] = results[position].node
        else:
            rule = _rule_as_op(node, position)
            recorded[position] = Node(np.array(share), op=rule, inputs=arguments)
    return Step(node, arguments, recorded)


def _shares(node: Node, grad: Array, values: list[Array]) -> dict[int, Array]:
    """Go back through this one op, giving its rules `values` for `out` and the operands."""
    inputs = [Node(operand.value, operand.requires_grad) for operand in node.inputs]
    alone = Node(node.value, True, op=node.op, inputs=inputs, options=node.options)
    given = dict(zip([alone, *inputs], values, strict=True))
    _, _, shares = next(backpropagate(alone, grad, given.__getitem__))
    return shares


def _rule_as_op(node: Node, position: int) -> Op:
    """A rule whose insides cannot be recorded is shown as a call: `f_gradient_x(dy, y, x)`."""
    assert node.op is not None

    def rule(grad: Array, *values: Array) -> Array:
        return _shares(node, grad, [*values])[position]

    rule.__name__ = f"{node.op.name}_gradient_{node.op.operand_name(position)}"
    called = Op(rule)
    called.builtin = False  # it is the user's, whatever its name
    return called
