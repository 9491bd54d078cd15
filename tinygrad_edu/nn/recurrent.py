"""Recurrent layers, which read a whole sequence, and their cells, which take one step of it.

The mathematics is in `ops/recurrent.py`. This file holds the weights and arranges the axes.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..core import Array, Shape
from ..ops import recurrent
from ..ops.arguments import floating
from ..ops.dropout import dropout, probability
from ..ops.recurrent import Cell, recurrence
from ..ops.scanning import zeros_like
from ..random import generator
from .module import Module
from .parameter import Parameter, require_sizes

WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh"


class _Recurrent(Module):
    """What layers and cells share. The names of one set of weights all end in one `suffix`."""

    _cell: Cell
    input_size: int
    hidden_size: int
    bias: bool

    def _add_weights(self, suffix: str, inputs: int, dtype: DTypeLike) -> None:
        rows, bound = self._cell.gates * self.hidden_size, self.hidden_size**-0.5
        shapes = [(rows, inputs), (rows, self.hidden_size), *[(rows,)] * (2 if self.bias else 0)]
        for name, shape in zip(WEIGHTS, shapes, strict=False):
            values = generator().uniform(-bound, bound, shape)
            setattr(self, name + suffix, Parameter(values, dtype=dtype))

    def _weight(self, name: str) -> Array:
        """A weight, as a matrix for each gate."""
        return getattr(self, name).reshape(self._cell.gates, self.hidden_size, -1)

    def _to_gates(self, rows: Array, suffix: str) -> Array:
        """What the inputs and the biases add to each gate: (gates, rows, hidden_size)."""
        x = rows @ self._weight(f"weight_ih{suffix}").mT
        biases = [getattr(self, name + suffix) for name in WEIGHTS[2:] if self.bias]
        if self._cell is recurrent.GRU:  # the two terms of its last gate stay apart: see gru_step
            x = ops.concatenate([x[:2], zeros_like(x[2:]), x[2:]])
            if biases:
                (ih, hh), cut = biases, 2 * self.hidden_size
                biases = [ops.concatenate([ih[:cut] + hh[:cut], hh[cut:], ih[cut:]])]
        return x + sum(biases[1:], biases[0]).reshape(len(x), 1, -1) if biases else x

    def _input(self, x: Array, ndim: int, axes: str) -> Array:
        """Check an input, which has `ndim` axes, or one fewer if it is a single example."""
        x = floating(x)
        if x.ndim not in (ndim, ndim - 1) or x.shape[-1] != self.input_size:
            raise ValueError(
                f"{type(self).__name__} takes the shape ({axes}, {self.input_size}), with or "
                f"without the batch axis, but got {x.shape}."
            )
        return x

    def _given_state(self, hx: Any, shape: Shape) -> list[Array]:
        """Check a state, and return its parts."""
        name, count = type(self).__name__, self._cell.states
        if count == 2 and not (isinstance(hx, tuple | list) and len(hx) == 2):
            raise TypeError(f"{name} takes its state as a pair (h, c), each of shape {shape}.")
        if count == 1 and isinstance(hx, tuple):
            raise TypeError(f"{name} takes its state as one tensor of shape {shape}, not a tuple.")
        state = [floating(part) for part in (hx if count == 2 else [hx])]
        for part in state:
            if part.shape != shape:
                raise ValueError(
                    f"For this input, {name} needs a state of shape {shape}, not {part.shape}."
                )
        return state

    def extra_repr(self) -> str:
        return ", ".join(f"{n}={getattr(self, n)!r}" for n in self.shown if n in vars(self))


def _cell_of(nonlinearity: str) -> Cell:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f'nonlinearity is "tanh" or "relu", not {nonlinearity!r}.')
    return recurrent.TANH if nonlinearity == "tanh" else recurrent.RELU


class _Layer(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        require_sizes(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first = bias, batch_first
        self.dropout, self.bidirectional = probability(dropout, "dropout"), bidirectional
        for layer in range(num_layers):
            suffixes = self._suffixes(layer)
            for suffix in suffixes:
                inputs = len(suffixes) * hidden_size if layer else input_size
                self._add_weights(suffix, inputs, dtype)

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    def forward(self, x: Array, hx: Any = None) -> tuple[Array, Any]:
        x = self._input(x, 3, "batch, time" if self.batch_first else "time, batch")
        is_batch = x.ndim == 3
        x = x[:, None] if not is_batch else x.swapaxes(0, 1) if self.batch_first else x
        if not len(x):
            raise ValueError(f"{type(self).__name__} needs a sequence of at least one step.")
        runs = self.num_layers * len(self._suffixes(0))
        shape = (runs, x.shape[1], self.hidden_size) if is_batch else (runs, self.hidden_size)
        dtype = np.result_type(x.dtype, vars(self)["weight_hh_l0"].dtype)
        if hx is None:
            first = np.zeros((self._cell.states, *shape), dtype)
        else:
            first = ops.stack(self._given_state(hx, shape))
        first = first if is_batch else first[:, :, None]

        lasts: list[list[Array]] = []
        for layer in range(self.num_layers):
            if layer and self.dropout and self.training:
                x = dropout(x, self.dropout, x.shape)
            outputs = []
            for direction, suffix in zip((1, -1), self._suffixes(layer), strict=False):
                history = self._run(x[::-1] if direction < 0 else x, first[:, len(lasts)], suffix)
                outputs.append(history[0, :0:-1] if direction < 0 else history[0, 1:])
                lasts.append([history[part, -1:] for part in range(self._cell.states)])
            x = ops.concatenate(outputs, -1) if self.bidirectional else outputs[0]

        # The results are copies, so that a caller may write to them, and the gates can be freed.
        x = x[:, 0] if not is_batch else x.swapaxes(0, 1) if self.batch_first else x
        state = [ops.concatenate(h) if runs > 1 else h[0].copy() for h in zip(*lasts, strict=True)]
        state = state if is_batch else [part[:, 0].copy() for part in state]
        return x.copy(), tuple(state) if len(state) == 2 else state[0]

    def _run(self, x: Array, first: Array, suffix: str) -> Array:
        """One layer in one direction. The inputs of all times go through one large product."""
        time, batch, features = x.shape
        gates = self._to_gates(x.reshape(time * batch, features), suffix)
        gates = gates.reshape(len(gates), time, batch, self.hidden_size)
        return recurrence(first, self._weight(f"weight_hh{suffix}"), gates, cell=self._cell)


class RNN(_Layer):
    """`h = tanh(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)`, for each time in turn.

    - `input_size`, `hidden_size`: the features of `x` at one time, and of `h`.
    - `num_layers`: how many layers to stack. Each reads the `h` of the one before.
    - `nonlinearity`: "tanh" or "relu".
    - `bias`, `dtype`: as in `Linear`.
    - `batch_first`: `x` and `output` have the batch before the time. States do not change.
    - `dropout`: the share of elements to drop between layers, in training.
    - `bidirectional`: give each layer a second direction, which reads from the end.

    Call it as `output, h = layer(x)`, or as `layer(x, hx)` to go on from a state, and not zeros.

    - `x` is (time, batch, input_size).
    - `output` has the last layer's `h` at every time: (time, batch, directions * hidden_size).
    - `hx` and `h` are each layer's first and last state: (num_layers * directions, batch,
      hidden_size).
    - For a single sequence, leave the batch axis out of them all.

    >>> output, h = tg.nn.RNN(3, 8, num_layers=2)(np.ones((5, 4, 3)))
    >>> output.shape, h.shape
    ((5, 4, 8), (2, 4, 8))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.nonlinearity, self._cell = nonlinearity, _cell_of(nonlinearity)
        options = bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, num_layers, *options, dtype=dtype)


