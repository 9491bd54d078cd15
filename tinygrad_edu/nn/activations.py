"""The activations as layers, for use in `Sequential`."""

from .. import ops
from ..core import Array
from ..tensors.spellings import refuse_inplace
from .module import Module


class ReLU(Module):
    """`tg.relu(x)` as a layer. `inplace` must be False.

    >>> tg.nn.ReLU()(tg.Tensor([-1.0, 2.0]))
    Tensor([0., 2.])
    """

    def __init__(self, inplace: bool = False) -> None:
        refuse_inplace(inplace)

    forward = staticmethod(ops.relu)


class Sigmoid(Module):
    """`tg.sigmoid(x)` as a layer."""

    forward = staticmethod(ops.sigmoid)


class Tanh(Module):
    """`tg.tanh(x)` as a layer."""

    forward = staticmethod(ops.tanh)


class Softplus(Module):
    """`tg.softplus(x)` as a layer."""

    forward = staticmethod(ops.softplus)


class SiLU(Module):
    """`tg.silu(x)` as a layer. `inplace` must be False."""

    def __init__(self, inplace: bool = False) -> None:
        refuse_inplace(inplace)

    forward = staticmethod(ops.silu)


class GELU(Module):
    """`tg.gelu(x)` as a layer. `approximate` must be "tanh": PyTorch's exact form needs `erf`."""

    def __init__(self, approximate: str = "tanh") -> None:
        if approximate != "tanh":
            raise ValueError('GELU has only the form approximate="tanh", as NumPy has no erf.')

    forward = staticmethod(ops.gelu)


class LeakyReLU(Module):
    """`tg.leaky_relu(x, negative_slope)` as a layer. `inplace` must be False."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        refuse_inplace(inplace)
        self.negative_slope = negative_slope

    def forward(self, x: Array) -> Array:
        return ops.leaky_relu(x, self.negative_slope)


class Softmax(Module):
    """`tg.softmax(x, axis=dim)` as a layer. `dim` may be given as `axis`."""

    def __init__(self, dim: int | None = None, *, axis: int | None = None) -> None:
        if (dim is None) == (axis is None):
            raise TypeError(f"Give one axis: {type(self).__name__}(1) if each row is an example.")
        self.dim = axis if dim is None else dim

    def forward(self, x: Array) -> Array:
        return ops.softmax(x, self.dim)


class LogSoftmax(Softmax):
    """`tg.log_softmax(x, axis=dim)` as a layer."""

    def forward(self, x: Array) -> Array:
        return ops.log_softmax(x, self.dim)
