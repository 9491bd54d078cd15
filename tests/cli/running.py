"""Ways to run the command, and to make and compare its files."""

import sys

import numpy as np

from tinygrad_edu.cli import main

COMMAND = [sys.executable, "-m", "tinygrad_edu"]


def train(out, *options):
    return main(["train", "--out", str(out), *map(str, options)])


def predict(*paths):
    return main(["predict", *map(str, paths)])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def save_npz(path, sample, first=0):
    seen, unseen = sample
    np.savez(
        path,
        x_train=seen.images[first : first + 600],
        y_train=seen.labels[first : first + 600],
        x_test=unseen.images[:200],
        y_test=unseen.labels[:200],
    )
    return path


def save_csv(path, images, labels=None):
    """Kaggle's layout."""
    names, rows = [f"pixel{i}" for i in range(784)], images.reshape(-1, 784)
    if labels is not None:
        names, rows = ["label", *names], np.column_stack([labels, rows])
    np.savetxt(path, rows, "%d", ",", header=",".join(names), comments="")
    return path
