import runpy
from pathlib import Path

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.cli import course
from tinygrad_edu.naming import find_names

IMPORTS = "import numpy as np, tinygrad_edu as tg\n"  # an imported name is compiled differently
START = "x = tg.Tensor(np.ones((2, 2)), requires_grad=True)\nX = Y = np.ones((2, 2))\n"
BLOCK = """
class Block(tg.nn.Module):
    def __init__(self):
        self.fc = tg.nn.Linear(2, 2)
    def forward(self, v):
        inner = self.fc(v)
        return inner.relu()
"""
RESIDUAL = """
class Residual(tg.nn.Sequential):
    def forward(self, v):
        change = super().forward(v)
        return v + change
"""
KEYS = "p = {key: tg.Tensor(X, requires_grad=True) for key in ['W2', 'W1']}\n"
SIGMOID = "def f(z):\n    e = tg.exp(-z)\n    s = 1 / (1 + e)\n    return s\n"

# Each program leaves a tensor in L. Its names are in the order that their nodes were made.
PROGRAMS = {
    "Z = x @ X + 1; A = tg.tanh(Z); L = A.sum()": "x X Z A L",
    "a, b = x * 2, x * 3; L = a + b": "x a b L",
    "a, b, c, d = x * 2, x * 3, -x, x.T; L = a + b + c + d": "x a b c d L",
    "a, b = tg.split(x, 2); L = b + a": "x a b L",
    "a, b = tg.split(x, 2); L = b * 2": "x b L",
    "L = tg.nn.Tanh()(x)": "x L",
    "def f(z): return (z**3).sum()\ng = tg.grad(f)(x); L = g.sum()": "x g L",
    "def f(z): return (z * z * z).sum()\ndf = tg.grad(f); g = df(x); L = -g": "x g L",
    "def f(z): return (z @ X).sum()\nL, g = tg.value_and_grad(f)(x)": "x X",
    "def f(z): return tg.sin(z @ X).sum()\nL = tg.grad(f)(x)": "x X L",
    "def g(p): return p['W'] @ p['V']\ndef f(p):\n    global L\n    L = g(p).sum(); return L\n"
    "a, b = tg.value_and_grad(f)({'W': X, 'V': Y})": "W V L",
    "parts = tg.split(x, 2); L = parts[0] * parts[1]": "x parts[0] parts[1] L",
    "x1 = -x; h = x1 * 2; h1 = -h; h = h1 * 2; L = -h": "x x1 h_a h1 h_b L",
    "def f(v, w): return v @ w\nws = [tg.Tensor(X, True), tg.Tensor(X, True)]\n"
    "L = f(f(x, ws[1]), ws[0])": "x w2 w1 v L",
    "def f(v, w, b): return v @ w + b\ndef g(v, b): return v - b\nP = lambda: tg.Tensor(X, True)\n"
    "L = f(f(g(x, P()), P(), P()), P(), P())": "x b_a v1 w1 b_b v2 w2 b_c L",
    "h = X\nfor i in 1, 2, 3:\n    c = h + h; u = Y + i; h = x @ c\n"
    "    if i > 1: h = h * u\nL = -h": "x c1 h1 c2 h2 u2 h3 c3 h4 u3 h5 L",
    "a, b = x; L = b + a": "x a b L",
    "a, b = map(tg.Tensor, (X, Y)); L = x * b * a": "x a b L",
    "a: tg.Tensor = x * 2; L = a.sum()": "x a L",
    "a = b = x * 2; L = b.sum()": "x a L",
    "h = x * 2; h += 1; L = h.sum()": "x h1 h2 L",
    "h = x * 2; h[0] = 1; L = h.sum()": "x h1 h2 L",
    "c = {}; c['A1'] = x * 2; c['A1'] *= 2; L = c['A1'].sum()": "x A1_1 A1_2 L",
    "c = {'a': x * 2, 'b': x * 3}; L = sum(c.values()).sum()": "x a b L",
    "c = {'a': x * 2}; L = sum(c.values()).sum()": "x a L",
    "c = {}\nfor i in 1, 2: c['A' + str(i)] = x * i\nL = -sum(c.values())": "x A1 A2 L",
    "c = {}\nfor i in 1, 2: c[f'A{i}'] = x * i\nL = -sum(c.values())": "x A1 A2 L",
    "c = {}\nfor i in 3, 0: c['A%d' % i] = x * i\nL = -sum(c.values())": "x A3 A0 L",
    "c = {}\nfor i in 3, 0: c[f'A{i}'] = x * i\nL = -sum(c.values()); c.clear()": "x A_a A_b L",
    KEYS + "L = p['W' + str(2)] * p['W' + str(1)]": "W2 W1 L",
    KEYS + "h = x\nfor i in 1, 2:\n    W = p[f'W{i}']; h = W @ h\nL = -h": "x W2 W1 h1 h2 L",
    "p = {'W7': X}; i = 7; L = p[f'W{i}'] @ x": "x W L",
    "L = tg.mse_loss(target=Y, prediction=x * 2)": "x L",
    "L = tg.mse_loss(x, target=Y, reduction='sum')": "x Y L",
    "L = X @ x + X": "x X X L",
    "h = X @ x; X += 1; L = h + X": "x X1 h X2 L",
    "m = X > 0; L = tg.where(m, x, -np.inf)": "x m L",
    "y = tg.Tensor(np.eye(2, dtype=int)); L = tg.binary_cross_entropy(x / 2, y)": "x y L",
    "y = tg.Tensor(np.eye(2, dtype=int)); L = tg.mse_loss(x, y)": "x y L",
    "def f(z):\n    L = -z\n    return L * 2\nL = f(f(x)).sum()": "x L1 z L2 L",
    "m = tg.nn.Sequential(tg.nn.Tanh(), tg.nn.ReLU()); L = m.forward(x)": "x L",
    RESIDUAL + "m = Residual(tg.nn.Tanh(), tg.nn.Tanh(), tg.nn.ReLU()); L = m(x)": "x change L",
    BLOCK + RESIDUAL + "b = Block(); m = Residual(b, b); L = m(x)": (
        "x Residual.0.fc.weight Residual.0.fc.bias inner1 v inner2 change L"
    ),
    "class C: pass\nself = C(); self.W = x * 2; L = self.W.sum()": "x W L",
    "def f(A): return x @ A\nA = X\nfor _ in 1, 2: A = tg.relu(f(A))\nL = -A": "x A0 A1 A2 L",
    "A = X\nfor _ in [1]: A = tg.relu(x @ A)\nL = -A": "x A0 A1 L",
    "y = tg.Tensor(np.eye(2, dtype=int), name='Y'); L = tg.mse_loss(x, y)": "x Y L",
    "L = (z := x * 2).sum()": "x z L",
    "a = x * 2 if x.ndim else x * 3; L = a.sum()": "x a L",
    "a = x * 2 if not x.ndim else x * 3; L = a.sum()": "x a L",
    "try: 1 / 0\nexcept ZeroDivisionError: a = x * 2\nL = a.sum()": "x a L",
    "θ = x * 2; 損失 = θ + X; L = 損失.sum()": "x θ X 損失 L",
    "a = (x * 2).named('mine'); L = a.sum()": "x mine L",
    "a = x * 2; a.name = 'L'; L = a.sum()": "x L L1",
    "h = x\nfor _ in range(3): h = tg.tanh(h)\nh1 = -h; L = h1.sum()": "x h_1 h_2 h_3 h1 L",
    "h = x\nfor _ in range(2): h = tg.std(h + X)\nL = -h": "x X h1 X h2 L",
    "with tg.no_grad(): x -= 1\nL = x.sum()": "x L",
    "x.data += 1; L = x.sum()": "x L",
    "L = x.T @ X.T": "x X.T L",
    "L = X @ x[0]": "x X L",
    "L = np.dot(X, x) + x.dot(Y)": "x X Y L",
    "L = tg.concatenate([X, x], axis=0)": "x X L",
    "L = tg.binary_cross_entropy(tg.sigmoid(x), Y)": "x Y L",
    "y = np.array([0, 1]); L = tg.cross_entropy(x, y)": "x y L",
    "c = [tg.Tensor(X)]; L = x * c[0]": "x c[0] L",
    "def f(z): return 1 / (1 + tg.exp(-z))\na = f(x); b = f(a); L = b.sum()": "x a b L",
    SIGMOID + "a = f(x); L = f(a)": "x e1 a e2 L",
    SIGMOID + "L = f(x).sum()": "x e s L",
    "def f(z): return z * 2, z * 3\na, b = f(x); L = a + b": "x a b L",
    "def f(z):\n    h = -z\n    if z.ndim: h = h * 2\n    return h\nL = f(x)": "x h L",
    "def f(z):\n    h = -z\n    for _ in 1, 2: h = h * 2\n    return h\nL = f(x)": "x h1 h2 h3",
    "m = tg.nn.Sequential(tg.nn.Linear(2, 2), tg.nn.ReLU()); L = m(X)": "m.0.weight m.0.bias X L",
    "a = tg.nn.Linear(2, 2); b = tg.nn.Linear(2, 2, False); L = b(a(x))": (
        "x a.weight a.bias b.weight L"
    ),
    "a = tg.nn.Linear(2, 2); L = x @ a.weight": "x a.weight L",
    "h = x; r = tg.nn.ReLU()\nfor _ in 1, 2: h = r(h)\nL = -h": "x h1 h2 L",
    BLOCK + "m = Block(); L = m(x)": "x fc.weight fc.bias inner L",
    BLOCK + "m = Block(); L = m(x); m.fc.weight.data += 1": "x fc.weight fc.bias inner L",
    BLOCK + "m = tg.nn.Sequential(Block(), tg.nn.Tanh()); L = m(x)": (
        "x Sequential.0.fc.weight Sequential.0.fc.bias inner L"
    ),
    BLOCK + "m = tg.nn.Sequential(tg.nn.Tanh(), Block()); L = m(x)": (
        "x m.1.fc.weight m.1.fc.bias inner L"
    ),
}


