"""A graph as the bytes of an ONNX file, which are in the Protocol Buffers format.

There a graph is a list of operators, each after those that it reads. They are linked by name, so
each value needs a name of its own. Constants, which ONNX calls initializers, are a second list.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core import Node, topological_order
from .fitting import Fit
from .graph import Operator

OPSET, IR_VERSION = 18, 8  # the versions of the operators and of the format in ONNX 1.13


def serialize(onnx: Any, fit: Fit, title: str) -> bytes:
    """The file for a graph whose sizes have been fitted. `onnx` is the package."""
    graph = fit.graphs[0]
    nodes = list(dict.fromkeys([*topological_order(*fit.computed.values()), *graph.nodes]))
    constants = [x for x in nodes if not isinstance(x, Operator) and x not in fit.computed]
    replaced = _duplicates(constants) | fit.computed
    names = _unique_names([x for x in [*graph.inputs, *graph.outputs, *nodes] if x not in replaced])
    for old, new in replaced.items():
        names[old] = names[new]

    labels = [f"{names[graph.inputs[i]]}_axis_{axis}" for (i, axis), *_ in fit.groups]
    labels = ["batch"] if [axis for (_, axis), *_ in fit.groups] == [0] else labels
    free = dict(zip(map(tuple, fit.sizes.T.tolist()), labels, strict=True))

    def declared(*traced: Node) -> Any:
        """An input or an output, from its node in each trace. An axis that varies has a label."""
        axes = zip(*[x.shape for x in traced], strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else free.get(sizes) for sizes in axes]
        return _declare(onnx, traced[0], names, shape)

    operators = [x for x in nodes if isinstance(x, Operator) and x not in graph.inputs]
    weights = [x for x in constants if x not in replaced]
    message = onnx.helper.make_graph(
        _operator_list(onnx, operators, names),
        title,
        inputs=[*map(declared, *[each.inputs for each in fit.graphs])],
        outputs=[*map(declared, *[each.outputs for each in fit.graphs])],
        initializer=[onnx.numpy_helper.from_array(np.asarray(x.value), names[x]) for x in weights],
    )
    opsets = [onnx.helper.make_opsetid("", OPSET)]
    model = onnx.helper.make_model(
        message, opset_imports=opsets, ir_version=IR_VERSION, producer_name="tinygrad_edu"
    )
    return bytes(model.SerializeToString())


def _duplicates(constants: Sequence[Node]) -> dict[Node, Node]:
    """A plain array is a new constant each time that it is used. Map each repeat to the first."""
    firsts: dict[object, Node] = {}
    keys = ((x, (x.name, x.dtype, x.shape, np.asarray(x.value).tobytes())) for x in constants)
    return {x: firsts[key] for x, key in keys if firsts.setdefault(key, x) is not x}


def _unique_names(nodes: Sequence[Node]) -> dict[Node, str]:
    """The first node that wants the name `x` gets it, and later ones get `x_1`, `x_2` and so on."""
    owners: dict[str, Node] = {}
    counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    for node in dict.fromkeys(nodes):
        name = word = node.name or getattr(node, "op_type", "constant").lower()
        while name in owners:
            name = f"{word}_{next(counters[word])}"
        owners[name] = node
    return {node: name for name, node in owners.items()}


def _declare(onnx: Any, node: Node, names: Mapping[Node, str], shape: Any = None) -> Any:
    element_type = onnx.helper.np_dtype_to_tensor_dtype(node.dtype)
    return onnx.helper.make_tensor_value_info(names[node], element_type, shape)


def _operator_list(onnx: Any, operators: Sequence[Operator], names: Mapping[Node, str]) -> Any:
    """All that depends on the placeholders of a loop ("Scan") goes into that loop's own graph."""
    main: list[Any] = []
    body: list[Any] = []  # of the next loop
    in_body: set[Node] = {x for x in operators if x.op_type == "input"}
    for node in [x for x in operators if x not in in_body]:
        operands, results, attributes = node.inputs, [names[node]], dict(node.options)
        if node.op_type == "Cast":
            attributes["to"] = onnx.helper.np_dtype_to_tensor_dtype(node.dtype)
        if node.op_type == "Scan":  # its last four operands are its body's inputs and outputs
            operands, ends = operands[:2], [_declare(onnx, x, names) for x in operands[2:]]
            loop = onnx.helper.make_graph(body, "step", ends[:2], ends[2:])
            attributes |= {"body": loop, "num_scan_inputs": 1}
            results, body = [f"{names[node]}:last", *results], []  # it also gives the last state
        if not in_body.isdisjoint(operands):
            in_body.add(node)
        given = [names[x] for x in operands]
        message = onnx.helper.make_node(node.op_type, given, results, names[node], **attributes)
        (body if node in in_body else main).append(message)
    return main
