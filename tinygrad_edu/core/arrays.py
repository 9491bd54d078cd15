"""Turning what users hand us into arrays of real numbers."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = Any
"""An ndarray or a Tensor. Ops and their gradient rules are written to work on both."""

Shape: TypeAlias = tuple[int, ...]

NUMBERS = {float: np.dtype(float), int: np.dtype(int), bool: np.dtype(bool)}
"""Python's numbers. We never make arrays of these: `2.0 * x` must leave a float32 `x` float32."""

hints: list[Callable[[object, Exception], None]] = []
"""When NumPy can make no array of some data, each may raise a clearer error. `tensors` adds one."""


def as_array(data: object, dtype: DTypeLike | None = None, copy: bool = True) -> NDArray[Any]:
    """Return `data` as an array of floats, integers or booleans, or say why it cannot be one."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub" and dtype is None:
        return data.copy("K") if copy else data
    try:
        array = np.array(data, copy=copy or None)
    except (TypeError, ValueError) as error:
        for hint in hints:
            hint(data, error)
        if isinstance(error, TypeError):
            raise
        raise ValueError("The data is ragged: its rows do not all have the same length.") from error
    _require_real(array.dtype)
    if dtype is None:
        return array
    _require_real(np.dtype(dtype))
    return array.astype(dtype, copy=False)


def _require_real(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "fiub":
        kinds = {"c": "complex numbers", "U": "text", "S": "text", "O": "other Python objects"}
        raise TypeError(f"Tensors hold real numbers, not {kinds.get(dtype.kind, dtype)}.")
