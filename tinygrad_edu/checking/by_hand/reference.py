"""What each gradient of a graph may be: its value, give or take rounding and the side of a kink.

The tolerance is measured, not set. We run both passes again with an error of one rounding added to
every result, and see how far each gradient moves.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from ... import ops
from ...core import Array, Node, topological_order
from ...core.backward import unbroadcast
from ...inspection import find_layers, find_users
from .activations import tidy, widen
from .slips import fitted

Values: TypeAlias = Mapping[Node, Array]
Edits: TypeAlias = Mapping[tuple[Node, int], Callable[[Array], Array]]
"""Rules to use in place of the true ones, by node and operand. Each maps a gradient to a share."""

TRIALS = 3
SAFETY = 32  # how many times the largest error in the trials a gradient may be off
GUARD = 1e-5  # a constant up to this size, as in `log(A + 1e-8)`, is only there to avoid log(0)
SMALLEST, LARGEST = 1e-25, 1 - 2.0**-53  # a probability between these can be divided by
PRODUCTS = (ops.matmul, ops.products.linear)
PROBABILITIES = (ops.sigmoid, ops.activations.softmax_op)
LAYERS_APART = 8  # the most kinked ops whose sides are also tried one op at a time


@dataclass(frozen=True)
class Expected:
    """The right values of one gradient."""

    value: Array  # as on paper, where no probability is 0 or 1
    recorded: Array  # by the chain rule, on the numbers that the forward pass really had
    below: Array  # how much less it may be
    above: Array

    def accepts(self, given: Array) -> bool:
        return self.is_near(given, self.value) or self.is_near(given, self.recorded)

    def is_near(self, given: Array, centre: Array) -> bool:
        if given.shape != centre.shape:
            return False
        gap = given - centre
        return bool(np.all((gap >= -self.below) & (gap <= self.above)))


class Reference:
    """The true backward pass, to run with other values or other rules.

    It works on a copy of the graph in float64, in which each activation is one op. `names` and
    `given`, the learner's gradients, are keyed by those copies. The cost is a mean of `m` examples.
    """

    def __init__(
        self, root: Node, names: Mapping[Node, str], given: Mapping[Node, Array | None]
    ) -> None:
        self.copies = copies = tidy(root, given)
        self.root, self.order = copies[root], topological_order(copies[root])
        self.users = find_users(self.order)
        self.m = _count_examples(self.users)
        self.names = {copies[n]: name for n, name in names.items() if copies.get(n) in self.users}
        self.given: dict[Node, Array] = {}
        dtypes = [node.dtype for node in copies if node.requires_grad]
        for node, gradient in given.items():
            if gradient is not None and node.requires_grad and copies.get(node) in self.users:
                self.given[copies[node]] = widen(fitted(gradient, node.shape))
                # An answer in float16 must not buy a wider tolerance.
                dtypes.append(np.promote_types(gradient.dtype, np.float32))
        coarsest = np.finfo(min(dtypes, key=lambda each: each.itemsize))
        self.eps, self.tiny = float(coarsest.eps), float(coarsest.tiny)
        self.guards = {node for node in self.order if self._is_guard(node)}
        self.kinked = [n for n in self.order if n.op and n.op.kinked and n not in self.guards]
        self.values = self._forward(lambda value: value)
        # A long sum loses more than one rounding.
        longest = max(max(node.shape, default=1) for node in self.order)
        self.sum_eps = self.eps * (1 + math.sqrt(longest) / 4)

    def share(self, node: Node, position: int, gradient: Array, values: Values) -> Array:
        """What the true rule passes to an operand, before broadcasting is undone."""
        assert node.op is not None
        if node.op is ops.relu:  # at 0, the side that learners take, so that their slips match
            return np.where(values[node.inputs[0]] <= 0, 0.0, gradient)
        arguments = [values[each] for each in (node, *node.inputs)]
        return node.op.rule(position)(gradient, *arguments, **node.options)

    def backward(
        self,
        wanted: Collection[Node],
        fixed: Values,
        edits: Edits | None = None,
        values: Values | None = None,
        blur: Callable[[Array], Array] = np.asarray,
    ) -> dict[Node, Array]:
        """The gradient that arrives at each wanted node. A `fixed` node passes on its own."""
        needed = set(wanted)
        for node in self.order:
            if node not in fixed and not needed.isdisjoint(node.inputs):
                needed.add(node)
        arrived = {node: fixed[node] for node in fixed if node not in needed}
        arrived.setdefault(self.root, np.ones(self.root.shape))
        found = {}
        for node in filter(arrived.__contains__, reversed(self.order)):
            gradient = np.asarray(arrived.pop(node))
            if node in wanted:
                found[node] = gradient
            gradient = fixed.get(node, gradient)
            if gradient.shape != node.shape and not needed.isdisjoint(node.inputs):
                raise ValueError("An edited rule gave a gradient of another shape.")
            for position, operand in enumerate(node.inputs):
                if not operand.requires_grad or operand not in needed:
                    continue
                if edits and (node, position) in edits:
                    share = edits[node, position](gradient)
                else:
                    share = self.share(node, position, blur(gradient), values or self.values)
                    share = unbroadcast(np.asarray(share), operand.shape)
                arrived[operand] = arrived[operand] + share if operand in arrived else share
        return found

    def expect(self, fixed: Values) -> dict[Node, Expected]:
        """The right values of the given gradients, if the `fixed` ones are taken on trust."""
        wanted = self.given.keys()
        exact = self.backward(wanted, fixed)
        recorded = self.backward(wanted, fixed, values={node: node.value for node in self.order})
        rng = np.random.default_rng(0)

        def blur(x: Array, eps: float) -> Array:
            draw = rng.uniform(-1, 1, np.shape(x))
            return np.asarray(x * (1 + eps * (draw + np.sign(draw))))  # 1 to 2 roundings

        # Kinks keep their sides while we measure rounding, and then each side is tried alone.
        steady = self._sides(self.kinked, 0)
        forward, back = partial(blur, eps=self.eps), partial(blur, eps=self.sum_eps)
        blurred = (self._forward(forward) for _ in range(TRIALS))
        trials = [self.backward(wanted, fixed, steady, values, back) for values in blurred]
        touched = [node for node in self.kinked if self._is_at_kink(node)]
        groups = [touched] if touched else []
        groups += [[node] for node in touched] if 1 < len(touched) <= LAYERS_APART else []
        edits = [self._sides(group, side) for group in groups for side in (-1, 1)]
        sides = [self.backward(wanted, fixed, each) for each in edits]
        expected = {}
        for node, value in exact.items():
            below = above = self._tolerance(value, [trial[node] for trial in trials])
            for side in sides:
                below = below + np.fmax(value - side[node], 0)
                above = above + np.fmax(side[node] - value, 0)
            expected[node] = Expected(value, recorded[node], below, above)
        return expected

    def is_scaled(self, node: Node) -> bool:
        """Whether learners may leave the 1/m out of this gradient, as in `dZ2 = A2 - Y`."""
        return node.op is not None and self.m > 1 and self.m in node.shape

    @cached_property
    def first_nan(self) -> str | None:
        """The name of the first tensor before the loss that has a nan."""
        named = filter(self.names.__contains__, self.order[:-1])
        return next((self.names[node] for node in named if np.isnan(node.value).any()), None)

    @cached_property
    def saturated(self) -> Node | None:
        """The last sigmoid or softmax whose result has rounded to 0 or 1."""
        outputs = (node for node in reversed(self.order) if node.op in PROBABILITIES)
        return next((n for n in outputs if np.any((n.value < SMALLEST) | (n.value == 1))), None)

    def _tolerance(self, value: Array, trials: list[Array]) -> Array:
        if value.size == 0:
            return value
        size = np.nan_to_num(abs(value), posinf=0)
        noise = np.nan_to_num(np.max([abs(trial - value) for trial in trials], axis=0), posinf=0)
        # In a few trials one element's errors can cancel, so each also gets a typical one's.
        noise = noise + np.quantile(noise, 0.75) + self.sum_eps * size
        return SAFETY * (noise + self.tiny) + self.eps * size.max()

    def _forward(self, blur: Callable[[Array], Array]) -> dict[Node, Array]:
        """The forward pass as on paper, with no guard and no probability of exactly 0 or 1."""
        values: dict[Node, Array] = {}
        for node in self.order:
            value = node.value
            if node in self.guards:
                value = next(values[each] for each in node.inputs if each.requires_grad)
            elif node.op is not None:
                value = blur(self._run(node, [values[each] for each in node.inputs]))
            if node.op in (*PRODUCTS, *ops.images.CONVOLUTIONS) and value.size:
                # Where its terms cancel, a product is rounded as if it were of the usual size.
                usual = np.full(node.shape, np.sqrt(np.mean(value**2)))
                value = np.asarray(value + np.nan_to_num(blur(usual) - usual))
            if node.op in PROBABILITIES:
                value = np.asarray(np.clip(np.minimum(value, 2 - value), SMALLEST, LARGEST))
            values[node] = value
        return values

    def _run(self, node: Node, operands: list[Array]) -> Array:
        if node.op is None or not node.op.builtin:  # a user's op may be random, or slow
            return node.value
        try:
            return widen(np.asarray(node.op.compute(operands, node.options)))
        except ValueError:  # rounding took an operand over the edge of the op's domain
            return node.value

    def _is_guard(self, node: Node) -> bool:
        """Whether this is `p + 1e-8` or `clip(p, 1e-8, 1 - 1e-8)`, on its way to a logarithm."""
        if node.op not in (ops.add, ops.piecewise.clip_op, ops.maximum):
            return False
        p, *others = sorted(node.inputs, key=lambda each: not each.requires_grad)
        if any(each.requires_grad or each.shape for each in others):
            return False
        low, high = [*(each.value for each in others), 1][:2]
        takers = (ops.log, ops.subtract, ops.indexing.getitem, ops.losses.binary_cross_entropy_op)
        is_slight = 0 < low <= GUARD and high >= 1 - GUARD
        goes_to_log = all(user.op in takers for user in self.users[node])
        return bool(is_slight and goes_to_log and np.all((p.value >= 0) & (p.value <= 1)))

    def _sides(self, nodes: list[Node], side: int) -> Edits:
        """The rules of kinked ops, a rounding error to the left (-1) or to the right (1)."""

        def rule(node: Node, position: int, values: Values, grad: Array) -> Array:
            share = self.share(node, position, grad, values)
            return unbroadcast(share, node.inputs[position].shape)

        edits = {}
        for node in nodes:
            values = {each: self.values[each] for each in (node, *node.inputs)}
            moved = next(each for each in node.inputs if each.requires_grad)
            if side and (x := values[moved]).size:
                step = max(16 * self.eps, 1e-10) * (np.sqrt(np.mean(x**2)) or 1.0)
                ramp = np.linspace(1, 2, x.size).reshape(x.shape)  # which also breaks ties within x
                values[moved] = np.asarray(x + side * step * ramp)
                values[node] = self._run(node, [values[each] for each in node.inputs])
            for position, operand in enumerate(node.inputs):
                if operand.requires_grad:
                    edits[node, position] = partial(rule, node, position, values)
        return edits

    def _is_at_kink(self, node: Node) -> bool:
        left, right, ones = self._sides([node], -1), self._sides([node], 1), np.ones(node.shape)
        return any(not np.array_equal(left[edge](ones), right[edge](ones)) for edge in left)


def _count_examples(users: Mapping[Node, list[Node]]) -> int:
    """The m that the cost is averaged over, or 1 if it is not."""
    layers = find_layers(users).values()
    widths = {size for node in users if node.requires_grad and not node.op for size in node.shape}
    # The examples lie along an axis that is not a layer's units, or a loop uses a weight for each.
    sizes = {size for node in users if node.op for size in node.shape}
    sizes -= widths if layers else set()
    sizes |= {size for x in layers for i, size in enumerate(x.product.shape) if i != x.axis}
    sizes = {*sizes, *Counter(layer.weight for layer in layers).values()} - {0, 1}
    averaged: set[int] = set()
    shrinking: set[Node] = set()  # the cost's mean only leads to the cost, unlike batch norm's
    for node in reversed([*users]):
        if any(x not in shrinking or x.value.size > np.size(node.value) for x in users[node]):
            continue
        shrinking.add(node)
        if node.op is ops.reductions.mean_op or node.options.get("reduction") == "mean":
            averaged.update(node.inputs[0].shape)
        for x in node.inputs if node.op in (ops.multiply, ops.divide) else ():
            if not x.requires_grad and not x.shape and (number := abs(float(x.value))):
                counts = (number, 1 / number, number / 2, 0.5 / number)  # the 2 of a square
                averaged |= {m for m in sizes for n in counts if math.isclose(m, n, rel_tol=1e-6)}
    return max(averaged & sizes, key=lambda m: (m not in widths, m), default=1)
