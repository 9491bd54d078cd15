"""Models of the sizes that people draw. Each function of `MODELS` returns a loss."""

# ruff: noqa: RET504  (a result is assigned before it is returned, so that it has a name)

import runpy
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn

EXAMPLES = Path(__file__).parents[2] / "examples"
KEPT = []  # a graph does not keep its modules alive, and names come from them


def weights(rng, *shape):
    return tg.Tensor(rng.normal(size=shape) / np.sqrt(shape[-1]), requires_grad=True)


def sigmoid(Z):
    return 1 / (1 + np.exp(-Z))


def relu(Z):
    return np.maximum(0, Z)


def linear_forward(A, W, b):
    Z = np.dot(W, A) + b
    return Z


def layer_forward(A_prev, W, b, activation):
    Z = linear_forward(A_prev, W, b)
    A = sigmoid(Z) if activation == "sigmoid" else relu(Z)
    return A


def model_forward(X, parameters):
    A, L = X, len(parameters) // 2
    for l in range(1, L):  # noqa: E741
        A = layer_forward(A, parameters["W" + str(l)], parameters["b" + str(l)], "relu")
    AL = layer_forward(A, parameters["W" + str(L)], parameters["b" + str(L)], "sigmoid")
    return AL


def compute_cost(AL, Y):
    return -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / Y.shape[1]


def numpy_network(sizes=(12, 20, 7, 5, 1)):
    """Four layers in plain NumPy, with the weights in a dict, as courses write them."""
    rng, parameters = np.random.default_rng(0), {}
    for layer in range(1, len(sizes)):
        parameters[f"W{layer}"] = weights(rng, sizes[layer], sizes[layer - 1])
        parameters[f"b{layer}"] = weights(rng, sizes[layer], 1)
    KEPT.append(parameters)
    X, Y = rng.normal(size=(sizes[0], 30)), rng.integers(2, size=(1, 30))
    AL = model_forward(X, parameters)
    cost = compute_cost(AL, Y)
    return cost


def cnn():
    """The model of examples/cnn.py."""
    tg.seed(0)
    KEPT.append(model := runpy.run_path(str(EXAMPLES / "cnn.py"))["build_model"](1))
    images = np.random.default_rng(0).random((4, 1, 28, 28), np.float32)
    scores = model(images)
    loss = tg.cross_entropy(scores, np.arange(4))
    return loss


class DoubleConv(nn.Sequential):
    def __init__(self, inputs, outputs):
        first = nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()
        second = nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()
        super().__init__(*first, *second)


class UNet(nn.Module):
    def __init__(self, widths=(4, 8, 16, 32)):
        self.downs = [DoubleConv(a, b) for a, b in zip((1, *widths), widths, strict=False)]
        self.pool = nn.MaxPool2d(2)
        self.bottom = DoubleConv(widths[-1], 2 * widths[-1])
        self.ups = [nn.ConvTranspose2d(2 * width, width, 2, stride=2) for width in widths[::-1]]
        self.joins = [DoubleConv(2 * width, width) for width in widths[::-1]]
        self.head = nn.Conv2d(widths[0], 1, 1)

    def forward(self, x):
        skips = []
        for down in self.downs:
            x = down(x)
            skips.append(x)
            x = self.pool(x)
        x = self.bottom(x)
        for up, join in zip(self.ups, self.joins, strict=True):
            x = join(tg.concatenate([skips.pop(), up(x)], axis=1))
        return self.head(x)


def unet():
    """Four levels down and four up, with a skip across each."""
    tg.seed(0)
    KEPT.append(model := UNet())
    images = np.random.default_rng(0).random((2, 1, 32, 32), np.float32)
    masks = model(images)
    loss = tg.mse_loss(masks, images.round())
    return loss


def lstm_by_hand(steps=100):
    """An LSTM in plain NumPy, with a loss at its last step."""
    rng = np.random.default_rng(0)
    Wf, Wi, Wg, Wo = (weights(rng, 8, 11) for _ in range(4))
    bf, bi, bg, bo = (weights(rng, 8, 1) for _ in range(4))
    Wy, xs, Y = weights(rng, 1, 8), rng.normal(size=(steps, 3, 5)), np.ones((1, 5))
    h, c = np.zeros((8, 5)), np.zeros((8, 5))
    for t in range(steps):
        z = np.concatenate([h, xs[t]])
        f = sigmoid(Wf @ z + bf)
        i = sigmoid(Wi @ z + bi)
        g = np.tanh(Wg @ z + bg)
        o = sigmoid(Wo @ z + bo)
        c = f * c + i * g
        h = o * np.tanh(c)
    loss = np.mean((Wy @ h - Y) ** 2)
    return loss


def lstm(steps=100):
    """`nn.LSTM`, with a loss at its last step."""
    tg.seed(0)
    KEPT.extend([layer := nn.LSTM(3, 8), head := nn.Linear(8, 2)])
    x = np.random.default_rng(0).random((steps, 5, 3), np.float32)
    output, _ = layer(x)
    loss = tg.cross_entropy(head(output[-1]), np.zeros(5, int))
    return loss


def transformer():
    """The model of examples/transformer.py."""
    tg.seed(0)
    KEPT.append(model := runpy.run_path(str(EXAMPLES / "transformer.py"))["Transformer"](30))
    tokens = np.random.default_rng(0).integers(30, size=(2, 25))
    scores = model(tokens[:, :-1])
    loss = tg.cross_entropy(scores, tokens[:, 1:], axis=-1)
    return loss


MODELS = [numpy_network, cnn, unet, lstm_by_hand, lstm, transformer]
