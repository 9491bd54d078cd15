"""The tensors that a model learns, and their first values."""

import math

import numpy as np
from numpy.typing import DTypeLike

from ..core import Array, Shape, value_of
from ..random import generator
from ..tensors import Tensor


class Parameter(Tensor):
    """A tensor that a model learns. It stays a parameter even while it is frozen.

    `data`, `name` and `dtype` are as in `Tensor`. With `requires_grad=False` it starts frozen.

    >>> w = tg.nn.Parameter([1.0, 2.0])
    >>> w.requires_grad, type(w * 2).__name__
    (True, 'Tensor')
    """

    _results = Tensor

    def __init__(
        self,
        data: Array,
        requires_grad: bool = True,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(value_of(data), requires_grad, name, dtype)


def weight_and_bias(
    shape: Shape, bias: bool, dtype: DTypeLike, outputs: int | None = None
) -> tuple[Parameter, Parameter | None]:
    """Random first values. The more inputs a unit adds up, the smaller each weight must be."""
    bound = 1 / math.sqrt(math.prod(shape[1:]))

    def uniform(shape: Shape) -> Parameter:
        return Parameter(generator().uniform(-bound, bound, shape), dtype=dtype)

    return uniform(shape), uniform((outputs or shape[0],)) if bias else None


def require_sizes(**sizes: object) -> None:
    """Check that each of a layer's sizes is a whole number above zero."""
    for name, size in sizes.items():
        if not isinstance(size, int | np.integer) or size < 1:
            raise ValueError(f"{name} must be a whole number, 1 or more, not {size!r}.")
