"""`Tensor`: an array that remembers how it was computed. Its operators and methods call ops."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .. import ops
from ..core import Array, Node, Op, as_array, mode, read_array
from ..naming.source import find_source
from ..ops import arithmetic, indexing, logic, shape
from ..ops.arguments import one_axis
from .conversions import ConvertibleTensor
from .earlier_steps import check_history
from .spellings import PyTorchHints, refuse_call_of_size, with_axis_hint


def _method(function: Callable[..., Array]) -> Callable[..., Tensor]:
    """`x.f(...)` is `f(x, ...)`."""
    method = with_axis_hint(function)
    method.__doc__ = (function.__doc__ or "").strip().partition("\n")[0]
    return method


def _operator(op: Op) -> Callable[[Tensor, Array], Tensor]:
    """The method that Python calls for `x - 2`."""
    return lambda self, other: op.record(self, (self, other), {})


def _reflected(op: Op) -> Callable[[Tensor, Array], Tensor]:
    """The method that Python calls for `2 - x`, when the tensor is on the right."""
    return lambda self, other: op.record(self, (other, self), {})


def _logic(ufunc: np.ufunc) -> Op:
    return logic.CONSTANT_OPS[ufunc]


def flatten(x: Array, start_dim: int, end_dim: int) -> Array:
    """Merge the axes from `start_dim` to `end_dim` into one."""
    sizes = x.shape or (1,)
    start, stop = one_axis(start_dim, sizes), one_axis(end_dim, sizes) + 1
    if start >= stop:
        raise ValueError(f"Flatten's start_dim comes after its end_dim in shape {x.shape}.")
    return x.reshape(*sizes[:start], math.prod(sizes[start:stop]), *sizes[stop:])


class Tensor(ConvertibleTensor, PyTorchHints):
    """A copy of `data` that records the ops done to it, so that `backward` can find gradients.

    - `data`: a number, nested lists, an array or a tensor, of any shape.
    - `requires_grad`: whether `backward` finds its gradient. If so, integers become float64.
    - `name`: what pictures, formulas and errors call it. By default, your variable's name.
    - `dtype`: what to convert the numbers to. By default, the one that NumPy would choose.

    >>> w = tg.Tensor([1.0, 2.0], requires_grad=True, name="w")
    >>> loss = (w * w).sum()
    >>> loss.backward()
    >>> w.grad
    Tensor([2., 4.])
    """

    _grad: Tensor | None = None

    def __init__(
        self,
        data: Array,
        requires_grad: bool = False,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        is_flag = type(requires_grad) is int and requires_grad in (0, 1) and type(data) is not int
        if not (isinstance(requires_grad, bool | np.bool_) or is_flag):
            raise TypeError(
                f"The second argument is requires_grad, True or False, not {requires_grad!r}. A "
                "Tensor takes its numbers as one argument: Tensor([3, 4]), or for that shape, "
                "Tensor(np.zeros((3, 4))). A dtype goes by name: dtype=np.float32."
            )
        value = as_array(data, dtype)
        if requires_grad and value.dtype.kind != "f":
            if dtype is not None:
                raise TypeError(f"Only floats have gradients, not {value.dtype}.")
            value = value.astype(np.float64)
        node = self._node = Node(value, bool(requires_grad))
        node.owner, node.source, node.scope = weakref.ref(self), find_source(), mode.scope
        self.name = name

    @property
    def size(self) -> int:
        """The number of elements."""
        refuse_call_of_size()
        return math.prod(self._node.shape)

    @property
    def name(self) -> str | None:
        """The name that was given for pictures, formulas and errors, if any."""
        return self._node.name

    @name.setter
    def name(self, name: str | None) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"A name is a string, not {name!r}.")
        self._node.name = name

    def named(self, name: str) -> Self:
        """Give this tensor a `name` for pictures, formulas and errors, and return the tensor."""
        self.name = name
        return self

    # Gradients

    @property
    def grad(self) -> Tensor | Any:
        """The gradient that `backward` left here, with this tensor's shape and dtype, or `None`."""
        return self._grad

    @grad.setter
    def grad(self, gradient: Array) -> None:
        self._grad = None if gradient is None else _as_tensor(as_gradient(self, gradient).copy())

    def zero_grad(self) -> None:
        """Forget the gradient, so that the next `backward` does not add to it."""
        self._grad = None

    def backward(
        self, gradient: Array = None, create_graph: bool = False, *, retain_graph: bool = False
    ) -> None:
        """Set `.grad` of each tensor that this one was computed from.

        Leaves add the new gradient to the one they have; other tensors keep only the latest.
        `gradient` is the gradient at this tensor, which is 1 for a loss. With `create_graph`, the
        backward pass is itself recorded, so that the gradients can be differentiated again. With
        `retain_graph`, the graph stays for as long as this tensor does, however old it grows.

        >>> x = tg.Tensor(2.0, requires_grad=True)
        >>> h = 3 * x
        >>> (h * h + h).backward()
        >>> x.grad, h.grad
        (Tensor(39.), Tensor(13.))
        """
        root, seed = self.node, seed_for(self, gradient)
        seed, read = (seed, read_tensor) if create_graph else (unrecorded(seed), read_array)
        was_enabled, mode.grad_enabled = mode.grad_enabled, create_graph
        try:
            reached, results = [], []
            for node, node_gradient, _ in mode.runner.backpropagate(root, seed, read):
                reached.append(node)
                if node.owner and (tensor := node.owner()) is not None:
                    # Recorded gradients can be one node. A copy lets each have its own name.
                    results.append(
                        (tensor, node, node_gradient.copy() if create_graph else node_gradient)
                    )
            check_history(self, reached, retain_graph)

            # Hand out nothing until the pass has ended, so that an error changes no `.grad`.
            for tensor, node, node_gradient in results:
                if node.op is None and tensor._grad is not None:
                    tensor._grad = tensor._grad + node_gradient
                elif node.op is None or node is tensor._node:  # not what it was before `h += 1`
                    tensor._grad = _as_tensor(node_gradient)
        finally:
            mode.grad_enabled = was_enabled
        self._backward_ran_at = root.time

    detach = _method(logic.detach)

    # Operators

    __add__, __radd__ = _operator(ops.add), _reflected(ops.add)
    __sub__, __rsub__ = _operator(ops.subtract), _reflected(ops.subtract)
    __mul__, __rmul__ = _operator(ops.multiply), _reflected(ops.multiply)
    __truediv__, __rtruediv__ = _operator(ops.divide), _reflected(ops.divide)
    __matmul__, __rmatmul__ = _operator(ops.matmul), _reflected(ops.matmul)
    __pow__ = _method(ops.power)
    __rpow__ = _method(lambda self, other: ops.power(other, self))
    __mod__, __rmod__ = _operator(arithmetic.remainder), _reflected(arithmetic.remainder)
    __floordiv__ = _operator(_logic(np.floor_divide))
    __rfloordiv__ = _reflected(_logic(np.floor_divide))
    __neg__, __pos__, __abs__ = _method(ops.negative), _method(shape.copy), _method(ops.abs)
    __lt__, __le__ = _operator(_logic(np.less)), _operator(_logic(np.less_equal))
    __gt__, __ge__ = _operator(_logic(np.greater)), _operator(_logic(np.greater_equal))
    __and__ = __rand__ = _operator(_logic(np.bitwise_and))
    __or__ = __ror__ = _operator(_logic(np.bitwise_or))
    __xor__ = __rxor__ = _operator(_logic(np.bitwise_xor))
    __invert__ = _method(_logic(np.invert))

    def __eq__(self, other: object) -> Any:
        return NotImplemented if isinstance(other, str | None) else _logic(np.equal)(self, other)

    def __ne__(self, other: object) -> Any:
        unequal = _logic(np.not_equal)
        return NotImplemented if isinstance(other, str | None) else unequal(self, other)

    __hash__ = object.__hash__  # by identity, so that tensors can be the keys of a dict

    def __getitem__(self, index: Any) -> Tensor:
        part: Tensor = indexing.select(self, index)
        return part

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("This tensor is a single number: it has no length and no rows.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        self.node  # noqa: B018  (a use, which fails if a write to a view has been lost)
        return map(self._row, range(len(self)))

    def _row(self, index: int) -> Tensor:
        # A write to an earlier row does not concern this one, so we set its note aside.
        notes, self._notes = self._notes, None
        try:
            row: Tensor = self[index]
            return row
        finally:
            self._notes = notes

    def __contains__(self, value: Array) -> bool:
        return bool(np.any(self == value))

    # The methods of ndarray, and the activations

    sum, mean, prod = _method(ops.sum), _method(ops.mean), _method(ops.prod)
    max, min, cumsum = _method(ops.max), _method(ops.min), _method(ops.cumsum)
    cumprod = _method(ops.cumprod)
    var, std, norm = _method(ops.var), _method(ops.std), _method(ops.norm)
    argmax, argmin = _method(ops.argmax), _method(ops.argmin)
    dot, trace, astype = _method(ops.dot), _method(ops.trace), _method(ops.astype)
    squeeze, swapaxes, copy = _method(ops.squeeze), _method(ops.swapaxes), _method(shape.copy)
    take, repeat, diagonal = _method(np.take), _method(np.repeat), _method(np.diagonal)
    all, any, round = _method(np.all), _method(np.any), _method(logic.round)
    argsort, nonzero = _method(np.argsort), _method(np.nonzero)
    ravel = _method(np.ravel)
    exp, log, sqrt, abs = _method(ops.exp), _method(ops.log), _method(ops.sqrt), _method(ops.abs)
    sigmoid, tanh, relu = _method(ops.sigmoid), _method(ops.tanh), _method(ops.relu)
    leaky_relu, softplus = _method(ops.leaky_relu), _method(ops.softplus)
    silu, gelu = _method(ops.silu), _method(ops.gelu)
    softmax, log_softmax = _method(ops.softmax), _method(ops.log_softmax)

    def flatten(self, start_dim: int | str = 0, end_dim: int = -1, order: str = "C") -> Tensor:
        """Merge the axes from `start_dim` to `end_dim`, as PyTorch's `x.flatten(1)` does.

        If all are merged, `order` is NumPy's: "C" reads by rows, and `x.flatten("F")` by columns.
        """
        if isinstance(start_dim, str):
            return self.flatten(order=start_dim)
        if (start_dim, end_dim) == (0, -1):
            flat = self.ravel(order)
            flat._ties = ()  # NumPy's flatten makes a copy
            return flat
        if order != "C":
            raise ValueError("flatten takes either an order or the axes to merge, not both.")
        result: Tensor = flatten(self, start_dim, end_dim)
        return result

    def clip(self, min: Array = None, max: Array = None) -> Tensor:
        """Keep the elements from `min` to `max`. Each broadcasts, or is `None` for no bound."""
        result: Tensor = ops.clip(self, min, max)
        return result

    def reshape(self, *shape: Any) -> Tensor:
        """The same elements in another `shape`: `x.reshape(2, -1)` or `x.reshape((2, -1))`."""
        result: Tensor = ops.reshape(self, shape[0] if len(shape) == 1 else shape)
        return result

    def transpose(self, *axes: Any) -> Tensor:
        """Put the axes in the order `axes` or, with none given, reverse them."""
        as_one = len(axes) == 1 and not isinstance(axes[0], int | np.integer)
        if self.ndim == 2 and not as_one and axes in ((0, 1), (-2, -1), (0, -1), (-2, 1)):
            raise ValueError(
                f"As in NumPy, transpose takes the new order of the axes, so transpose{axes} would "
                f"change nothing. For PyTorch's swap, write x.T or x.swapaxes{axes}."
            )
        result: Tensor = ops.transpose(self, axes[0] if as_one else axes or None)
        return result

    @property
    def T(self) -> Tensor:
        """The transpose: all axes reversed."""
        result: Tensor = ops.transpose(self)
        return result

    @property
    def mT(self) -> Tensor:
        """The transpose of each matrix in a stack: the last two axes swapped."""
        return self.swapaxes(-1, -2)

    # Copying and pickling

    def __getstate__(self) -> tuple[Any, ...]:
        """A copied or pickled tensor is a leaf: the graph stays behind."""
        grad = None if self.grad is None else self.grad.numpy()
        return self.numpy(), self.requires_grad, self.name, grad

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Tensor.__init__(self, *state[:3])
        self.grad = state[3]


def tensor_at(node: Node) -> Tensor:
    """Make a tensor that points at `node`."""
    tensor: Tensor = Tensor._at(node)
    return tensor


def read_tensor(node: Node) -> Array:
    """Give a node to a rule as a tensor, so that what the rule computes is recorded too."""
    return node.value if node.is_number else Tensor._at(node)


def unrecorded(seed: Array) -> Array:
    """The seed of a backward pass that is not recorded: an array, unless it is a symbol."""
    return seed.node.value if isinstance(seed, Tensor) and type(seed.node) is Node else seed


def _as_tensor(result: Array) -> Tensor:
    """Wrap, without a copy, what a backward pass computed: an array or a tensor."""
    return result if isinstance(result, Tensor) else Tensor._at(Node(np.asarray(result)))


def seed_for(loss: Tensor, gradient: Array = None) -> Array:
    """Check that a backward pass can start at `loss`, and return the gradient to start it with."""
    if not loss.node.requires_grad:
        raise RuntimeError(
            "This tensor has no graph to go back through: none of its inputs has "
            "requires_grad=True, or it was computed under no_grad(). (To update a parameter "
            "there, write `W -= step`: `W = W - step` makes a tensor that needs no gradient.)"
        )
    if gradient is not None:
        return as_gradient(loss, gradient)
    if loss.shape and loss.size != 1:
        raise ValueError(
            f"backward() starts from a single number, but this tensor has shape {loss.shape}. "
            "Reduce it with .sum() or .mean(), or pass the gradient at this tensor."
        )
    return np.array(1, loss.dtype, ndmin=loss.ndim)


def as_gradient(tensor: Tensor, gradient: Array) -> Array:
    """Check that `gradient` has the tensor's shape, and give it the tensor's dtype."""
    if not isinstance(gradient, Tensor):
        gradient = as_array(gradient, tensor.dtype)
    if gradient.shape != tensor.shape:
        raise ValueError(
            f"A gradient has the shape of its tensor, {tensor.shape}, not {gradient.shape}."
        )
    return gradient if gradient.dtype == tensor.dtype else gradient.astype(tensor.dtype)


def leave_gradient(tensor: Tensor, gradient: Any, time: int = 0) -> None:
    """Set `.grad` as a backward pass at this time does, without a copy."""
    tensor._grad, tensor._node.got_gradient_at = gradient, 0 if gradient is None else time


def note_backward(loss: Tensor) -> None:
    """Note that a backward pass has started from this tensor."""
    loss._backward_ran_at = loss._node.time
