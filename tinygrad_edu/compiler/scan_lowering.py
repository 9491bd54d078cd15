"""The lowering of `scan`: its step is traced once, however long the sequence is.

The step becomes a small graph of its own, the *body*. Its inputs are *windows*: each shows one time
of an array, and moves on with every turn of the loop. `scan_schedule.py` makes kernels of it.
"""

import functools

import numpy as np

from .. import ops
from ..core import Array, setting
from ..ops.scanning import Step, scan
from ..tensors import Tensor, tensor_at
from .lowerings import lowers, require
from .scan_schedule import Scan
from .tracing import Symbol, Trace, traced
from .values import Map, Value, elementwise, in_order, merge_repeats


@lowers(scan)
def _scan(out: Array, *operands: Value, step: Step, reverse: bool) -> Value:
    return trace_scan(*operands, step=step, reverse=reverse)


def trace_scan(
    first: Value,
    weight: Value,
    *sequences: Value,
    step: Step,
    reverse: bool,
    limit: Value | None = None,
) -> Value:
    """The history of a scan. If the input `limit` is given, only so many times are filled."""
    state = [_window(first[part,]) for part in range(first.shape[0])]
    items = {_window(each[:, 0]): each for each in sequences}
    windows = {(weight_window := _window(weight)): weight[None,]}
    with setting("runner", trace := Trace()):
        parts = step([*map(_symbol, state)], _symbol(weight_window), *map(_symbol, items))

    def at_each_turn(value: Value) -> Value:
        """Given a value with time as its first axis, what the body sees of it."""
        value = _through_assembly(value)
        base = value.base
        if base.kind == "literal":
            return value[0,]
        if base.kind == "elementwise" and base.detail is ops.add:  # such as a bias: save a pass
            terms = [each.view(value.shape, value.mapping) for each in base.inputs]
            return elementwise(ops.add, *map(at_each_turn, terms))
        _prefer_rows(base)
        windows[window := _window(value[0,])] = value
        return window

    @functools.cache
    def with_windows(value: Value) -> Value:
        """Each view of an item gets its own window, so the parts of an item can lie anywhere."""
        if value.base in items:
            return at_each_turn(_at_all_times(value, items[value.base]))
        if not value.inputs:
            return value
        _prefer_rows(value)
        inputs = tuple(map(with_windows, value.inputs))
        return Value(value.kind, value.shape, value.dtype, inputs, value.detail)

    same = merge_repeats(results := [with_windows(traced(part)) for part in parts])
    body = in_order(results := [same[result] for result in results])
    require(not trace.conditions and all(value.kind != "call" for value in body))
    windows = {window: value for window, value in windows.items() if window in body}
    require(all((x.shape, x.dtype) == (state[0].shape, first.dtype) for x in results))
    detail = Scan(state, list(windows), results, reverse, limit.detail if limit else None)
    shape = len(results), sequences[0].shape[1] + 1, *first.shape[1:]
    return Value("scan", shape, first.dtype, (first, *windows.values()), detail)


def _window(like: Value) -> Value:
    return Value("input", like.shape, like.dtype, detail=object())  # which no other is equal to


def _symbol(value: Value) -> Tensor:
    return tensor_at(Symbol(value, np.zeros(value.shape, value.dtype)))


def _at_all_times(view: Value, sequence: Value) -> Value:
    """The same view of each item `sequence[:, t]`, with `t` as a new first axis."""
    time, steps, start = np.eye(sequence.ndim, dtype=int)[1].tolist(), *view.mapping
    *steps_in_sequence, start = [(each[0], 0, *each[1:]) for each in (*steps, start)]
    mapping = Map((tuple(time), *steps_in_sequence), start)
    return sequence.view((sequence.shape[1], *view.shape), mapping)


def _prefer_rows(value: Value) -> None:
    """Have a product fill its vectors along the last axis, as the history lies.

    That may take a copy of the weights. One product would shun it, but all turns share it.
    """
    if value.kind == "contract" and value.ndim and value.detail.preferred_axis is None:
        value.detail = value.detail._replace(preferred_axis=value.ndim - 1)


def _through_assembly(view: Value) -> Value:
    """Read a view from the part that it was assembled from, if it lies within one.

    The gradient at a history is mostly zeros, around the gradient at `h`. So it is never built.
    """
    if view.base.kind != "assemble":
        return view
    low, high = _box(view.shape, view.mapping)
    for part, place in reversed([*zip(view.base.inputs, view.base.detail, strict=True)]):
        part_low, part_high = _box(part.shape, place)
        if (high < part_low).any() or (low > part_high).any():
            continue
        steps = np.array(place.steps, int).reshape(part.ndim, view.base.ndim)
        if (low < part_low).any() or (high > part_high).any() or (abs(steps) > 1).any():
            return view
        # Each step of the place is 1 or -1 along one axis, so its transpose undoes it.
        back = Map(tuple(map(tuple, steps.T.tolist())), tuple((-steps @ place.start).tolist()))
        return _through_assembly(part.view(view.shape, view.mapping.then(back)))
    return view


def _box(shape: tuple[int, ...], mapping: Map) -> tuple[Array, Array]:
    """The lowest and the highest coordinate that a view reaches, along each axis of its base."""
    steps = np.array(mapping.steps, int).reshape(len(shape), len(mapping.start))
    reach = steps * (np.array(shape, int)[:, None] - 1)
    return mapping.start + reach.clip(max=0).sum(0), mapping.start + reach.clip(min=0).sum(0)
