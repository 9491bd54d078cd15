"""`explain` writes a loop as a loop, and that code gives backward's gradients."""

import random
import textwrap

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.viz.test_explanation import (
    assert_code_is_backward,
    cube_with,
    fill_in,
    formulas,
    parameter,
    run,
)
from tinygrad_edu.strategies.program import Function

START = """
def squash(z):
    return 1 / (1 + np.exp(-z))
def cell(a, b):
    inner = squash(W @ a) * b
    return np.tanh(inner), inner + a
rng = np.random.default_rng(0)
data, ids = rng.normal(size=(T, 3)), rng.integers(3, size=(T, 2))
outs, losses, past, filled = [], [], {}, tg.Tensor(np.zeros((3, T)))
total, c = 0, np.ones(3)
"""
STEPS = [
    "h = np.tanh(W @ h + data[t])",
    "h = squash(h @ W + X[t])",
    "h = np.maximum(0, h + v) - X[T - 1 - t] / 2",
    "h = h * (h > 0) + v * 0.9**t",
    "h = np.sin(h * layers[t])",
    "h, c = cell(h, c)",
    "h, c = c * v, np.sin(h)",
    "h = np.concatenate([h, X[t]])[1:4] + W[int(ids[t, 0])]",
    "h = h + W[ids[t]].sum(0) - (t - 2) ** 2 * v / 9",
    "h = h + past.get(t - 2, v); past[t] = h",
    "h = h + np.stack([*outs, v]).mean(0)",
    "h = h * X[: t + 1].mean()",
    "z = h * v; h = np.concatenate([z[:1], z[1:] * z[:1] + z[:1]])",
    "e = np.exp(h * v); p = e / e.sum(); total = total - np.log(p[int(ids[t, 1])])",
    "total += (h * v).sum() / (t + 1)",
    "total = total / 2 + h[0] * v[0]",
    "losses.append(tg.mse_loss(h * v, data[t]))",
    "outs.append(h * v)",
    "outs.append(h + v)",
    "filled[:, t] = h",
    "filled[:, t // 2] = h",
]
WHEN = ["t == 0", "t > 0", "t == T - 1", "t < T - 1", "t % 2", "t in (1, 2, 4)"]
INNER = ["for s in range(4):", "for s in range(t):", "for s in range(2):", "for t in range(t + 1):"]
TURNS = ["range(T)", "range(T)", "reversed(range(T))", "range(1, T)"]
ENDS = [
    "np.sin(np.stack([*outs, v], axis=1)).sum()",
    "(np.concatenate([*outs, v]) ** 2).mean()",
    "sum(losses) / T + np.sin(sum(outs) + v).sum()",
    "np.stack([*losses, v[0]]).mean() + (filled**2).sum()",
    "sum((x * x).sum() for x in outs) + np.sin(filled).sum()",
    "(h * c).sum() + (W**2).sum()",
]


def block(choose, depth):
    lines = []
    for _ in range(choose.randint(1, 4)):
        kind = choose.random() if depth < 2 else 1
        head = f"if {choose.choice(WHEN)}:" if kind < 0.15 else choose.choice(INNER)
        lines.append(f"{head}\n{block(choose, depth + 1)}" if kind < 0.3 else choose.choice(STEPS))
    return textwrap.indent("\n".join(lines), "    ")


def random_program(seed):
    choose = random.Random(seed)
    lines = [START, f"h = {choose.choice(['np.zeros(3)', 'v', 'np.cos(v)'])}"]
    for _ in range(choose.randint(1, 2)):
        lines.append(f"for t in {choose.choice(TURNS)}:\n{block(choose, 0)}")
    total = choose.choice(["total", "total / T", "np.sin(total)"])
    lines.append(f"return {total} + v[0] + {choose.choice(ENDS)} + {choose.choice(ENDS)}")
    return Function("def f(T, W, v, X, *layers):\n" + textwrap.indent("\n".join(lines), "    "))


