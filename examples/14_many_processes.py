# %% [markdown]
# # 14. One batch, many processes
#
# The cost of a batch is the mean of its examples' costs. So its gradient is the mean of their
# gradients, and nothing says that one computer must find them all. Give each process a copy of the
# network and a *share* of the batch. Each goes forward and backward on its own. Then they average
# their gradients, and all take the same step. This is called *data parallelism*.
#
# The lesson runs as it is, in one process. Then install the `mpi` extra, and start three:
#
#     mpiexec -n 3 python examples/14_many_processes.py
#
# Each of them runs this whole file. They differ only in their `rank`: 0, 1 or 2.

# %%
from collections.abc import Callable

import numpy as np
from lesson import Array, show

import tinygrad_edu as tg
from tinygrad_edu import Tensor, distributed, nn

rank, size = distributed.rank(), distributed.size()
points, classes = tg.data.flower()  # examples in rows: 200 of one class, then 200 of the other
labels = classes.reshape(-1, 1)


def network(seed: int) -> nn.Module:
    tg.seed(seed)
    return nn.Sequential(nn.Linear(2, 8, dtype=float), nn.Tanh(), nn.Linear(8, 1, dtype=float))


def cost(model: nn.Module, rows: Array) -> Tensor:
    J: Tensor = tg.binary_cross_entropy_with_logits(model(points[rows]), labels[rows])
    return J


def gradients(model: nn.Module, rows: Array) -> list[Array]:
    model.zero_grad()
    cost(model, rows).backward()
    return [W.grad.numpy() for W in model.parameters()]


# %% [markdown]
# ## Experiment: shares of different sizes
#
# First we act out three workers in a loop. A faster computer should take more examples, so their
# shares differ. A plain mean then counts an example of a small share for more than one of a large
# share. The right mean weights each gradient by its number of examples.

# %%
everything = np.arange(len(points))
shares = np.split(everything, [20, 60])  # try [133, 266]


def descend(shares: list[Array], weights: list[int]) -> list[float]:
    model, costs = network(seed=0), []
    for _ in range(300):
        costs.append(cost(model, everything).item())
        found = [gradients(model, rows) for rows in shares]
        for W, *each in zip(model.parameters(), *found, strict=True):
            W.data -= 1.2 * np.average(each, axis=0, weights=weights)
    return costs


curves = {
    "the whole batch": descend([everything], [1]),
    "weighted mean": descend(shares, [len(rows) for rows in shares]),
    "plain mean": descend(shares, [1] * len(shares)),
}
if rank == 0:  # or every process would print, and write the same file
    for name, curve in curves.items():
        print(f"{name}: cost {curve[-1]:.6f}")
    show(tg.plots.loss_curves(curves), "14-costs.png")

# %% [markdown]
# The weighted mean follows the whole batch step for step. The plain mean lowers another cost, in
# which the first 60 points count most.
#
# ## With real processes
#
# An ordinary training loop needs three changes: start from the same weights, take a share, and
# average the gradients before the step.

# %%
model = network(seed=rank)  # each process draws other weights,
distributed.broadcast(model)  # and now all have those of process 0
mine = everything[rank::size]
optimizer = tg.optim.SGD(model.parameters(), lr=1.2)
for _ in range(299):
    optimizer.zero_grad()
    cost(model, mine).backward()
    distributed.average_gradients(model.parameters(), weight=len(mine))
    optimizer.step()
reached = cost(model, everything).item()
print(f"process {rank} of {size}, with {len(mine)} examples: cost {reached:.6f}\n", end="")

# %% [markdown]
# However many there are, each reaches the cost of the whole batch. This network is too small to
# gain any time. That comes when a share takes much longer than sending the gradients does.
#
# ## On several hosts
#
# Every host needs the same Python, packages, program and data, at the same paths, and must let you
# in by `ssh` without a password. List the hosts in a file, each with its number of processes:
#
#     lab1:4
#     lab2:4
#
# Then, on the first: `.venv/bin/mpiexec -f hosts.txt -n 8 .venv/bin/python train.py`.
#
# ## Exercise: put the shares together
#
# Here each worker sends the gradient of the **sum** of its examples' costs, and not of their mean.
# `sums` has one such gradient for each worker, and `counts` its number of examples. Return the
# gradient of the whole batch's mean cost.


# %%
def exercise(sums: list[Array], counts: list[int]) -> Array:
    return sum(sums) / len(sums)


# %%
def grade(answer: Callable[..., Array]) -> tg.Report:
    W = Tensor([[0.3], [-0.2]], requires_grad=True)
    J = tg.binary_cross_entropy_with_logits(points @ W, labels)
    dZ = tg.sigmoid(points @ W.numpy()) - labels
    dW = answer([points[rows].T @ dZ[rows] for rows in shares], [len(rows) for rows in shares])
    return tg.check_backward(J, {"dW": dW}, reveal=False, raises=False)


if rank == 0:
    show(grade(exercise))