class GRU(_Layer):
    """Gated recurrent units, which learn how much of `h` to keep: `output, h = layer(x, hx)`.

    The shapes are those of `RNN`, and so are `input_size`, `hidden_size`, `num_layers`, `bias`,
    `batch_first`, `dropout`, `bidirectional` and `dtype`.

    >>> output, h = tg.nn.GRU(3, 8, bidirectional=True)(np.ones((5, 4, 3)))
    >>> output.shape, h.shape
    ((5, 4, 16), (2, 4, 8))
    """

    _cell = recurrent.GRU


class LSTM(_Layer):
    """Long short-term memory: `output, (h, c) = layer(x, hx)`, where `hx` is such a pair too.

    The shapes are those of `RNN`, and so are `input_size`, `hidden_size`, `num_layers`, `bias`,
    `batch_first`, `dropout`, `bidirectional` and `dtype`. `c` has the shape of `h`.

    >>> output, (h, c) = tg.nn.LSTM(3, 8, batch_first=True)(np.ones((4, 5, 3)))
    >>> output.shape, h.shape, c.shape
    ((4, 5, 8), (1, 4, 8), (1, 4, 8))
    """

    _cell = recurrent.LSTM


class _OneStep(_Recurrent):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, *, dtype: DTypeLike = np.float32
    ) -> None:
        require_sizes(input_size=input_size, hidden_size=hidden_size)
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        self._add_weights("", input_size, dtype)

    def forward(self, x: Array, hx: Any = None) -> Any:
        x, weight = self._input(x, 2, "batch"), self._weight("weight_hh")
        shape = *x.shape[:-1], self.hidden_size
        if hx is None:
            state = [np.zeros(shape, weight.dtype)] * self._cell.states
        else:
            state = self._given_state(hx, shape)
        if is_single := x.ndim == 1:
            x, state = x[None], [part[None] for part in state]
        results = self._cell.step(state, weight, self._to_gates(x, ""))[: len(state)]
        parts = tuple(part[0].copy() if is_single else part for part in results)
        return parts if len(parts) == 2 else parts[0]


class RNNCell(_OneStep):
    """One step of an `RNN`, for a loop of your own: `h = cell(x, hx)`.

    `x` is (batch, input_size) and the state `hx` (batch, hidden_size), or both lack the batch axis.
    Without `hx`, it starts from zeros. `input_size`, `hidden_size`, `bias`, `nonlinearity` and
    `dtype` are as in `RNN`.

    >>> tg.nn.RNNCell(3, 8)(np.ones((4, 3))).shape
    (4, 8)
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        self.nonlinearity, self._cell = nonlinearity, _cell_of(nonlinearity)
        super().__init__(input_size, hidden_size, bias, dtype=dtype)


class GRUCell(_OneStep):
    """One step of a `GRU`: `h = cell(x, hx)`.

    The shapes, `input_size`, `hidden_size`, `bias` and `dtype` are as in `RNNCell`.

    >>> tg.nn.GRUCell(3, 8)(np.ones((4, 3))).shape
    (4, 8)
    """

    _cell = recurrent.GRU


class LSTMCell(_OneStep):
    """One step of an `LSTM`: `h, c = cell(x, hx)`, where `hx` is such a pair too.

    The shapes, `input_size`, `hidden_size`, `bias` and `dtype` are as in `RNNCell`.

    >>> h, c = tg.nn.LSTMCell(3, 8)(np.ones((4, 3)))
    >>> h.shape, c.shape
    ((4, 8), (4, 8))
    """

    _cell = recurrent.LSTM