def inputs(turns):
    shapes = {"W": (3, 3), "v": (3,), "X": (turns, 3)} | {f"g{t}": (3,) for t in range(turns)}
    rng = np.random.default_rng(0)
    return {f"d{x}": tg.Tensor(rng.normal(size=shapes[x]) / 2, True, name=x) for x in shapes}


@pytest.mark.parametrize("seed", range(30))
def test_the_code_gives_backwards_gradients_for_random_loops(seed):
    named, f = inputs(6), random_program(seed)
    print(f)  # which is shown if the test fails
    assert_code_is_backward(f(6, *named.values()), named)


def plain(turns, h=None):
    Wh, Wx, X = parameter("Wh", 4, 4), parameter("Wx", 4, 3), np.sin(np.arange(turns * 6))
    X, h = X.reshape(turns, 3, 2), np.zeros((4, 2)) if h is None else h
    for t in range(turns):
        z = Wh @ h + Wx @ X[t]
        h = np.tanh(z)
    return (h**2).sum()


def test_a_recurrent_network_reads_like_the_notes():
    assert formulas(plain(20))[:-1] == [
        "dh[:] = dWx = dWh = 0",
        "dh[19] += 2 * h[19]",
        "for t in reversed(range(20)):",
        "dz = dh[t] * (1 - h[t]**2)",
        "dWx += dz @ X[t].T",
        "dWh += dz @ h[t - 1].T",
        "if t > 0:",
        "dh[t - 1] += Wh.T @ dz",
    ]


def test_a_first_state_with_a_gradient_is_the_state_before_the_first_turn():
    lines = formulas(plain(20, parameter("h0", 4, 2)))
    assert lines[-1] == "dh0 = dh[-1]"
    assert "if t > 0:" not in lines


def test_a_loop_says_its_count_what_it_carries_and_how_the_gradient_fades():
    w, h = tg.Tensor(0.5, requires_grad=True), 1.0
    for _ in range(5):
        h = w * h
    text = str(tg.explain(np.sin(h - h.item())))
    assert "# t counts the graph's 5 turns, carrying h\n" in text
    assert "max |dh[t]|: 1 at t = 4, 0.5 at t = 3, 0.25 at t = 2, 0.12 at t = 1, 0.062 at" in text


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def characters(turns):
    W, V, letters = parameter("W", 4, 4), parameter("V", 5, 4), np.arange(turns) ** 2 % 5
    hs, loss = {-1: np.ones(4)}, 0
    for t, letter in enumerate(letters):
        hs[t] = np.tanh(W @ hs[t - 1] + V[letter])
        p = np.exp(V @ hs[t]) / np.sum(np.exp(V @ hs[t]))
        loss += -np.log(p[letter])
    return loss / turns


def gates(turns):
    W, X = parameter("W", 8, 4), parameter("X", turns, 2)
    h, c, states = np.zeros(2), np.zeros(2), []
    for x in X:
        z = W @ np.concatenate([h, x])
        c = sigmoid(z[:2]) * c + sigmoid(z[2:4]) * np.tanh(z[4:6])
        h = sigmoid(z[6:]) * np.tanh(c)
        states.append(h)
    return np.sin(np.stack(states)).sum()


def filled_in(turns):
    W, a, A = parameter("W", 2, 2), np.ones(2), tg.Tensor(np.zeros((2, turns)))
    for t in range(turns):
        a = np.tanh(W @ a)
        A[:, t] = a
    return (A**2).sum()


def discounted(turns):
    rewards, G = parameter("rewards", turns), 0
    for t in range(turns):
        G = G / 2 + rewards[t]
    return G


def every_other(turns):
    W, h = parameter("W", 2, 2), np.ones(2)
    for t in range(turns):
        h = np.tanh(W @ h)
        if t % 2:
            h = h * h
    return h.sum()


