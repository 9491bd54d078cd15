"""Turn a trace, the list of ops that a model ran, into a graph of ONNX's operators."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, Node, Op
from ..ops.recurrent import Cell, recurrence
from ..tensors import Tensor
from .forms import FORMS, FORMULAS
from .graph import Graph, NoForm, Operator, cast, placeholder, promoted
from .tracing import Trace, Unexportable


def translate(trace: Trace, names: Mapping[Node, str] = {}) -> Graph:
    """The trace in ONNX's operators. Each value that is in `names` keeps its name."""
    inputs = [placeholder(x.shape, x.dtype) for x in trace.inputs]
    outputs: list[Node] = []
    for x in _replay(trace, inputs, names):  # ONNX wants an operator of its own for each output
        is_own = isinstance(x, Operator) and x not in inputs + outputs
        outputs.append(x if is_own else Operator("Identity", x))
        outputs[-1].shape = x.shape
    memory = sum(math.prod(x.shape) * x.dtype.itemsize for x in trace.examples)
    return Graph(inputs, outputs, memory)


def _replay(trace: Trace, inputs: Sequence[Node], names: Mapping[Node, str]) -> list[Node]:
    """Go through the ops, starting from these ONNX nodes. Give the nodes of the outputs."""
    made = dict(zip(trace.inputs, inputs, strict=True))

    def translated(node: Node) -> Node:
        if node not in made:  # no operator gives it, so it is a constant
            made[node] = Node(node.value)
            made[node].name = names.get(node)
        return made[node]

    for op, operands, options, out, _ in trace.needed_for(trace.outputs):
        is_constant = out not in trace.examples
        if is_constant and out.dtype == bool:
            continue  # a mask can serve as an index only if it stays a constant
        try:
            result = _apply(op, out, [*map(translated, operands)], options)
        except NoForm as reason:
            if is_constant:
                continue  # the file can hold the result instead
            raise Unexportable(out.source, reason) from None
        made[out] = result = cast(result, out.dtype)
        result.shape, result.name = out.shape, result.name or names.get(out)
        if out.source != trace.caller:  # or no line of the model ran it
            result.source = out.source
    return [*map(translated, trace.outputs)]


def _apply(op: Op, out: Node, operands: Sequence[Node], options: Mapping[str, Any]) -> Node:
    if op in FORMS:
        return FORMS[op](out, *operands, **options)
    if op in FORMULAS:
        return _inline(partial(FORMULAS[op], **options), *operands)[0]
    if op is recurrence:
        return _loop(out, *operands, **options)
    advice = "" if op.builtin else ". Without @tg.op, a function that is made of our ops has one"
    raise NoForm(f"The op {op.label} has no ONNX form{advice}")


def _inline(formula: Callable[..., Any], *operands: Node) -> list[Node]:
    """Trace a function of our ops, as we do a model, and apply its operators to `operands`."""
    arrays = [x for x in operands if not x.is_number]

    def call(*tensors: Tensor) -> Any:
        supply = iter(tensors)
        return formula(*[x.value if x.is_number else next(supply) for x in operands])

    with np.errstate(all="ignore"):  # only the shapes matter, so any numbers will do
        examples = [Tensor(np.broadcast_to(0.5, x.shape), dtype=x.dtype) for x in arrays]
        return _replay(Trace(call, examples), arrays, {})


def _loop(out: Node, first: Node, weight: Node, x: Node, *, cell: Cell) -> Node:
    """A recurrent layer as "Scan", which runs a small graph, its body, for each item of a sequence.

    The body takes (state, item), and gives (next state, results). Scan stacks the results.
    """

    def step(state: Array, weight: Array, item: Array) -> Array:
        results = ops.stack(cell.step(list(state), weight, item))
        return results[: cell.states], results

    state = placeholder(first.shape, out.dtype)
    item = placeholder((x.shape[0], *x.shape[2:]), x.dtype)
    body = state, item, *_inline(step, state, weight, item)
    first = cast(first, out.dtype)
    history = Operator("Scan", first, x, *body, scan_input_axes=[1], scan_output_axes=[1])
    # Our op's history begins with the first state, and zeros for the cell's other results.
    start = Operator("Pad", *promoted(out, first), [0, 0, 0, out.shape[0] - cell.states, 0, 0])
    return Operator("Concat", Operator("Unsqueeze", cast(start, out.dtype), [1]), history, axis=1)
