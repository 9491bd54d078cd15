"""The usual slips, each as a change to a rule. One is named if it gives the learner's numbers."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core import Array, Node, Shape
from ...core.backward import unbroadcast
from ...viz.calls import is_builtin
from .activations import ACTIVATIONS
from .reference import Edits, Reference, Values

Rule: TypeAlias = Callable[[Array], Array]
Variant: TypeAlias = tuple[str, str, Rule]  # the kind of slip, its particulars, and the wrong rule

SLOPES: dict[str, Rule] = {  # each from the activation's result
    "sigmoid": lambda a: a * (1 - a),
    "tanh": lambda a: 1 - a**2,
    "relu": lambda a: 1.0 * (a > 0),
    "leaky_relu": lambda a: np.where(a > 0, 1, 0.01),
}
SQUASH: dict[str, Rule] = {"sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh}
LARGEST_PRODUCT = 2_000_000  # numbers
NEIGHBOURS = 12  # how many of the nearest named tensors may have been taken for the right one


class Mutation(NamedTuple):
    """A backward pass with a slip in it. `at` is the tensor whose formula has the slip."""

    kind: str
    particulars: str
    at: Node
    edits: Edits


class Mutator:
    """Makes the slips that could be made in one graph."""

    def __init__(
        self, reference: Reference, names: Mapping[Node, str], gradients: Values, m: int
    ) -> None:
        self.reference, self.values = reference, reference.values
        self.names, self.gradients, self.m = names, gradients, m

    def mutations(self, nodes: list[Node]) -> Iterator[Mutation]:
        """Slips in the rules of these nodes: in one layer, and then in all, as a loop has them."""
        alike: dict[tuple[str, str, int], list[Mutation]] = defaultdict(list)
        for node in nodes:
            seen: Counter[tuple[str, str]] = Counter()  # one slip may have several forms
            for mutation in self._of(node):
                if "derivative" in mutation.kind or "dropout" in mutation.kind:
                    slip = mutation.kind, mutation.particulars
                    seen[slip] += 1
                    alike[*slip, seen[slip]].append(mutation)
                yield mutation
        for group in alike.values():
            hidden = [each for each in group if not self._is_output(each)]
            if len(hidden) > 1:
                edits = {edge: rule for each in hidden for edge, rule in each.edits.items()}
                yield hidden[0]._replace(edits=edits)

    def _is_output(self, mutation: Mutation) -> bool:
        """Whether it changes an activation that no later layer takes."""
        later = {node for node, _ in mutation.edits}
        for node in self.reference.order:
            if not later.isdisjoint(node.inputs):
                later.add(node)
        return not any(is_builtin(node, "matmul", "linear") for node in later)

    def _of(self, node: Node) -> Iterator[Mutation]:
        for position, operand in enumerate(node.inputs):
            if not operand.requires_grad:
                continue
            for family in (self._activation, self._product, self._bias, self._dropout):
                for kind, particulars, rule in family(node, position):
                    yield Mutation(kind, particulars, operand, {(node, position): rule})
            if _is_scale(node) and _mask_of(operand) is not None:
                at = next(i for i, each in enumerate(operand.inputs) if each.requires_grad)
                edits = dict.fromkeys([(node, position), (operand, at)], np.asarray)
                yield Mutation("dropout-mask", "so is its scale", operand.inputs[at], edits)
        for operand in dict.fromkeys(node.inputs):
            if operand.requires_grad and len(self.reference.users[operand]) > 1:
                yield self._dropped_term(node, operand)

    def _dropped_term(self, node: Node, operand: Node) -> Mutation:
        edges = [(node, i) for i, each in enumerate(node.inputs) if each is operand]
        is_square = len(edges) == 2 or is_builtin(node, "square", "raise_to", "length")
        kind = "missing-l2" if is_square and operand.op is None else "missing-term"
        return Mutation(kind, "", operand, dict.fromkeys(edges, lambda _: np.zeros(operand.shape)))

    def _others(self, node: Node) -> list[Node]:
        """The named tensors that could be mistaken for `node`, the nearest first."""
        place = {each: i for i, each in enumerate(self.reference.order)}
        others = [n for n in self.names if n is not node and len(n.shape) == len(node.shape)]
        others.sort(key=lambda each: abs(place[each] - place[node]))
        return list({self.names[each]: each for each in others}.values())[:NEIGHBOURS]

    def _instead(self, wrong: Node, right: Node, prefix: str = "") -> str:
        used = f"it uses {prefix}{self.names[wrong]}"
        return f"{used} for {prefix}{self.names[right]}" if right in self.names else used

    def _activation(self, node: Node, position: int) -> Iterator[Variant]:
        if node.op is None or not is_builtin(node, *ACTIVATIONS):
            return
        own, before = node.op.name, node.inputs[0]
        z, a = self.values[before], self.values[node]
        true = partial(self.reference.share, node, 0, values=self.values)
        alike = [
            other
            for other in self._others(node)
            if other.requires_grad
            and all(size in (1, own) for size, own in zip(other.shape, node.shape, strict=True))
        ]

        def times(slope: Rule, of: Array) -> Rule:
            return lambda grad: grad * slope(of)

        def after(first: Rule, then: Rule) -> Rule:
            return lambda x: then(first(x))

        yield "no-derivative", "", np.asarray
        for name, slope in SLOPES.items():
            at_input = after(SQUASH.get(name, np.asarray), slope)
            if name != own:
                for rule in (times(at_input, z), times(slope, a), times(at_input, a)):
                    yield "other-derivative", f"it is that of {name}, not of {own}", rule
                if own in ("sigmoid", "softmax"):
                    for rule in (times(at_input, z), times(slope, a)):
                        yield "extra-derivative", f"that of {name}", after(true, rule)
                continue
            yield "extra-derivative", f"that of {own}", after(true, times(slope, a))
            yield "other-derivative", f"it is {own} itself", times(np.asarray, a)
            yield "wrong-tensor", f"{own} is applied twice in its derivative", times(at_input, a)
            for other in alike:
                for form in (slope, at_input):
                    rule = times(form, self.values[other])
                    yield "wrong-tensor", self._instead(other, node), rule
        if own in ("sigmoid", "softmax"):  # the A2 of `A2 - Y`
            for other in alike:
                shift = partial(_shifted, self.values[other], a, self.m)
                yield "wrong-tensor", self._instead(other, node), after(true, shift)

    def _product(self, node: Node, position: int) -> Iterator[Variant]:
        if not is_builtin(node, "matmul", "linear") or position > 1:
            return
        partner = node.inputs[1 - position]
        value = self.values[partner]

        def multiply(grad: Array, other: Array) -> Array:
            if is_builtin(node, "linear"):
                return grad @ other if position == 0 else np.swapaxes(grad, -1, 0) @ other
            return self.reference.share(node, position, grad, {**self.values, partner: other})

        def using(other: Array) -> Rule:
            return _if_small(multiply, other, node.inputs[position])

        yield "transpose", "a factor lacks its .T, or has one too many", using(value.T)
        yield "transpose", "the gradient in it is transposed", lambda grad: using(value)(grad.T)
        for factor in (value.T, value):
            yield "elementwise-product", "", _if_small(np.multiply, factor, node)
        for other in self._others(partner):
            yield "wrong-tensor", self._instead(other, partner), using(self.values[other])
        yield from self._other_gradients(node, using(value))

    def _bias(self, node: Node, position: int) -> Iterator[Variant]:
        bias = node.inputs[position]
        is_added = is_builtin(node, "add") or (is_builtin(node, "linear") and position == 2)
        if not is_added or bias.op is not None or bias.shape == node.shape:
            return
        for kind, particulars, rule in _wrong_sums(node.shape, bias.shape):
            yield kind, particulars, rule
            yield kind, particulars, partial(_times, self.m, rule)  # and 1/m is missing too
        yield from self._other_gradients(node, partial(unbroadcast, shape=bias.shape))

    def _other_gradients(self, node: Node, rule: Rule) -> Iterator[Variant]:
        """`dZ2` where `dZ1` belongs."""
        right = node
        while right not in self.names and len(self.reference.users[right]) == 1:
            right = self.reference.users[right][0]  # from `W1 @ X` to `Z1`

        def taking(other: Node) -> Rule:
            return lambda _: rule(self.gradients[other])

        for other in self._others(right):
            if other.op is not None and other in self.gradients:
                yield "wrong-tensor", self._instead(other, right, "d"), taking(other)

    def _dropout(self, node: Node, position: int) -> Iterator[Variant]:
        if (mask := _mask_of(node)) is not None:
            yield "dropout-mask", "", partial(np.multiply, float(mask.max()))
            if mask.max() != 1:
                yield "dropout-scale", "", partial(np.multiply, mask != 0)
                yield "dropout-mask", "so is its scale", np.asarray
        elif _is_scale(node):
            beside = [node.inputs[position], *self.reference.users[node]]
            if any(_mask_of(each) is not None for each in beside):
                yield "dropout-scale", "", np.asarray


def _wrong_sums(shape: Shape, bias: Shape) -> Iterator[Variant]:
    """Wrong ways to sum a gradient of this shape down to that of a bias."""
    sizes = (1,) * (len(shape) - len(bias)) + bias
    right = tuple(axis for axis, size in enumerate(shape) if size != sizes[axis])
    yield "no-sum", "", np.asarray  # first, as a sum over an axis of size 1 gives the same
    yield "no-keepdims", "", partial(np.sum, axis=right)
    for keepdims in (True, False):
        yield "summed-to-scalar", "", partial(np.sum, keepdims=keepdims)
        for axis in range(len(shape)):
            rule = partial(np.sum, axis=axis, keepdims=keepdims)
            yield "wrong-axis", f"it sums over axis {axis}", rule


def _times(factor: int, rule: Rule, grad: Array) -> Array:
    return factor * rule(grad)


def _if_small(product: Callable[[Array, Array], Array], factor: Array, like: Node) -> Rule:
    """`product(grad, factor)`, unless a wrong shape makes it huge, as m × m would be."""

    def rule(grad: Array) -> Array:
        # Try it on models of the two, in which each size stands for a real one.
        sizes = [0, *sorted({1, *grad.shape, *factor.shape})]
        models = (np.zeros([sizes.index(size) for size in x.shape]) for x in (grad, factor))
        size = math.prod(sizes[size] for size in np.shape(product(*models)))
        if size > max(LARGEST_PRODUCT, np.size(like.value)):
            raise ValueError("Nobody's gradient is this large.")
        return product(grad, factor)

    return rule


def _shifted(wrong: Array, right: Array, m: int, share: Array) -> Array:
    return share + (wrong - right) / m


def _is_scale(node: Node) -> bool:
    constants = [each for each in node.inputs if not each.requires_grad]
    return is_builtin(node, "multiply", "divide") and len(constants) == 1 and not constants[0].shape


def _mask_of(node: Node) -> Array | None:
    """The constant that this op multiplies by, if it holds only zeros and one other number."""
    if not is_builtin(node, "multiply", "gate") or any(
        is_builtin(each, "log") for each in node.inputs
    ):
        return None  # the labels in `Y * log(A)` look like a mask too
    for each in node.inputs:
        if not each.requires_grad and each.shape == node.shape and np.size(each.value) > 1:
            mask = each.value
            if mask.min() == 0 and np.all((mask == 0) | (mask == mask.max())):
                return mask
    return None
