"""The learner's gradients, each matched to the node that its key stands for."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Array, Node, topological_order, value_of
from ...naming import find_names
from ...tensors import Tensor
from .reference import Reference


class Claim(NamedTuple):
    """What the learner says a gradient is. `node` is `None` if the key matches nothing."""

    name: str
    node: Node | None
    gradient: Array | None
    versions: Sequence[Node] = ()  # what the key may mean, if its variable was assigned again


def as_gradient(value: Any, name: str) -> Array | None:
    """The learner's result as an array of floats, or `None` if there is none."""
    if value is None:
        return None
    array = np.asarray(value_of(value))
    if array.dtype.kind not in "fiub":
        raise TypeError(f"The gradient of {name} must be an array of numbers, not {value!r:.60}.")
    return array if array.dtype.kind == "f" else array.astype(float)


class Keys:
    """What a key may stand for in one graph."""

    def __init__(self, root: Node) -> None:
        self.root, self.names = root, find_names(root)
        self.named = {name: node for node, name in self.names.items()}
        order = topological_order(root)
        self.nodes = set(order)
        # A parameter that has been updated since is in the graph as its earlier version.
        self.owned = {id(node.owner()): node for node in order if node.owner}

    def claim(self, key: Any, value: Any) -> Claim:
        """Find the node that a key stands for."""
        if isinstance(key, Tensor):
            node = key.node if key.node in self.names else self.owned.get(id(key), key.node)
            name = self.names.get(node) or key.name or f"tensor of shape {key.shape}"
            is_known = node in self.nodes or node.requires_grad
            return Claim(name, node if is_known else None, as_gradient(value, name))
        if not isinstance(key, str):
            raise TypeError(f"A key is a Tensor or a name, not {type(key).__name__}.")
        name = key if key in self.named else key.removeprefix("d")
        if name in self.named:
            return Claim(name, self.named[name], as_gradient(value, name))
        # `A1` has several versions if it is assigned again: `A1_1`, `A1_2`.
        ending = r"(_?\d+|_[a-z])" if name[-1:].isalpha() else r"_\d+"
        numbered = re.compile(re.escape(name) + ending)
        versions = [n for n, each in self.names.items() if n.op and numbered.fullmatch(each)]
        if value is not None and versions:
            return Claim(key, None, as_gradient(value, key), versions)
        return Claim(key, None, None)

    def settled(self, claims: Sequence[Claim]) -> list[Claim]:
        """Give each claim about a reassigned variable the first version that it is right for."""
        result, taken = list(claims), {claim.node for claim in claims}
        for place, claim in enumerate(claims):
            if free := [node for node in claim.versions if node not in taken]:
                reference = Reference(self.root, {}, dict.fromkeys(free, claim.gradient))
                truth, given, scales = reference.expect({}), reference.given, (1, reference.m)
                fits = {n for n in given if any(truth[n].accepts(given[n] / m) for m in scales)}
                if node := next((n for n in free if reference.copies[n] in fits), None):
                    result[place] = Claim(self.names[node], node, claim.gradient)
                    taken.add(node)
        return result
