"""A little computer algebra: formulas as graphs of terms, simplified as they are built."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import Node, Op, Shape, topological_order
from ..core.backward import sum_op
from ..ops import add, divide, matmul, maximum, multiply, negative, subtract
from ..ops.arithmetic import raise_to
from ..ops.indexing import get_last, getitem, scatter_add
from ..ops.logic import CONSTANT_OPS
from ..ops.piecewise import gate
from ..ops.shape import astype_op, broadcast_to_op, copy, reshape_op, transpose_op

Atom = enum.Enum("Atom", "NAME NUMBER FULL CONSTANT SOURCE ADD_TO")
NAME, NUMBER, FULL, CONSTANT, SOURCE, ADD_TO = Atom
UNSAID = "a count"  # as a remark: the number is divided by last, as m is, but nothing is said


@dataclass(eq=False, slots=True)
class Term:
    """Part of a formula: an op on its `inputs`, or an atom, which is one of these.

    - `NAME`: a value that is called `name`. If it has an input, that is its definition.
    - `NUMBER`: the Python number `top / bottom`.
    - `FULL`: an array that is filled with its input, a number.
    - `CONSTANT`: an array that a rule made, `value`.
    - `SOURCE`: a constant as the user's source wrote it, `text`.
    - `ADD_TO`: the statement `name += input`, or with an `index`, `name[index] += input`.
    """

    op: Op | Atom
    shape: Shape
    dtype: np.dtype[Any]
    inputs: Sequence[Term] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""  # unless it is a `NAME`: what to call it, should it need a line
    remark: str = ""


class Algebra:
    """Makes terms, each only once. Unless `exact`, it ignores dtypes and reads a gate as `*`."""

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.terms: dict[object, Term] = {}  # in order: each comes after its inputs

    def _keep(self, term: Term) -> Term:
        options = [(name, _key(option)) for name, option in term.options.items()]
        key = (term.op, term.shape, term.dtype, term.remark, *term.inputs, *options)
        return self.terms.setdefault((*key, term.name), term)

    def named(self, name: str, like: Node, definition: Term | None = None) -> Term:
        inputs = [] if definition is None else [definition]
        return self._keep(Term(NAME, like.shape, like.dtype, inputs, name=name))

    def add_to(self, name: str, share: Term) -> Term:
        """A statement. Unlike a formula, it counts twice if it is made twice."""
        term = Term(ADD_TO, share.shape, share.dtype, [share], name=name)
        if share.op is scatter_add:
            term.inputs, term.options = share.inputs, share.options
        return self.terms.setdefault(term, term)

    def adopted(self, full: Term) -> Term:
        """A `FULL` that another algebra made."""
        return self.full(self._keep(full.inputs[0]), full)

    def atom(self, node: Node, names: Mapping[Node, str], quoted: Mapping[Node, str]) -> Term:
        """What stands for a value of the forward pass: its source, its number or its name."""
        if node in quoted:
            return self._keep(Term(SOURCE, node.shape, node.dtype, (), {"text": quoted[node]}))
        return self.number(node.value) if node.is_number else self.named(names[node], node)

    def number(self, top: float, bottom: float = 1, remark: str = "") -> Term:
        options = {"top": top, "bottom": bottom}
        return self._keep(Term(NUMBER, (), np.dtype(float), (), options, remark=remark))

    def full(self, number: Term, like: Node | Term) -> Term:
        return self._keep(Term(FULL, like.shape, like.dtype, [number]))

    def translate(self, result: Node, known: dict[Node, Term], remark: str = "") -> Term:
        """The term for a recorded graph, given the terms for its leaves.

        Pass a `remark` for a mean's rule. It goes with the count, which takes the place of `{}`.
        """
        for node in topological_order(result):
            if node in known:
                continue
            if not self.exact and (_is_idle_guard(node) or _is_idle_tie(node)):
                known[node] = known[node.inputs[0]]
            elif node.op is not None:
                inputs = [known[operand] for operand in node.inputs]
                if remark and node.op in (multiply, divide) and node.inputs[1].is_number:
                    inputs[1] = self._count(node.op, node.inputs[1].value, remark)
                known[node] = self.apply(node, inputs)
            elif node.is_number:
                known[node] = self.number(node.value)
            elif node.value.size and (node.value == node.value.flat[0]).all():
                known[node] = self.full(self.number(node.value.flat[0].item()), node)
            else:
                array = Term(CONSTANT, node.shape, node.dtype, options={"value": node.value})
                known[node] = self._keep(array)
        return known[result]

    def _count(self, op: Op | Atom, number: float, remark: str) -> Term:
        """The `m` of `/ m`, or the `1 / m` of `* (1 / m)`, which would print as 0.0025."""
        if op is divide:
            return self.number(number, remark=remark.format(int(abs(number))))
        if abs(number) >= 1:
            return self.number(number)
        count = round(1 / abs(number))
        return self.number(1 if number > 0 else -1, count, remark.format(count))

    def verbatim(self, node: Node, inputs: Sequence[Term]) -> Term:
        """The op of `node` on `inputs`, not simplified."""
        return self._keep(self._term(node, inputs))

    def apply(self, node: Node, inputs: Sequence[Term]) -> Term:
        """The op of `node` on `inputs`, simplified."""
        term = self._term(node, inputs)
        if term.op in (add, subtract, multiply, divide, negative, gate):
            return self.arithmetic(term.op, inputs, term)
        return self._rearranged(term) or self._keep(term)

    def _term(self, node: Node, inputs: Sequence[Term]) -> Term:
        assert node.op is not None
        op = multiply if node.op is gate and not self.exact else node.op
        if op is get_last and not self.exact and not _picks_twice(node):
            op = getitem
        return Term(op, node.shape, node.dtype, inputs, node.options)

    def _rearranged(self, term: Term) -> Term | None:
        """A simpler form of an op that only moves, copies or adds up elements, if there is one."""
        op, x = term.op, term.inputs[0]
        exponent = term.options["exponent"] if op is raise_to else None
        is_idle = op in (copy, astype_op, reshape_op, sum_op) or exponent == 1
        if is_idle and x.shape == term.shape and self._alike(x, term):
            return x
        if exponent == 0:
            return self.full(self.number(1), term)
        if op is broadcast_to_op:
            return self._stretched(x, term)
        if op is scatter_add and x.op in (FULL, broadcast_to_op):  # an assignment broadcasts
            term.inputs = [x.inputs[0], *term.inputs[1:]]
        if op in (reshape_op, transpose_op, getitem) and x.op is FULL:
            return self.full(x.inputs[0], term)
        if op is x.op is reshape_op:
            term.inputs = x.inputs
            return self._rearranged(term)
        if op is reshape_op and x.op is sum_op and x.options["axis"] is not None:
            kept = [n for axis, n in enumerate(x.inputs[0].shape) if axis not in x.options["axis"]]
            if term.shape == tuple(kept):
                options = {**x.options, "keepdims": False}
                return self._keep(Term(sum_op, term.shape, x.dtype, x.inputs, options))
        if op is not transpose_op:
            return None
        axes, ndim = term.options["axes"], len(term.shape)
        is_product = x.op is matmul and all(len(each.shape) == ndim for each in x.inputs)
        if is_product and axes == (*range(ndim - 2), ndim - 1, ndim - 2):  # (a @ b).T is b.T @ a.T
            factors = [self._transposed(factor, axes) for factor in reversed(x.inputs)]
            if any(each.op is FULL and each.shape == (1, 1) for each in factors):  # only a number
                return self.arithmetic(multiply, factors, term)
            return self._keep(Term(matmul, term.shape, term.dtype, factors))
        return self._transposed(x, axes)

    def _transposed(self, x: Term, axes: Shape) -> Term:
        if x.op is transpose_op:
            x, axes = x.inputs[0], tuple(x.options["axes"][axis] for axis in axes)
        if list(axes) == sorted(axes) or (x.op is FULL and x.shape == (1, 1)):
            return x
        shape = tuple(x.shape[axis] for axis in axes)
        return self._keep(Term(transpose_op, shape, x.dtype, [x], {"axes": axes}))

    def _alike(self, a: Term, b: Term) -> bool:
        return not self.exact or a.dtype == b.dtype

    def _stretched(self, x: Term, like: Term) -> Term:
        if x.shape == like.shape:
            return x
        if x.op is FULL:
            return self.full(x.inputs[0], like)
        x = x.inputs[0] if x.op is broadcast_to_op else x
        return self._keep(Term(broadcast_to_op, like.shape, like.dtype, [x], {"shape": like.shape}))

    def arithmetic(self, op: Op | Atom, inputs: Sequence[Term], like: Term) -> Term:
        """Leave broadcasting to the end, where it is seldom needed, and fold the numbers."""
        numbers = [x.inputs[0] if x.op is FULL else x for x in inputs]
        arrays = [x for x in numbers if x.op is not NUMBER]
        if not arrays and (number := self._folded(op, numbers)):
            return self.full(number, like)
        if any(self._alike(x, like) for x in arrays):  # so that a bare number keeps the dtype
            inputs = numbers
        inputs = [x.inputs[0] if x.op is broadcast_to_op else x for x in inputs]
        shapes = {x.shape for x in inputs} - {()}
        shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
        term = Term(op, shape, like.dtype, inputs)
        plain = all(x.op is NUMBER or self._alike(x, like) for x in inputs)
        return self._stretched((plain and self._tidied(term)) or self._keep(term), like)

    def _folded(self, op: Op | Atom, numbers: Sequence[Term]) -> Term | None:
        """Multiply or divide two fractions, as long as the result is easy to read."""
        (a, b), (c, d) = _fraction(numbers[0]), _fraction(numbers[-1])
        results = {negative: (-a, b), multiply: (a * c, b * d), divide: (a * d, b * c)}
        if op not in results or not all(1e-9 < abs(part) < 1e9 for part in results[op]):
            return None
        top, bottom = results[op]
        top, bottom = (-top, -bottom) if bottom < 0 else (top, bottom)
        return self.number(top, bottom, numbers[0].remark or numbers[-1].remark)

    def _tidied(self, term: Term) -> Term | None:
        """Drop a factor of 1, divide in place of `(1 / m) *`, and gather the minus signs."""
        op, a, b = term.op, term.inputs[0], term.inputs[-1]

        def make(op: Op | Atom, *inputs: Term) -> Term:
            return self.arithmetic(op, inputs, term)

        if op is negative:
            return a.inputs[0] if a.op is negative else None
        if op in (add, subtract) and b.op is negative:
            return make(subtract if op is add else add, a, b.inputs[0])
        if op is add and a.op is negative:
            return make(subtract, b, a.inputs[0])
        if not self.exact and _is_over_m(a):  # divide last, and once, as the notes do
            if op in (add, subtract) and _is_over_m(b) and a.inputs[1] is b.inputs[1]:
                return make(divide, make(op, a.inputs[0], b.inputs[0]), a.inputs[1])
            if op in (multiply, divide) and not b.remark:
                return make(divide, make(op, a.inputs[0], b), a.inputs[1])
        if op is add and a is b:
            return make(multiply, self.number(2), a)
        if op not in (multiply, divide):
            return None
        if a.op is negative:
            return make(negative, make(op, a.inputs[0], b))
        if b.op is negative:
            return make(negative, make(op, a, b.inputs[0]))
        if op is divide:
            return a if b.op is NUMBER and _fraction(b) == (1, 1) else None
        number, x = (a, b) if a.op is NUMBER else (b, a)
        if number.op is not NUMBER:
            return None
        top, bottom = _fraction(number)
        if bottom != 1:
            product = make(multiply, self.number(top), x)
            return make(divide, product, self.number(bottom, remark=number.remark))
        if abs(top) == 1:
            return x if top == 1 else make(negative, x)
        return None


def _picks_twice(node: Node) -> bool:
    """Whether the index of this `get_last` picks some place more than once."""
    x, *arrays = [operand.value for operand in node.inputs]
    return not get_last(np.ones(x.shape), *arrays, **node.options).all()


def _is_idle_guard(node: Node) -> bool:
    """Whether this is a rule's `np.maximum(x, tiny)`, against a 0, and it changed nothing."""
    if node.op is not maximum:
        return False
    x, floor = node.inputs
    return floor.is_number and 0 < floor.value <= 1e-4 and np.array_equal(node.value, x.value)


def _is_idle_tie(node: Node) -> bool:
    """Whether this is a rule's `… + gate(grad, a == b) / 2`, and there is no such tie."""
    if node.op is add and (half := node.inputs[1]).op is divide and half.inputs[0].op is gate:
        tie = half.inputs[0].inputs[1]
        return tie.op is CONSTANT_OPS[np.equal] and not tie.value.any()
    return False


def _is_over_m(term: Term) -> bool:
    """Whether this is `x / m` for the `m` of a mean, and `x` is not itself such a quotient."""
    if term.op is not divide or not term.inputs[1].remark:
        return False
    return not any(part.remark for part in term.inputs[0].inputs)


def _fraction(number: Term) -> tuple[float, float]:
    return number.options["top"], number.options["bottom"]


def _key(option: Any) -> object:
    """Equal for options that are surely the same."""
    if type(option) is tuple:
        return tuple(map(_key, option))
    return repr(option) if isinstance(option, int | float | str | slice | None) else id(option)
