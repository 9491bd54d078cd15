"""How a tensor meets Python and NumPy: as a number, as an array, as text, or in `np.tanh(t)`."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..core import arrays, mode
from . import numpy_functions
from .writing import WritableTensor


class ConvertibleTensor(WritableTensor):
    """The part of `Tensor` that gives out its value, unless that would silently lose a gradient."""

    # Leaving the graph, on purpose

    def numpy(self) -> NDArray[Any]:
        """The present value, as a read-only array. Later changes to the tensor do not reach it."""
        view: NDArray[Any] = self.node.value.view()
        return view

    def item(self) -> Any:
        """The one element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"A tensor of shape {self.shape} is not a single number.")
        return self.node.value.item()

    def tolist(self) -> Any:
        """The value, as nested lists of Python numbers."""
        return self.node.value.tolist()

    # Leaving the graph by accident, which would silently lose a gradient

    def _require_not_recorded(self, conversion: str, fix: str) -> None:
        if self.is_being_recorded:
            raise TypeError(f"{conversion} would lose this tensor's gradient. {fix}")

    def __float__(self) -> float:
        self._require_not_recorded(
            "Making a Python number, as float(t), math.exp(t) and `array[i] = t` do,",
            "Use tg.exp(t) and the like, and collect tensors with tg.stack or assign them into a "
            "Tensor. For the number alone, use t.item().",
        )
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        return operator.index(self.node.value)

    def __bool__(self) -> bool:
        return mode.runner.branch(self.node)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._require_not_recorded(
            "Making an array, as np.array(t), array.dot(t) and `array[i] = t` do,",
            "Write `array @ t`, and collect tensors with tg.stack or assign them into a Tensor. "
            "In place of scipy.linalg and scipy.stats, write formulas with np.linalg. "
            "For the value alone, use t.numpy() or t.detach().",
        )
        return np.array(self.numpy(), dtype, copy=copy)

    # NumPy's protocols: np.tanh(t), np.sum(t) and `array @ t` come here

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            return numpy_functions.call(ufunc, args, kwargs)
        if method == "at" and isinstance(args[0], WritableTensor):  # which would ignore "read-only"
            raise TypeError(f"np.{ufunc.__name__}.at cannot write to a tensor. Use its .data.")
        return numpy_functions.call(getattr(ufunc, method), args, kwargs)

    def __array_function__(
        self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return numpy_functions.call(function, args, kwargs)

    # Printing

    def __repr__(self) -> str:
        notes = [np.array2string(self.node.value, separator=", ", prefix="Tensor(")]
        if self.dtype not in (np.float64, np.int64, np.bool_):
            notes.append(f"dtype={self.dtype}")
        if self.requires_grad:
            notes.append("requires_grad=True")
        if self._node.name is not None:
            notes.append(f"name={self._node.name!r}")
        return f"Tensor({', '.join(notes)})"

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)


def _refuse_several_tensors(data: object, error: Exception) -> None:
    """Say what is wrong with a tuple or a list of tensors, of which NumPy could make no array."""
    if type(data) is tuple and isinstance(data[0], ConvertibleTensor):
        raise TypeError(
            "Expected one tensor, not a tuple of them. Unpack it, as in `out, state = lstm(x)`, "
            "or join its tensors with tg.stack."
        ) from None
    if isinstance(error, ValueError) and isinstance(error.__cause__, TypeError):
        raise error.__cause__ from None  # the reason that a tensor gave, which NumPy has hidden


arrays.hints.append(_refuse_several_tensors)
