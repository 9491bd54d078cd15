"""`draw_network`: the textbook picture of a dense network, as columns of units."""

from typing import Any

import numpy as np

from ..core import BaseTensor
from ..inspection import largest
from .cards import Kind
from .colours import MUTED, signed
from .dense import DenseLayer, layers_of_graph, layers_of_model
from .dot import LOOKS
from .labels import SANS, cell, key, table, text
from .picture import Picture

UNITS = 12  # of a wider layer, half as many are drawn from each end
ACROSS, DOWN = 190, 46  # points between layers, and between units
KINDS: dict[str, Kind] = {"input": "input", "hidden": "parameter", "output": "result"}
"""A unit has the colours that `draw` gives to this kind of card."""


def draw_network(network: Any) -> Picture:
    """Draw a dense network's units and layers, with an edge for each weight in its colour.

    `network` is a loss or an output, a model that holds `nn.Linear` layers, or a list of layers.

    >>> model = tg.nn.Sequential(tg.nn.Linear(2, 4), tg.nn.Tanh(), tg.nn.Linear(4, 1))
    >>> tg.draw_network(model).source.count(" -- ")
    12
    """
    if isinstance(network, BaseTensor):
        return Picture(_to_dot(layers_of_graph(network.node)))
    models = network if isinstance(network, list | tuple) else [network]
    for model in models:
        if not hasattr(model, "modules") or not hasattr(model, "members"):
            raise TypeError(
                "draw_network needs a loss, an output, a model or a list of layers, "
                f"not {type(model).__name__}. For parameters of your own, pass the loss "
                "that you computed from them."
            )
    return Picture(_to_dot(layers_of_model(each for model in models for each in model.modules())))


def _to_dot(layers: list[DenseLayer]) -> str:
    import graphviz

    graph = graphviz.Graph("network")
    graph.attr(
        layout="neato", inputscale="72", bgcolor="white", pad="0.3", outputorder="edgesfirst"
    )
    graph.attr("node", shape="circle", width="0.42", label="", penwidth="1.6", fontname=SANS)
    counts = [layers[0].weights.shape[1], *(len(layer.weights) for layer in layers)]
    columns = [_heights(count) for count in counts]
    top = max(max(column.values(), default=0) for column in columns)

    def write(name: str, label: str, across: float, height: float) -> None:
        graph.node(name, f"<{label}>", shape="plain", pos=f"{across * ACROSS},{height}!")

    for index, (count, column) in enumerate(zip(counts, columns, strict=True)):
        role = "input" if index == 0 else "output" if index == len(layers) else "hidden"
        fill, outline, _ = LOOKS[KINDS[role]]
        for unit, height in column.items():
            place = f"{index * ACROSS},{height}!"
            graph.node(f"u{index}_{unit}", pos=place, style="filled", fillcolor=fill, color=outline)
        if count > UNITS:
            write(f"more{index}", text("⋮", 18, MUTED), index, 0)
        name = layers[index - 1].name if index else layers[0].input_name
        detail = f"{count:,} {'unit' if index else 'feature'}{'s' * (count != 1)}"
        if index and layers[index - 1].activation:
            detail += f", {layers[index - 1].activation}"
        heading = [[cell(text(name or role, 15, bold=True))], [cell(text(detail, 11, MUTED))]]
        write(f"heading{index}", table(heading, cellpadding=1), index, top + 48)

    edges = []
    for index, layer in enumerate(layers):
        caption = f"{layer.weights_name} {layer.weights.shape}".strip()
        write(f"weights{index}", text(caption, 11, MUTED), index + 0.5, -top - 30)
        for row in columns[index + 1]:
            for source in columns[index]:
                weight = float(layer.weights[row, source])
                edges.append((weight, f"u{index}_{source}", f"u{index + 1}_{row}"))
    weights = np.array([weight for weight, _, _ in edges])
    limit = largest(weights[np.isfinite(weights)]) or 1
    for weight, start, end in sorted(edges, key=lambda edge: abs(edge[0])):  # strong ones on top
        strength = min(1, abs(weight) / limit)
        width = 0.7 + (3.6 if len(edges) < 80 else 1.5) * strength
        colour = _colour(weight / limit)
        graph.edge(start, end, color=colour, penwidth=f"{width:.2f}", tooltip=f"{weight:.4g}")
    strip = [_colour(step / 7) for step in range(-7, 8)]
    legend = key("weight", f"{-limit:.3g}", strip, f"{limit:.3g}")
    write("legend", legend, len(layers) / 2, -top - 60)
    return str(graph.source)


def _colour(shade: float) -> str:
    """The root keeps weak weights visible beside a few strong ones."""
    return signed(float(np.sign(shade) * np.sqrt(abs(shade))))


def _heights(count: int) -> dict[int, float]:
    """The units that are drawn, each with its height above the middle of the picture."""
    if count <= UNITS:
        return {unit: ((count - 1) / 2 - unit) * DOWN for unit in range(count)}
    half = UNITS // 2
    upper = {unit: (half - unit) * DOWN * 0.85 for unit in range(half)}
    return upper | {count - 1 - unit: -height for unit, height in upper.items()}
