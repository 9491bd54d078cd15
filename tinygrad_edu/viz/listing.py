"""The whole backward pass, as lines: each op's formulas, joined by the chain rule."""

import copy
import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, Node, topological_order
from ..core.backward import sum_op
from ..inspection import Fold, find_folds, find_users
from ..inspection.activations import LONGEST
from ..naming import find_expressions
from ..ops import add, divide, matmul, multiply, negative, sigmoid, subtract
from ..ops.activations import softmax_op
from ..ops.reductions import mean_op
from ..ops.shape import reshape_op
from .formulas import name_all, quotable
from .lines import Line, count_uses, write_lines
from .spelling import Speller, Vocabulary, gradient_name, has_notation, identifier
from .steps import Step, steps
from .terms import NAME, Algebra, Term
from .textbook import prediction_minus_target, whole_activations

MEAN_REMARK = "1/m enters here (m = {})"
SMALL = 3  # ops: a forward value with no name and no more than these is written out


class Listing(NamedTuple):
    """The lines of a backward pass, and all that they refer to."""

    forward: list[Line]  # the forward values that the user gave no name
    backward: list[Line]
    values: dict[str, Any]
    glossary: dict[str, str]  # what each op does that is in neither `np` nor `tg`


def write_listing(root: Node, given: dict[Node, str], exact: bool) -> Listing:
    """List the backward pass from `root`: as Python if `exact`, and otherwise to be read.

    A formula may go on past its expression: `np.zeros(3); dx[0] = dy`.
    """
    return _Writer(root, given, exact).listing()


class _Writer:
    def __init__(self, root: Node, given: dict[Node, str], exact: bool) -> None:
        self.root, self.given, self.algebra = root, given, Algebra(exact)
        self.nodes = topological_order(root)
        self.users = find_users(self.nodes)
        self.instead = whole_activations(self.nodes, _with_lines(find_folds(self.nodes), given))
        self.simpler: dict[str, str] = {}  # what a gradient's formula multiplies out to
        self.quoted = {} if exact else quotable(root, given)
        self.small = _small_values(self.nodes, given) - self.instead.keys()
        self.vocabulary = Vocabulary()
        self.names: dict[Node, str] = {}
        self.gradient_names: dict[Node, str] = {}

        # With tensors `x` and `dx`, one name must yield. In code, `dx` is the gradient of `x`.
        names = name_all(self.nodes, given | self.quoted)
        claims = [(self.names, ""), (self.gradient_names, "d")]
        for claimed, prefix in reversed(claims) if exact else claims:
            spelled: dict[str, str] = {}  # the copies of a plain array share one name
            for node, name in sorted(names.items(), key=lambda item: not item[1].isidentifier()):
                if node.requires_grad or not prefix:
                    if name not in spelled:
                        text = identifier(name) if exact else _on_one_line(name)
                        taken = () if exact else self.vocabulary.taken
                        text = gradient_name(text, taken) if prefix else text
                        spelled[name] = self.vocabulary.claim(text)
                    claimed[node] = spelled[name]
        self.made_up = {x: self.names[x] for x in names if x not in given and x not in self.quoted}

    def listing(self) -> Listing:
        speller = Speller(self.vocabulary, self.algebra.exact)
        wanted = self._gradients()
        terms = [*self.algebra.terms.values()]
        backward = write_lines(terms, wanted, speller)
        used = {term.name for term in count_uses(terms, wanted) if term.op is NAME}
        defined = {line.name for line in backward}
        mentioned = {
            node
            for node, name in self.names.items()
            if name in used or self.gradient_names.get(node) in defined
        }
        shown = mentioned | self.given.keys()
        values = {name: node.value for node, name in self.names.items() if node in shown}
        forward = self._forward(mentioned - self.given.keys(), speller)
        backward = [_with_simpler(line, self.simpler.get(line.name)) for line in backward]
        return Listing(forward, backward, values | self.vocabulary.values, speller.glossary)

    def _gradients(self) -> list[Term]:
        """Add up each node's shares, and name the sum as soon as the last share has come."""
        algebra, root = self.algebra, self.root
        waiting: Counter[Node] = Counter()  # how many shares each node has still to get
        for node in reversed(self.nodes):
            if node is root or node in waiting:
                waiting.update(
                    operand for operand in self._made(node).inputs if operand.requires_grad
                )

        gradients = {root: algebra.full(algebra.number(1), root)}
        wanted = []
        if root in self.given or root.op is None:  # later lines write the 1 and not its name
            wanted.append(algebra.named(self.gradient_names[root], root, gradients[root]))
        for step in steps(root, self.instead):
            node = self._made(step.node)
            known, remark = self._arguments(step, gradients.pop(step.node))
            # Parameters first, as in the notes: dW2, and then dA1.
            for position in sorted(step.shares, key=lambda at: node.inputs[at].op is not None):
                operand = node.inputs[position]
                total = algebra.translate(step.shares[position], known, remark)
                if operand in gradients:
                    total = algebra.arithmetic(add, [gradients[operand], total], total)
                waiting[operand] -= 1
                if not waiting[operand] and (operand in self.given or operand.op is None):
                    total = algebra.named(self.gradient_names[operand], operand, total)
                    wanted.append(total)
                elif not waiting[operand] and not total.name:
                    total.name = self.gradient_names[operand]
                gradients[operand] = total
                if node.op in (sigmoid, softmax_op) and not waiting[operand]:
                    self.simpler[total.name] = self._multiplied_out(step)
        return wanted

    def _made(self, node: Node) -> Node:
        return self.instead.get(node, node)

    def _multiplied_out(self, step: Step) -> str:
        found = prediction_minus_target(step.node, step.shares[0].value, self.users)
        if not found or step.node not in self.given:
            return ""
        target, m = found
        error = f"{self.names[step.node]} - {self.names[target] if target else 'one_hot_labels'}"
        return error if m == 1 else f"({error}) / {m}"

    def _arguments(self, step: Step, gradient: Term) -> tuple[dict[Node, Term], str]:
        """The terms for a rule's arguments, and what to say where the rule divides by a count."""
        node = self._made(step.node)
        terms = [gradient, self._value(step.node), *map(self._value, node.inputs)]
        known = dict(zip(step.arguments, terms, strict=True))
        is_mean = node.op is mean_op or node.options.get("reduction") == "mean"
        is_loss = math.prod(node.shape) == 1 and (is_mean or _is_mean_by_hand(node))
        return known, MEAN_REMARK if is_loss else ""

    def _value(self, node: Node) -> Term:
        """A forward value's name or, for a small unnamed one such as `1 - A2`, its formula."""
        if node in self.small:
            return self.algebra.apply(node, [self._value(x) for x in node.inputs])
        return self.algebra.atom(node, self.names, self.quoted)

    def _forward(self, unnamed: set[Node], speller: Speller) -> list[Line]:
        """Say what these nodes are, in terms of those that the user knows."""
        algebra, speller = Algebra(exact=False), copy.copy(speller)  # with the same glossary
        speller.exact = False
        terms: dict[Node, Term] = {}
        for node in self.nodes:
            if node.op is None or node in self.given:
                terms[node] = algebra.atom(node, self.names, self.quoted)
                continue
            terms[node] = algebra.verbatim(node, [terms[x] for x in node.inputs])
            terms[node].name = terms[node].name or self.names[node]
            if node in unnamed:
                terms[node] = algebra.named(self.names[node], node, terms[node])
        made, wanted = [*algebra.terms.values()], [terms[node] for node in unnamed]
        lines, used = write_lines(made, wanted, speller), count_uses(made, wanted)
        expressions = find_expressions(self.root, self.given)
        leaves = [
            Line(name, expressions.get(node) or _origin(node), node.shape)
            for node, name in self.made_up.items()
            if node.op is None and terms[node] in used
        ]
        arrays = [
            Line(name, _describe(value), value.shape)
            for name, value in self.vocabulary.values.items()
            if isinstance(value, np.ndarray)
        ]
        return [*leaves, *arrays, *lines]


