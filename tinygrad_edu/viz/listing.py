"""The whole backward pass, as lines: each op's formulas, joined by the chain rule.

It is `core/backward.py` again, with formulas for arrays. We go through the ops from the last, and
each gives a share of the gradient to its operands. A node that has all its shares may get a line.
"""

import copy
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, Node, topological_order
from ..inspection import Fold, find_activations, find_folds, largest
from ..inspection.activations import LONGEST
from ..inspection.layers import is_parameter
from ..ops import add, divide, matmul, maximum, multiply, sigmoid, subtract
from ..ops.activations import log_softmax_op, softmax_op
from ..ops.indexing import getitem, scatter_add
from ..ops.shape import copy as copy_op
from .excerpts import spread
from .folding import Folding
from .lines import Line, count_uses, write_lines
from .loops import MANY, Loop, Placed, roll_up
from .spelling import Speller, gradient_name, has_notation, identifier
from .steps import Step, steps
from .terms import FULL, NAME, UNSAID, Algebra, Term
from .textbook import is_idle_max, is_mean_loss, prediction_minus_target, whole_activations
from .turns import Block, Turns
from .variables import Variables

MEAN_REMARK = "1/m enters here (a mean of m = {} terms)"
SMALL = 3  # ops: a forward value with no name and no more than these is written out


class Listing(NamedTuple):
    """The lines of a backward pass, and all that they refer to."""

    forward: list[Line]  # the forward values that the user gave no name
    backward: list[Line]
    values: dict[str, Any]
    glossary: dict[str, str]  # what each op does that is in neither `np` nor `tg`


def write_listing(
    root: Node, given: dict[Node, str], exact: bool, folding: Folding | None = None
) -> Listing:
    """List the backward pass from `root`: as Python if `exact`, and otherwise to be read.

    A formula may go on past its expression: `np.zeros(3); dx[0] = dy`. With no `folding`, every
    turn of a loop is written out.
    """
    order = topological_order(root)
    folding = folding or Folding(find_folds(order), set(), set())
    return _Writer(order, given, exact, folding).listing()


