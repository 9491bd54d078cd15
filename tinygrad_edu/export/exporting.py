"""The steps of an export: trace the model, translate its ops, free its axes, and write the file."""

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..extras import require
from ..naming import place_of
from ..naming.source import find_source
from ..ops.arguments import integers
from ..paths import expand_home, write_whole
from ..tensors import Tensor
from ..tensors.containers import Path, inputs_in, rebuild, walk
from ..transforms.batching import random_state
from ..transforms.wrapper import Wrapper
from .fitting import Fit
from .free_axes import free_the_axes
from .graph import Graph
from .modules import modules_in_eval_mode
from .protobuf import serialize
from .tracing import Trace, Unexportable
from .translating import translate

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
    while isinstance(model, Wrapper):  # such as `tg.jit`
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
        """The model as a function of the file's inputs alone."""
        new = dict(zip(examples, given, strict=True))
        return model(*rebuild(arguments, new.get, inputs_in).values())

    with modules_in_eval_mode(model) as keys:
        draws, trace = random_state(), Trace(call, tensors)
        if not trace.outputs:
            raise ValueError("The model returned no tensor, so there is nothing to export.")
        names = trace.names() | (keys[0] if len(keys) == 1 else {})  # two models' keys would clash
        graph = translate(trace, names)
        _name_inputs_and_outputs(graph, model, list(examples), trace.result)
        try:  # a second call must give the same graph
            Fit([graph, translate(Trace(call, tensors))], [])
        except Unexportable as error:
            raise Unexportable(error.source, NOT_REPEATABLE) from None
        if random_state() != draws:
            raise Unexportable(find_source(), NOT_REPEATABLE)
        fit, obstacle = free_the_axes(axes, graph, call, tensors)

    if obstacle is not None:
        message = f"An input's size is fixed in the file, as {place_of(obstacle)} depends on it."
        warnings.warn(message, stacklevel=2)
    title = getattr(model, "__name__", type(model).__name__)
    write_whole(expand_home(path), serialize(onnx, fit, title))


def _name_inputs_and_outputs(graph: Graph, model: Any, places: Sequence[Path], result: Any) -> None:
    """An input is named after its argument, and an output after its key in a dict, if any."""
    arguments = inspect.signature(getattr(model, "forward", model)).parameters.values()
    words = dict(enumerate(x.name for x in arguments if x.kind < x.VAR_POSITIONAL))
    for node, (position, *rest) in zip(graph.inputs, places, strict=True):
        node.name = ".".join(map(str, [words.get(position, "input"), *rest]))
    results = [keys for keys, x in walk(result, inputs_in) if x is not None]
    for node, keys in zip(graph.outputs, results, strict=True):
        has_key = keys and isinstance(keys[-1], str)
        node.name = keys[-1] if has_key else node.name or "output"
