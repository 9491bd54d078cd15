"""A dense layer, which is most of a small network's ops: forward, and backward in one go."""

from collections.abc import Container

import numpy as np

from ..core import Array, Node, chain_rule, read_array
from ..core.backward import Reader
from ..ops.arithmetic import all_rows
from ..ops.products import linear
from .products import product
from .registry import kernel_for
from .sums import LARGE, total

RULES = dict(linear.rules)  # what we stand in for: a user may replace them


@kernel_for(linear)
def dense(x: Array, weight: Array, bias: Array) -> Array:
    """With the bias added in place."""
    if x.ndim < 2 or x.shape[-1] != weight.shape[1] or np.shape(bias) != weight.shape[:1]:
        return linear.forward(x, weight, bias)
    out = product(all_rows(x), weight.T)
    if out.dtype != bias.dtype:
        out = out + bias
    elif len(out) < LARGE or not out.flags.c_contiguous:
        out += bias
    else:  # NumPy starts its loop afresh for each row, so we join 128 rows into one
        whole = len(out) // 128 * 128
        long_rows = out[:whole].reshape(whole // 128, 128 * len(bias))
        long_rows += np.tile(bias, 128)
        out[whole:] += bias
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], len(weight))


def dense_shares(
    node: Node, grad: Array, read: Reader, within: Container[Node] | None
) -> dict[int, Array]:
    """Stands in for `chain_rule` at a usual layer, and spares each share its calls and checks."""
    x, weight, bias = node.inputs
    is_plain = read is read_array and type(grad) is np.ndarray and within is None
    is_usual = (
        grad.ndim == 2
        and bias.shape == weight.shape[:1]
        and grad.dtype == x.dtype == weight.dtype == bias.dtype
        and weight.requires_grad
        and bias.requires_grad
    )
    if not (is_plain and is_usual and linear.kernel and linear.rules == RULES):
        return chain_rule(node, grad, read, within)
    shares = {0: product(grad, weight.value)} if x.requires_grad else {}
    shares[1], shares[2] = product(grad.T, x.value), total(grad, (0,), False)
    return shares
