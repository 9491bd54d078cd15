"""`mpiexec -n N python training.py FOLDER`: train in several ways, and save the weights."""

import sys
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import distributed, nn

STEPS, EXAMPLES = 20, 23
CUTS = {1: [], 2: [3], 3: [10, 10], 4: [1, 9, 9]}  # of three or four processes, one has no example


class Model(nn.Module):
    def __init__(self):
        self.hidden, self.out, self.rare, self.unused = (
            nn.Linear(*sizes, dtype=np.float64) for sizes in [(4, 8), (8, 3), (4, 3), (2, 2)]
        )
        self.hidden.bias.requires_grad = False
        self.register_buffer("shift", tg.random.generator().normal(size=4))

    def forward(self, x, rare):
        scores = self.out(self.hidden(x + self.shift).tanh())
        return scores if rare is None else scores + rare * self.rare(x)


def train(way, rank, size):
    tg.seed(rank)
    model = Model()
    distributed.broadcast(model)
    optimizer = tg.optim.AdamW(model.parameters(), lr=0.05)

    def gradients(x, y, rare):
        optimizer.zero_grad()
        if len(x) or way == "jit":  # there, a process with no examples still goes backward
            tg.cross_entropy(model(x, rare), y, axis=1).backward()

    def step(x, y, rare):
        gradients(x, y, rare)
        distributed.average_gradients(model.parameters(), weight=len(x))
        update()

    update = optimizer.step
    if way == "jit":
        step = tg.jit(step)
    elif way == "jit inside":
        gradients, update = tg.jit(gradients), tg.jit(update)
    rng = np.random.default_rng(0)
    for _ in range(STEPS):
        x, y = rng.normal(size=(EXAMPLES, 4)), rng.integers(3, size=EXAMPLES)
        rare = (np.arange(EXAMPLES) >= 20)[:, None]  # so only the last process uses that layer
        x, y, rare = (np.split(each, CUTS[size])[rank] for each in (x, y, rare))
        step(x, y, rare if rare.any() else None)
    if way == "jit inside" and len(x):
        assert "was skipped" in gradients.report(), gradients.report()
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


WAYS = "eager", "jit", "jit inside"

if __name__ == "__main__":
    for way in WAYS:
        weights = train(way, distributed.rank(), distributed.size())
        np.savez(Path(sys.argv[1], f"{way}-{distributed.rank()}"), **weights)
