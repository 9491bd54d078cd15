"""What a rehearsal has in place of the values of tensors, and of NumPy's arrays."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NoReturn

import numpy as np

from ...core import Array, Node, Op
from ...nn import Parameter
from ...tensors import Tensor, tensor_at
from ...tensors.containers import rebuild, walk
from ..tracing import Symbol
from .traps import MustRun, Trap


class Unread(Symbol):
    """A symbol as the user's code meets it. To look at its numbers ends the rehearsal."""

    is_number = False
    has_outer_graph = False  # whether it was computed before the call
    is_array = False  # whether the real call has a NumPy array here, and not a Tensor

    @property
    def value(self) -> Any:
        if sys._getframe(1).f_code is Tensor.item.__code__:  # this number may still be returned
            return _Item(self)
        raise MustRun(f"it reads the numbers in {'an array' if self.is_array else 'a tensor'}")


@dataclass
class _Item:
    node: Node

    def item(self) -> Trap:
        return Trap("it uses the number that .item() gave", tensor_at(self.node))


class ArrayStandIn(Tensor):
    """Stands for a NumPy array, for as long as a Tensor does just what the array would."""

    def _result(self, node: Any, op: Op, options: Mapping[str, Any]) -> Any:
        result = super()._result(node, op, options)
        result.__class__ = ArrayStandIn if node.is_array else Tensor
        return result

    def detach(self) -> Tensor:
        """`tg.grad` and its kin call this where they would make a Tensor of a real array."""
        if not sys._getframe(1).f_globals["__name__"].startswith("tinygrad_edu.transforms."):
            raise MustRun("it uses an array as a tensor, in .detach()")
        return new_tensor(self)

    def _become(self, new: Node) -> NoReturn:
        raise MustRun("it writes to a NumPy array")

    def __eq__(self, other: Any) -> Any:
        return np.equal(self, other)  # unlike a Tensor, an array compares each element with None

    def __ne__(self, other: Any) -> Any:
        return np.not_equal(self, other)

    def __mul__(self, other: Array) -> Any:
        if type(other) in (list, tuple) and not self.shape:
            raise MustRun("it may repeat a list as often as an element of an array says")
        return super().__mul__(other)

    __rmul__ = __mul__

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise MustRun("it gives an array to NumPy where a tensor could not go")

    def __hash__(self) -> NoReturn:
        raise MustRun("it uses an element of an array as a key")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        result = super().__array_ufunc__(ufunc, method, *args, **kwargs)
        return _as_in_numpy(result, getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, dict(kwargs))
        return _as_in_numpy(result, function, args, kwargs)


def _as_in_numpy(result: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Return `result`, if the real arrays would give one of the same shape and dtype."""

    def real(_: object, x: Any) -> Any:
        node = x.node if type(x) is ArrayStandIn else None
        return x if node is None else node.example if isinstance(node, Symbol) else node.value

    def layouts(x: Any) -> list[object]:
        return [(getattr(y, "shape", ()), getattr(y, "dtype", None)) for _, y in walk(x)]

    args, kwargs = rebuild((args, kwargs), real)
    has_tensor = any(isinstance(x, Tensor) for _, x in walk((args, kwargs)))  # then it is our op
    if not has_tensor and layouts(result) != layouts(function(*args, **kwargs)):
        raise MustRun("it does something to an array that NumPy does in its own way")
    return result


def _array_method(name: str) -> Callable[..., Any]:
    """Tensor has methods that an array lacks, and some take other arguments, as `flatten` does."""

    def method(*args: Any, **kwargs: Any) -> Any:
        has_tensor = any(type(x) in (Tensor, Parameter) for _, x in walk((args, kwargs)))
        if has_tensor or not hasattr(np.ndarray, name):
            raise MustRun(f"it uses an array as a tensor, in .{name}()")
        result = getattr(Tensor, name)(*args, **kwargs)
        return _as_in_numpy(result, getattr(np.ndarray, name), args, kwargs)

    return method


for _name in set(dir(Tensor)) - vars(ArrayStandIn).keys():
    if type(getattr(Tensor, _name, None)) is FunctionType and not _name.startswith("_"):
        setattr(ArrayStandIn, _name, _array_method(_name))


def new_tensor(
    data: Array, requires_grad: bool = False, name: str | None = None, dtype: Any = None
) -> Tensor:
    """`Tensor(data)`, where the data may be a symbol."""
    if type(data) is not ArrayStandIn or requires_grad is not False:
        return Tensor(data, requires_grad, name, dtype)
    tensor: Any = data.astype(data.dtype if dtype is None else dtype)
    tensor.__class__, tensor.node.is_array, tensor.name = Tensor, False, name
    return tensor  # type: ignore[no-any-return]


def is_instance(x: Any, kinds: Any) -> bool:
    """`isinstance`, where `Tensor` has become `new_tensor`."""
    if type(x) is ArrayStandIn:
        raise MustRun("it asks for the type of an array")
    return isinstance(x, rebuild(kinds, lambda _, kind: Tensor if kind is new_tensor else kind))
