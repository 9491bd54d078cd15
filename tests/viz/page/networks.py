"""The graphs that the page is tried on. Each returns its loss and the tensors worth checking."""

import runpy
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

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


def sigmoid(Z):
    return 1 / (1 + np.exp(-Z))


def relu(Z):
    return np.maximum(0, Z)


def cost(AL, Y):
    return -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / Y.shape[1]


def saturated():
    """The second example is answered with certainty, and wrongly."""
    X, Y = np.array([[1.0, 900.0, -1.0]]), np.array([[1.0, 0.0, 1.0]])
    W = Tensor([[1.0]], requires_grad=True)
    with np.errstate(all="ignore"):
        Z = W @ X
        A = sigmoid(Z)
        J = cost(A, Y)
    return J, {"W": W}


def _weights(**shapes):
    rng = np.random.default_rng(0)
    return {
        name: Tensor(rng.normal(size=shape) / 4, requires_grad=True, name=name)
        for name, shape in shapes.items()
    }


def _four_layers():
    sizes = [12, 20, 7, 5, 1]
    weights = _weights(**{f"W{n}": (sizes[n], sizes[n - 1]) for n in range(1, 5)})
    weights |= _weights(**{f"b{n}": (sizes[n], 1) for n in range(1, 5)})
    return np.random.default_rng(1).random((12, 50)), np.arange(50)[None] % 2, weights


def four_layers():
    """A learner's network in NumPy: functions, and a loop over the layers."""

    def layer(A_prev, W, b, activation):
        Z = np.dot(W, A_prev) + b
        return activation(Z)

    X, Y, p = _four_layers()
    A = X
    for n in range(1, 4):
        A = layer(A, p[f"W{n}"], p[f"b{n}"], relu)
    AL = layer(A, p["W4"], p["b4"], sigmoid)
    J = cost(AL, Y)
    return J, p


def four_layers_written_out():
    """The same with no function and no loop, and so with nothing to fold."""
    X, Y, p = _four_layers()
    Z1 = p["W1"] @ X + p["b1"]
    A1 = np.maximum(0, Z1)
    Z2 = p["W2"] @ A1 + p["b2"]
    A2 = np.maximum(0, Z2)
    Z3 = p["W3"] @ A2 + p["b3"]
    A3 = np.maximum(0, Z3)
    Z4 = p["W4"] @ A3 + p["b4"]
    A4 = 1 / (1 + np.exp(-Z4))
    J = -np.mean(Y * np.log(A4) + (1 - Y) * np.log(1 - A4))
    return J, p


def rnn(turns=20):
    p = _weights(U=(8, 8), W=(8, 3), b=(8, 1))
    xs = np.random.default_rng(1).normal(size=(turns, 3, 4))
    h, states = np.zeros((8, 4)), []
    for t in range(turns):
        h = np.tanh(p["U"] @ h + p["W"] @ xs[t] + p["b"])
        states.append(h)
    loss = (h**2).mean()
    return loss, p | {"states": states}


def lstm(turns=100):
    p = _weights(**{f"W{x}": (11, 8) for x in "fioc"}, **{f"b{x}": (8,) for x in "fioc"})
    xs = np.random.default_rng(1).normal(size=(turns, 4, 3))
    h, c = np.zeros((2, 4, 8))
    for t in range(turns):
        z = np.concatenate([xs[t], h], axis=1)
        f = sigmoid(z @ p["Wf"] + p["bf"])
        i = sigmoid(z @ p["Wi"] + p["bi"])
        o = sigmoid(z @ p["Wo"] + p["bo"])
        c = f * c + i * np.tanh(z @ p["Wc"] + p["bc"])
        h = o * np.tanh(c)
    loss = (h**2).mean()
    return loss, p


def lstm_with_a_cell(turns=100):
    """The cell is a function, so that ten parameters go into one box."""

    def lstm_cell_forward(x, a_prev, c_prev, p):
        z = np.concatenate([a_prev, x])
        f = sigmoid(p["Wf"] @ z + p["bf"])
        i = sigmoid(p["Wi"] @ z + p["bi"])
        o = sigmoid(p["Wo"] @ z + p["bo"])
        c_next = f * c_prev + i * np.tanh(p["Wc"] @ z + p["bc"])
        a_next = o * np.tanh(c_next)
        return a_next, c_next, sigmoid(p["Wy"] @ a_next + p["by"])

    p = _weights(**{f"W{x}": (5, 8) for x in "fioc"}, **{f"b{x}": (5, 1) for x in "fioc"})
    p |= _weights(Wy=(2, 5), by=(2, 1))
    xs = np.random.default_rng(1).normal(size=(turns, 3, 10))
    (a_next, c_next), y = np.zeros((2, 5, 10)), Tensor(np.zeros((turns, 2, 10)))
    for t in range(turns):
        a_next, c_next, y[t] = lstm_cell_forward(xs[t], a_next, c_next, p)
    loss = -np.sum(np.log(y)) / 10
    return loss, p


def many_weights():
    """Twelve boxes go into one, and are too many for a row."""
    p = _weights(**{f"W{n}": (2, 2) for n in range(12)})
    return tg.stack([*p.values()]).sum(), p


def lstm_layer(turns=100):
    tg.seed(0)
    model = nn.LSTM(3, 8)
    outputs, _ = model(np.random.default_rng(1).random((turns, 4, 3), np.float32))
    return (outputs[-1] ** 2).mean(), _named(model)


class Block(nn.Sequential):
    def __init__(self, before, after):
        first, second = (
            nn.Conv2d(before, after, 3, padding=1),
            nn.Conv2d(after, after, 3, padding=1),
        )
        super().__init__(first, nn.BatchNorm2d(after), nn.ReLU(), second, nn.ReLU())


class UNet(nn.Module):
    def __init__(self):
        self.downs = nn.ModuleList([Block(1, 4), Block(4, 8), Block(8, 16)])
        self.middle = Block(16, 16)
        self.ups = nn.ModuleList([Block(32, 8), Block(16, 4), Block(8, 4)])
        self.pool, self.grow = nn.MaxPool2d(2), nn.Upsample(scale_factor=2)
        self.head = nn.Conv2d(4, 1, 1)

    def forward(self, x):
        skips = []
        for down in self.downs:
            skips.append(x := down(x))
            x = self.pool(x)
        x = self.middle(x)
        for up in self.ups:
            x = up(tg.concatenate([self.grow(x), skips.pop()], axis=1))
        return self.head(x)


def unet(batch=2):
    tg.seed(0)
    model, images = UNet(), np.random.default_rng(0).random((batch, 1, 32, 32), np.float32)
    return tg.mse_loss(model(images), images), _named(model)
