"""The networks that `train` offers, each with the settings that train it well."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn


@dataclass(frozen=True)
class Recipe:
    """`network(classes)` and `optimizer(parameters)` make new ones. `rate` is the first epoch's."""

    network: Callable[[int], nn.Module]
    optimizer: Callable[[Iterable[Tensor]], tg.optim.Optimizer]
    rate: float
    batch_size: int
    epochs: int

    def rate_at(self, progress: float) -> float:
        """Large steps learn quickly and small ones settle down, so the rate falls to 0 at 1."""
        return self.rate * (1 + math.cos(math.pi * progress)) / 2


def two_layer(classes: int) -> nn.Module:
    """The course's 784-10-10 network."""
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 10), nn.ReLU(), nn.Linear(10, classes))


def mlp(classes: int) -> nn.Module:
    """784-800-10: the same network, with a far wider hidden layer."""
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 800), nn.ReLU(), nn.Linear(800, classes))


def cnn(classes: int) -> nn.Module:
    """Two 5×5 convolutions of 16 and 32 channels, then two dense layers."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, kernel_size=5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, kernel_size=5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.25)),
        *(nn.Linear(32 * 4 * 4, 128), nn.ReLU(), nn.Linear(128, classes)),
    )


_nesterov = partial(tg.optim.SGD, momentum=0.9, nesterov=True)

RECIPES = {
    "two-layer": Recipe(two_layer, _nesterov, rate=0.05, batch_size=128, epochs=12),
    "mlp": Recipe(mlp, _nesterov, rate=0.2, batch_size=128, epochs=12),
    "cnn": Recipe(cnn, tg.optim.Adam, rate=0.003, batch_size=64, epochs=8),
}


def as_input(images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """What each network takes: pixels from 0 to 1, shaped (examples, 1, 28, 28)."""
    return images[:, None].astype(np.float32) / np.float32(255)


def scores_of(model: nn.Module, images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Each image's score for each class. It leaves the model in `eval` mode."""
    model.eval()
    parts = tg.data.batches(images, size=250, shuffle=False)
    with tg.no_grad():
        return np.concatenate([model(Tensor(as_input(part))).numpy() for (part,) in parts])
