"""Checking that a saved `state_dict` fits the model or optimiser that is to load it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import Array, as_array, value_of
from .tensor import Tensor


def require_state_dict(saved: object) -> None:
    """Refuse a path or a model, given in place of a `state_dict`."""
    if not isinstance(saved, Mapping):
        raise TypeError(f"A state_dict is a dict of names to tensors, not {type(saved).__name__}.")


def fitting(
    saved: Mapping[str, Array], own: Mapping[str, Tensor], owner: str, advice_on_keys: str = ""
) -> dict[str, NDArray[Any]]:
    """Return copies of `saved` in the dtypes of `own`, or name every key that does not fit.

    A tensor that has several names in `own`, such as a tied weight, needs only one of them.
    """
    first_key = {id(own[key]): key for key in reversed(list(saved)) if key in own}
    problems = [f"{key} is missing" for key in own if id(own[key]) not in first_key]
    problems += [f"{key} is unexpected" for key in saved if key not in own]
    advice = f"\n{advice_on_keys}" if problems and advice_on_keys else ""
    values = {}
    for key in filter(own.__contains__, saved):
        # `asarray` first: PyTorch's tensors warn when NumPy asks them for a copy.
        given = as_array(np.asarray(value_of(saved[key])), copy=False)
        with np.errstate(all="ignore"):
            values[key] = value = as_array(given, own[key].dtype)
        first = first_key[id(own[key])]
        if value.shape != own[key].shape:
            problems.append(f"{key} has shape {value.shape}, but needs {own[key].shape}")
        elif not _is_only_rounded(given, value):
            problems.append(
                f"{key} has numbers that {value.dtype} cannot hold: make it {given.dtype} here"
            )
        elif first != key and not np.array_equal(values[first], value, equal_nan=True):
            problems.append(f"{first} and {key} differ, but are one tensor here: make one for each")
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems) + advice
        raise ValueError(f"This state_dict does not fit {owner}, so nothing was loaded:{listed}")
    return values


def _is_only_rounded(given: NDArray[Any], converted: NDArray[Any]) -> bool:
    """A float may lose digits, but not overflow. Any other number must stay as it was."""
    if given.dtype == converted.dtype:
        return True
    if converted.dtype.kind == "f":
        return np.array_equal(np.isinf(given), np.isinf(converted))
    return np.array_equal(given, converted)
