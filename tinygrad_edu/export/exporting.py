"""The steps of an export: trace the model, translate its ops, free its axes, and write the file."""

import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..core import clock, topological_order, value_of
from ..extras import require
from ..ops.arguments import integers
from ..paths import expand_home, write_whole
from ..tensors import Tensor
from ..tensors.containers import Path, inputs_in, items_of, rebuild, walk
from .copying import Copier
from .fitting import Fit
from .free_axes import free_the_axes
from .graph import Graph
from .protobuf import serialize
from .tracing import Trace, Unexportable
from .translating import translate

INPUTS = Tensor, np.ndarray, np.generic, list  # any other argument is a constant
CALLS = 12  # on the example, since a state may show only after several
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

    - `function_or_module` stays as it is: a copy is called, with every module in `eval` mode.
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
    onnx, start, copy = require("onnx", extra="onnx"), next(clock), Copier()
    if not callable(model := copy(function_or_module)):
        raise TypeError(f"export_onnx takes a function or a module, not {type(model).__name__}.")
    arguments = copy(dict(enumerate(example_inputs)))
    given = {place: x for place, x in walk(arguments, inputs_in) if isinstance(x, INPUTS)}
    tensors = [x.detach() if isinstance(x, Tensor) else Tensor(x) for x in given.values()]
    if not tensors:
        raise TypeError("export_onnx needs an example of each input: an array or a tensor.")

    def call(*inputs: Any) -> Any:
        """The model as a function of the file's inputs alone."""
        new = dict(zip(given, inputs, strict=True))
        return model(*rebuild(arguments, new.get, inputs_in).values())

    trace = Trace(call, tensors, start)
    if not trace.outputs:
        raise ValueError("The model returned no tensor, so there is nothing to export.")
    # The keys of two models would clash.
    graph = translate(trace, trace.names() | (copy.keys[0] if len(copy.keys) == 1 else {}))
    _name_inputs_and_outputs(graph, model, list(given), trace.result)
    try:  # each call must give the same graph
        for _ in range(CALLS - 1):
            Fit([graph, translate(Trace(call, tensors))], [])
    except Unexportable as error:
        raise Unexportable(error.source, NOT_REPEATABLE) from None
    if copy.has_drawn():
        raise Unexportable((), NOT_REPEATABLE)
    if _differs_on_arrays(call, given.values()):
        raise Unexportable((), "The model gives other numbers for an array than for a Tensor")
    fit, fixed = free_the_axes(integers(free_axes, "An axis"), graph, call, tensors, copy.numbers)
    used = set(topological_order(*graph.outputs, *fit.computed.values()))
    if unused := ", ".join(str(x.name) for x in graph.inputs if x not in used):
        raise ValueError(f"No output depends on the input {unused}. Use it, or pass None for it.")

    if fixed:
        warnings.warn(f"An input's size is fixed in the file: {fixed}", stacklevel=2)
    title = getattr(function_or_module, "__name__", type(model).__name__)
    write_whole(expand_home(path), serialize(onnx, fit, title))


def _differs_on_arrays(call: Callable[..., Any], examples: Iterable[Any]) -> bool:
    """The file holds what the model does to tensors, but the user may call it with arrays."""
    # A zero would hide a scaling, so it becomes a one.
    examples = [x + (x == 0) if isinstance(x, np.ndarray) else x for x in examples]
    try:
        with np.errstate(all="ignore"):
            both = call(*[Tensor(value_of(x)) for x in examples]), call(*examples)
    except Exception:
        return False  # it takes only tensors
    a, b = (np.hstack([np.ravel(value_of(x)) for x in items_of(y) if x is not None]) for y in both)
    scale = np.abs(a[np.isfinite(a)]).max(initial=1)
    return a.shape != b.shape or not np.allclose(a, b, 0, 1e-4 * scale, equal_nan=True)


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