def _with_lines(whole: Fold, given: dict[Node, str]) -> set[Node]:
    """The named nodes, less the variables inside a short function, such as `softmax`."""
    plain = [x for x in whole.walk() if x.kind == "function" and len(x.ops) <= LONGEST]
    return given.keys() - {x for fold in plain for x in fold.ops if not x.name}


def _small_values(nodes: list[Node], given: dict[Node, str]) -> set[Node]:
    """The unnamed values that take a few operators or NumPy functions: `1 + np.exp(-Z)`."""
    sizes = {node: 0 for node in nodes if node.op is None or node in given}
    for node in nodes:
        if node not in sizes and node.op is not None:
            is_ufunc = node.op.builtin and isinstance(getattr(np, node.op.name, 0), np.ufunc)
            own = 1 if (is_ufunc or has_notation(node.op)) and node.op is not matmul else SMALL + 1
            sizes[node] = min(own + sum(sizes[x] for x in node.inputs), SMALL + 1)
    return {node for node, size in sizes.items() if 0 < size <= SMALL}


def _with_simpler(line: Line, formula: str | None) -> Line:
    remarks = line.remark, formula and f"multiplies out to {formula}"
    return line._replace(remark="; ".join(filter(None, remarks)))


def _is_mean_by_hand(node: Node) -> bool:
    """Whether this is a mean that is written out: `-np.sum(x) / m` or `1 / m * np.sum(x)`."""
    if node.op not in (multiply, divide):
        return False
    total, number = node.inputs
    if total.is_number and node.op is multiply:
        total, number = number, total
    while total.op in (negative, reshape_op, add, subtract):
        total = total.inputs[0]
    if not number.is_number or not number.value or total.op not in (sum_op, matmul):
        return False
    factor = abs(number.value) if node.op is multiply else 1 / abs(number.value)
    shape = total.inputs[0].shape
    return any(m > 1 and factor == 1 / m for m in (*shape, math.prod(shape)))


def _origin(leaf: Node) -> str:
    return _describe(leaf.value) + (f", made in {leaf.scope.label}" if leaf.scope else "")


def _describe(array: Array) -> str:
    return str(array.tolist()) if array.size <= 4 else f"an array of {array.dtype}"


def _on_one_line(name: str) -> str:
    return name if name.isprintable() else repr(name)[1:-1]
