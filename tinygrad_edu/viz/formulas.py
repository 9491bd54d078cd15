"""Each op of a graph as formulas: what it computed, and what its rules pass back."""

from dataclasses import dataclass

import numpy as np

from ..core import Array, Node, topological_order
from ..naming import find_expressions, find_names
from ..ops.indexing import getitem, setitem
from .lines import write_lines
from .spelling import Speller, Vocabulary, gradient_name, has_notation, identifier
from .steps import steps
from .terms import Algebra, Term

SHORT_INDEX = 6  # elements: an unnamed index of no more than these is written out


@dataclass(frozen=True)
class Derivation:
    """A graph's formulas, op by op."""

    names: dict[Node, str]
    """A name for every node but the plain numbers: the user's, or one that we made up."""
    gradient_names: dict[Node, str]
    """`dx` for `x`, or `d(x)` if a tensor is called `dx`."""
    forward: dict[Node, str]
    """What each op computed from its inputs: `W1 @ X`."""
    shares: dict[tuple[Node, int], str]
    """For a node and the position of an operand, the gradient that it passes back: `dZ1 @ X.T`."""


def derive(root: Node, given: dict[Node, str] | None = None) -> Derivation:
    """Find the formulas of each op on the way to `root`.

    >>> x = tg.Tensor([1.0, 2.0], requires_grad=True, name="x")
    >>> y = tg.tanh(x).named("y").node
    >>> derive(y).forward[y], derive(y).shares[y, 0]
    ('np.tanh(x)', 'dy * (1 - y**2)')
    """
    given = find_names(root) if given is None else given
    quoted = quotable(root, given)
    names = name_all(order := topological_order(root), given | quoted)
    speller = Speller(Vocabulary(names.values()), exact=False)
    gradients = {x: gradient_name(name, speller.vocabulary.taken) for x, name in names.items()}

    def written(term: Term, node: Node, algebra: Algebra) -> str:
        wanted = algebra.named("", node, term)
        *parts, whole = write_lines([*algebra.terms.values()], [wanted], speller, [])
        where = " and ".join(f"{part.name} = {part.formula}" for part in parts)
        return f"{whole.formula}, where {where}" if parts else whole.formula

    forward, shares = {}, {}
    for node in names:
        if node.op is not None:
            algebra = Algebra(exact=False)
            term = algebra.verbatim(node, [algebra.atom(x, names, quoted) for x in node.inputs])
            forward[node] = written(term, node, algebra)
    for node, arguments, results in steps(order):
        meanings = dict(zip(arguments[1:], [node, *node.inputs], strict=True))
        for position, result in results.items():
            algebra = Algebra(exact=False)
            used = meanings.keys() & topological_order(result)
            known = {each: algebra.atom(meanings[each], names, quoted) for each in used}
            known[arguments[0]] = algebra.named(gradients[node], node)
            shares[node, position] = written(algebra.translate(result, known), node, algebra)
    return Derivation(names, gradients, forward, shares)


def quotable(root: Node, given: dict[Node, str]) -> dict[Node, str]:
    """The constants whose source can stand in a formula: it is whole, and means just one array."""
    expressions = find_expressions(root, given)
    firsts: dict[str, Node] = {}
    unclear = {
        text
        for node, text in expressions.items()
        if "…" in text or not np.array_equal(firsts.setdefault(text, node).value, node.value)
    }
    indices = {
        array: _index_text(array.value)
        for node in topological_order(root)
        if node.op in (getitem, setitem)
        for array in node.inputs[node.op.fixed_operands :]
        if array not in given
    }
    quoted = indices | {node: text for node, text in expressions.items() if text not in unclear}
    return {node: text for node, text in quoted.items() if text}


def _index_text(index: Array) -> str:
    """`range(n)` or a short list. Any other index needs a name."""
    if index.dtype != bool and index.size > 2 and np.array_equal(index, np.arange(index.size)):
        return f"range({index.size})"
    return str(index.tolist()) if index.size <= SHORT_INDEX else ""


def name_all(nodes: list[Node], given: dict[Node, str]) -> dict[Node, str]:
    """Keep the given names, and make up one for each other node that is not a plain number."""
    vocabulary = Vocabulary(
        prefix + name
        for text in given.values()
        for name in (text, identifier(text))
        for prefix in ("", "d")
    )
    return {
        node: given.get(node) or vocabulary.numbered(stem_of(node))
        for node in nodes
        if not node.is_number
    }


def stem_of(node: Node) -> str:
    """The start of a made-up name: `tmp1` is the result of an operator, and `log_out2` of a log.

    The `_out` is there because `log2`, `exp2` and `relu6` are functions.
    """
    if node.op is None:
        return "leaf" if node.requires_grad else "const"
    return "tmp" if has_notation(node.op) else f"{identifier(node.op.name)}_out"