def nested(turns):
    W, h, total = parameter("W", 2, 2), np.ones(2), 0
    for i in range(turns // 5):
        for _ in range(i + 4):
            h = np.tanh(W @ h)
        total += (h * h).sum()
    return total


def layers(turns):
    A = np.ones(2)
    for W in [parameter(f"W{layer}", 2, 2) for layer in range(turns + 10)]:
        A = np.tanh(W @ A)
    return A.sum()


@pytest.mark.parametrize(
    "f", [plain, characters, gates, filled_in, discounted, every_other, nested, layers]
)
def test_many_turns_take_no_more_lines_than_few(f):
    few, many = (str(tg.explain(f(turns))).count("\n") for turns in (20, 200 if f is plain else 60))
    assert few == many < 40


def test_an_array_that_the_turns_fill_in_is_taken_apart_once():
    assert formulas(filled_in(9))[1:4] == ["dA = 2 * A", "for k in range(9):", "da[k] += dA[:, k]"]


def test_the_weights_of_many_layers_are_numbered_by_the_turn_and_keep_their_gradients():
    explanation = tg.explain(layers(20))
    assert "W[:] = W0, W1, W2, W3, …, W29" in str(explanation)
    np.testing.assert_array_equal((found := run(explanation))["dW7"], found["dW"][7])


@pytest.mark.parametrize("name", ["t", "k1", "h", "range", "reversed", "dh", "a 1"])
def test_no_name_of_the_users_is_taken_for_one_of_the_loops(name):
    W, h = parameter(name, 3, 3), np.ones(3)
    for t in range(5):
        h = np.tanh(W @ h + W[t * t % 3])
    found = run(tg.explain(loss := h.sum()))
    loss.backward()
    gradient = found["d" + name.replace(" ", "_")]
    np.testing.assert_allclose(gradient, W.grad.numpy())


def test_a_number_that_changes_with_the_turn_keeps_its_place_among_the_operators():
    x = parameter("x", 2)
    total = sum(np.sin(-(base**x)).sum() * (3 - base) for base in range(2, 9))
    assert "for " in tg.explain(total).code
    assert_code_is_backward(total, {"dx": x})


def test_an_open_loop_is_written_out_and_a_closed_one_is_not():
    assert "dz3 = dh3 * (1 - h3**2)" in str(tg.explain(plain(20), open="for t"))
    assert "for t" not in str(tg.explain(plain(2)))
    assert "for t in reversed(range(2)):" in str(tg.explain(plain(2), close="for t"))


def test_a_closed_function_is_one_line_and_an_open_one_has_each_op():
    def dense(W, x):
        return sigmoid(W @ x)

    W = parameter("W", 2, 2)
    A = dense(W, parameter("X", 2))
    loss = np.sin(A).sum()
    closed = tg.explain(loss, close="dense")
    assert str(closed).endswith("\ndW, dX = dense.backward(dA)")
    assert closed.code == tg.explain(loss).code
    assert "np.exp" in str(tg.explain(loss, open=["sigmoid"]))
    assert "np.exp" not in str(tg.explain(loss))
    with pytest.raises(ValueError, match=r"called 'Dense'\. It has 'dense', 'sigmoid'"):
        tg.explain(loss, close="Dense")


def test_what_cannot_be_written_out_is_kept_for_each_turn():
    def f(turns):
        tg.seed(0)
        x = tg.Tensor(np.linspace(-1, 1, 16, dtype=np.float32).reshape(1, 1, 4, 4), True, name="x")
        h, cube, conv = x, cube_with(fill_in), tg.nn.Conv2d(1, 1, 3, padding=1)
        for _ in range(turns):
            h = np.tanh(cube(conv(h), scale=2.0) + tg.nn.Dropout(0.5)(h))
        return h.sum().named("J"), x

    loss, x = f(5)
    assert_code_is_backward(loss, {"dx": x})
    assert tg.explain(loss).code.count("\n") == tg.explain(f(10)[0]).code.count("\n")


def test_steps_that_do_not_repeat_are_no_loop_though_they_ran_in_one():
    x = parameter("x", 3)
    for _ in range(2):
        slope = tg.grad(lambda v: (tg.relu(v) ** 3).mean())(x)
    assert "for " not in str(tg.explain((slope**2).sum()))


@pytest.mark.parametrize(
    ("head", "index", "expected"),
    [
        ("t in range(9)", "t", "for t in reversed(range(9)): x[t]"),
        ("t, _ in enumerate(x)", "t", "for t in reversed(range(9)): x[t]"),
        ("l in range(1, 9)", "l", "for l in reversed(range(1, 9)): x[l]"),
        ("t in range(9)", "8 - t", "for t in reversed(range(9)): x_turn[t]"),
        ("t in reversed(range(9))", "t", "for s in reversed(range(9)): x_turn[s]"),
        ("t in [8, 6, 4, 2, 0] if len(x) else range(9)", "t", "range(5)): x_turn[s]"),
        ("t in range(0, 9, 2)", "t", "for s in reversed(range(5)): x_turn[s]"),
        ("t in range(len(x) - 7, 9)", "t", "for s in reversed(range(7)): x_turn[s]"),
    ],
)
def test_the_users_counter_and_index_are_used_only_with_the_users_meaning(head, index, expected):
    W, x = parameter("W", 2, 2), np.sin(np.arange(18)).reshape(9, 2, 1)
    variables = {"np": np, "W": W, "x": x, "h": np.ones((2, 1))}
    exec(f"for {head}:\n    h = np.tanh(W @ x[{index}] + h)", variables)
    explanation = tg.explain(loss := variables["h"].sum())
    loop, _, operand = expected.rpartition(" ")
    assert loop in str(explanation)
    assert f"@ {operand}.T" in str(explanation)
    assert ("x_turn" in operand) == (f"x_turn[:] = your x[{index}]" in str(explanation))
    for t, value in explanation.values.get("x", {}).items():
        np.testing.assert_array_equal(value, x[t])
    assert_code_is_backward(loss, {"dW": W})


@pytest.mark.parametrize("turn", [1, 7, 20])
def test_an_open_turn_is_written_out_between_the_others(turn):
    few, many = (tg.explain(plain(turns), open=f"turn {turn}") for turns in (20, 200))
    [line] = [x for x in str(few).split("\n") if x.startswith("dz = ")]
    assert line.startswith(f"dz = dh[{turn - 1}] * ")
    assert line.endswith(f"turn {turn}")
    assert str(many).count("\n") < 25
    assert str(many).count("max |dh[t]|") == 1
    np.testing.assert_allclose(run(few)["dWh"], run(tg.explain(plain(20)))["dWh"])


@pytest.mark.parametrize("seed", range(7))
def test_the_code_is_right_with_a_turn_of_each_loop_open(seed):
    named, f = inputs(6), random_program(seed)
    found = run(tg.explain(loss := f(6, *named.values()), open="turn 2"))
    loss.backward()
    np.testing.assert_allclose(found["dv"], named["dv"].grad.numpy())


def test_a_closed_function_takes_only_the_gradients_of_its_results():
    def cell(x, h):
        both = np.concatenate((h, x))
        return np.tanh(W @ both) * np.tanh(W @ both)

    W, h = parameter("W", 2, 3), np.ones(2)
    for _ in range(9):
        h = cell(np.ones(1), h)
    assert "dh[t - 1], dW += cell.backward(dh[t])\n" in str(tg.explain(h.sum(), close="cell"))


def test_a_remark_in_a_loop_holds_for_every_turn():
    def f(power):
        W, total = parameter("W", 3), 0
        for t in range(6):
            z = W * (t + 1) / 6
            p = tg.softmax(z)
            total = total - np.log(p[0]) * (t + 1) ** power
        return str(tg.explain(total))

    assert "multiplies out" in f(0)
    assert "multiplies out" not in f(1)


def test_each_direction_of_a_bidirectional_network_has_its_own_counter():
    W, x, h = parameter("W", 2, 2), np.sin(np.arange(18)).reshape(9, 2, 1), 0
    for t in range(9):
        h = np.tanh(W @ x[t] + h)
    for t in reversed(range(9)):
        h = np.tanh(W @ x[t] + h)
    text = str(tg.explain(h.sum()))
    assert text.index("@ x_turn[s].T") < text.index("@ x[t].T")
