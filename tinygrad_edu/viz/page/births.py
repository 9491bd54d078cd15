"""Anomaly detection: the "birth" of an inf or a nan is the step that made one from none."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Array, Node
from .grids import cell_text

MOST_OPERANDS = 4

Birth = dict[str, Any]


class Traced(NamedTuple):
    """A named array, and where its first inf and its first nan were born, if it has any."""

    name: str
    array: Array
    births: dict[str, Birth]


def trace(
    name: str, array: Array, operands: Sequence[Traced], maker: Node | None, step: Birth
) -> Traced:
    """Follow each inf and nan of `array` back to an operand, or note that `step` gave birth to it.

    `maker` is the node whose op, or whose op's gradient rule, made the array.

    >>> x = tg.Tensor([1.0, 800.0], requires_grad=True)
    >>> with np.errstate(over="ignore"):
    ...     y = tg.exp(x).node
    >>> born = trace("y", y.value, [Traced("x", x.numpy(), {})], y, {"formula": "exp(x)"})
    >>> birth = trace("z", -y.value, [born], None, {"formula": "-y"}).births["inf"]
    >>> birth["formula"], birth["index"], birth["operands"]
    ('exp(x)', [1], [('x', '800')])
    """
    births: dict[str, Birth] = {}
    if np.isfinite(array).all():
        return Traced(name, array, births)
    inherited = {word: birth for each in operands[::-1] for word, birth in each.births.items()}
    by_element = maker and maker.op and maker.op.elementwise and maker.shape == array.shape
    for word, found in ("inf", np.isinf(array)), ("nan", np.isnan(array)):
        if not found.any():
            continue
        index = np.unravel_index(np.argmax(found), found.shape)
        shown = [
            (x.name, _span(np.broadcast_to(x.array, found.shape)[index] if by_element else x.array))
            for x in operands[:MOST_OPERANDS]
        ]
        births[word] = inherited.get(word) or step | {
            "word": word,
            "name": name,
            "index": [*map(int, index)],
            "number": cell_text(array[index]),
            "operands": shown,
            "cause": inherited.get("inf"),  # as of the nan in 0 * inf
        }
    return Traced(name, array, births)


def first_births(results: Sequence[Traced]) -> list[Birth]:
    """The births behind these arrays, causes first: at most one inf and one nan for each pass."""
    firsts: dict[tuple[str, str], Birth] = {}
    for birth in (birth for result in results for birth in result.births.values()):
        for each in filter(None, [birth["cause"], birth]):
            firsts.setdefault((each["phase"], each["word"]), each)
    return [{key: x[key] for key in x if key != "cause"} for x in firsts.values()]


def _span(array: Array) -> str:
    """The least and the greatest element, as "1 … 5", or one number if they are equal."""
    ends = [np.min(array), np.max(array)] if np.size(array) else []
    return " … ".join(dict.fromkeys(map(cell_text, ends))) or "empty"
