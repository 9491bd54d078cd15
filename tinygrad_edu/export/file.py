"""From a model and its example inputs to a file. Only this module uses the `onnx` package."""

import inspect
import itertools
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core import Node, topological_order
from ..extras import require
from ..naming import place_of
from ..naming.source import find_source
from ..ops.arguments import integers
from ..paths import expand_home, write_whole
from ..tensors import Tensor
from ..tensors.containers import inputs_in, rebuild, walk
from ..transforms.batching import random_state
from ..transforms.wrapper import Wrapper
from .graph import Step, placeholder
from .modules import modules_in_eval_mode
from .sizes import Axis, Differs, Fit, Graph, free_axes_of
from .tracing import Trace, Unexportable

OPSET, IR_VERSION = 18, 8  # those of ONNX 1.13, so that older runtimes read the file too

NOT_REPEATABLE = (
    "It does not do the same on each call: it draws random numbers, or keeps something from an "
    "earlier call. Pass that in as another input"
)


def export_onnx(
    function_or_module: Callable[..., Any],
    *example_inputs: Any,
    path: str | os.PathLike[str],
    free_axes: int | Sequence[int] = 0,
) -> None:
    """Write a model as an ONNX file, with its present weights. It needs the `onnx` extra.

    - `function_or_module` is called several times, on tensors, with every module in `eval` mode.
      It returns a tensor, or tuples, lists and dicts of them.
    - `example_inputs` are its arguments. Each array or tensor among them, such as a batch of
      shape (N, features), is an input of the file, of that dtype. A Python number is a constant.
    - `path` is the file to write. After an error, it is as it was.
    - `free_axes` is the axis of each input that may take any size, or several such axes. Examples
      in columns, (features, m), need 1. An axis that the model does not leave free is fixed.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     x = np.ones((5, 3), np.float32)
    ...     tg.export_onnx(tg.nn.Linear(3, 2), x, path=f"{folder}/linear.onnx")
    """
    onnx, model = require("onnx", extra="onnx"), function_or_module
    if not callable(model):
        raise TypeError(f"export_onnx takes a function or a module, not {type(model).__name__}.")
    while isinstance(model, Wrapper):
        model = model.function
    arguments = dict(enumerate(example_inputs))
    examples = {
        place: x.detach() if isinstance(x, Tensor) else Tensor(x)
        for place, x in walk(arguments, inputs_in)
        if isinstance(x, Tensor | np.ndarray | np.generic | list)
    }
    if not examples:
        raise TypeError("export_onnx needs an example of each input: an array or a tensor.")
    tensors, wanted = list(examples.values()), integers(free_axes, "An axis")
    axes = [(i, a) for i, x in enumerate(tensors) for a in range(x.ndim)]
    axes = [(i, a) for i, a in axes if a in wanted or a - tensors[i].ndim in wanted]

    def call(*given: Tensor) -> Any:
        new = dict(zip(examples, given, strict=True))
        return model(*rebuild(arguments, new.get, inputs_in).values())

    def trace_at(sizes: Mapping[Axis, int]) -> Graph | None:
        resized = list(tensors)
        for (i, axis), size in sizes.items():
            again = np.arange(size) % tensors[i].shape[axis]
            resized[i] = Tensor(resized[i].numpy().take(again, axis))
        try:
            with np.errstate(all="ignore"):
                return _translate(Trace(call, resized))
        except Unexportable as error:
            raise Differs(error.source) from None
        except Exception:
            if not sizes:
                raise
            return None  # the model does not take these sizes

    with modules_in_eval_mode(model) as keys:
        draws, trace = random_state(), Trace(call, tensors)
        names = trace.names() | (keys[0] if len(keys) == 1 else {})  # two models' keys would clash
        graph = _named(trace, names, model, list(examples))
        try:
            Fit([graph, trace_at({}) or graph], [])
        except Differs as differs:
            raise Unexportable(differs.args[0], NOT_REPEATABLE) from None
        if random_state() != draws:
            raise Unexportable(find_source(), NOT_REPEATABLE)
        fit, obstacle = free_axes_of(graph, axes, trace_at)

    title = getattr(model, "__name__", type(model).__name__)
    proto = onnx.helper.make_model(
        _graph_proto(onnx, fit, title),
        opset_imports=[onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="tinygrad_edu",
    )
    if obstacle is not None:
        message = f"An input's size is fixed in the file, as {place_of(obstacle)} depends on it."
        warnings.warn(message, stacklevel=2)
    write_whole(expand_home(path), proto.SerializeToString())


def _translate(trace: Trace, names: Mapping[Node, str] = {}) -> Graph:
    inputs = [placeholder(x.shape, x.dtype) for x in trace.inputs]
    outputs: list[Node] = []
    for x in trace.translate(inputs, names):  # each output must be made by a step of its own
        is_own = isinstance(x, Step) and x not in inputs + outputs
        outputs.append(x if is_own else Step("Identity", x))
        outputs[-1].shape = x.shape
    memory = sum(math.prod(x.shape) * x.dtype.itemsize for x in trace.examples)
    return Graph(inputs, outputs, memory)


def _named(
    trace: Trace, names: Mapping[Node, str], model: Any, places: Sequence[Sequence[Any]]
) -> Graph:
    """The graph, with the names of the model's arguments, variables and `state_dict`."""
    if not trace.outputs:
        raise ValueError("The model returned no tensor, so there is nothing to export.")
    graph = _translate(trace, names)
    arguments = inspect.signature(getattr(model, "forward", model)).parameters.values()
    words = dict(enumerate(x.name for x in arguments if x.kind < x.VAR_POSITIONAL))
    for node, (position, *rest) in zip(graph.inputs, places, strict=True):
        node.name = ".".join(map(str, [words.get(position, "input"), *rest]))
    results = [keys for keys, x in walk(trace.result, inputs_in) if x is not None]
    for node, keys in zip(graph.outputs, results, strict=True):
        has_key = keys and isinstance(keys[-1], str)
        node.name = keys[-1] if has_key else node.name or "output"
    return graph


def _graph_proto(onnx: Any, fit: Fit, title: str) -> Any:
    helper, graph = onnx.helper, fit.graphs[0]
    element_type = helper.np_dtype_to_tensor_dtype
    order = list(dict.fromkeys([*topological_order(*fit.computed.values()), *graph.nodes]))
    names: dict[Node, str] = {}
    counts: dict[str, Any] = {}
    constants: dict[object, Node] = {}
    taken = set()
    for node in dict.fromkeys([*graph.inputs, *graph.outputs, *order]):
        if node in fit.computed:
            names[node] = names[fit.computed[node]]
            continue
        if not isinstance(node, Step):  # a plain array is a new constant each time that it is used
            key = node.name, node.dtype, node.shape, np.asarray(node.value).tobytes()
            if (same := constants.setdefault(key, node)) is not node:
                names[node] = names[same]
                continue
        name = word = node.name or getattr(node, "kind", "constant").lower()
        while name in taken:
            name = f"{word}_{next(counts.setdefault(word, itertools.count(1)))}"
        names[node] = name
        taken.add(name)

    def declared(node: Node, shape: Any = None) -> Any:
        return helper.make_tensor_value_info(names[node], element_type(node.dtype), shape)

    def signature(versions: Sequence[Node]) -> Any:
        """An input or an output. Each axis has a size, a free axis's name, or neither."""
        labels = [f"{names[graph.inputs[i]]}_axis_{axis}" for (i, axis), *_ in fit.groups]
        labels = ["batch"] if [axis for (_, axis), *_ in fit.groups] == [0] else labels
        known = dict(zip(map(tuple, fit.sizes.T.tolist()), labels, strict=True))
        columns = zip(*[x.shape for x in versions], strict=True)
        return declared(versions[0], [x[0] if len({*x}) == 1 else known.get(x) for x in columns])

    steps: list[Any] = []
    body: list[Any] = []  # of the next loop
    in_body: set[Node] = set()
    for node in order:
        if not isinstance(node, Step) or node in graph.inputs:
            continue
        operands, results, attributes = node.inputs, [names[node]], dict(node.options)
        if node.kind == "Cast":
            attributes["to"] = element_type(node.dtype)
        if node.kind == "Scan":  # its last four operands are the inputs and outputs of its body
            operands, ends = operands[:2], [*map(declared, operands[2:])]
            loop = helper.make_graph(body, "step", ends[:2], ends[2:])
            attributes |= {"body": loop, "num_scan_inputs": 1}
            results, body = [f"{names[node]}:last", *results], []
        if node.kind == "input" or not in_body.isdisjoint(operands):
            in_body.add(node)
        if node.kind != "input":
            given = map(names.get, operands)
            step = helper.make_node(node.kind, given, results, names[node], **attributes)
            (body if node in in_body else steps).append(step)

    inputs = [*map(signature, zip(*[each.inputs for each in fit.graphs], strict=True))]
    outputs = [*map(signature, zip(*[each.outputs for each in fit.graphs], strict=True))]
    weights = [
        onnx.numpy_helper.from_array(np.asarray(x.value), names[x]) for x in constants.values()
    ]
    return helper.make_graph(steps, title, inputs, outputs, weights)
