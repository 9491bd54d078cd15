"""Lowerings: how each of a few basic ops is written as the compiler's values.

There are no derivatives here, and no softmax or losses: for those we trace the op's own Python. A
lowering gets `out`, the result that NumPy gave, for its shape and dtype, and then the op's
arguments. An op that has no lowering, and is not made of ops that have one, runs in NumPy.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import ops
from ..core import Array, Op, Shape
from ..core.backward import sum_op
from ..ops import arithmetic, piecewise, reductions
from ..ops.einsum import einsum_op
from ..ops.logic import CONSTANT_OPS
from ..ops.shape import astype_op, broadcast_to_op, concatenate_op, copy, reshape_op, transpose_op
from ..ops.subscripts import terms_of
from .functions import ARITHMETIC, BITWISE, COMPARISONS, ON_FLOATS
from .kernels import Access, Buffer, span_of
from .values import Value, assemble, compare, contract, elementwise, literal, where


class NoNativeForm(Exception):
    """This op, with these arguments, is left to NumPy."""


class Checked(NamedTuple):
    """A value that is right if some conditions hold. The program checks them."""

    value: Value
    conditions: list[Value]


Lowering = TypeVar("Lowering", bound=Callable[..., Value | Checked])


def lowers(op: Op) -> Callable[[Lowering], Lowering]:
    """Register the decorated function as the lowering of an op."""

    def register(lowering: Lowering) -> Lowering:
        LOWERINGS[op] = lowering
        return lowering

    return register


def require(condition: object) -> None:
    """Leave the op to NumPy unless this holds."""
    if not condition:
        raise NoNativeForm


def given(role: str, array: Array, argument: int = 0) -> Value:
    """A value for an array that exists before the program runs."""
    strides = tuple(stride // array.itemsize for stride in array.strides)
    buffer = Buffer(role, array.dtype, span_of(array.shape, strides), argument)
    return Value("input", array.shape, array.dtype, detail=Access(buffer, strides))


def constant(array: Array) -> Value:
    """A value for an array that an op made for itself, such as `np.arange(num_classes)`."""
    if array.size == 1 and is_native(array):
        return literal(array.item(), array.dtype, array.shape)
    array = np.array(array)
    value = given("constant", array)
    value.detail.buffer.contents = array
    return value


def is_native(array: Array) -> bool:
    """Whether kernels can work on this array. Empty ones and float16 are left to NumPy."""
    return bool(array.size and array.dtype.isnative and array.dtype.char not in "eg")


def convert(x: Value, dtype: np.dtype[Any]) -> Value:
    """Change the dtype, but not from float to integer: out of range, NumPy and LLVM disagree."""
    require(x.dtype.kind != "f" or dtype.kind in "fb")
    return x.astype(dtype)


def _elementwise(op: Op, out: Array, *operands: Value) -> Value:
    require(out.dtype.kind in ("biu" if op in BITWISE else "fiu" if op in ARITHMETIC else "f"))
    return elementwise(op, *[convert(each, out.dtype) for each in operands])


def _comparison(op: Op, out: Array, a: Value, b: Value, *, common: np.dtype[Any]) -> Value:
    return elementwise(op, convert(a, common), convert(b, common), dtype=bool)


def _compare_with_infinity(relation: np.ufunc, x: Value) -> Value:
    require(x.dtype.kind == "f")
    return compare(relation, elementwise(ops.abs, x), literal(np.inf, x.dtype))


def _reduction(op: Op, out: Array, x: Value, *, axis: Shape | None, keepdims: bool) -> Value:
    require(out.dtype.kind in ("fiu" if op is ops.add else "f"))
    axes = range(x.ndim) if axis is None else axis
    return x.astype(out.dtype).reduce(op, axes).reshape(out.shape)


LOWERINGS: dict[Op, Callable[..., Value | Checked]] = {
    **{op: functools.partial(_elementwise, op) for op in (*ARITHMETIC, *BITWISE, *ON_FLOATS)},
    **{op: functools.partial(_comparison, op) for op in COMPARISONS},
    CONSTANT_OPS[np.logical_and]: functools.partial(_elementwise, CONSTANT_OPS[np.bitwise_and]),
    CONSTANT_OPS[np.logical_or]: functools.partial(_elementwise, CONSTANT_OPS[np.bitwise_or]),
    CONSTANT_OPS[np.logical_xor]: functools.partial(_elementwise, CONSTANT_OPS[np.bitwise_xor]),
    CONSTANT_OPS[np.logical_not]: functools.partial(_elementwise, CONSTANT_OPS[np.invert]),
    CONSTANT_OPS[np.isnan]: lambda out, x: compare(np.not_equal, x, x),
    CONSTANT_OPS[np.isinf]: lambda out, x: _compare_with_infinity(np.equal, x),
    CONSTANT_OPS[np.isfinite]: lambda out, x: _compare_with_infinity(np.less, x),
    ops.square: lambda out, x: _elementwise(ops.multiply, out, x, x),
    copy: lambda out, x: x,
    astype_op: lambda out, x, dtype: convert(x, dtype),
    reshape_op: lambda out, x, shape: x.reshape(out.shape),
    transpose_op: lambda out, x, axes: x.transpose(axes),
    broadcast_to_op: lambda out, x, shape: x.broadcast_to(out.shape),
    sum_op: functools.partial(_reduction, ops.add),
    reductions.max_op: functools.partial(_reduction, ops.maximum),
    reductions.min_op: functools.partial(_reduction, ops.minimum),
}


@lowers(piecewise.clip_op)
def _clip(out: Array, x: Value, low: Value, high: Value) -> Value:
    return _elementwise(ops.minimum, out, _elementwise(ops.maximum, out, x, low), high)


@lowers(piecewise.where_op)
def _where(out: Array, condition: Value, a: Value, b: Value) -> Value:
    return where(condition, convert(a, out.dtype), convert(b, out.dtype))


@lowers(piecewise.gate)
def _gate(out: Array, x: Value, mask: Value) -> Value:
    return _where(out, mask, x, literal(0, out.dtype))


@lowers(arithmetic.power_op)
def _power(out: Array, x: Value, y: Value) -> Value:
    require(out.size == 1)  # for many elements NumPy is faster: LLVM takes them one at a time
    return _elementwise(arithmetic.power_op, out, x, y)


@lowers(arithmetic.raise_to)
def _raise_to(out: Array, x: Value, *, exponent: float) -> Value:
    require(out.dtype.kind == "f")
    x, one = x.astype(out.dtype), literal(1, out.dtype, x.shape)
    if exponent == -0.5:  # NumPy treats -0.0 and -inf here as it does 0.0 and inf
        x = where(_compare_with_infinity(np.equal, x), elementwise(ops.abs, x), x)
        x = elementwise(ops.add, x, literal(0, out.dtype))  # -0.0 + 0.0 is 0.0
    if abs(exponent) == 0.5:
        power = elementwise(ops.sqrt, x)
    elif abs(exponent) in range(9):
        factors = [x] * int(abs(exponent)) or [one]
        power = functools.reduce(functools.partial(elementwise, ops.multiply), factors)
    else:
        return _power(out, x, literal(exponent, out.dtype))
    return elementwise(ops.divide, one, power) if exponent < 0 else power


@lowers(concatenate_op)
def _concatenate(out: Array, *parts: Value, axis: int, ends: Shape) -> Value:
    spans = [slice(end - part.shape[axis], end) for part, end in zip(parts, ends, strict=True)]
    places = [(*[slice(None)] * axis, span) for span in spans]
    converted = [convert(part, out.dtype) for part in parts]
    return assemble(out.shape, list(zip(places, converted, strict=True)))


def product(dtype: np.dtype[Any], result: list[Any], *factors: tuple[Value, list[Any]]) -> Value:
    """`einsum` of two values, with any labels for their axes."""
    require(dtype.kind == "f")
    sizes: dict[Any, int] = {}
    for value, labels in factors:
        for label, size in zip(labels, value.shape, strict=True):
            sizes[label] = max(size, sizes.get(label, 1))
    order = [*result, *[label for label in sizes if label not in result]]
    shape = [sizes[label] for label in order]
    a, b = [
        value.astype(dtype).arrange(shape, [own.index(x) if x in own else None for x in order])
        for value, own in factors
    ]
    return contract(a, b, len(order) - len(result))


def _loop_if_thin(value: Value) -> Value:
    """Make a product a plain loop, which can be fused, unless it uses each element many times."""
    a, b = value.inputs
    if a.size > max(value.size, min(a.base.size, b.base.size)):
        return value
    return elementwise(ops.multiply, a, b).reduce(ops.add, range(value.ndim, a.ndim))


@lowers(ops.matmul)
def _matmul(out: Array, a: Value, b: Value) -> Value:
    # The axes of a stack are labelled -1, -2, ... from the right, so that they broadcast.
    rows, columns = ["row"] * (a.ndim > 1), ["column"] * (b.ndim > 1)
    result = [*range(2 - max(a.ndim, b.ndim), 0), *rows, *columns]
    left = [*range(2 - a.ndim, 0), *rows, "inner"]
    right = [*range(2 - b.ndim, 0), "inner", *columns]
    return _loop_if_thin(product(out.dtype, result, (a, left), (b, right)))


@lowers(einsum_op)
def _einsum(out: Array, *operands: Value, subscripts: str) -> Value:
    require(len(operands) <= 2)
    terms, result = terms_of(subscripts)
    if len(operands) == 1:
        summed = [letter for letter in terms[0] if letter not in result]
        x = operands[0].transpose([terms[0].index(letter) for letter in (*result, *summed)])
        axes = tuple(range(len(result), x.ndim))
        return _reduction(ops.add, out, x, axis=axes, keepdims=False)
    factors = zip(operands, map(list, terms), strict=True)
    return _loop_if_thin(product(out.dtype, [*result], *factors))


def _position_of(op: Op, out: Array, x: Value, *, axis: int | None, keepdims: bool) -> Value:
    """The lowest position at which `x` equals its extreme, or is nan. We count places in floats."""
    require(x.dtype.kind == "f")
    axes = range(x.ndim) if axis is None else [axis]
    along = [size if each in axes else 1 for each, size in enumerate(x.shape)]
    across = [1 if each in axes else size for each, size in enumerate(x.shape)]
    count = math.prod(along)
    places = constant(np.arange(count, dtype=x.dtype if count < 2**24 else float).reshape(along))
    found = where(compare(np.not_equal, x, x), places, literal(count, places.dtype))
    found = where(compare(np.equal, x, x.reduce(op, axes).reshape(across)), places, found)
    return found.reduce(ops.minimum, axes).astype(out.dtype).reshape(out.shape)


LOWERINGS[reductions.argmax_op] = functools.partial(_position_of, ops.maximum)
LOWERINGS[reductions.argmin_op] = functools.partial(_position_of, ops.minimum)
