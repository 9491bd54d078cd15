"""The right formula for a report: what `explain` finds, in the learner's convention for 1/m."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from ...core import Node
from ...viz.listing import write_listing
from ...viz.spelling import identifier
from .activations import ACTIVATIONS, made_by
from .judging import is_scaled
from .reference import Reference

WORD = re.compile(r"[^\W\d]\w*")
MOST_PARTS = 4


class Formulas:
    """The formulas of one graph, for a learner who has written those of the `given` nodes."""

    def __init__(
        self,
        reference: Reference,
        names: Mapping[Node, str],
        given: Collection[Node],
        m: int,
        scale: int,
    ) -> None:
        self.names = {node: identifier(name) for node, name in names.items()}
        self.reference, self.m, self.scale = reference, m, scale
        listing = write_listing(reference.root, self.names, exact=False)
        self.lines = {line.name: line.formula for line in [*listing.forward, *listing.backward]}
        self.scaled = {f"d{name}" for node, name in self.names.items() if is_scaled(node, scale)}
        # We spell out what the learner may not have: dA1, but not dZ2.
        self.known = {
            f"d{name}"
            for node, name in self.names.items()
            if node in given or not made_by(node, *ACTIVATIONS)
        }

    def of(self, node: Node) -> str | None:
        """`dW2 = dZ2 @ A1.T`, and the meaning of any name in it that is new to the learner."""
        name = f"d{self.names.get(node)}"
        if name not in self.lines:
            return None
        if short := self._prediction_minus_target(node):
            is_whole = name in self.scaled or self.m == 1
            return f"{name} = {short}" if is_whole else f"{name} = ({short}) / {self.m}"
        parts = [name]
        for part in parts:  # which grows as we go
            words = dict.fromkeys(WORD.findall(self.lines[part]))
            new = [each for each in words if each in self.lines and each not in self.known]
            parts += [each for each in new if each not in parts][: MOST_PARTS - len(parts)]
        first, *rest = map(self._line, parts)
        return f"{first}, where {' and '.join(rest)}" if rest else first

    def _prediction_minus_target(self, node: Node) -> str | None:
        """`A2 - Y`, if that is what the chain rule through a cross-entropy cancels down to."""
        outputs = [n for n in self.reference.users[node] if made_by(n, "sigmoid", "softmax")]
        if len(outputs) != 1 or (out := outputs[0]) not in self.names:
            return None
        target = self.reference.values[out] - self.m * self.reference.backward([node], {})[node]
        for other, name in self.names.items():
            is_like = not other.requires_grad and other.shape == node.shape
            if is_like and np.allclose(target, other.value, atol=1e-6):
                return f"{self.names[out]} - {name}"
        return None

    def _line(self, name: str) -> str:
        formula = self.lines[name]
        gradients = self.scaled.intersection(WORD.findall(formula))
        over_m = f" / {self.scale}"
        if name in self.scaled and not gradients:
            cancels = formula.endswith(over_m) and not _is_sum(formula)
            formula = formula.removesuffix(over_m) if cancels else f"{self.scale} * ({formula})"
        elif gradients and name not in self.scaled:
            if _is_sum(formula):  # another term, such as L2's, has its own 1/m
                formula = WORD.sub(
                    lambda w: f"({w[0]}{over_m})" if w[0] in gradients else w[0], formula
                )
            else:
                formula += over_m
        return f"{name} = {formula}"


def _is_sum(formula: str) -> bool:
    """Whether a + or a - stands outside all brackets."""
    before = (formula[: sign.start()] for sign in re.finditer(" [-+] ", formula))
    return any(text.count("(") == text.count(")") for text in before)
