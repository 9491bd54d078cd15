"""Ops with no derivative: comparisons, tests and rounding. Their results are constants."""

import numpy as np

from ..core import Array, Op, op

_SYMBOLS: dict[np.ufunc, str] = {np.equal: "==", np.not_equal: "!=", np.floor_divide: "//"}
_SYMBOLS |= {np.less: "<", np.less_equal: "<=", np.greater: ">", np.greater_equal: ">="}
_SYMBOLS |= {np.bitwise_and: "&", np.bitwise_or: "|", np.bitwise_xor: "^"}


def _from_numpy(ufunc: np.ufunc) -> Op:
    def forward(*operands: Array) -> Array:
        return ufunc(*operands)

    forward.__name__ = ufunc.__name__
    return op(forward, symbol=_SYMBOLS.get(ufunc, ""), differentiable=False, elementwise=True)


CONSTANT_OPS: dict[np.ufunc, Op] = {
    ufunc: _from_numpy(ufunc)
    for ufunc in (
        *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
        *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
        *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
        *(np.isnan, np.isinf, np.isfinite, np.signbit),
        *(np.sign, np.floor, np.ceil, np.trunc, np.rint, np.floor_divide, np.heaviside),
    )
}


@op(differentiable=False, view=True, elementwise=True)
def detach(x: Array) -> Array:
    """The same value, cut off from the graph."""
    return x


@op(differentiable=False, elementwise=True)
def round_op(x: Array, *, decimals: int) -> Array:
    return np.round(x, decimals)


def round(x: Array, decimals: int = 0) -> Array:
    """Round `x` to `decimals` places. It has no gradient."""
    return round_op(x, decimals=decimals)
