"""What the lessons share: showing a result, the loop of lesson 1, and loading the digits."""

import argparse
import builtins
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.data import LabelledDigits

Array = Any  # a NumPy array or a Tensor: the same formulas run on both
Arrays = dict[str, Array]

IN_NOTEBOOK = hasattr(builtins, "display")
OUTPUT = Path("lesson-output")


def show(result: Any, file: str | None = None) -> None:
    """Show a result in a notebook. A program prints it or, given `file`, saves it there."""
    if IN_NOTEBOOK:
        vars(builtins)["display"](result)
    elif file is None:
        print(result, end="\n\n")
    else:
        OUTPUT.mkdir(exist_ok=True)
        save = result.savefig if hasattr(result, "savefig") else result.save
        save(OUTPUT / file)
        print(f"[picture: {OUTPUT / file}]")


def as_parameters(**arrays: Array) -> dict[str, Tensor]:
    """Named Tensors that collect gradients."""
    return {name: Tensor(array, requires_grad=True, name=name) for name, array in arrays.items()}


def descend(
    cost: Callable[..., Tensor], parameters: dict[str, Tensor], rate: float, steps: int
) -> list[float]:
    """Lower `cost(**parameters)` by gradient descent, and return it from before each update."""
    costs = []
    for _ in range(steps):
        J = cost(**parameters)
        J.backward()
        with tg.no_grad():
            for W in parameters.values():
                W -= rate * W.grad
                W.zero_grad()
        costs.append(J.item())
    return costs


def read_options() -> argparse.Namespace:
    """The `path` and `seed` on the command line. A notebook gets the defaults."""
    parser = argparse.ArgumentParser()
    parser.add_argument("path", nargs="?", help="MNIST's folder, or a CSV file (default: a sample)")
    parser.add_argument("--seed", type=int, default=0, help="for the first weights (default: 0)")
    options = parser.parse_args([] if IN_NOTEBOOK else None)
    if not 0 <= options.seed < 2**32:
        parser.error(f"--seed must be from 0 to {2**32 - 1}, not {options.seed}")
    return options


def load_digits(path: str | None) -> tuple[LabelledDigits, LabelledDigits]:
    """Training and test digits: MNIST's folder, a file such as Kaggle's train.csv, or a sample."""
    try:
        if not path:
            return tg.data.mnist_sample()
        if not Path(path).is_file():
            return tg.data.mnist(path)
        digits = tg.data.read(path)
    except (OSError, ValueError, ImportError) as error:
        raise SystemExit(error) from None
    images, labels = digits.images, digits.labels
    if labels is None or len(labels) < 1100:
        raise SystemExit(f"{path} must hold 1,100 digits or more, with labels: 1,000 are the test.")
    train = LabelledDigits(images[:-1000], labels[:-1000])
    return train, LabelledDigits(images[-1000:], labels[-1000:])
