"""The graph of a cost that was written for plain NumPy."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import Array, setting
from ...naming import place_of
from ...naming.source import Source
from ...tensors import Tensor, tensor_at
from ...tensors.containers import Path
from ..differences import compare
from ..report import Report
from .borrowing import is_learners
from .stand_ins import counting, sparing_stand_in, stand_in
from .trees import leaves, name_of, replaced
from .twins import Twins


@dataclass
class Recording:
    """`cost(parameters, *data)`, run with Tensors in place of the parameters' `arrays`."""

    cost: Callable[..., Any]
    parameters: Any
    data: tuple[Any, ...]
    arrays: Mapping[Path, Array]
    number: Callable[[], float]  # the cost on arrays
    swap: Callable[[Any], Any] = stand_in  # what the program gets for an array or a library
    leak: Source = ()  # where the cost first made a plain number of a part of itself

    def _on_tensors(self, tensors: Mapping[Path, Tensor]) -> Tensor:
        """Run a twin of the program, which finds the `tensors` wherever it held their arrays."""
        twin, held = Twins(self.swap), leaves(self.parameters)
        tensors = {path: stand_in(each) for path, each in tensors.items()}
        for path, each in tensors.items():
            twin.pair(held[path], each)
        data = [
            twin.pair(x, stand_in(x)) if isinstance(x, np.ndarray) else twin(x) for x in self.data
        ]
        arguments = list(inspect.signature(self.cost).parameters.values())[1:]
        for x, original, argument in zip(data, self.data, arguments, strict=False):
            is_new = isinstance(x, Tensor) and isinstance(original, np.ndarray) and not x.name
            if is_new and argument.kind is argument.POSITIONAL_OR_KEYWORD:
                x.name = argument.name
        with counting() as tally:
            result = twin(self.cost)(replaced(twin(self.parameters), tensors), *data)
        self.leak = self.leak or tally.leak
        return tensor_at(result.node) if isinstance(result, Tensor) else Tensor(result)

    @setting("grad_enabled", True)
    def record(self, scale: float) -> tuple[Tensor, dict[Path, Tensor]]:
        """The cost on Tensors, and those that stand for the parameters. An error says why not."""
        try:
            return self._attempt(scale)
        except TypeError:
            self.swap, self.leak = sparing_stand_in, ()
            with suppress(TypeError):
                return self._attempt(scale)
            raise

    def _attempt(self, scale: float) -> tuple[Tensor, dict[Path, Tensor]]:
        tensors = {path: Tensor(x, True, name_of(path)) for path, x in self.arrays.items()}
        try:
            root = self._on_tensors(tensors)
        except Exception as error:  # it ran on arrays, so this is something that Tensors cannot do
            cause = error.__cause__ if isinstance(error.__cause__, TypeError) else error
            why = str(cause).partition(". ")[0].rstrip(".") or type(error).__name__
            why = "an array cannot hold a recorded value" if why.startswith("Making an") else why
            raise TypeError(_at(_last_line_of(error), why)) from error
        if not root.requires_grad or (self.leak and self._lacks_a_slope(self.arrays)):
            raise TypeError(_at(self.leak, "a part of it leaves the graph"))
        if not np.isclose(root.item(), self.number(), 1e-4, 1e-5 * scale, equal_nan=True):
            raise TypeError("it gives another cost on Tensors than on arrays")
        return root, tensors

    def is_misled(self, report: Report) -> bool:
        """Whether the report cannot be trusted, since a number hid a term from the graph."""
        vague = (None, "unused-parameter", "wrong-l2", "factor")  # what a hidden term looks like
        failed = [each for each in report.verdicts if each.status == "wrong"]
        doubted = {each.name for each in failed if getattr(each, "slip", None) in vague}
        return self._lacks_a_slope(path for path in self.arrays if name_of(path) in doubted)

    def _lacks_a_slope(self, paths: Iterable[Path]) -> bool:
        """Whether the cost changes with these parameters in a way that its graph does not show."""
        rng = np.random.default_rng(0)
        moves = {path: rng.normal(size=self.arrays[path].shape) for path in paths}
        if not moves:
            return False

        def along_the_moves(step: Tensor) -> Tensor:
            tensors = {path: Tensor(x, dtype=np.float64) for path, x in self.arrays.items()}
            tensors |= {path: tensors[path] + step * move for path, move in moves.items()}
            return self._on_tensors(tensors)

        try:
            outcome = compare(along_the_moves, np.zeros(()), rng)
        except TypeError:  # in float64 it may pass a limit of the recording
            return True
        return outcome.status == "wrong" and bool(np.isfinite(outcome.error))


def _last_line_of(error: BaseException) -> Source:
    """The learner's innermost call on the way to an error."""
    source: Source = ()
    entry = error.__traceback__
    while entry:
        if is_learners(entry.tb_frame.f_code):
            source = ((entry.tb_frame.f_code, entry.tb_lasti),)
        entry = entry.tb_next
    return source


def _at(source: Source, why: str) -> str:
    return f"at {place_of(source).partition(' (`')[0]}, {why}" if source else why
