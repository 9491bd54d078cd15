"""A convolutional network learns to read handwritten digits, in grey or in colour."""

import argparse

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn


def build_model(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, 16, kernel_size=5),  # (channels, 28, 28) -> (16, 24, 24)
        nn.ReLU(),
        nn.MaxPool2d(2),  # (16, 12, 12)
        nn.Conv2d(16, 32, kernel_size=5),  # (32, 8, 8)
        nn.ReLU(),
        nn.MaxPool2d(2),  # (32, 4, 4)
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(32 * 4 * 4, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def as_images(digits: np.ndarray, channels: int, rng: np.random.Generator) -> np.ndarray:
    """Pixels from 0 to 1, shaped (examples, channels, 28, 28). Each RGB digit has its own ink."""
    grey = digits[:, None].astype(np.float32) / 255
    if channels == 1:
        return grey
    return grey * rng.uniform(0.2, 1, (len(digits), 3, 1, 1)).astype(np.float32)


def get_accuracy(model: nn.Module, images: np.ndarray, labels: np.ndarray) -> float:
    model.eval()  # no dropout
    right = 0
    with tg.no_grad():
        for x, y in tg.data.batches(images, labels, size=250, shuffle=False):
            right += (model(Tensor(x)).argmax(axis=1) == y).sum().item()
    return right / len(labels)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", help="MNIST's four files (default: a 5,000-digit sample)"
    )
    parser.add_argument(
        "--channels", type=int, choices=[1, 3], default=1, help="grey (default) or RGB"
    )
    parser.add_argument("--epochs", type=int, default=8, help="passes over the digits (default: 8)")
    parser.add_argument("--rate", type=float, default=0.003, help="the first one (default: 0.003)")
    parser.add_argument("--seed", type=int, default=0, help="for all that is random (default: 0)")
    parser.add_argument(
        "--validate",
        action="store_true",
        help="to choose settings: hold out a sixth of the training set, and score that instead",
    )
    return parser.parse_args()


def main() -> None:
    options = read_options()
    try:
        train, test = tg.data.mnist(options.folder) if options.folder else tg.data.mnist_sample()
    except (OSError, ValueError, ImportError) as error:
        raise SystemExit(error) from None

    tg.seed(options.seed)
    rng = np.random.default_rng(options.seed)
    images, labels = as_images(train.images, options.channels, rng), train.labels
    if options.validate:
        held_out = len(labels) // 6
        unseen = images[-held_out:], labels[-held_out:]
        images, labels = images[:-held_out], labels[:-held_out]
    else:
        unseen = as_images(test.images, options.channels, rng), test.labels

    model = build_model(options.channels)
    print(model)
    optimizer = tg.optim.Adam(model.parameters())

    for epoch in range(options.epochs):
        # Large steps learn quickly, and small ones settle down.
        optimizer.lr = options.rate * (1 - epoch / options.epochs) ** 2
        costs = []
        for x, y in tg.data.batches(images, labels, size=64):
            optimizer.zero_grad()
            loss = tg.cross_entropy(model(Tensor(x)), y)
            loss.backward()
            optimizer.step()
            costs.append(loss.item())
        print(f"epoch {epoch + 1}  cost {np.mean(costs):.4f}", flush=True)

    scored = "validation" if options.validate else "test"
    print(f"{scored} accuracy {get_accuracy(model, *unseen):.2%}")


if __name__ == "__main__":
    main()
