"""Getting at the losses of a program that a test runs."""

import math
from itertools import count

from tinygrad_edu import Tensor


def watch_losses(monkeypatch, steps=math.inf):
    """A list that will hold the first and the last loss, of the first `steps` backward passes."""
    losses, backward, step = [], Tensor.backward, count()

    def watched(loss):
        if next(step) < steps:
            losses[1:] = [loss]
        backward(loss)

    monkeypatch.setattr(Tensor, "backward", watched)
    return losses
