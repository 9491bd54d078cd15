"""A 784-10-10 network learns to read handwritten digits."""

import argparse

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor


def initialize_parameters(seed: int) -> list[Tensor]:
    rng = np.random.RandomState(seed)
    shapes = [(10, 784), (10, 1), (10, 10), (10, 1)]  # W1, b1, W2, b2
    return [Tensor(rng.uniform(-0.5, 0.5, shape), requires_grad=True) for shape in shapes]


def forward(X: Tensor, W1: Tensor, b1: Tensor, W2: Tensor, b2: Tensor) -> Tensor:
    Z1 = W1 @ X + b1
    A1 = tg.relu(Z1)
    Z2 = W2 @ A1 + b2
    A2: Tensor = tg.softmax(Z2, axis=0)  # down each column, so over one example's ten classes
    return A2


def get_predictions(A2: Tensor) -> np.ndarray:
    return np.asarray(A2.numpy().argmax(axis=0))


def get_accuracy(predictions: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(predictions == labels))


def as_columns(images: np.ndarray) -> Tensor:
    # Without the division the first steps explode and the ReLUs die.
    return Tensor(images.reshape(-1, 784).T / 255)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="MNIST's four files (default: a 5,000-digit sample)")
parser.add_argument("--seed", type=int, default=0, help="for the first weights (default: 0)")
options = parser.parse_args()
try:
    train, test = tg.data.mnist(options.folder) if options.folder else tg.data.mnist_sample()
except (OSError, ValueError, ImportError) as error:
    raise SystemExit(error) from None

X, labels = as_columns(train.images[:41_000]), train.labels[:41_000]  # (784, m) and (m,)
Y = Tensor(tg.one_hot(labels, 10, axis=0))  # (10, m)
m = len(labels)
parameters = initialize_parameters(options.seed)
rate = 0.1

for step in range(500):
    A2 = forward(X, *parameters)
    J = -tg.sum(Y * tg.log(A2)) / m
    J.backward()
    with tg.no_grad():
        for parameter in parameters:
            parameter -= rate * parameter.grad
            parameter.zero_grad()
    if step % 50 == 0:
        accuracy = get_accuracy(get_predictions(A2), labels)
        print(f"step {step:3}  cost {J:.4f}  training accuracy {accuracy:.1%}")

predictions = get_predictions(forward(as_columns(test.images), *parameters))
print(f"test accuracy {get_accuracy(predictions, test.labels):.2%}")
