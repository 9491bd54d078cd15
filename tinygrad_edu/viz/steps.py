"""Running each op's gradient rules on Tensors, so that what they compute is recorded."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, Node, Op, Runner, chain_rule, setting
from ..tensors import Tensor, read_tensor


class Step(NamedTuple):
    """One op's part of the backward pass, as a small graph of its own."""

    node: Node
    arguments: list[Node]  # the leaves of that graph: `grad`, `out`, and then each operand
    shares: dict[int, Node]  # its results, by the position of the operand


class _KeepingInputs(Runner):
    """Links even results that need no gradient, such as `Z >= 0`, so that we can write them."""

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        return Node(super().run(op, inputs, options).value, False, op, inputs, options)


def steps(order: Sequence[Node], rewritten: Mapping[Node, Node] = {}) -> Iterator[Step]:
    """Record the backward pass from the last node of `order`, op by op. No `.grad` is touched.

    Each rule runs once: its recorded result also gives the numbers for the next, which may branch
    on them. A node in `rewritten` is taken to have the op and operands of the one given there.
    """
    gradients: dict[Node, Array] = {x: np.ones(x.shape, x.dtype) for x in order[-1:]}
    for node in reversed(order):
        if node not in gradients or node.op is None or not node.requires_grad:
            continue
        with (
            setting("grad_enabled", True),
            setting("runner", _KeepingInputs()),
            np.errstate(all="ignore"),  # a formula is right even where its numbers overflow
        ):
            step = _record(rewritten.get(node, node), np.asarray(gradients.pop(node)))
            for position, share in step.shares.items():
                earlier = gradients.get(operand := step.node.inputs[position])
                if operand.op is not None:
                    gradients[operand] = share.value if earlier is None else earlier + share.value
        yield step._replace(node=node)


def _record(node: Node, gradient: Array) -> Step:
    assert node.op is not None
    # Each argument needs a gradient, so that a rule cannot quietly make an array of it.
    values = [node.value, *[operand.value for operand in node.inputs]]
    arguments = [Node(each, np.asarray(each).dtype.kind == "f") for each in [gradient, *values]]
    grad, *tensors = map(read_tensor, arguments)
    try:
        shares = _shares(node, grad, tensors)
    except Exception:  # a user's rule may do what Tensors cannot
        if node.op.builtin:
            raise
        shares = {}
    shares = shares or _shares(node, gradient, values)  # if it is faulty, it fails here too
    recorded = {
        position: share.node
        if isinstance(share, Tensor)
        else Node(np.array(share), op=_rule_as_op(node, position), inputs=arguments)
        for position, share in shares.items()
    }
    return Step(node, arguments, recorded)


def _shares(node: Node, grad: Array, values: list[Array]) -> dict[int, Array]:
    """Go back through this one op, giving its rules `values` for `out` and the operands."""
    inputs = [Node(operand.value, operand.requires_grad) for operand in node.inputs]
    alone = Node(node.value, True, op=node.op, inputs=inputs, options=node.options)
    given = dict(zip([alone, *inputs], values, strict=True))
    return chain_rule(alone, grad, given.__getitem__)


def _rule_as_op(node: Node, position: int) -> Op:
    """A rule whose insides cannot be recorded is shown as a call: `f_gradient_x(dy, y, x)`."""
    assert node.op is not None

    def rule(grad: Array, *values: Array) -> Array:
        return _shares(node, grad, [*values])[position]

    rule.__name__ = f"{node.op.name}_gradient_{node.op.operand_name(position)}"
    return Op(rule, builtin=False)
