"""What a picture shows: a card of plain text for each node of the graph."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from tinygrad_edu.core import Array, Node, backpropagate, no_grad, topological_order
from tinygrad_edu.errors import SYMBOLS

from .excerpts import excerpt, option_text

Kind: TypeAlias = Literal["number", "input", "parameter", "op", "result"]


@dataclass(frozen=True)
class Card:
    """One box of the picture. `inputs` are the places, in the diagram, of its operands' cards."""

    kind: Kind
    name: str
    origin: str  # the op with its options, or the kind of leaf
    shape: str
    value: list[str]
    gradient: list[str]  # no lines where no gradient arrives
    inputs: list[int]
    input_labels: list[str]  # which operand is which, where their order matters


@dataclass(frozen=True)
class Diagram:
    """The cards, each after its inputs, and a line that says what their gradients are."""

    cards: list[Card]
    caption: str


def describe(root: Node) -> Diagram:
    """Describe `root` and all that it was computed from.

    >>> x = tg.Tensor(3.0, requires_grad=True, name="x")
    >>> [(card.origin, card.value, card.gradient) for card in describe((x * x).node).cards]
    [('parameter', ['3'], ['6']), ('multiply', ['9'], ['1'])]
    """
    places = {node: place for place, node in enumerate(topological_order(root))}
    gradients, caption = _gradients(root)
    cards = [
        Card(
            kind=(kind := _kind(node, root)),
            name=node.name or "",
            origin=_call(node) or kind,
            shape=str(node.shape) if node.shape else "scalar",
            value=excerpt(node.value),
            gradient=gradients.get(node, []),
            inputs=[places[operand] for operand in node.inputs],
            input_labels=_input_labels(node),
        )
        for node in places
    ]
    return Diagram(cards, caption)


def _gradients(root: Node) -> tuple[dict[Node, list[str]], str]:
    """Run a backward pass of our own, so that no `.grad` is read or changed."""
    if not root.requires_grad:
        return {}, "No gradients: nothing here was recorded with requires_grad=True."
    if np.size(root.value) != 1:
        return {}, "No gradients: they start from one number, such as a .sum() or .mean()."
    seed: Array = np.ones(root.shape, root.dtype)
    with no_grad(), np.errstate(all="ignore"):  # an inf or a nan is shown on its card
        gradients = {node: excerpt(gradient) for node, gradient, _ in backpropagate(root, seed)}
    return gradients, f"Each gradient is ∂ {root.name or 'result'} / ∂ value."


def _kind(node: Node, root: Node) -> Kind:
    if node.op is not None:
        return "result" if node is root else "op"
    if node.is_number:
        return "number"
    return "parameter" if node.requires_grad else "input"


def _call(node: Node) -> str:
    if node.op is None:
        return ""
    options = [
        f"{name}={option_text(option)}"
        for name, option in node.options.items()
        if option is not None and option is not False
    ]
    return f"{node.op.name}({', '.join(options)})" if options else node.op.name


def _input_labels(node: Node) -> list[str]:
    count = len(node.inputs)
    if node.op is None or count == 1 or (node.op.builtin and node.op.name in ("add", "multiply")):
        return [""] * count
    if count == 2 and node.op.name in SYMBOLS:
        return ["1st", "2nd"]
    fixed = node.op.fixed_operands
    return [
        node.op.operand_name(position) + (f"[{position - fixed}]" if position >= fixed else "")
        for position in range(count)
    ]
