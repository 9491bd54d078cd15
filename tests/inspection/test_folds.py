import functools

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.core import topological_order
from tinygrad_edu.inspection import Fold, find_folds

from ..viz import models
from ..viz.models import sigmoid


def folds_of(result):
    return find_folds(topological_order(result.node))


def outline(part):
    """Ops by their names, and folds as `label(parts)`. Turns are set apart by bars."""
    if not isinstance(part, Fold):
        return part.op.name
    if (part.scope and not part.scope.module) or part.label in ("sigmoid", "Linear", "ReLU"):
        return part.label.upper()
    inside = (" | " if part.kind == "loop" else " ").join(map(outline, part.parts))
    return inside if part.kind in ("graph", "turn") else f"{part.label}({inside})"


def one_op_a_turn(x):
    """for _(tanh | tanh | tanh)"""
    for _ in range(3):
        x = np.tanh(x)
    return x


def two_calls_in_a_row(x):
    """SIGMOID SIGMOID"""
    return sigmoid(sigmoid(x))


def one_call_a_turn(x):
    """for _(SIGMOID | SIGMOID)"""
    for _ in range(2):
        x = sigmoid(x)
    return x


def a_loop_in_a_loop(x):
    """for i(for j(exp | exp) negative | for j(exp | exp) negative)"""
    for i in range(2):  # noqa: B007
        for j in range(2):  # noqa: B007
            x = np.exp(x)
        x = -x
    return x


def a_loop_that_holds_only_a_loop(x):
    """for i, j(sin | sin | sin | sin)"""
    for i in range(2):  # noqa: B007
        for j in range(2):  # noqa: B007
            x = np.sin(x)
    return x


def while_with_continue(x):
    """while(tanh | tanh negative | tanh)"""
    n = 0
    while n < 3:
        n, x = n + 1, np.tanh(x)
        if n % 2:
            continue
        x = -x
    return x


def blocks_that_jump_back(x):
    """for _(tanh exp negative | tanh exp negative) sin"""
    for _ in range(2):
        with np.errstate(all="ignore"):
            x = np.tanh(x)
        try:
            x = np.exp(x)
        except ValueError:
            x = 0
        x = -x
    return np.sin(x)


def a_comprehension_and_its_sum(x):
    """for n(multiply | multiply | multiply) sum(add | add | add)"""
    terms = [n * x for n in range(3)]
    return sum(terms)


def a_generator(x):
    """for n(multiply add | multiply add)"""
    return sum(n * x for n in range(2))


def several_ops_from_one_call(x):
    """for _(getitem getitem multiply | getitem getitem multiply)"""
    for _ in range(2):
        a, b = x
        x = a * b
    return x


def a_loop_that_ran_once(x):
    """exp negative"""
    for _ in range(3):
        y = -np.exp(x)
    return y


def calls_from_a_builtin(x):
    """lambda(exp negative) lambda(exp negative)"""
    return functools.reduce(lambda y, _: -np.exp(y), range(2), x)


def a_list_of_layers(x):
    """for layer(LINEAR | RELU | SIGMOID | LINEAR)"""
    for layer in [nn.Linear(2, 2), nn.ReLU(), sigmoid, nn.Linear(2, 2)]:
        x = layer(x)
    return x


class Block(nn.Module):
    def forward(self, x):
        return x + sigmoid(x)


def modules_of_ours_and_theirs(x):
    """for _(Sequential(Block(SIGMOID add) RELU) | Sequential(Block(SIGMOID add) RELU))"""
    model = nn.Sequential(Block(), nn.ReLU())
    for _ in range(2):
        x = model(x)
    return x


def recursion(x, levels=3):
    """recursion(recursion(recursion(exp) sin) sin) sin"""
    return np.sin(recursion(x, levels - 1)) if levels else np.exp(x)


PROGRAMS = [one_op_a_turn, two_calls_in_a_row, one_call_a_turn, a_loop_in_a_loop]
PROGRAMS += [while_with_continue, blocks_that_jump_back, a_comprehension_and_its_sum, a_generator]
PROGRAMS += [several_ops_from_one_call, a_loop_that_ran_once, calls_from_a_builtin]
PROGRAMS += [a_list_of_layers, modules_of_ours_and_theirs, recursion, a_loop_that_holds_only_a_loop]


@pytest.mark.parametrize("program", PROGRAMS)
def test_folds_follow_the_program(program):
    x = tg.Tensor(np.ones((2, 2)), requires_grad=True)
    assert outline(folds_of(eval("program(x)"))) == program.__doc__  # as from a script
    if program is not calls_from_a_builtin:  # which looks like turns of pytest's loop
        assert outline(folds_of(program(x))) == program.__doc__  # and deep in a stack


def loop_of(loss):
    return next(fold for fold in folds_of(loss).walk() if fold.kind == "loop")


def test_a_loop_over_layers_is_told_from_a_loop_over_time():
    layers, time = loop_of(models.numpy_network()), loop_of(models.lstm_by_hand(7))
    assert [turn.label for turn in layers.turns] == ["layer 1", "layer 2", "layer 3"]
    assert (layers.over_layers, time.over_layers, len(time.turns)) == (True, False, 7)
    assert (len(layers.parameters), len(time.parameters)) == (6, 8)


