"""Loops over time that write each result straight to its place. An LSTM's take fewer calls too."""

import numpy as np

from ..core import Array
from ..ops.recurrent import LSTM
from ..ops.scanning import Step, scan
from .layout import keep_freed_memory
from .registry import kernel_for
from .running import running


@kernel_for(scan)
def loop(first: Array, weight: Array, *sequences: Array, step: Step, reverse: bool) -> Array:
    call = running.call  # inside `tg.jit`, which may have compiled this loop
    if call and (done := call.native_scan(first, weight, sequences, step, reverse)) is not None:
        return done
    keep_freed_memory()
    if step == LSTM.step and not reverse:
        return _lstm(first, weight, *sequences)
    if step == LSTM.go_back and reverse and not sequences[0][2:].any():
        return _lstm_back(first, weight, *sequences)
    times = range(sequences[0].shape[1])
    state, history = first, None
    for t in reversed(times) if reverse else times:
        parts = step(state, weight, *[sequence[:, t] for sequence in sequences])
        if history is None:
            history = _history(first, len(parts), len(times), np.result_type(*parts), reverse)
        for place, part in enumerate(parts):
            history[place, t + (not reverse)] = part
        state = parts[: len(first)]
    return history


def _history(first: Array, parts: int, length: int, dtype: Array, reverse: bool) -> Array:
    """A history that holds only its start so far."""
    history = np.empty((parts, length + 1, *first.shape[1:]), dtype)
    start = history[:, length if reverse else 0]
    start[: len(first)], start[len(first) :] = first, 0
    return history


def _lstm(first: Array, weight: Array, x: Array) -> Array:
    """One call of `tanh` serves all four gates, as `sigmoid(z)` is `tanh(z / 2) / 2 + 1 / 2`."""
    history = _history(first, 6, x.shape[1], np.result_type(first, weight, x), reverse=False)
    i, f, g, o = gates = np.empty(x[:, 0].shape, history.dtype)
    scale = np.full_like(gates, 0.5)
    scale[2] = 1
    shift, taken, (rows, by_gate) = 1 - scale, np.empty_like(i), _side_by_side(gates)
    weight = np.ascontiguousarray(weight.reshape(-1, weight.shape[-1]).T, history.dtype)
    h, c = history[:2, 0]
    for item, h_next, c_next, kept in zip(
        x.swapaxes(0, 1), *history[:2, 1:], history[2:, 1:].swapaxes(0, 1), strict=True
    ):
        h.dot(weight, rows)
        np.add(by_gate, item, gates)
        gates *= scale
        np.tanh(gates, gates)
        gates *= scale
        gates += shift
        kept[...] = gates
        c = np.multiply(f, c, c_next)
        c += np.multiply(i, g, taken)
        h = np.tanh(c, h_next)
        h *= o
    return history


def _lstm_back(later: Array, weight: Array, grads: Array, results: Array, before: Array) -> Array:
    """With no gradient at the gates themselves, theirs is `dc` or `dh` times a known factor."""
    history = _history(later, 6, grads.shape[1], np.result_type(grads, results), reverse=True)
    (h, c, i, f, g, o), factors = results, history[2:, :-1]
    taken, through = i * g, np.tanh(c)
    np.multiply(np.subtract(1, i, factors[0]), taken, factors[0])
    np.multiply(np.subtract(1, f, factors[1]), f, factors[1])
    factors[1] *= before[1]
    np.subtract(i, np.multiply(taken, g, taken), factors[2])
    np.multiply(np.subtract(1, o, factors[3]), h, factors[3])
    np.subtract(o, np.multiply(through, h, through), through)  # the slope of h in c
    dh, dc = totals = np.empty(later.shape, history.dtype)
    rows, by_gate = _side_by_side(factors[:, 0])
    weight, shown = weight.reshape(-1, weight.shape[-1]).astype(dh.dtype, copy=False), dh.copy()
    parts = history[:2, 1:], grads[:2], factors[:3], factors
    for passed, own, of_c, gates, of_h, slope, forget, dh_before, dc_before in zip(
        *[part.swapaxes(0, 1)[::-1] for part in parts],
        *[part[::-1] for part in (factors[3], through, f, *history[:2, :-1])],
        strict=True,
    ):
        np.add(passed, own, totals)
        dc += np.multiply(dh, slope, shown)
        of_c *= dc
        of_h *= dh
        by_gate[...] = gates
        rows.dot(weight, dh_before)
        np.multiply(dc, forget, dc_before)
    return history


def _side_by_side(gates: Array) -> tuple[Array, Array]:
    """A matrix with each example's gates in one row, for one product, and a view of it by gate."""
    count, batch, hidden = gates.shape
    memory = np.empty((batch, count, hidden), gates.dtype)
    return memory.reshape(batch, count * hidden), memory.swapaxes(0, 1)
