"""The dense layer, the lookup table, dropout, and the layers that only pass data on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..core import Array, Shape, op
from ..ops.arguments import array, floating, integers, one_axis
from ..ops.dropout import dropout, probability
from ..ops.precision import within
from ..ops.products import linear
from ..random import generator
from ..tensors.spellings import refuse_inplace
from ..tensors.tensor import flatten
from .module import Module
from .parameter import Parameter, require_sizes, weight_and_bias


class Linear(Module):
    """`x @ weight.T + bias`, for examples in rows: (..., in_features) to (..., out_features).

    - `in_features`, `out_features`: how many numbers an example has, before and after.
    - `bias`: whether to learn a number to add to each output.
    - `dtype`: that of the parameters.

    >>> layer = tg.nn.Linear(3, 2)
    >>> layer.weight.shape, layer(np.ones((5, 3))).shape
    ((2, 3), (5, 2))
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        require_sizes(in_features=in_features, out_features=out_features)
        self.in_features, self.out_features = in_features, out_features
        self.weight, self.bias = weight_and_bias((out_features, in_features), bias, dtype)

    def forward(self, x: Array) -> Array:
        return linear(x, self.weight, 0 if self.bias is None else self.bias)


class Embedding(Module):
    """A table with a learned row for each token: integer `tokens` (...) to (..., embedding_dim).

    - `num_embeddings`, `embedding_dim`, `dtype`: the table's rows, columns and dtype.
    - `padding_idx`: a row that starts at zero and gets no gradient.

    >>> tg.nn.Embedding(10, 4)([[1, 2, 1]]).shape
    (1, 3, 4)
    """

    shown = ("num_embeddings", "embedding_dim")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: DTypeLike = np.float32,
    ) -> None:
        require_sizes(num_embeddings=num_embeddings, embedding_dim=embedding_dim)
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        table = generator().standard_normal((num_embeddings, embedding_dim))
        if padding_idx is not None:
            if not -num_embeddings <= padding_idx < num_embeddings:
                raise ValueError(f"padding_idx {padding_idx} is not among {num_embeddings} rows.")
            padding_idx %= num_embeddings
            table[padding_idx] = 0
        self.padding_idx = padding_idx
        self.weight = Parameter(table, dtype=dtype)

    def forward(self, tokens: Array) -> Array:
        tokens = tokens_op(array(tokens), count=len(self.weight))
        rows = self.weight[tokens]
        if self.padding_idx is None:
            return rows
        return ops.where(tokens[..., None] == self.padding_idx, rows.detach(), rows)


@op(differentiable=False)
def tokens_op(tokens: Array, *, count: int) -> Array:
    """Refuse what indexing would take in another sense: a mask, or -1 for the last row."""
    if tokens.dtype.kind not in "iu":
        raise TypeError(f"Embedding takes integers, not {tokens.dtype}. Use .astype(int).")
    if not within(tokens, low=0, high=count - 1):
        raise IndexError(
            f"Embedding has rows 0 to {count - 1}, but got {tokens.min()} to {tokens.max()}."
        )
    return tokens


class Dropout(Module):
    """In training, zero each element of `x` with probability `p`, and divide the rest by `1 - p`.

    `inplace` must be False.

    >>> set(tg.nn.Dropout(0.5)(tg.Tensor(np.ones(100))).tolist()) == {0, 2}
    True
    """

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        refuse_inplace(inplace)
        self.p = probability(p, "p")

    def forward(self, x: Array) -> Array:
        if not self.training or self.p == 0:
            return x
        x = floating(x)
        return dropout(x, self.p, self._tosses(x.shape))

    def _tosses(self, shape: Shape) -> Shape:
        return shape


class Dropout2d(Dropout):
    """Dropout of whole channels of images `x` (N, C, H, W), as a pixel's neighbours give it away.

    `p` is the probability for each channel of each image. `inplace` must be False.
    """

    def _tosses(self, shape: Shape) -> Shape:
        if len(shape) != 4:
            raise ValueError(f"Dropout2d takes shape (N, C, H, W), not {shape}. Use Dropout.")
        return (*shape[:2], 1, 1)


class Flatten(Module):
    """Merge the axes of `x` from `start_dim` to `end_dim`. By default an example becomes one row.

    >>> tg.nn.Flatten()(np.ones((5, 3, 2, 2))).shape
    (5, 12)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Array) -> Array:
        return flatten(array(x), self.start_dim, self.end_dim)


class Unflatten(Module):
    """Split the axis `dim` of `x` into axes of the sizes `unflattened_size`. One may be -1.

    >>> tg.nn.Unflatten(1, (3, 2, 2))(np.ones((5, 12))).shape
    (5, 3, 2, 2)
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, integers(unflattened_size, "A size")

    def forward(self, x: Array) -> Array:
        x = array(x)
        axis = one_axis(self.dim, x.shape)
        return ops.reshape(x, x.shape[:axis] + self.unflattened_size + x.shape[axis + 1 :])


class Identity(Module):
    """Return the input `x`. It ignores `args` and `kwargs`, so that it can replace any layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def forward(self, x: Array) -> Array:
        return x