def names_in(program):
    variables = {"tg": tg, "np": np}
    exec(program, variables)  # so there is no source to read
    return " ".join(find_names(variables["L"].node).values())


@pytest.mark.parametrize("program", PROGRAMS, ids=range(len(PROGRAMS)))
def test_tensors_are_named_as_the_program_names_them(program):
    assert names_in(START + program) == PROGRAMS[program]


@pytest.mark.parametrize("program", PROGRAMS, ids=range(len(PROGRAMS)))
def test_names_are_the_same_inside_a_function(program):
    body = (START + program).replace("\n", "\n    ")
    assert (
        names_in(f"{IMPORTS}def main():\n    {body}\n    return locals()\nglobals().update(main())")
        == (PROGRAMS[program])
    )


def test_names_survive_many_variables_and_many_runs_of_a_line():
    padding = "".join(f"v{i} = {i}.5\n" for i in range(300))
    loop = "for _ in range(100):\n    a = abs(x); b = np.tanh(a); L = b.sum()"
    assert names_in(padding + START + loop) == "x a b L"


def test_the_temporaries_of_a_rewritten_assert_are_no_names():
    x, X = tg.Tensor([1.0, 2.0], requires_grad=True), np.ones(2)
    assert list(find_names((tg.tanh(x * 2) + X).sum().node).values()) == ["x", "X"]


