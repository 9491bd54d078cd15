"""What `draw_network` shows of each dense layer, read from a recorded graph or from a model."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import Array, Node, topological_order
from ..inspection import find_activations, find_layers, find_users, is_parameter
from ..naming import find_names
from ..ops import add, matmul

USE_DRAW = "tg.draw(loss) pictures any graph."


@dataclass
class DenseLayer:
    """A layer, drawn as a column of units. `weights` has a row for each unit."""

    weights: Array
    activation: str = ""
    weights_name: str = ""
    name: str = ""
    input_name: str = ""


def layers_of_model(modules: Iterable[Any]) -> list[DenseLayer]:
    """The `Linear` layers among modules, each with the module that follows it as its activation.

    >>> [layer.activation for layer in layers_of_model([tg.nn.Linear(2, 4), tg.nn.Tanh()])]
    ['Tanh']
    """
    layers: list[DenseLayer] = []
    for module in modules:
        kind = type(module).__name__
        if hasattr(module, "in_features"):
            layers.append(DenseLayer(module.weight.numpy(), weights_name=kind))
        elif layers and not any(module.members()) and kind != "Dropout":
            layers[-1].activation = layers[-1].activation or kind
    return _checked(layers)


def layers_of_graph(root: Node) -> list[DenseLayer]:
    """The products with a matrix of parameters that lead to `root`, and what follows each.

    >>> W = tg.Tensor(np.ones((4, 2)), requires_grad=True, name="W")
    >>> [layer] = layers_of_graph(tg.tanh(W @ np.ones((2, 9))).node)
    >>> layer.weights.shape, layer.weights_name, layer.activation
    ((4, 2), 'W', 'tanh')
    """
    order, names = topological_order(root), find_names(root)
    users = find_users(order)
    dense = {n: each for n, each in find_layers(users).items() if len(each.operand.shape) <= 2}
    found = find_activations(order).items()
    activations = {each.scores: (each.op.name, node) for node, each in found if not each.in_loss}
    feeding: dict[Node, set[Node]] = {}  # the nearest layers that a node was computed from
    layers: list[DenseLayer] = []
    latest: set[Node] = set()
    for node in order:
        feeding[node] = set().union(*(feeding[operand] for operand in node.inputs))
        if layer := dense.get(node):
            if feeding[layer.input] != latest:
                raise ValueError(f"The layers here do not form one chain. {USE_DRAW}")
            feeding[node] = latest = {node}
            weights = np.atleast_2d(np.moveaxis(layer.operand.value, layer.weight_axis, 0))
            activation, output = _what_follows(layer.output, users, activations)
            labels = (names.get(each, "") for each in (layer.weight, output, layer.input))
            layers.append(DenseLayer(weights, activation, *labels))
        elif node.op is matmul and all(map(is_parameter, node.inputs)):
            raise ValueError(
                "Both sides of a product have requires_grad=True, so either could be the weights. "
                "Make the data without it."
            )
    return _checked(layers)


def _what_follows(
    node: Node, users: dict[Node, list[Node]], activations: dict[Node, tuple[str, Node]]
) -> tuple[str, Node]:
    """Follow a layer's result to its activation, or through any ops that take no other array."""
    steps: list[str] = []
    while node not in activations and len(users[node]) == 1:
        [user] = users[node]
        others = [each for each in user.inputs if each is not node and not each.is_number]
        is_bias = user.op is add and not steps and all(each.op is None for each in others)
        if user.op is None or user.shape != node.shape or (others and not is_bias):
            break
        steps += [] if others else [user.op.label]
        node = user
    label = ", ".join(steps) if len(steps) <= 2 else f"{len(steps)} ops"
    return activations.get(node, (label, node))


def _checked(layers: list[DenseLayer]) -> list[DenseLayer]:
    if not layers:
        raise ValueError(
            "There is no dense layer here: no nn.Linear, and no recorded product like W @ X in "
            f"which W has requires_grad=True. {USE_DRAW}"
        )
    for layer, following in itertools.pairwise(layers):
        if (units := len(layer.weights)) != (inputs := following.weights.shape[1]):
            raise ValueError(
                f"A layer of {units} units is followed by one that takes {inputs} inputs, so the "
                f"layers do not form one chain. {USE_DRAW}"
            )
    return layers
