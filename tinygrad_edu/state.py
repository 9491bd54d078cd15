"""Checking that a saved `state_dict` fits the model or optimiser that is to load it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .core import Array, as_array, value_of
from .tensor import Tensor


def require_state_dict(saved: object) -> None:
    """Refuse a path or a model, given in place of a `state_dict`."""
    if not isinstance(saved, Mapping):
        raise TypeError(f"A state_dict is a dict of names to tensors, not {type(saved).__name__}.")


def fitting(
    saved: Mapping[str, Array], own: Mapping[str, Tensor], owner: str
) -> dict[str, NDArray[Any]]:
    """Return copies of `saved` in the dtypes of `own`, or name every key that does not fit."""
    require_state_dict(saved)
    problems = [f"{key} is missing" for key in own if key not in saved]
    values = {}
    for key, given in saved.items():
        if key not in own:
            problems.append(f"{key} is unexpected")
            continue
        # `asarray` first: PyTorch's tensors warn when NumPy asks them for a copy.
        value = as_array(np.asarray(value_of(given)), own[key].dtype)
        if value.shape != own[key].shape:
            problems.append(f"{key} has shape {value.shape}, but needs {own[key].shape}")
        values[key] = value
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise ValueError(f"This state_dict does not fit {owner}, so nothing was loaded:{listed}")
    return values
