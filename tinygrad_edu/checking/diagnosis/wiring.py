"""Faults in how ops are put together. No amount of training cures them."""

from collections.abc import Callable, Iterator
from functools import wraps

from ...core import Node
from ..nodes import op_of
from .activations import REARRANGING, original
from .findings import Finding
from .network import Layer, Network, is_parameter

Check = Callable[[Network], Iterator[Finding]]


def _once_per_line(check: Check) -> Check:
    """A line in a loop, or one with the same slip in two terms, is put right only once."""

    @wraps(check)
    def checked(network: Network) -> Iterator[Finding]:
        first: dict[str, Finding] = {}
        for finding in check(network):
            first.setdefault(str(finding.location), finding)
        return iter(first.values())

    return checked


@_once_per_line
def outer_broadcast(network: Network) -> Iterator[Finding]:
    """A column met a row of the same length, where each element should have met its partner."""
    for node in network.nodes:
        if op_of(node) not in ("add", "subtract", "multiply") or len(node.shape) != 2:
            continue
        n, (a, b) = node.shape[0], node.inputs
        is_outer = n > 1 and {a.shape, b.shape} in ({(n, 1), (n,)}, {(n, 1), (1, n)})
        if is_outer and (_is_slip(network, node, a, b) or _is_slip(network, node, b, a)):
            yield network.finding(
                "outer-broadcast",
                node,
                f"{network.name(a)} {a.shape} and {network.name(b)} {b.shape} broadcast to "
                f"{node.shape}, so each of the {n} values meets all {n} and not just its own. "
                "Give both the same shape, with reshape or .T.",
            )


def _is_slip(network: Network, node: Node, result: Node, other: Node) -> bool:
    """Tables of all pairs have their uses. These two have none: with a bias, and with targets."""
    if op_of(node) == "add":
        return result in network.layers and is_parameter(other)
    is_meant = node.scope is not None and node.scope.label == "outer"
    return not (is_meant or other.requires_grad or is_parameter(result))


@_once_per_line
def softmax_over_examples(network: Network) -> Iterator[Finding]:
    """The network's answer is a softmax along an axis that is not the last layer's units."""
    for node, (_, scores, axes, in_loss) in network.activations.items():
        if not axes or node in network.hidden or scores not in network.units:
            continue  # before another layer, it is attention
        _, classes = network.units[scores]
        examples = 1 if (classes, len(scores.shape)) == (0, 2) else 0
        if examples != classes and examples in axes and scores.shape[examples] > 1:
            yield network.finding(
                "softmax-over-examples",
                scores if in_loss else node,
                f"This softmax of shape {scores.shape} adds up along axis {examples}, which holds "
                f"the {scores.shape[examples]} examples, so they compete with each other. "
                f"The classes are along axis {classes}: use axis={classes}.",
                at=node,
            )


@_once_per_line
def softmax_twice(network: Network) -> Iterator[Finding]:
    """Probabilities went where scores belong."""
    for node, second in network.activations.items():
        function, scores = second.function.removeprefix("log_"), second.scores
        if op_of(scores) in ("subtract", "negative") and scores not in network.activations:
            scores = scores.inputs[0]  # as in `Z - Z.max()` and `-Z`
        scores = original(scores)
        first = network.activations.get(scores)
        if first and first.function == function and function in ("softmax", "sigmoid"):
            where = op_of(node).removeprefix("soft_") if second.in_loss else "this line"
            yield network.finding(
                "softmax-twice",
                scores,
                f"These values have been through a {function} already, and {where} "
                f"applies another. Scores from 0 to 1 can never give a confident answer, so the "
                f"loss stalls. Leave out the first {function}.",
                at=node,
            )


def no_activation(network: Network) -> Iterator[Finding]:
    """One layer's result goes, by linear ops alone, into another layer and nowhere else."""
    linear_in: dict[Node, Layer] = {}
    reported: set[Node] = set()
    for node in network.nodes:
        if layer := network.layers.get(node):
            first = linear_in.get(layer.input)
            if first and first.weight not in reported and not _is_factored(first, layer):
                reported.add(first.weight)
                yield network.finding(
                    "no-activation",
                    first.output,
                    f"Nothing non-linear stands between {network.name(first.weight)} and "
                    f"{network.name(layer.weight)}, so the two layers can do no more than one. "
                    "Put an activation, such as relu or tanh, between them.",
                )
        elif _is_linear(node):
            computed = [each for each in node.inputs if each.op and not is_parameter(each)]
            if computed and all(each in linear_in for each in computed):
                layer = linear_in[computed[0]]
        if layer and len(network.users[node]) == 1:
            linear_in[node] = layer


def _is_linear(node: Node) -> bool:
    if op_of(node) in ("multiply", "divide"):
        return node.inputs[1].is_number or (op_of(node) == "multiply" and node.inputs[0].is_number)
    if op_of(node) == "gate":
        return node.scope is not None and node.scope.label == "Dropout"
    return op_of(node) in ("add", "subtract", "negative", "avg_pool2d", *REARRANGING)


def _is_factored(first: Layer, second: Layer) -> bool:
    """Whether the two are one large layer, split on purpose to save weights."""
    inputs = first.operand.value.size // first.width
    is_low_rank = first.bias is None and first.width < min(inputs, second.width)
    return is_low_rank or first.product.options.get("groups", 1) > 1
