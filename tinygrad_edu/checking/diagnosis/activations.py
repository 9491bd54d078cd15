"""Recognising an activation, whether it is one of our ops or written out in NumPy."""

from typing import NamedTuple

import numpy as np

from ...core import Node
from ..nodes import op_of

REARRANGING = ("transpose", "reshape", "astype", "copy")
_LOSSES = {
    "cross_entropy": "log_softmax",
    "soft_cross_entropy": "log_softmax",
    "binary_cross_entropy_with_logits": "sigmoid",
}


class Activation(NamedTuple):
    """A function that some node applies. A loss that takes logits applies one inside itself."""

    function: str  # "relu", "sigmoid", "tanh", "softmax" or "log_softmax"
    scores: Node  # what it is applied to, up to a sign or a shift
    axes: tuple[int, ...] = ()  # those that a softmax adds up along
    in_loss: bool = False


def original(node: Node) -> Node:
    """The `W` of `W.T`. We look back only a few ops, so that a long chain costs no more."""
    for _ in range(4):
        if op_of(node) in REARRANGING:
            node = node.inputs[0]
    return node


def recognise(node: Node) -> Activation | None:
    """The activation whose last step is `node`, if there is one."""
    name = op_of(node)
    if name in ("relu", "sigmoid", "tanh", "softmax", "log_softmax", *_LOSSES):
        scores = node.inputs[0]
        has_axis = "axis" in node.options and scores.shape
        axes: tuple[int, ...] = (node.options["axis"] % len(scores.shape),) if has_axis else ()
        return Activation(_LOSSES.get(name, name), scores, axes, name in _LOSSES)
    if name in ("maximum", "clip", "where", "multiply", "setitem"):
        return _relu(node)
    if name == "divide":
        return _sigmoid(*node.inputs) or _tanh(node) or _softmax(node)
    if name == "raise_to" and node.options["exponent"] == -1:
        return _sigmoid(Node(1), node.inputs[0])
    if name == "subtract" and op_of(original(node.inputs[1])) in ("log", "logsumexp"):
        axes = _normalised_axes(np.exp(node.value), node.inputs[1])
        return Activation("log_softmax", node.inputs[0], axes) if axes else None
    return None


def _relu(node: Node) -> Activation | None:
    """`np.maximum(0, Z)`, `Z * (Z > 0)` and the like. A mask is not recorded, so go by values."""
    computed = [each for each in node.inputs if each.requires_grad]
    if len(computed) == 1 and computed[0].shape == node.shape:
        Z = computed[0].value
        if np.any(Z < 0) and np.array_equal(node.value, np.maximum(Z, 0)):
            return Activation("relu", computed[0])
    return None


def _is_one(node: Node) -> bool:
    return not node.requires_grad and bool(np.all(node.value == 1))


def _sigmoid(top: Node, bottom: Node) -> Activation | None:
    """`1 / (1 + np.exp(-Z))`, or `np.exp(Z) / (1 + np.exp(Z))`."""
    if op_of(bottom) == "add":
        for one, power in (bottom.inputs, bottom.inputs[::-1]):
            if op_of(power) == "exp" and _is_one(one):
                is_same = op_of(top) == "exp" and top.inputs[0] is power.inputs[0]
                return Activation("sigmoid", power.inputs[0]) if is_same or _is_one(top) else None
    return None


def _tanh(node: Node) -> Activation | None:
    """`(np.exp(Z) - np.exp(-Z)) / (np.exp(Z) + np.exp(-Z))`."""
    top, bottom = node.inputs
    is_ratio = (op_of(top), op_of(bottom)) == ("subtract", "add")
    if is_ratio and all(op_of(each) == "exp" for each in (*top.inputs, *bottom.inputs)):
        return Activation("tanh", top.inputs[0].inputs[0])
    return None


def _softmax(node: Node) -> Activation | None:
    """`np.exp(Z) / total`, however the total was added up."""
    top, total = node.inputs
    if (
        op_of(top) == "exp"
        and top.shape == node.shape
        and (axes := _normalised_axes(node.value, total))
    ):
        return Activation("softmax", top.inputs[0], axes)
    return None


def _normalised_axes(chances: np.ndarray, total: Node) -> tuple[int, ...]:
    """The axes that `total` was broadcast along, if `chances` adds up to 1 along them."""
    sizes = (1,) * (chances.ndim - len(total.shape)) + total.shape
    axes = tuple(axis for axis, size in enumerate(sizes) if size < chances.shape[axis])
    return () if np.any(abs(chances.sum(axes) - 1) > 0.01) else axes
