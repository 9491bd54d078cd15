"""`vmap`: write a function for one example, and run it on a batch with no loop in Python.

We capture the ops that the function does for the first example, and run each of them once on the
whole batch. Where that could differ from a loop over the examples, we run the loop.
"""

import functools
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, Node, setting
from ..ops import normalizing, precision, products
from ..ops.arguments import one_axis
from ..random import generator
from ..tensors import Tensor, point_at, read_tensor, tensor_at
from ..tensors.containers import for_each, inputs_in, items_of
from .batch_rules import RULES, Call, ExamplesDiffer, run_batched
from .capture import Capture, Entry

Function = Callable[..., Any]


def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """Make `f`, a function of one example, into one that stacks its results for many.

    `in_axes` is the axis along which the arguments hold their examples, or a tuple with an axis
    for each argument. `None` gives an argument whole to every example, as keywords are. `out_axes`
    is the axis along which the results are stacked. For a dict, list or tuple of arrays, give one
    axis for all of it, or a like container of axes.

    >>> rows, w = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1.0, 10.0])
    >>> tg.vmap(lambda row, w: row @ w, in_axes=(0, None))(rows, w)
    Tensor([21., 43.])
    """
    if not callable(f):
        raise TypeError(f"vmap takes a function, not {type(f).__name__}.")

    def mapped(*args: Any, **kwargs: Any) -> Any:
        axes = _axis_for_each(args, in_axes, "in_axes")
        leaves = [leaf for each in args for leaf in items_of(each)]
        batches = [
            _batch(x, axis) for x, axis in zip(leaves, axes, strict=True) if axis is not None
        ]
        counts = list(dict.fromkeys(map(len, batches)))
        if len(counts) != 1 or counts == [0]:
            raise ValueError(
                f"vmap needs one number of examples, 1 or more, but in_axes={in_axes} finds "
                f"{counts or 'none'}. An argument that all examples share has None in in_axes."
            )

        def of_examples(*examples: Tensor) -> Any:
            supply, axis = iter(examples), iter(axes)
            fill = functools.partial(for_each, lambda x: x if next(axis) is None else next(supply))
            return f(*map(fill, args), **kwargs)

        result = _stacked_results(of_examples, batches)
        places = iter(_axis_for_each((result,), (out_axes,), "out_axes"))
        return for_each(lambda x: _placed(x, next(places)), result)

    return mapped


def _axis_for_each(trees: Any, axes: Any, name: str) -> list[int | None]:
    """An axis for each array in some containers, from one for all or from one for each part."""
    parts = dict(enumerate(trees)) if isinstance(trees, list | tuple) else trees
    if not isinstance(axes, list | tuple | dict):
        return [axes for part in parts.values() for _ in items_of(part)]
    given = axes if isinstance(axes, dict) else dict(enumerate(axes))
    if given.keys() != parts.keys():
        wanted = list(parts) if isinstance(trees, dict) else f"{len(parts)} values"
        raise ValueError(f"{name} needs an axis, or None, for each of {wanted}, not {axes}.")
    found = []
    for key, part in parts.items():
        if inputs_in(part) is not None:
            found += _axis_for_each(part, given[key], name)
        elif isinstance(given[key], list | tuple | dict):
            raise ValueError(f"{name} has {given[key]} for a single array, which takes one axis.")
        else:
            found.append(given[key])
    return found


def _batch(x: Array, axis: int) -> Tensor:
    """`x` as a tensor, with its examples along the first axis."""
    try:
        tensor = x if isinstance(x, Tensor) else Tensor(x)
        batch: Tensor = ops.moveaxis(tensor, axis, 0) if one_axis(axis, tensor.shape) else tensor
    except (TypeError, ValueError) as error:
        error.add_note("To give an argument whole to every example, put None for it in in_axes.")
        raise
    return batch


def _placed(stacked: Array, axis: int | None) -> Array:
    if axis is None:
        raise ValueError("out_axes takes an axis for each result, not None.")
    return stacked if stacked is None or axis == 0 else ops.moveaxis(stacked, 0, axis)


