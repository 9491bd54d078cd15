"""The graphs that the page is tried on. Each returns its loss and the tensors worth checking."""

import runpy
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor

EXAMPLES = Path(__file__).parents[3] / "examples"


def scalar():
    x = Tensor(2.0, requires_grad=True)
    h = 3 * x
    square = h * h
    loss = square + h
    return loss, {"x": x, "h": h, "square": square, "loss": loss}


def two_layers(batch=400):
    rng = np.random.default_rng(0)
    X = Tensor(rng.normal(size=(2, batch)))
    Y = Tensor(rng.integers(2, size=(1, batch)).astype(float))
    W1 = Tensor(rng.normal(size=(4, 2)), requires_grad=True)
    b1 = Tensor(rng.normal(size=(4, 1)), requires_grad=True)
    W2 = Tensor(rng.normal(size=(1, 4)), requires_grad=True)
    b2 = Tensor(rng.normal(size=(1, 1)), requires_grad=True)
    Z1 = W1 @ X + b1
    A1 = tg.tanh(Z1)
    Z2 = W2 @ A1 + b2
    A2 = tg.sigmoid(Z2)
    J = tg.binary_cross_entropy(A2, Y)
    return J, {"W1": W1, "b1": b1, "W2": W2, "b2": b2, "Z1": Z1, "A1": A1, "Z2": Z2, "A2": A2}


def cnn(batch=4):
    tg.seed(0)
    model = runpy.run_path(str(EXAMPLES / "cnn.py"))["build_model"](1)
    images = Tensor(np.random.default_rng(0).random((batch, 1, 28, 28), np.float32))
    return tg.cross_entropy(model(images), np.arange(batch) % 10), _named(model)


def transformer(batch=2):
    tg.seed(0)
    model = runpy.run_path(str(EXAMPLES / "transformer.py"))["Transformer"](40)
    tokens = np.random.default_rng(0).integers(40, size=(batch, 25))
    return tg.cross_entropy(model(tokens[:, :-1]), tokens[:, 1:], axis=-1), _named(model)


def _named(model):
    return {name: parameter.named(name) for name, parameter in model.named_parameters()}


def chain(length):
    x = Tensor(1.0, requires_grad=True, name="start")
    for _ in range(length):
        x = x * 1.0001
    return x
