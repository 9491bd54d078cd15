"""The test accuracy of 784-800-10 on MNIST: `python -m tests.benchmarks.mlp_accuracy FOLDER`.

Each learning rate trains on the first 50,000 images and is scored on the other 10,000. The best
then trains on all 60,000, and the test set is scored once.
"""

import argparse
import math
import time

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn

RATES = (0.05, 0.1, 0.2)
EPOCHS, BATCH, HELD_OUT = 12, 128, 10_000


def as_rows(digits):
    return digits.images.reshape(-1, 784).astype(np.float32) / 255, digits.labels


def trained(images, labels, rate):
    """SGD with Nesterov momentum, at a rate that falls to zero along a cosine."""
    tg.seed(0)
    model = nn.Sequential(nn.Linear(784, 800), nn.ReLU(), nn.Linear(800, 10))
    optimizer = tg.optim.SGD(model.parameters(), rate, momentum=0.9, nesterov=True)
    for epoch in range(EPOCHS):
        optimizer.lr = rate * (1 + math.cos(math.pi * epoch / EPOCHS)) / 2
        for x, y in tg.data.batches(images, labels, size=BATCH):
            optimizer.zero_grad()
            tg.cross_entropy(model(x), y).backward()
            optimizer.step()
    return model


@tg.no_grad()
def accuracy(model, images, labels):
    return (model(images).argmax(axis=1) == labels).mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="the folder with MNIST's four files")
    train, test = tg.data.mnist(parser.parse_args().folder)
    images, labels = as_rows(train)
    scores = {}
    for rate in RATES:
        model = trained(images[:-HELD_OUT], labels[:-HELD_OUT], rate)
        scores[rate] = accuracy(model, images[-HELD_OUT:], labels[-HELD_OUT:])
        print(f"rate {rate}: validation accuracy {scores[rate]:.2%}", flush=True)
    best, start = max(scores, key=scores.get), time.process_time()
    model = trained(images, labels, best)
    print(f"rate {best}: trained on all images in {time.process_time() - start:.0f} s of CPU time")
    print(f"test accuracy {accuracy(model, *as_rows(test)):.2%}")


if __name__ == "__main__":
    main()
