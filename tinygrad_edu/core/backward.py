"""The backward pass: the chain rule, applied to each node from the loss back to the leaves."""

from collections.abc import Callable, Container, Iterator
from operator import attrgetter
from typing import TypeAlias

from .arrays import Array, Shape
from .graph import Node, topological_order

Reader: TypeAlias = Callable[[Node], Array]
"""Gives a node to a rule: as its array or, to record the backward pass itself, as a Tensor."""

read_array: Reader = attrgetter("value")


def backpropagate(
    root: Node, seed: Array, read: Reader = read_array, within: Container[Node] | None = None
) -> Iterator[tuple[Node, Array, dict[int, Array]]]:
    """Yield each node, its gradient, and the share of it that goes to each input, by position.

    `seed` is the gradient at `root`. A value that is used twice gets the sum of two shares. In
    reverse topological order, all that use a node come before it, so its sum is complete in time.
    If `within` is given, gradients flow only to the nodes in it.
    """
    gradients = {root: seed}
    for node in reversed(topological_order(root)):
        if node not in gradients:
            continue
        gradient = gradients.pop(node)
        shares = {}
        for position, operand in enumerate(node.inputs):
            if operand.requires_grad and (within is None or operand in within):
                share = shares[position] = share_of(node, position, gradient, read)
                gradients[operand] = gradients[operand] + share if operand in gradients else share
        yield node, gradient, shares


def share_of(node: Node, position: int, gradient: Array, read: Reader = read_array) -> Array:
    """Run one gradient rule: from the gradient at `node`, the gradient at one of its inputs."""
    assert node.op is not None, "a leaf has no inputs"
    rule = node.op.rule(position)
    share = rule(gradient, read(node), *map(read, node.inputs), **node.options)
    operand = node.inputs[position]
    if share.shape != operand.shape:
        if not _stretches_to(operand.shape, share.shape):
            raise ValueError(
                f"The gradient rule of {node.op.name} for {node.op.operand_name(position)} "
                f"returned shape {share.shape}, but that operand has shape {operand.shape}."
            )
        share = unbroadcast(share, operand.shape)
    return share if share.dtype == operand.dtype else share.astype(operand.dtype)


def unbroadcast(gradient: Array, shape: Shape) -> Array:
    """Undo broadcasting. An element that was copied gets the sum of its copies' gradients."""
    added = gradient.ndim - len(shape)
    if added:
        gradient = gradient.sum(axis=tuple(range(added)))
    stretched = [axis for axis, size in enumerate(shape) if size != gradient.shape[axis]]
    if stretched:
        gradient = gradient.sum(axis=tuple(stretched), keepdims=True)
    return gradient


def _stretches_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, full) for size, full in pairs)
