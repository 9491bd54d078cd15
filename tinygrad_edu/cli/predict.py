"""`tinygrad-edu predict`: a trained network labels the images in your files."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import tinygrad_edu as tg
from tinygrad_edu.cli.folder import RunFolder
from tinygrad_edu.cli.recipes import scores_of
from tinygrad_edu.cli.splits import DIGIT_NAMES, class_key


def run(trained: Path, files: Sequence[Path]) -> None:
    """Print Kaggle's table for all the images in `files`. One bad file means no table at all."""
    folder = RunFolder(trained)
    settings = folder.read_settings()
    model = folder.load_model(settings)
    if settings.classes != DIGIT_NAMES:
        print(f"labels: {', '.join(class_key(settings.classes))}", file=sys.stderr)

    labels: list[int] = []
    for path in files:
        digits = tg.data.read(path)
        predictions = scores_of(model, digits.images).argmax(axis=1)
        first, last = len(labels) + 1, len(labels) + len(predictions)
        rows = f"{first} to {last}" if last > first else first
        agreement = _agreement(digits, predictions, settings.classes)
        print(f"{path}: ImageId {rows}{agreement}", file=sys.stderr)
        labels += predictions.tolist()

    print("ImageId,Label")
    for image_id, label in enumerate(labels, start=1):
        print(f"{image_id},{label}")


def _agreement(digits: tg.data.Digits, predictions: NDArray[np.intp], classes: list[str]) -> str:
    if digits.labels is None:
        return ""
    if digits.classes is None:
        same = predictions == digits.labels
    elif set(digits.classes) <= set(classes):  # by name: a folder may lack some of the classes
        same = np.take(classes, predictions) == np.take(digits.classes, digits.labels)
    else:
        return ", with classes that this network was not trained on"
    return f", {same.mean():.2%} agree with its labels"
