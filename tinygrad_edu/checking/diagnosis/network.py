"""A graph, seen as a network: its layers, which axis holds their units, and their activations."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import Array, Node, topological_order
from ...naming import find_names, locate
from ...viz.excerpts import largest
from ..nodes import op_of
from .activations import original, recognise
from .findings import Finding, Kind
from .guess import beats_constant_guess

LARGE_INPUT = 20


def is_parameter(node: Node) -> bool:
    return node.requires_grad and original(node).op is None


def by_unit(values: Array, axis: int) -> Array:
    """A matrix with a row for each unit, and a column for each example (and place in an image)."""
    return np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)


@dataclass(eq=False)
class Layer:
    """One use of a weight. A recurrent network has a layer for each step, all with one weight."""

    product: Node
    position: int  # of the weight among the product's operands
    weight_axis: int  # the axis of that operand which has an entry for each unit
    axis: int  # the same for the result
    output: Node  # the product plus its bias
    bias: Node | None
    is_last: bool = True

    @property
    def operand(self) -> Node:
        return self.product.inputs[self.position]

    @property
    def weight(self) -> Node:
        return original(self.operand)

    @property
    def input(self) -> Node:
        return self.product.inputs[1 - self.position]

    @property
    def width(self) -> int:
        return self.product.shape[self.axis]


class Network:
    """What the checks share. Each table is made in one walk over the graph."""

    def __init__(self, loss: Node) -> None:
        self.loss = loss
        self.nodes = topological_order(loss)
        self.users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for operand in node.inputs:
                self.users[operand].append(node)
        computed = [node for node in self.nodes if node.op and node.value.size]
        self.layers = {node: layer for node in computed if (layer := self._layer(node))}
        self.activations = {node: found for node in computed if (found := recognise(node))}

        self.hidden: set[Node] = set()  # all that some layer's input is computed from
        for node in reversed(self.nodes):
            if node in self.hidden or node in self.layers:
                self.hidden.update(node.inputs)
        for node, layer in self.layers.items():
            layer.is_last = node not in self.hidden

        self.units: dict[Node, tuple[Layer, int]] = {}  # whose units a node holds, on which axis
        for node in computed:
            if units := self._units(node):
                self.units[node] = units

    def _layer(self, node: Node) -> Layer | None:
        name, last = op_of(node), len(node.shape) - 1
        if name not in ("matmul", "linear", "conv2d") or last < 0:
            return None
        output, bias = node, None
        if name == "linear":
            bias = node.inputs[2] if node.inputs[2].shape else None
        elif len(users := self.users[node]) == 1 and op_of(users[0]) == "add":
            other = users[0].inputs[users[0].inputs[0] is node]
            if is_parameter(other) and users[0].shape == node.shape:
                output, bias = users[0], other
        left, right = (is_parameter(each) for each in node.inputs[:2])
        if name != "matmul":
            axis = last if name == "linear" else last - 2
            return Layer(node, 1, 0, axis, output, bias) if right else None
        if left and right and bias:  # the input needs a gradient too: a column is the course's bias
            left = bias.shape == (node.shape[0], 1)
            right = not left
        if left and not right and len(node.inputs[0].shape) == 2:
            return Layer(node, 0, 0, max(last - 1, 0), output, bias)
        if right and not left and len(node.inputs[1].shape) == 2:
            return Layer(node, 1, 1, last, output, bias)
        return None

    def _units(self, node: Node) -> tuple[Layer, int] | None:
        if node in self.layers:
            return self.layers[node], self.layers[node].axis
        name = op_of(node)
        for operand in filter(self.units.__contains__, node.inputs):
            layer, axis = self.units[operand]
            if name == "transpose":
                return layer, node.options["axes"].index(axis)
            is_mixed = name in ("matmul", "einsum", "linear")
            if name.endswith("pool2d") or (operand.shape == node.shape and not is_mixed):
                return layer, axis
        return None

    @cached_property
    def has_learned(self) -> bool:
        """Whether the loss is better than if the last layer gave one answer for every example."""
        last = {
            each.output: (each.weight, each.axis) for each in self.layers.values() if each.is_last
        }
        return beats_constant_guess(self.nodes, last)

    @cached_property
    def _names(self) -> dict[Node, str]:
        return find_names(self.loss)

    def name(self, node: Node) -> str:
        """The user's name for a node or, where it has none, its layer or its expression."""
        if name := self._names.get(node):
            return name
        layer = self.units[node][0] if node in self.units else None
        if layer and (weight := self._names.get(layer.weight, "").removesuffix(".weight")):
            if node in self.activations:
                return f"the {self.activations[node].function} after {weight}"
            if node is layer.output:
                return f"the result of {weight}"
        place = locate(node)
        written = place.text[place.start : place.end] if place else ""
        return written or (node.op.name if node.op else f"an array of shape {node.shape}")

    def finding(self, kind: Kind, node: Node, message: str, at: Node | None = None) -> Finding:
        return Finding(kind, self.name(node), locate(at or node), message)

    def advice(self, otherwise: str) -> str:
        """What to try when numbers are too large. Unscaled data is the first thing to put right."""
        return self._scaling_advice or otherwise

    @cached_property
    def _scaling_advice(self) -> str:
        for data in (layer.input for layer in self.layers.values()):
            if not data.requires_grad and LARGE_INPUT < (size := largest(data.value)) < math.inf:
                return (
                    f"The input {self._names.get(data, 'data')} reaches {size:.3g}: scale it to "
                    "about 1 (divide pixels by 255), and start again from new weights."
                )
        return ""
