"""An op and its operands in the words of the user, who never sees how we record them."""

from typing import Any

from tinygrad_edu.core import Node
from tinygrad_edu.errors import SYMBOLS

from .excerpts import option_text

PUBLIC_NAMES = {"raise_to": "power", "soft_cross_entropy": "cross_entropy", "length": "norm"}
OUR_OPTIONS = ("ends", "divisor", "shape", "eps")  # worked out by us, or plain from the card


def call_text(node: Node) -> str:
    """The op that made `node`, with the options that say something.

    >>> x = tg.Tensor([[1.0, 2.0]], requires_grad=True)
    >>> [call_text(y.node) for y in (x**2, x[:, 1], x.sum(axis=1), tg.concatenate([x, x]))]
    ['power 2', 'index [:, 1]', 'sum(axis=1)', 'concatenate(axis=0)']
    """
    if node.op is None:
        return ""
    name, options = node.op.name, dict(node.options)
    if node.op.builtin:
        name = PUBLIC_NAMES.get(name, name)
        if "exponent" in options:
            return f"{name} {option_text(options['exponent'])}"
        if name in ("getitem", "setitem"):
            index = options["index"] if isinstance(options["index"], tuple) else (options["index"],)
            inside = option_text(index)[1:-1].removesuffix(",")
            return f"{'index' if name == 'getitem' else 'assign to'} [{inside}]"
        options = _as_typed(options)
    shown = [
        f"{key}={option_text(option)}"
        for key, option in options.items()
        if option is not None and option is not False
    ]
    return f"{name}({', '.join(shown)})" if shown else name


def _as_typed(options: dict[str, Any]) -> dict[str, Any]:
    if window := options.pop("window", None):
        options.update(kernel_size=window.kernel, stride=window.stride)
    for key, default in (("reduction", "mean"), ("groups", 1), ("stride", (1, 1))):
        if options.get(key) == default:
            del options[key]
    if isinstance(axis := options.get("axis"), tuple) and len(axis) == 1:
        options["axis"] = axis[0]
    return {key: option for key, option in options.items() if key not in OUR_OPTIONS}


def operand_labels(node: Node) -> list[str]:
    """Which operand is which, where their order matters.

    >>> operand_labels((1 - tg.Tensor(2.0, requires_grad=True)).node)
    ['1st', '2nd']
    """
    count = len(node.inputs)
    if node.op is None or count == 1 or (node.op.builtin and node.op.name in ("add", "multiply")):
        return [""] * count
    if count == 2 and node.op.name in SYMBOLS:
        return ["1st", "2nd"]
    fixed = node.op.fixed_operands
    return [
        node.op.operand_name(position) + (f"[{position - fixed}]" if position >= fixed else "")
        for position in range(count)
    ]
