"""The gradients of a picture, from a backward pass of its own that changes no `.grad`."""

import itertools
import math
from collections.abc import Container

import numpy as np

from ..core import Array, Node, backpropagate, no_grad, topological_order

BUDGET = 40_000_000  # numbers computed by the ops that we go back through, so that drawing is quick


def find_gradients(order: list[Node], wanted: Container[Node]) -> tuple[dict[Node, Array], str]:
    """Return the gradients of the last node at the `wanted` ones, and why any are missing.

    >>> x = tg.Tensor(3.0, requires_grad=True)
    >>> gradients, problem = find_gradients(topological_order((x * x).node), {x.node})
    >>> float(gradients[x.node]), problem
    (6.0, '')
    """
    root = order[-1]
    if not root.requires_grad:
        return {}, "No gradients: nothing here was recorded with requires_grad=True."
    if np.size(root.value) != 1:
        return {}, "No gradients: they start from one number, such as a .sum() or .mean()."
    blocked, problem = _blocked(order)
    # All that a blocked node came from would get only a part of its gradient, so it gets none.
    within = set(order).difference(topological_order(*blocked))
    gradients, seed = {}, np.ones(root.shape, root.dtype)
    try:
        with no_grad(), np.errstate(all="ignore"):  # an inf or a nan is shown on its card
            for node, gradient, _ in backpropagate(root, seed, within=within):
                if node in wanted:
                    gradients[node] = gradient
    except Exception as error:  # a user's rule may raise anything, and a picture helps to see why
        problem = f"Gradients stop early. {type(error).__name__}: {error}"
    return gradients, problem


def past_budget(order: list[Node], budget: int) -> list[Node]:
    """The ops that are left, going backward, after those that computed `budget` numbers.

    >>> y = tg.exp(tg.Tensor(np.ones(100), requires_grad=True))
    >>> past_budget(topological_order(y.sum().node), 50) == [y.node]
    True
    """
    ops = [node for node in reversed(order) if node.op and node.requires_grad]
    totals = itertools.accumulate(math.prod(node.shape) for node in ops)
    return [node for node, total in zip(ops, totals, strict=True) if total > budget]


def _blocked(order: list[Node]) -> tuple[list[Node], str]:
    """The nodes that the backward pass will not go to, and the reason."""
    blocked = past_budget(order, BUDGET)
    problem = "Gradients stop early, to save time. Draw a smaller batch to see them all."
    for node in reversed(order):
        for position, operand in enumerate(node.inputs):
            try:
                if node.op and operand.requires_grad:
                    node.op.rule(position)
            except NotImplementedError as error:
                blocked.append(operand)
                problem = f"Gradients stop early: {error}"
    return blocked, problem if blocked else ""
