"""From each of our ops to ONNX's operators. Start at the two tables, `FORMS` and `FORMULAS`.

A form builds the operators for one op: that of `a + b` gives `Operator("Add", a, b)`. It takes
`out`, which has the shape and dtype of the op's result, then the operands and the options. It may
give a wider dtype, which is cast afterwards.

An op that ONNX lacks has a formula instead: the same thing in other ops of ours, on tensors.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import ops
from ..core import Array, Node, Op, Shape
from ..core.backward import sum_op
from ..nn.layers import tokens_op
from ..ops import activations, arithmetic, images, logic, losses, normalizing, reductions, shape
from ..ops.einsum import einsum_op
from ..ops.indexing import getitem, scatter_add, setitem
from ..ops.windows import Window
from ..tensors.scipy_functions import erf
from ..tensors.writing import overwrite
from . import indexing
from .graph import NoForm, Operator, cast, promoted, reshape

Form: TypeAlias = Callable[..., Node]
UFUNC = logic.CONSTANT_OPS  # our op for each NumPy function that has no gradient, like `np.less`


def _direct(op_type: str, dtype: Any = None) -> Form:
    """An operator that takes the same operands and options as our op."""
    return lambda out, *operands, **given: Operator(
        op_type, *promoted(out, *operands), dtype=dtype, **given
    )


def _in_float32(op_type: str, *operands: Node, **attributes: Any) -> Node:
    """onnxruntime has these operators for no other dtype."""
    return Operator(op_type, *[cast(x, np.float32) for x in operands], **attributes)


def _logical(op_type: str) -> Form:
    def form(out: Node, *operands: Node) -> Node:
        if out.dtype != bool:
            raise NoForm("&, |, ^ and ~ have an ONNX form for booleans, but not for integers")
        return Operator(op_type, *[cast(x, bool) for x in operands])

    return form


def _of_floats(op_type: str, dtype: Any = None) -> Form:
    """An operator that ONNX has for floats alone, where NumPy takes integers too."""
    return lambda out, x: Operator(op_type, cast(x, np.float64), dtype=dtype)


def _reduction(op_type: str) -> Form:
    def form(out: Node, x: Node, *, axis: Shape | None, keepdims: bool) -> Node:
        axes, (x,) = tuple(range(len(x.shape))) if axis is None else axis, promoted(out, x)
        return Operator(op_type, x, axes, keepdims=int(keepdims)) if axes else x

    return form


def _index_of(op_type: str) -> Form:
    def form(out: Node, x: Node, *, axis: int | None, keepdims: bool) -> Node:
        (x,) = promoted(x, x)
        if axis is None:
            return reshape(Operator(op_type, reshape(x, [-1]), dtype=np.int64), out.shape)
        return Operator(op_type, x, dtype=np.int64, axis=axis, keepdims=int(keepdims))

    return form


def _where(out: Node, condition: Node, a: Node, b: Node) -> Node:
    a, b = promoted(out, a, b)
    return Operator("Where", cast(condition, bool), a, b, dtype=a.dtype)


def _sliding(window: Window) -> dict[str, Any]:
    (top, bottom), (left, right) = window.padding
    pads = top, left, bottom, right
    return {"kernel_shape": window.kernel, "strides": window.stride, "pads": pads}


def _convolution(op_type: str, x: Node, w: Node, window: Window, groups: int, **more: Any) -> Node:
    return _in_float32(
        op_type, x, w, **_sliding(window), dilations=window.dilation, group=groups, **more
    )


def _transposed(out: Node, dy: Node, w: Node, *, window: Window, groups: int, shape: Shape) -> Node:
    # A stride can leave the last rows unread, so ONNX must be told how many there were.
    unreached = [(window.padded(shape)[i] - window.span(i)) % window.stride[i] for i in (0, 1)]
    return _convolution("ConvTranspose", dy, w, window, groups, output_padding=unreached)


def _max_pool(out: Node, x: Node, *, window: Window) -> Node:
    """MaxPool takes few kinds of integer, so they go through float64."""
    return Operator("MaxPool", x if x.dtype == np.float32 else cast(x, float), **_sliding(window))


# fmt: off
_OPERATORS = {
    ops.add: "Add", ops.subtract: "Sub", ops.multiply: "Mul", ops.divide: "Div",
    ops.negative: "Neg", arithmetic.power_op: "Pow", ops.matmul: "MatMul", ops.sqrt: "Sqrt",
    ops.exp: "Exp", ops.log: "Log", ops.sin: "Sin", ops.cos: "Cos", ops.abs: "Abs",
    ops.maximum: "Max", ops.minimum: "Min", ops.sigmoid: "Sigmoid", ops.tanh: "Tanh",
    activations.softmax_op: "Softmax", activations.log_softmax_op: "LogSoftmax",
    UFUNC[np.sign]: "Sign",
}
_COMPARISONS = {
    np.equal: "Equal", np.less: "Less", np.less_equal: "LessOrEqual", np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
}
_REDUCTIONS = {
    sum_op: "ReduceSum", reductions.mean_op: "ReduceMean", reductions.max_op: "ReduceMax",
    reductions.min_op: "ReduceMin", reductions.prod_op: "ReduceProd",
}
_LOGIC = {
    "And": (np.logical_and, np.bitwise_and), "Or": (np.logical_or, np.bitwise_or),
    "Xor": (np.logical_xor, np.bitwise_xor), "Not": (np.logical_not, np.invert),
}
_ROUNDING = {np.floor: "Floor", np.ceil: "Ceil", np.rint: "Round"}
# fmt: on

FORMS: dict[Op, Form] = {
    **{op: _direct(op_type) for op, op_type in _OPERATORS.items()},
    **{op: _reduction(op_type) for op, op_type in _REDUCTIONS.items()},
    **{UFUNC[f]: _direct(op_type, bool) for f, op_type in _COMPARISONS.items()},
    **{UFUNC[f]: _logical(op_type) for op_type, ufuncs in _LOGIC.items() for f in ufuncs},
    **{UFUNC[f]: _of_floats(op_type) for f, op_type in _ROUNDING.items()},
    **dict.fromkeys([shape.copy, shape.astype_op, logic.detach], lambda out, x, **_: x),
    overwrite: lambda out, x, value: value,
    UFUNC[np.isnan]: _of_floats("IsNaN", bool),
    UFUNC[np.isinf]: _of_floats("IsInf", bool),
    erf: lambda out, x: _in_float32("Erf", x),
    ops.relu: lambda out, x: (  # onnxruntime has no Relu for int64
        Operator("Relu", *promoted(out, x))
        if out.dtype.kind == "f"
        else Operator("Max", cast(x, np.int64), 0)
    ),
    ops.piecewise.where_op: _where,
    einsum_op: lambda out, *operands, subscripts: Operator(
        "Einsum", *promoted(out, *operands), equation=subscripts
    ),
    reductions.argmax_op: _index_of("ArgMax"),
    reductions.argmin_op: _index_of("ArgMin"),
    reductions.cumsum_op: lambda out, x, axis: Operator("CumSum", *promoted(out, x), axis),
    shape.reshape_op: lambda out, x, shape: reshape(x, shape),
    shape.transpose_op: lambda out, x, axes: Operator("Transpose", x, perm=axes) if axes else x,
    shape.broadcast_to_op: lambda out, x, shape: Operator("Expand", x, shape),
    shape.concatenate_op: lambda out, *parts, axis, ends: Operator(
        "Concat", *[cast(part, out.dtype) for part in parts], axis=axis
    ),
    getitem: lambda out, x, *arrays, index: indexing.read(x, len(x.shape), arrays, index),
    setitem: indexing.write,
    scatter_add: indexing.add_at,
    images.conv2d_op: lambda out, x, w, **options: _convolution("Conv", x, w, **options),
    images.conv2d_input: _transposed,
    images.max_pool2d_op: _max_pool,
    images.avg_pool2d_op: lambda out, x, window: _in_float32(
        "AveragePool", x, **_sliding(window), count_include_pad=1
    ),
}


def _variance(x: Array, *, axis: Shape | None, keepdims: bool, divisor: float) -> Array:
    return ops.square(x - x.mean(axis, keepdims=True)).sum(axis, keepdims=keepdims) / divisor


def _log1p(x: Array) -> Array:
    """`1 + x` is rounded. Dividing by what is then left of `x` makes up for that."""
    u = 1.0 + x
    return ops.where((u == 1) | np.isinf(u), x, ops.log(u) * (x / (u - 1)))


# The forward pass of each of these is already written in other ops.
# fmt: off
_MADE_OF_OPS = [
    activations.leaky_relu_op, ops.softplus, ops.silu, ops.gelu, ops.piecewise.gate, shape.stack_op,
    reductions.logsumexp_op, reductions.length_op, reductions.p_norm, ops.precision.magnitude,
    normalizing.average, normalizing.center, normalizing.batch_norm, normalizing.layer_norm,
    normalizing.group_norm, losses.is_label, losses.mse_loss_op, losses.binary_cross_entropy_op,
    losses.binary_cross_entropy_with_logits_op, losses.nll_loss_op, losses.cross_entropy_op,
    losses.soft_cross_entropy, ops.resizing.resize, images.biased_conv2d,
]
# fmt: on

FORMULAS: dict[Op, Callable[..., Array]] = {
    **{op: op.forward for op in _MADE_OF_OPS},
    ops.log1p: _log1p,
    ops.expm1: lambda x: ops.tanh(x / 2) * (ops.exp(x) + 1),  # `exp(x) - 1` loses digits near 0
    ops.square: lambda x: x * x,
    arithmetic.raise_to: lambda x, exponent: arithmetic.power_op(x, exponent),
    ops.piecewise.clip_op: lambda x, low, high: ops.minimum(ops.maximum(x, low), high),
    logic.round_op: lambda x, decimals: np.rint(x * 10.0**decimals) / 10.0**decimals,
    UFUNC[np.not_equal]: lambda a, b: ~(a == b),
    UFUNC[np.isfinite]: lambda x: ~(np.isnan(x) | np.isinf(x)),
    reductions.var_op: _variance,
    reductions.std_op: lambda x, **options: ops.sqrt(_variance(x, **options)),
    ops.products.linear: lambda x, weight, bias: x @ weight.T + bias,
    # ONNX would take -1 for the last row. It refuses `count`, as Embedding refuses both.
    tokens_op: lambda tokens, count: ops.where(tokens < 0, np.int64(count), tokens),
}