def test_only_the_result_of_a_containers_forward_takes_the_name():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "transformer.py"))
    model = example["Transformer"](5)
    names = find_names(model(np.zeros((1, 3), int)).node)
    changes = [name for name in names.values() if name.startswith("change")]
    assert changes == ["change1", "change2", "change3", "change4"]
    assert list(names.values())[-1] == "scores"
    assert "is_past" in names.values()


def test_a_long_chain_has_a_name_for_each_link():
    h = tg.Tensor(1.0, requires_grad=True)
    for _ in range(5000):
        h = h * 1.0
    assert list(find_names(h.node).values()) == [f"h{i}" for i in range(5001)]


@pytest.mark.parametrize("network", [course.FLOWER, course.DIGITS])
def test_the_course_networks_read_like_the_notes(network):
    parameters = course.as_parameters(network.initialize())
    inputs = tg.Tensor(np.ones((parameters["W1"].shape[1], 3)))
    outputs = tg.Tensor(np.ones((parameters["W2"].shape[0], 3)))
    names = find_names(network.backward(parameters, inputs, outputs).node).values()
    assert " ".join(names) == "W1 b1 W2 b2 inputs outputs Z1 A1 Z2 A2 J"


def test_a_result_is_not_called_x_after_the_argument_of_an_activation():
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    W, x = tg.Tensor(np.eye(2), requires_grad=True), np.ones(2)
    A = sigmoid(W @ x)
    assert list(find_names(A.node).values()) == ["W", "x", "A"]


def test_the_bias_of_a_layer_that_is_gone_does_not_take_the_name_of_its_input():
    def run(images):
        conv = tg.nn.Conv2d(1, 1, 3)
        return conv(images)

    y = run(tg.Tensor(np.ones((1, 1, 3, 3), np.float32)))
    assert not any(node.requires_grad and not node.op for node in find_names(y.node))