class _Writer:
    """Writes each basic block (see `turns.py`) by itself, from the last. With no loop there is one.

    Inside a block, a gradient is a formula. One that is `crossing` to another block is a variable.
    If its shares come from a loop or from several blocks, it is one of the `sums`, made with `+=`.
    """

    def __init__(
        self, order: list[Node], given: dict[Node, str], exact: bool, folding: Folding
    ) -> None:
        self.root, self.exact, self.algebra = order[-1], exact, Algebra(exact)
        activations = whole_activations(folding.whole, _with_lines(folding, given))
        closed = {x for x in folding.closed if x.turns or not exact}  # code needs all its lines
        self.turns = turns = Turns(folding.whole, closed, activations, given)
        self.open_turns = {at: x.label for at, x in turns.folds.items() if x in folding.opened}
        found = find_activations(order).items()
        self.predictions = {x.scores: (out, x.op) for out, x in found if not x.in_loss}
        self.order = [node for block in turns.blocks for node in block.nodes]
        self.users: dict[Node, list[Node]] = defaultdict(list, {self.root: []})
        for node in filter(self.users.__contains__, reversed(self.order)):
            for operand in turns.rewritten[node].inputs:
                self.users[operand].append(node)
        used_in = {x: {turns.block[user] for user in users} for x, users in self.users.items()}
        crossing = {x for x in used_in if x.op and used_in[x] - {turns.block[x]}}
        self.crossing = turns.with_families(crossing)
        self.results = turns.with_families(crossing - turns.copies.keys())  # of their own blocks
        sums = {x for x in used_in if x.requires_grad and self._is_sum(x, used_in[x])}
        self.sums = turns.with_families(sums)
        # The gradient of `total / 2 + x` changes from turn to turn, unlike that of `total + x`.
        self.scaled = turns.with_families(x for x in sums if any(map(self._scales, self.users[x])))

        self.variables = Variables(order, given, turns, self.sums, exact)
        self.speller = Speller(self.variables.vocabulary, exact)
        named = {*self.variables.given, *self.crossing, *self.sums, *activations, *turns.copies}
        self.small = _small_values(self.order, turns.rewritten, named)
        self.statements: list[Term] = []  # of the block in hand
        self.constants: dict[Node, Term] = {}  # the gradient of a running total needs no variable
        self.added: dict[Node, None] = {}  # the sums that have a `+=`, in order
        self.written: set[str] = set()  # the names that have had a line
        self.sizes: dict[Node, float] = {}  # of gradients, to show whether they vanish in a loop
        self.mentioned: set[Node] = set()  # the nodes that some line refers to

    def _is_sum(self, node: Node, blocks: set[Block]) -> bool:
        """Whether a node's gradient is to be added up with `+=`, given the blocks that use it."""
        own, users = self.turns.block.get(node), self.users[node]
        is_in_loop = bool(own and own.loops)
        if all(x.op is getitem for x in users) and len(users) > (1 if is_in_loop else MANY):
            return True  # it is cut into pieces, each with its own `dx[piece] += …`
        return len(blocks) > 1 or any(is_in_loop or x.loops for x in blocks - {own})

    def _scales(self, user: Node) -> bool:
        return bool(self.turns.block[user].loops) and user.op not in (add, subtract, copy_op)

    def listing(self) -> Listing:
        turns, vocabulary = self.turns, self.variables.vocabulary
        self.constants[self.root] = self.algebra.full(self.algebra.number(1), self.root)
        all_steps = steps(self.order, turns.rewritten)
        cut = itertools.groupby(all_steps, lambda step: turns.block[step.node])
        blocks = [(block, self._block(block, its_steps)) for block, its_steps in cut]
        blocks = blocks or [(turns.blocks[0], self._block(turns.blocks[0], []))]  # a lone leaf
        depths = {loop: depth for block in turns.blocks for depth, loop in enumerate(block.loops)}
        headers = {loop: self._header(loop, depth == 0) for loop, depth in depths.items()}
        backward = [
            *self.variables.zeros(self.added),
            *roll_up(_placed(blocks, headers, self.open_turns), vocabulary),
        ]
        forward = self._forward({x: Loop(x, False, each.letters) for x, each in headers.items()})
        values = self.variables.values(self.mentioned) | vocabulary.values
        return Listing(forward, backward, values, self.speller.glossary)

    def _block(self, block: Block, its_steps: Iterable[Step]) -> list[Line]:
        """Add up each node's shares, and name the sum as soon as the last share has come."""
        self.algebra, self.statements = Algebra(self.exact), []
        algebra, rewritten, names = self.algebra, self.turns.rewritten, self.variables.gradients
        # How many shares each node has still to get from this block.
        waiting = Counter(x for y in block.nodes if y in self.users for x in rewritten[y].inputs)
        gradients: dict[Node, Term] = {}
        remarks: dict[str, list[str]] = defaultdict(list)  # by the name of the gradient
        at_scores: dict[Node, Array] = defaultdict(int)
        if self.root.op is None:
            self._gradient(self.root, gradients)
        for step in its_steps:
            node = rewritten[step.node]
            if self._is_renaming(step.node):
                continue
            known, remark = self._arguments(step, self._gradient(step.node, gradients))
            self.sizes[step.node] = largest(step.arguments[0].value)
            # Parameters first, as in the notes: dW2, and then dA1.
            positions = sorted(step.shares, key=lambda at: node.inputs[at].op is not None)
            if len(positions) > MANY:  # the parts of a stack, those of one family together
                positions.sort(key=lambda at: names[node.inputs[at]].rpartition("[")[0])
            for position in positions:
                operand = node.inputs[position]
                total = algebra.translate(step.shares[position], known, remark)
                waiting[operand] -= 1
                if operand in self.predictions:
                    at_scores[operand] += step.shares[position].value
                if node.op is maximum and np.equal(*(x.value for x in node.inputs)).any():
                    remarks[names[operand]] = ["there is a tie, where each side gets half"]
                if not self.exact and is_idle_max(step.node, self.users, self.sizes):
                    remarks[names[operand]] = ["the path through the max adds up to 0"]
                elif operand in self.sums and total.op is scatter_add:
                    self._add(operand, total)
                elif operand in gradients:
                    gradients[operand] = algebra.arithmetic(add, [gradients[operand], total], total)
                else:
                    gradients[operand] = total
                if not waiting[operand] and operand in gradients:
                    self._finish(operand, gradients)
        if block.closed:
            return [self._summary(block.closed)]
        lines = self._lines(block, self.speller)
        for scores in filter(lambda x: names[x] in self.written, at_scores):
            remarks[names[scores]] += self._multiplied_out(scores, at_scores[scores])
        return [x.remarking("; ".join(remarks[x.name])) for x in lines]

    def _is_renaming(self, node: Node) -> bool:
        """Whether this is the step `dW2 = dW[1]`. The legend says that `W[1]` is `W2`."""
        leaf = self.turns.copies.get(node)
        is_input = leaf and not leaf.op and self.turns.family[node].is_input
        return bool(leaf and is_input and len(self.users[leaf]) == 1 and not self.exact)

    def _gradient(self, node: Node, gradients: dict[Node, Term]) -> Term:
        """A node's whole gradient, when it is the node's turn to pass it on."""
        algebra, name = self.algebra, self.variables.gradients[node]
        if node in self.constants and node in self.added:
            self._add(node, algebra.adopted(self.constants[node]))
        elif node in self.constants:
            constant = algebra.adopted(self.constants[node])
            if node not in self.turns.family and (node in self.variables.given or node.op is None):
                self._define(node, constant)  # but later lines write the 1 and not its name
            return constant
        return gradients.pop(node, None) or algebra.named(name, node)

    def _finish(self, node: Node, gradients: dict[Node, Term]) -> None:
        """A node has all its shares from this block. Write a `+=`, a line or, as yet, nothing."""
        total, name = gradients[node], self.variables.gradients[node]
        has_line = node in self.variables.given or name in self.written  # if in any turn, in all
        is_constant = total.op is FULL and math.prod(node.shape) == 1 and node not in self.scaled
        is_near_loop = node in self.sums or node in self.crossing or node in self.turns.family
        if is_constant and is_near_loop and node.op and node not in self.constants:
            self.constants[node] = gradients.pop(node)
        elif node in self.sums:
            self._add(node, gradients.pop(node))
        elif has_line or node in self.crossing or node.op is None:
            is_one = is_constant and total.inputs[0].options == {"top": 1, "bottom": 1}
            defined = self._define(node, total)
            gradients[node] = total if is_one else defined  # nobody writes `dloss * …`
        elif not total.name:
            total.name = name

    def _define(self, node: Node, gradient: Term) -> Term:
        self.statements.append(self.algebra.named(self.variables.gradients[node], node, gradient))
        return self.statements[-1]

    def _add(self, node: Node, share: Term) -> None:
        self.statements.append(self.algebra.add_to(self.variables.gradients[node], share))
        self.added[node] = None
        self.mentioned.add(node)

    def _lines(self, block: Block, speller: Speller) -> list[Line]:
        """Write out the statements of a block, and note which nodes that mentions."""
        terms = [*self.algebra.terms.values()]
        speller.vocabulary.in_loop = bool(block.loops)
        parts = self.variables.parts[speller, block.loops or block]
        lines = write_lines(terms, self.statements, speller, parts)
        used = [term.name for term in count_uses(terms, self.statements) if term.op is NAME]
        names = [*used, *(line.name for line in lines)]
        self.mentioned.update(self.variables.nodes_of(names, block))
        self.written.update(line.name for line in lines)
        return lines

    def _multiplied_out(self, scores: Node, gradient: Array) -> list[str]:
        """A remark, if the gradient before a sigmoid or a softmax is the familiar `A - Y`."""
        names, (out, op) = self.variables.names, self.predictions[scores]
        if op not in (sigmoid, softmax_op, log_softmax_op):
            return []
        found = prediction_minus_target(out, gradient, self.users, self.turns.rewritten)
        if not found:
            return []
        target, m = found
        self.mentioned.update([scores, target] if target else [scores])
        if not target:
            self.speller.glossary["one_hot_labels"] = "1 at each right answer, and 0 elsewhere."
        is_named = out in self.variables.given and op is not log_softmax_op
        prediction = names[out] if is_named else f"{op.name.removeprefix('log_')}({names[scores]})"
        error = f"{prediction} - {names[target] if target else 'one_hot_labels'}"
        return ["multiplies out to " + (error if m == 1 else f"({error}) / {m}")]

    def _arguments(self, step: Step, gradient: Term) -> tuple[dict[Node, Term], str]:
        """The terms for a rule's arguments, and what to say where the rule divides by a count."""
        node = self.turns.rewritten[step.node]
        terms = [gradient, self._value(step.node), *map(self._value, node.inputs)]
        known = dict(zip(step.arguments, terms, strict=True))
        remark = UNSAID if node.op in (multiply, divide) else MEAN_REMARK  # a 0.5 may look like 1/m
        return known, remark if is_mean_loss(node) else ""

    def _value(self, node: Node) -> Term:
        """A forward value's name or, for a small unnamed one such as `1 - A2`, its formula."""
        if node not in self.small:
            return self._atom(node)
        return self.algebra.apply(node, [*map(self._value, self.turns.rewritten[node].inputs)])

    def _atom(self, node: Node) -> Term:
        return self.algebra.atom(node, self.variables.names, self.variables.quoted)

    def _summary(self, fold: Fold) -> Line:
        """The one line of a closed function or module: `dA, dW = linear.backward(dZ)`."""
        inside = set(fold.ops)
        ops = [self.turns.rewritten[x] for x in fold.ops if x in self.users]
        taken = {x: 0 for node in ops for x in node.inputs if x.requires_grad and x not in inside}
        inputs = sorted(taken, key=lambda x: is_parameter(self.turns.copies.get(x) or x))
        results = [x for x in fold.ops if x in self.users and x in self.results]
        self.mentioned.update(inputs, results)
        names = self.variables.gradients
        left, right = (", ".join(names[x] for x in side) for side in (inputs, results))
        sign = "=" if self.sums.isdisjoint(inputs) else "+="
        return Line("", f"{left} {sign} {identifier(fold.label)}.backward({right or 1})")

    def _header(self, loop: Fold, is_outermost: bool) -> Loop:
        """What to say of a loop: its count, what it carries, and how that gradient's size goes."""
        index, names = self.turns.index, self.variables.names
        carried = {names[x[-1]].rpartition("[")[0]: x for x in loop.carried if x[-1] in index}
        notes = []
        for name, chain in carried.items():
            nodes = [x for x in reversed(chain) if x in self.added and len(index[x]) == 1]
            if len(nodes) > 1:
                picked = (nodes[at] for at in spread(len(nodes), 5))
                sizes = (f"{self.sizes[x]:.2g} at … = {index[x][0]}" for x in picked)
                notes.append(f"max |{gradient_name(name)}[…]|: {', '.join(sizes)}")
        count = f"{len(loop.turns)} " * is_outermost  # an inner one's may change
        state = f", carrying {', '.join(carried)}" if carried else ""
        # The user's letter, if it counts as we do. If not, one that their code does not have.
        own = re.findall("^for ([ijklnst])$", loop.label) * (self.turns.starts[loop] is not None)
        theirs = (*loop.code.co_varnames, *loop.code.co_names) if loop.code else ()
        letters = "".join([*own, *(x for x in "tsijnr" if x not in theirs)])
        return Loop(loop, True, letters, f"… counts the graph's {count}turns{state}", tuple(notes))

    def _forward(self, headers: dict[Fold, Loop]) -> list[Line]:
        """Say what the mentioned nodes with no name are, in terms of those that the user knows."""
        variables, turns, blocks = self.variables, self.turns, []
        speller = copy.copy(self.speller)  # with the same glossary
        speller.exact = False
        for block in reversed(turns.blocks):
            algebra = self.algebra = Algebra(exact=False)
            terms: dict[Node, Term] = {}
            self.statements = []
            for node in block.nodes:
                if node in variables.given or node in turns.copies:
                    continue
                inputs = [terms.get(x) or self._atom(x) for x in turns.rewritten[node].inputs]
                terms[node] = algebra.verbatim(turns.rewritten[node], inputs)
                terms[node].name = terms[node].name or variables.names[node]
                if node in self.mentioned:
                    terms[node] = algebra.named(variables.names[node], node, terms[node])
                    self.statements.append(terms[node])
            blocks.append((block, self._lines(block, speller)))
        lines = roll_up(_placed(reversed(blocks), headers), variables.vocabulary)
        return [*variables.legend(self.mentioned), *lines]