def test_an_lstm_carries_two_values_through_turns_that_are_alike():
    loop = loop_of(models.lstm_by_hand(7))
    c, h = loop.carried
    assert (len(c), len(h), loop.alike, loop.results) == (7, 7, True, [h[-1]])
    assert loop.turns[3].results == [c[3], h[3]]


def test_turns_that_take_different_branches_are_not_alike():
    assert not loop_of(one_op_a_turn_or_another(tg.Tensor(1.0, requires_grad=True))).alike


def one_op_a_turn_or_another(x):
    for t in range(5):
        x = -(np.sin(x) if t % 2 else np.cos(x))
    return x


def test_recursion_far_deeper_than_a_source_loses_no_op():
    result = recursion(tg.Tensor(1.0, requires_grad=True), 300)
    assert folds_of(result).ops == topological_order(result.node)[1:]


def test_turns_are_alike_when_python_has_sped_up_the_loop():
    assert loop_of(one_call_many_times(tg.Tensor([1.0], requires_grad=True))).alike


def one_call_many_times(x):
    for _ in range(200):
        x = np.concatenate([abs(x)])  # after some turns, 3.11 calls a builtin from another offset
    return x


def loops_of(result):
    return [(fold.label, len(fold.turns)) for fold in folds_of(result).walk() if fold.turns]


def squares(W):
    return np.sum(np.tanh(np.tanh(W @ np.ones((2, 3)))) ** 2)


@pytest.mark.parametrize(
    "slope",
    [
        tg.grad(squares),
        lambda W: tg.value_and_grad(squares)(W)[1],
        tg.jacobian(squares),
        tg.grad(lambda W: tg.grad(squares)(W).sum()),
        tg.vmap(lambda row: np.tanh(np.tanh(row))),
    ],
)
@pytest.mark.parametrize("count", [1, 10])
def test_a_loop_through_a_transform_has_its_true_count(slope, count):
    W = tg.Tensor(np.eye(2), requires_grad=True)
    for _ in range(count):
        W = W - 0.1 * slope(W)
    assert loops_of(W) == [("for _", count)] * (count > 1)


def test_one_step_of_training_with_value_and_grad_is_no_loop_from_inside_or_outside():
    def f(A, B):
        seen.append(loops_of(loss := squares(A @ B)))
        return loss

    A, seen = tg.Tensor(np.eye(2), requires_grad=True), []
    for _ in range(3):
        loss, _ = tg.value_and_grad(f, (0, 1))(A, np.eye(2))
    assert [*seen, loops_of(loss)] == [[]] * 4


def test_calls_that_another_function_makes_are_not_turns_of_the_training_loop():
    model, x = nn.Sequential(*(nn.Linear(2, 2) for _ in range(5))), tg.Tensor(np.eye(2), True)
    for _ in range(3):
        by_layers = model.forward(x).sum()
        by_map = np.stack(list(map(sigmoid, [x] * 5))).sum()
    assert loops_of(by_layers) == loops_of(by_map) == []


@pytest.mark.parametrize("cell", [sigmoid, Block(), np.tanh])
def test_turns_are_counted_when_only_the_last_has_all_its_ops_in_the_graph(cell):
    h = tg.Tensor(1.0, requires_grad=True)
    for _ in range(7):
        h = cell(h)
        y = -h
    assert loops_of(y) == [("for _", 7)]


def test_an_if_and_its_else_are_two_turns():
    x = tg.Tensor(1.0, requires_grad=True)
    for t in range(9):
        x = np.sin(x) if t % 2 else np.cos(x)
    assert loops_of(x) == [("for t", 9)]


def test_a_state_that_is_kept_between_batches_is_counted_for_both_loops():
    def run(h):
        for t in range(5):  # noqa: B007
            h = np.tanh(W @ h)
        return h

    W, h = tg.Tensor(np.eye(2), requires_grad=True), np.ones(2)
    for batch in range(3):  # noqa: B007
        h = run(h)
        loss = h.sum()
        with tg.no_grad():
            W -= 0.1
    [(label, count)] = loops_of(loss)
    assert (label.endswith(" batch, t"), count) == (True, 15)


def test_a_penalty_on_each_weight_is_no_layer():
    loss = 0
    for W in [tg.Tensor(np.eye(2), requires_grad=True) for _ in range(2)]:
        loss += np.sum(W * W)
    assert [turn.label for turn in loop_of(loss).turns] == ["turn 1", "turn 2"]


def test_a_generator_is_one_loop_whichever_builtin_collects_it():
    w = tg.Tensor([1.0, 2.0], requires_grad=True)
    programs = [
        lambda: tg.stack([np.tanh(w * t) for t in range(3)]),
        lambda: tg.stack(list(np.tanh(w * t) for t in range(3))),  # noqa: C400
        lambda: tg.stack(tuple(np.tanh(w * t) for t in range(3))),
    ]
    for program in programs:
        loop, _ = folds_of(program()).parts
        assert outline(loop) == "for t(multiply tanh | multiply tanh | multiply tanh)"
