"""What is timed. To add a network, add a row to `WORKLOADS`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tinygrad_edu import course, data


@dataclass
class Workload:
    cost: Callable  # (library, X, Y, **parameters) -> J, written once for all frameworks
    by_hand: Callable  # (X, Y, **parameters) -> J, gradients, in plain NumPy
    parameters: dict[str, np.ndarray]
    batch: list[np.ndarray]
    rate: float
    steps: int  # in each timed round


def flower_cost(library, X, Y, W1, b1, W2, b2):
    A2 = library.sigmoid(W2 @ library.tanh(W1 @ X + b1) + b2)
    return library.binary_cross_entropy(A2, Y)


def digits_cost(library, X, Y, W1, b1, W2, b2):
    A2 = library.softmax(W2 @ library.relu(W1 @ X + b1) + b2, 0)
    return -(Y * library.log(A2)).sum() / Y.shape[1]


def float32(array):
    return np.ascontiguousarray(array, dtype=np.float32)


def from_course(network, cost, batch, steps):
    parameters = {name: float32(array) for name, array in network.initialize().items()}
    batch = [float32(array) for array in batch]
    return Workload(cost, network.by_hand, parameters, batch, network.rate, steps)


def digits(size, steps):
    batch = [array[:, :size] for array in course.digit_columns(data.mnist_sample()[0])]
    return from_course(course.DIGITS, digits_cost, batch, steps)


WORKLOADS = {
    "flower": lambda: from_course(course.FLOWER, flower_cost, course.flower_columns(), steps=100),
    "digits-64": lambda: digits(64, steps=50),
    "digits-4000": lambda: digits(4000, steps=5),
}
