"""The course's two networks as a learner writes them, with the six formulas as text to spoil."""

import numpy as np

import tinygrad_edu as tg

FORMULAS = {
    "Z2": "A2 - Y",
    "W2": "dZ2 @ A1.T / m",
    "b2": "dZ2.sum(axis=1, keepdims=True) / m",
    "Z1": "W2.T @ dZ2 * slope",
    "W1": "dZ1 @ X.T / m",
    "b1": "dZ1.sum(axis=1, keepdims=True) / m",
}


def flower(p, X, Y):
    Z1 = np.dot(p["W1"], X) + p["b1"]
    A1 = np.tanh(Z1)
    Z2 = np.dot(p["W2"], A1) + p["b2"]
    A2 = 1 / (1 + np.exp(-Z2))
    J = -np.sum(Y * np.log(A2) + (1 - Y) * np.log(1 - A2)) / Y.shape[1]
    return J, {"Z1": Z1, "A1": A1, "Z2": Z2, "A2": A2, "slope": 1 - A1**2}


def digits(p, X, Y):
    Z1 = p["W1"].dot(X) + p["b1"]
    A1 = np.maximum(Z1, 0)
    Z2 = p["W2"].dot(A1) + p["b2"]
    A2 = np.exp(Z2) / sum(np.exp(Z2))
    J = -np.sum(Y * np.log(A2)) / Y.shape[1]
    return J, {"Z1": Z1, "A1": A1, "Z2": Z2, "A2": A2, "slope": Z1 > 0}


class Homework:
    def __init__(self, forward, dtype=np.float64, seed=0, m=40, features=None, scale=0.5):
        rng = np.random.default_rng(seed)
        n, hidden, outputs = (2, 4, 1) if forward is flower else (features or 15, 10, 10)
        shapes = {"W1": (hidden, n), "b1": (hidden, 1), "W2": (outputs, hidden), "b2": (outputs, 1)}
        self.p = {k: rng.uniform(-scale, scale, s).astype(dtype) for k, s in shapes.items()}
        labels = rng.integers(max(outputs, 2), size=m)
        self.Y = (labels[None] if outputs == 1 else np.eye(10)[:, labels]).astype(dtype)
        self.X, self.forward = rng.normal(size=(n, m)).astype(dtype), forward

    def cost(self, p, X, Y):
        return self.forward(p, X, Y)[0]

    def gradients(self, **spoiled):
        with np.errstate(all="ignore"):
            known = {"np": np, "X": self.X, "Y": self.Y, "m": self.Y.shape[1], **self.p}
            known |= self.forward(self.p, self.X, self.Y)[1]
            for name, formula in (FORMULAS | spoiled).items():
                known[f"d{name}"] = eval(formula, known)
        return {f"d{name}": known[f"d{name}"] for name in FORMULAS}

    def loss(self):
        self.tensors = {name: tg.Tensor(x, True, name) for name, x in self.p.items()}
        with np.errstate(all="ignore"):
            return self.cost(self.tensors, self.X, self.Y)

    def check(self, reveal=True, **spoiled):
        gradients = self.gradients(**spoiled)
        return tg.check_backward(self.loss(), gradients, reveal=reveal, raises=False)

    def check_parameters(self, **spoiled):
        gradients = {k: g for k, g in self.gradients(**spoiled).items() if k[1:] in self.p}
        return tg.check_numpy(self.cost, gradients, self.p, self.X, self.Y, raises=False)


def rows(report):
    return {verdict.name: verdict for verdict in report.verdicts}


def statuses(report):
    return {verdict.name: verdict.status for verdict in report.verdicts}
