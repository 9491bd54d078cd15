"""An op and its operands in the words of the user, who never sees how we record them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core import Node
from ..ops import add, multiply
from ..ops.indexing import ARRAY, join_index
from .excerpts import option_text

ORDINALS = ("1st", "2nd", "3rd", "4th", "5th", "6th", "7th", "8th")
WINDOW = ("kernel_size", "stride", "padding", "dilation")
OUR_OPTIONS = ("window", "ends", "divisor", "shape", "eps")  # worked out by us, or plain to see
USUAL_OPTIONS = {"keepdims": False, "axis": None, "reduction": "mean", "groups": 1}
USUAL_OPTIONS |= {"stride": 1, "padding": 0, "dilation": 1}


def call_text(node: Node) -> str:
    """The op that made `node`, with the options that say something.

    >>> x = tg.Tensor([[1.0, 2.0]], requires_grad=True)
    >>> [call_text(y.node) for y in (x**2, x[:, 1], x.sum(axis=1), tg.concatenate([x, x]))]
    ['power 2', 'index [:, 1]', 'sum(axis=1)', 'concatenate(axis=0)']
    """
    if node.op is None:
        return ""
    name, options = node.op.label, node.options
    if node.op.builtin:
        if "exponent" in options:
            return f"{name} {option_text(options['exponent'])}"
        if "index" in options:
            index = join_index(_index_letters(node), options["index"])
            return f"{name} [{option_text(index)[1:-1].removesuffix(',')}]"
        options = as_typed(options)
    shown = [
        f"{key}={option_text(option)}"
        for key, option in options.items()
        if option is not None and option is not False
    ]
    return f"{name}({', '.join(shown)})" if shown else name


def as_typed(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of one of our ops as a user would type them, without the usual ones.

    >>> as_typed({"axis": (1,), "keepdims": False})
    {'axis': 1}
    """
    typed, usual = dict(options), USUAL_OPTIONS
    if window := options.get("window"):
        typed = dict(zip(WINDOW, map(_one_if_equal, window), strict=True)) | typed
        # A convolution, which has groups, takes its size from its weight. A pool steps by its size.
        usual = usual | {"kernel_size" if "groups" in options else "stride": typed["kernel_size"]}
    if isinstance(axis := typed.get("axis"), tuple) and len(axis) == 1:
        typed["axis"] = axis[0]
    return {
        key: option
        for key, option in typed.items()
        if key not in OUR_OPTIONS and (key, option) not in usual.items()
    }


def _one_if_equal(sizes: Any) -> Any:
    """(2, 2) is typed as 2."""
    return int(np.max(sizes)) if np.ptp(sizes) == 0 else sizes


def _index_letters(node: Node) -> list[str]:
    """What to call the arrays in an index, as in `x[i, j]`."""
    count = node.options["index"].count(ARRAY)
    return [*"ijk"[:count]] if count <= 3 else [f"i{number}" for number in range(count)]


def operand_labels(node: Node) -> list[str]:
    """Which operand is which, where their order matters.

    >>> operand_labels((1 - tg.Tensor(2.0, requires_grad=True)).node)
    ['1st', '2nd']
    """
    count = len(node.inputs)
    if node.op is None or not 1 < count <= len(ORDINALS) or node.op in (add, multiply):
        return [""] * count
    if node.op.builtin and "index" in node.options:
        letters = [f"index {letter}" for letter in _index_letters(node)]
        return ["", "new values"][: node.op.fixed_operands] + letters
    # Our `logits` and `weight` say something, and our `a` or `x` would be taken for the user's.
    names = [x * (len(x) > 1 or not node.op.builtin) for x in node.op.operand_names]
    names = names[: node.op.fixed_operands] + [""] * count
    return [name or ordinal for name, ordinal in zip(names[:count], ORDINALS, strict=False)]
