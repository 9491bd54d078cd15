"""The attention layer of a transformer."""

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array
from ..ops.arguments import floating
from ..ops.attention import additive, attention_weights
from ..ops.dropout import dropout, probability
from ..ops.products import linear
from . import init
from .layers import Linear
from .module import Module
from .parameter import Parameter, require_sizes


class MultiheadAttention(Module):
    """Project queries, keys and values, attend in `num_heads` parts, join those and project again.

    - `embed_dim`: the features of a query, and of the result. `num_heads` must divide it.
    - `dropout`: the share of attention weights to drop in training.
    - `bias`, `dtype`: as in `Linear`, for each projection.
    - `kdim`, `vdim`: the features of a key and of a value, by default `embed_dim`.
    - `batch_first`: sequences are (N, length, features), and not (length, N, features).

    >>> layer, x = tg.nn.MultiheadAttention(8, 2, batch_first=True), np.ones((3, 5, 8))
    >>> out, weights = layer(x, x, x)
    >>> out.shape, weights.shape
    ((3, 5, 8), (3, 5, 5))
    """

    shown = ("embed_dim", "num_heads", "dropout", "batch_first")

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: DTypeLike = np.float32,
    ) -> None:
        kdim, vdim = embed_dim if kdim is None else kdim, embed_dim if vdim is None else vdim
        require_sizes(embed_dim=embed_dim, num_heads=num_heads, kdim=kdim, vdim=vdim)
        if embed_dim % num_heads:
            raise ValueError(f"num_heads={num_heads} must divide embed_dim={embed_dim}.")
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim, vdim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.batch_first = probability(dropout, "dropout"), batch_first

        def weight(*shape: int) -> Array:
            return init.xavier_uniform_(Parameter(np.zeros(shape, dtype)))

        stacked = kdim == vdim == embed_dim  # PyTorch keeps the three as one, where they fit
        self.in_proj_weight = weight(3 * embed_dim, embed_dim) if stacked else None
        self.q_proj_weight, self.k_proj_weight, self.v_proj_weight = (
            None if stacked else weight(embed_dim, size) for size in (embed_dim, kdim, vdim)
        )
        self.in_proj_bias = Parameter(np.zeros(3 * embed_dim, dtype)) if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias, dtype=dtype)
        if bias:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: Array,
        key: Array,
        value: Array,
        key_padding_mask: Array = None,
        need_weights: bool = True,
        attn_mask: Array = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Array, Array]:
        """The result, in the shape of `query`, and the weights if `need_weights`, or else `None`.

        `query` has shape (L, N, embed_dim), `key` (S, N, kdim) and `value` (S, N, vdim). With
        `batch_first` N comes first, and a single sequence has no N. The weights have shape
        (N, L, S), or without `average_attn_weights` (N, num_heads, L, S).

        `key_padding_mask` has shape (N, S), and `attn_mask` (L, S) or (N * num_heads, L, S). Each
        is True where a key is **hidden**, or holds floats to add to the scores. `is_causal` hides
        from query i the keys after i. A query that sees no key has weights of zero.
        """
        inputs = floating(query), floating(key), floating(value)
        time_first = inputs[0].ndim == 3 and not self.batch_first
        self._require_shapes(*inputs, time_first)
        q, k, v = (self._heads(x, part, time_first) for part, x in enumerate(inputs))
        weights = attention_weights(q, k, _mask(attn_mask, key_padding_mask, q, k), is_causal)
        weights = dropout(weights, self.dropout if self.training else 0, weights.shape)
        mixed = weights @ v
        mixed = mixed.transpose(2, 0, 1, 3) if time_first else mixed.swapaxes(-3, -2)
        out = self.out_proj(mixed.reshape(inputs[0].shape))
        if not need_weights:
            return out, None
        return out, weights.mean(-3) if average_attn_weights else weights

    def _heads(self, x: Array, part: int, time_first: bool) -> Array:
        """Project the query (part 0), key or value, to the shape (N, heads, length, head_dim)."""
        rows = slice(part * self.embed_dim, (part + 1) * self.embed_dim)
        if self.in_proj_weight is None:
            weight = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)[part]
        else:
            weight = self.in_proj_weight[rows]
        x = linear(x, weight, 0 if self.in_proj_bias is None else self.in_proj_bias[rows])
        x = x.reshape(*x.shape[:-1], self.num_heads, self.head_dim)
        return x.transpose(1, 2, 0, 3) if time_first else x.swapaxes(-3, -2)

    def _require_shapes(self, query: Array, key: Array, value: Array, time_first: bool) -> None:
        batch = slice(1, 2) if time_first else slice(-2)
        if not (
            query.ndim == key.ndim in (2, 3)
            and query.shape[batch] == key.shape[batch]
            and (query.shape[-1], key.shape[-1]) == (self.embed_dim, self.kdim)
            and value.shape == (*key.shape[:-1], self.vdim)
        ):
            queries, keys = ("N, L", "N, S") if self.batch_first else ("L, N", "S, N")
            raise ValueError(
                f"With batch_first={self.batch_first}, MultiheadAttention takes a query of shape "
                f"({queries}, {self.embed_dim}), a key ({keys}, {self.kdim}) and a value "
                f"({keys}, {self.vdim}), not {query.shape}, {key.shape} and {value.shape}."
            )


def _mask(attn_mask: Array, padding: Array, q: Array, k: Array) -> Array:
    """Both masks as one, to add to scores of shape (N, heads, L, S). `None` if there is neither."""
    mask, batch, pairs = None, q.shape[:-3], (q.shape[-2], k.shape[-2])
    if attn_mask is not None:
        mask = additive(attn_mask, q, hides=True)
        per_head = (q.shape[-3] * (batch[0] if batch else 1), *pairs)
        if mask.shape == per_head:
            mask = mask.reshape(q.shape[:-2] + pairs)
        elif mask.shape != pairs:
            raise ValueError(f"attn_mask must have shape {pairs} or {per_head}, not {mask.shape}.")
    if padding is not None:
        padding, shape = additive(padding, q, hides=True), (*batch, pairs[1])
        if padding.shape != shape:
            raise ValueError(f"key_padding_mask must have shape {shape}, not {padding.shape}.")
        padding = padding.reshape(*batch, 1, 1, pairs[1])
        mask = padding if mask is None else mask + padding
    return mask
