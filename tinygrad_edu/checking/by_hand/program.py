"""A learner's cost as a function of its parameters, and the gradients that are claimed for them."""

import copy
import difflib
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core import Array, value_of
from ...tensors import Tensor
from ...tensors.containers import Path
from ..differences import DOMAIN_ERRORS
from ..report import Report
from .claims import as_gradient
from .estimating import estimate
from .passes import Passes
from .recording import Recording
from .trees import leaves, matcher, name_of, replaced
from .wording import FormulaVerdict, excused, unknown, write_report


class Program:
    """`arrays` are the parameters, and `claims` has each gradient with its name, both by path."""

    def __init__(self, passes: Passes) -> None:
        self.passes, self.cost = passes, passes.cost_function()
        self.parameters = parameters = passes.parameters
        self.data = passes.data
        kinds = (np.ndarray, np.number, Tensor, int, float)
        self.held = {path: x for path, x in leaves(parameters).items() if isinstance(x, kinds)}
        if not self.held:
            raise TypeError("The parameters must be arrays, in a dict, a list or an object.")
        # An object's arrays need not be parameters: it also keeps data and caches.
        self.in_object = self.held.keys() - leaves(parameters, in_objects=False).keys()
        self.matching = matcher(self.held)
        self.arrays: dict[Path, Array] = {}
        self.claims: dict[Path, tuple[str, Any]] = {}
        self.claim({})

    def claim(self, gradients: Any) -> None:
        """Take the learner's gradients. Whatever has one is a parameter."""
        self.claims, self.arrays = self.read(gradients), {}
        for path, value in self.held.items():
            array = np.asarray(value_of(value))
            if path in self.claims or (_is_floats(array) and path not in self.in_object):
                self.arrays[path] = array if array.dtype.kind == "f" else array.astype(float)
                self.claims.setdefault(path, (name_of(path), None))

    def read(self, gradients: Any) -> dict[Path, tuple[str, Any]]:
        """Each gradient with its name, by its parameter's path. Other paths begin with `None`."""
        if isinstance(self.parameters, Mapping) and isinstance(gradients, list | tuple):
            if len(gradients) != len(self.parameters):
                count = len(self.parameters)
                raise ValueError(f"{count} parameters have {len(gradients)} gradients.")
            gradients = dict(zip(self.parameters, gradients, strict=True))
        given = leaves(gradients)
        is_in_order = isinstance(gradients, list | tuple) and bool(self.in_object)
        has_no_keys = () in given or (is_in_order and not any(map(self.matching, given)))
        if has_no_keys and len(given) == len(self.weights):
            given = dict(zip(self.weights, given.values(), strict=True))
        claims: dict[Path, tuple[str, Any]] = {}
        for path, value in given.items():
            found = self.matching(path)
            if found in self.in_object and found in self._caches:
                found = None
            if found in claims:
                raise ValueError(f"Two keys both give the gradient of {name_of(found)}. Keep one.")
            if found is None:
                claims[None, *path] = name_of(path), value
            else:
                claims[found] = name_of(found), as_gradient(value, name_of(found))
        return claims

    @cached_property
    def weights(self) -> list[Path]:
        """The arrays of floats that the cost does not overwrite."""
        return [path for path, x in self.held.items() if _is_floats(x) and path not in self._caches]

    def recording(self) -> Recording:
        """The means to get the cost's graph."""
        return Recording(
            self.cost, self.parameters, self.data, self.arrays, lambda: self.number({})
        )

    @cached_property
    def _caches(self) -> set[Path]:
        """The attributes that the cost overwrites, as a forward pass does `self.Z1`."""
        before = {
            path: copy.copy(x) if isinstance(x, np.ndarray) else x for path, x in self.held.items()
        }
        self._call(parameters := replaced(self.parameters, before))
        after = leaves(parameters)
        return {path for path, value in before.items() if after.get(path) is not value}

    def _call(self, parameters: Any) -> Any:
        """Run the cost on copies of the data, since it may write to them: `X -= mean`."""
        data = [each.copy("K") if isinstance(each, np.ndarray) else each for each in self.data]
        return value_of(self.cost(parameters, *data))

    def number(self, changed: Mapping[Path, Array]) -> float:
        """The cost on plain arrays."""
        arrays = {path: np.array(x) for path, x in {**self.arrays, **changed}.items()}
        result = self._call(replaced(self.parameters, arrays))
        if not isinstance(result, np.ndarray | np.number | int | float) or np.size(result) != 1:
            what = getattr(result, "shape", type(result).__name__)
            raise TypeError(f"The cost must return one number and nothing else, not {what}.")
        return float(np.asarray(result).item())

    def number_at(self, path: Path, x: Array) -> float:
        """The cost in float64 with one parameter changed, or nan if it refuses that value."""
        wide = {each: array.astype(np.float64) for each, array in self.arrays.items()}
        try:
            return self.number(wide | {path: x})
        except DOMAIN_ERRORS:
            return math.nan

    def by_differences(self, reason: str, reveal: bool) -> Report:
        """The report without a graph."""
        sizes = {size for each in self.data for size in getattr(each, "shape", ())}
        sizes = sizes - {size for x in self.arrays.values() for size in x.shape} or sizes
        scale, verdicts = self.scale(), []
        for path, (name, given) in self.claims.items():
            if path in self.arrays:
                cost, x = partial(self.number_at, path), self.arrays[path]
                verdicts.append(estimate(name, cost, x, given, sizes, scale, reveal))
            else:
                verdicts.append(self._not_a_parameter(name))
        note = f"Checked by central differences, because the cost cannot be recorded: {reason}."
        return write_report(verdicts, None, [note])

    def _not_a_parameter(self, key: str) -> FormulaVerdict:
        """With no graph the cost's variables are unknown, but a misspelt parameter shows."""
        unclaimed = [path for path in self.held if self.claims.get(path, ("", None))[1] is None]
        lacking = [name_of(p) for p in unclaimed if np.ndim(self.held[p]) and p not in self._caches]
        if difflib.get_close_matches(key.removeprefix("d").lower(), [*map(str.lower, lacking)]):
            return unknown(key, lacking)
        return excused(key, "central differences can check only the parameters")

    def scale(self) -> float:
        """The size of the cost or, if its terms cancel, of its slope in all the parameters."""
        rng, step = np.random.default_rng(0), 1e-4
        moved = {path: x + step * rng.normal(size=x.shape) for path, x in self.arrays.items()}
        value, slope = self.number({}), 0.0
        with suppress(*DOMAIN_ERRORS):
            slope = (self.number(moved) - value) / step
        return max((abs(each) for each in (value, slope) if math.isfinite(each)), default=0.0)


def _is_floats(x: Any) -> bool:
    return bool(np.ndim(x := value_of(x))) and x.dtype.kind == "f"
