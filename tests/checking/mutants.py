"""Every built-in rule with a slip written into its source, tried inside random programs."""

import ast
import copy
import inspect
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from unittest import mock

import numpy as np

import tinygrad_edu as tg
from tests.ops.test_samples import ops_with_rules
from tinygrad_edu.core import Op, topological_order

from .programs import program


@dataclass(frozen=True)
class Mutant:
    op: Op
    operand: str
    kind: str
    source: str

    def planted(self):
        """A context in which the op has this rule."""
        namespace = dict(inspect.unwrap(self.op.rules[self.operand]).__globals__)
        exec(self.source, namespace)
        return mock.patch.dict(self.op.rules, {self.operand: namespace["rule"]})


def slips(node):
    """Each kind of slip that one part of a rule can have, with what to write in its place."""
    if isinstance(node, ast.Return):
        yield "sign", ast.Return(ast.UnaryOp(ast.USub(), node.value))
        for factor in (2, 1.01):
            yield "factor", ast.Return(ast.BinOp(node.value, ast.Mult(), ast.Constant(factor)))
    if isinstance(node, ast.BinOp):
        yield "dropped term", node.left
        yield "dropped term", node.right
        if isinstance(node.op, ast.Add | ast.Sub):
            other = ast.Sub() if isinstance(node.op, ast.Add) else ast.Add()
            yield "sign", ast.BinOp(node.left, other, node.right)
        if isinstance(node.op, ast.Sub | ast.Div | ast.FloorDiv | ast.Pow | ast.MatMult):
            yield "swapped operands", ast.BinOp(node.right, node.op, node.left)


def mutants_of(op, operand):
    tree = ast.parse(textwrap.dedent(inspect.getsource(op.rules[operand]))).body[0]
    tree.name, tree.decorator_list, tree.returns = "rule", [], None
    for node in [node for statement in tree.body for node in ast.walk(statement)]:
        for kind, slip in slips(node):
            yield Mutant(op, operand, kind, ast.unparse(copy.deepcopy(tree, {id(node): slip})))
    if op.fixed_operands > 1:
        a, b = tree.args.args[2:4]
        a.arg, b.arg = b.arg, a.arg
        yield Mutant(op, operand, "swapped operands", ast.unparse(tree))


def all_rules():
    rules = [(op, operand) for op in ops_with_rules() for operand in op.rules]
    return sorted(rules, key=lambda rule: (rule[0].__module__, rule[0].name, rule[1]))


def differentiated(f):
    """A program that uses the gradient of `f`: some ops occur only in another's rule."""
    return lambda *xs: sum(tg.sin(g).sum() for g in tg.grad(f, range(len(xs)))(*xs))


def hosts(rules, count, tries):
    """For each rule, programs that run it: plain ones if any do, else their gradients.

    Seeds are tried until each rule has `count`. A host is a program's size, seed, f and inputs.
    """
    found, wanted = defaultdict(list), set(rules)
    for depth in range(3):
        for seed in range(tries):
            if all(len(found[rule]) >= count for rule in wanted):
                break
            f, inputs = program(seed)
            for _ in range(depth):
                f = differentiated(f)
            graph = topological_order(f(*inputs).node)
            used = {
                (node.op, node.op.operand_name(position))
                for node in graph
                for position, operand in enumerate(node.inputs)
                if operand.requires_grad
            }
            for rule in used & wanted:
                found[rule].append((len(graph), seed, f, inputs))
        wanted = {rule for rule in wanted if not found[rule]}
    assert not wanted, f"No program runs the rules {wanted}."
    return found


@np.errstate(all="ignore")
def changes_a_gradient(mutant, f, arrays):
    """Judged with no finite differences: by backward, with the mutant and without."""

    def gradient():
        leaves = [tg.Tensor(x, requires_grad=True) for x in arrays]
        f(*leaves).backward()
        return np.concatenate([x.grad.numpy().ravel() for x in leaves if x.grad is not None])

    right = gradient()
    with mutant.planted():
        try:
            return not np.allclose(gradient(), right, rtol=1e-9, atol=1e-9)
        except Exception:
            return True


def outcome(mutant, f, inputs):
    """What became of a mutant in one program."""
    if not changes_a_gradient(mutant, f, [x.numpy() for x in inputs]):
        return "no change"
    with mutant.planted():
        report = tg.gradcheck(f, *inputs, raises=False)
    if f"rule of {mutant.op.name} for {mutant.operand} is wrong" in report.summary:
        return "named"
    if f"gradient of {mutant.op.name} at a tie is wrong" in report.summary:
        return "named at a tie"
    return "misnamed" if report.culprit else "missed"


def study(rules, programs_each):
    """Yield each mutant of these rules, the seed of a program, and the outcome there."""
    found = hosts(rules, programs_each, tries=100 + 200 * programs_each)
    for rule in rules:
        for mutant in mutants_of(*rule):
            for _, seed, f, inputs in found[rule][:programs_each]:
                yield mutant, seed, outcome(mutant, f, inputs)


def quick_study(rules):
    """Yield each mutant and its outcome, in the smallest program whose gradient it changes."""
    found = hosts(rules, count=3, tries=300)
    for rule in rules:
        for mutant in mutants_of(*rule):
            outcomes = (outcome(mutant, f, inputs) for *_, f, inputs in sorted(found[rule])[:8])
            yield mutant, next((each for each in outcomes if each != "no change"), "no change")
