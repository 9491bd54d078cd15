"""The loop over time of a recurrent layer (the op `scan`), as one value of the compiler's graph.

Unrolled, its code would grow with the length. So the step is traced once, into a small graph of its
own, the *body*. The body reads arrays through *cursors*: inputs that mean `array[t]` on turn `t`.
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
def lower_scan(
    out: Array, *operands: Value, step: Step, reverse: bool, limit: Value | None = None
) -> Value:
    """The history of a scan. If the input `limit` is given, only so many times are filled."""
    first, weight, *sequences = operands
    state = [_cursor(first[part,]) for part in range(first.shape[0])]
    items = {_cursor(each[:, 0]): each for each in sequences}
    cursors = {(weight_cursor := _cursor(weight)): weight[None,]}  # each one's array, time first
    with setting("runner", trace := Trace()):
        parts = step([*map(_symbol, state)], _symbol(weight_cursor), *map(_symbol, items))

    @functools.cache
    def rewritten(value: Value) -> Value:
        """Give each view of an item, such as one gate's `x[0]`, a cursor of its own."""
        if value.base in items:
            return _at_this_turn(_at_all_times(value, items[value.base]), cursors)
        if not value.inputs:
            return value
        _prefer_rows(value)
        inputs = tuple(map(rewritten, value.inputs))
        return Value(value.kind, value.shape, value.dtype, inputs, value.detail)

    same = merge_repeats(results := [rewritten(traced(part)) for part in parts])
    body = in_order(results := [same[result] for result in results])
    # A native loop cannot stop halfway, for a check or to call NumPy.
    require(not trace.conditions and all(value.kind != "call" for value in body))
    require(all((x.shape, x.dtype) == (state[0].shape, first.dtype) for x in results))
    used = {cursor: array for cursor, array in cursors.items() if cursor in body}
    detail = Scan(state, list(used), results, reverse, limit.detail if limit else None)
    shape = len(results), sequences[0].shape[1] + 1, *first.shape[1:]
    return Value("scan", shape, first.dtype, (first, *used.values()), detail)


def _at_this_turn(value: Value, cursors: dict[Value, Value]) -> Value:
    """`value[t]`, as the body computes it. Any new cursor that it needs goes into `cursors`."""
    value = _through_assembly(value)
    base = value.base
    if base.kind == "literal":
        return value[0,]
    if base.kind == "elementwise" and base.detail is ops.add:  # add a bias here, and save a pass
        terms = [each.view(value.shape, value.mapping) for each in base.inputs]
        return elementwise(ops.add, *[_at_this_turn(term, cursors) for term in terms])
    _prefer_rows(base)
    cursors[cursor := _cursor(value[0,])] = value
    return cursor


def _cursor(like: Value) -> Value:
    return Value("input", like.shape, like.dtype, detail=object())  # so that no two are merged


def _symbol(value: Value) -> Tensor:
    return tensor_at(Symbol(value, np.zeros(value.shape, value.dtype)))


def _at_all_times(view: Value, sequence: Value) -> Value:
    """The same view of each item `sequence[:, t]`, with `t` as a new first axis."""
    time, steps, start = np.eye(sequence.ndim, dtype=int)[1].tolist(), *view.mapping
    *steps_in_sequence, start = [(each[0], 0, *each[1:]) for each in (*steps, start)]
    mapping = Map((tuple(time), *steps_in_sequence), start)
    return sequence.view((sequence.shape[1], *view.shape), mapping)


def _prefer_rows(value: Value) -> None:
    """Have a product fill its vectors along the last axis, which is contiguous in the history.

    That may take a transposed copy of the weights: too dear for one product, but not for all turns.
    """
    if value.kind == "contract" and value.ndim and value.detail.preferred_axis is None:
        value.detail = value.detail._replace(preferred_axis=value.ndim - 1)


def _through_assembly(view: Value) -> Value:
    """Simplify `concatenate([a, b])[: len(a)]` to `a`, and so any view that lies within one part.

    The gradient at a history is mostly zeros, around the gradient at `h`. Thus it is never built.
    """
    if view.base.kind != "assemble":
        return view
    low, high = _box(view.shape, view.mapping)
    for part, place in reversed([*zip(view.base.inputs, view.base.detail, strict=True)]):
        part_low, part_high = _box(part.shape, place)
        if (high < part_low).any() or (low > part_high).any():
            continue  # the view misses this part, and sees those that were written before it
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