def _stacked_results(f: Function, batches: Sequence[Tensor]) -> Any:
    count, draws = len(batches[0]), random_state()
    captured = Capture(f, *[x[0] for x in batches])
    # Each example must draw its own random numbers, and leave its own mark on what `f` writes to.
    stored = [entry.result for entry in captured.entries if entry.result.is_held]
    if not (captured.reads or stored or random_state() != draws):
        try:
            return _replay(captured, batches)
        except ExamplesDiffer:
            pass
    results = [_first_result(captured, stored)]
    with setting("differentiating", True):  # so that a `jit` function keeps its graph here too
        results += [f(*[x[i].copy() for x in batches]) for i in range(1, count)]
    return for_each(_stack, *results)


def random_state() -> bytes:
    """This changes with each draw from our generator, or from NumPy's global one."""
    return pickle.dumps([generator().bit_generator.state, np.random.get_state(legacy=False)])


def _stack(*results: Array) -> Array:
    if results[0] is None:
        return None
    return ops.stack([x if isinstance(x, Tensor) else Tensor(x) for x in results])


def _nodes_in(result: Any) -> list[Node]:
    return [x.node for x in items_of(result) if isinstance(x, Tensor)]


def _replay(captured: Capture, batches: Sequence[Tensor]) -> Any:
    """Run the captured ops on the whole batch."""
    count, values = len(batches[0]), dict(zip(captured.inputs, batches, strict=True))
    outcomes = {branch.condition: branch.outcome for branch in captured.branches}
    results = set(_nodes_in(captured.result))
    checked = [entry.result for entry in captured.entries if _must_run(entry)]
    entries = captured.needed_for([*results, *outcomes, *checked])
    last_use = {node: entry for entry in entries for node in entry.inputs}
    for entry in entries:
        op, inputs, options, node, grad_enabled = entry
        batched = [x in values for x in inputs]
        with setting("grad_enabled", grad_enabled):
            call = Call(op, _operands(entry, values), batched, options, count, node.shape)
            values[node] = run_batched(call)
        if node in outcomes and ((values[node] != 0) != outcomes[node]).sum():
            raise ExamplesDiffer
        for each in inputs:
            if last_use[each] is entry and each not in results:
                values.pop(each, None)  # to free its memory

    def stacked(x: Array) -> Array:
        if x is None:
            return None
        x = x if isinstance(x, Tensor) else Tensor(x)
        return (
            values[x.node] if x.node in values else ops.broadcast_to(x, (count, *x.shape))
        ).copy()

    return for_each(stacked, captured.result)


def _must_run(entry: Entry) -> bool:
    """Whether an op matters even if its values do not: it may refuse them, or vary in shape."""
    has_mask = "index" in entry.options and any(x.dtype == bool for x in entry.inputs[1:])
    return bool(entry.op.checks) or has_mask or not entry.op.builtin


def _first_result(captured: Capture, stored: Sequence[Node]) -> Any:
    """Make the capture the loop's first turn, so that the Python runs once for each example."""
    values = {node: tensor_at(node) for node in captured.inputs}
    for entry in captured.needed_for([*_nodes_in(captured.result), *stored]):
        with setting("grad_enabled", entry.grad_enabled):
            values[entry.result] = entry.op(*_operands(entry, values), **entry.options)
    for symbol in stored:
        if symbol.owner and (tensor := symbol.owner()) is not None:
            node = values[symbol].node
            node.owner, node.name = symbol.owner, symbol.name
            if symbol.op is None:
                node.requires_grad = symbol.requires_grad
            point_at(tensor, node)
    return for_each(
        lambda x: values.get(x.node, x) if isinstance(x, Tensor) else x, captured.result
    )


def _operands(entry: Entry, values: dict[Node, Tensor]) -> list[Array]:
    return [values[node] if node in values else read_tensor(node) for node in entry.inputs]


def _by_formula(call: Call) -> Array:
    """The batch rule of an op whose formula is made of other ops: `vmap` of that formula."""
    formula = functools.partial(call.op.forward, **call.options)
    return vmap(formula, [0 if batched else None for batched in call.batched])(*call.operands)


RULES |= dict.fromkeys(
    [products.linear, normalizing.layer_norm, normalizing.batch_norm], _by_formula
)
RULES |= dict.fromkeys([precision.within, precision.can_square], _by_formula)