def _placed(
    blocks: Iterable[tuple[Block, list[Line]]],
    headers: dict[Fold, Loop],
    open_turns: Mapping[tuple[Fold, int], str] = {},
) -> Iterator[Placed]:
    """The lines in their loops. Those of an open turn stand outside, and so cut the loop in two."""
    for block, lines in blocks:
        turns = [*zip(block.loops, block.index, strict=True)]
        label = ", ".join(open_turns[x] for x in turns if x in open_turns)
        around = [x for x in turns if x not in open_turns]
        loops, index = tuple(headers[loop] for loop, _ in around), tuple(t for _, t in around)
        yield from (Placed(line.remarking(label), loops, index) for line in lines)


def _with_lines(folding: Folding, given: dict[Node, str]) -> set[Node]:
    """The named nodes, less those inside a short function such as `softmax`, unless it is open."""
    functions = [x for x in folding.whole.walk() if x.kind == "function" and len(x.ops) <= LONGEST]
    hidden = {node for fold in functions for node in fold.ops if not node.name}
    return (given.keys() - hidden).union(*(x.ops for x in functions if x in folding.opened))


def _small_values(order: list[Node], rewritten: dict[Node, Node], named: set[Node]) -> set[Node]:
    """The unnamed values that take a few operators or NumPy functions: `1 + np.exp(-Z)`."""
    sizes: dict[Node, int] = {}
    for node in order:
        if node not in named and (op := node.op):
            is_ufunc = op.builtin and isinstance(getattr(np, op.name, 0), np.ufunc)
            own = 1 if (is_ufunc or has_notation(op)) and op is not matmul else SMALL + 1
            sizes[node] = min(own + sum(sizes.get(x, 0) for x in rewritten[node].inputs), SMALL + 1)
    return {node for node, size in sizes.items() if size <= SMALL}
