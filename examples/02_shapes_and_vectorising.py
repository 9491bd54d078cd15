# %% [markdown]
# # 2. Shapes, and all examples at once
#
# A 3-4-1 network has 3 inputs, 4 hidden units and 1 output. A layer's `W` has a row for each of its
# units and a column for each of its inputs. Its `b` is a column with one number for each unit.

# %%
import time
from collections.abc import Callable

import numpy as np
from lesson import Array, Arrays, as_parameters, show

import tinygrad_edu as tg
from tinygrad_edu import Tensor

rng = np.random.default_rng(0)
m = 500
X = Tensor(rng.normal(size=(3, m)))
Y = Tensor(rng.integers(2, size=(1, m)), dtype=float)

parameters = as_parameters(
    W1=rng.normal(size=(4, 3)),
    b1=rng.normal(size=(4, 1)),
    W2=rng.normal(size=(1, 4)),
    b2=rng.normal(size=(1, 1)),
)
W1, b1, W2, b2 = parameters.values()
for name, parameter in parameters.items():
    print(name, parameter.shape)

# %% [markdown]
# **One unit on one example** is logistic regression again, with tanh for sigmoid. The first unit
# uses the first row of `W1`.

# %%
x = X[:, [0]]  # the first example, as a column (3, 1)
a = tg.tanh(W1[0, 0] * x[0, 0] + W1[0, 1] * x[1, 0] + W1[0, 2] * x[2, 0] + b1[0, 0])
print(f"one unit: {a:.3f}")

# %% [markdown]
# **All four units** take one matrix product. The number above is now the first of four.

# %%
a1 = tg.tanh(W1 @ x + b1)  # (4, 3) @ (3, 1) + (4, 1)
print(f"one example, {a1.shape}:\n{a1.numpy().round(3)}")

# %% [markdown]
# **All m examples** take the same line. NumPy repeats the column `b1` for each example, which is
# called broadcasting. The column above is now the first of m.

# %%
A1 = tg.tanh(W1 @ X + b1)  # (4, 3) @ (3, m) + (4, 1)
print(f"all examples, {A1.shape}, of which the first five:\n{A1.numpy()[:, :5].round(3)}")


def cost(X: Array, Y: Array) -> Array:
    A1 = tg.tanh(W1 @ X + b1)
    A2 = tg.sigmoid(W2 @ A1 + b2)
    return tg.binary_cross_entropy(A2, Y)


show(tg.draw_network(cost(X, Y)), "02-network.png")

# %% [markdown]
# ## Experiment: a loop against the matrix form
#
# Both find the mean cost and its gradients. Do they agree, and how long does each take? Try a
# larger `m`.


# %%
def with_a_loop() -> Array:
    return sum(cost(X[:, [i]], Y[:, [i]]) for i in range(m)) / m


def with_matrices() -> Array:
    return cost(X, Y)


def measure(method: Callable[[], Tensor]) -> tuple[float, Array]:
    """The seconds for a pass forward and back, and the cost and all its gradients in one row."""
    start = time.perf_counter()
    J = method()
    J.backward()
    seconds = time.perf_counter() - start
    numbers = [J.item()]
    for parameter in parameters.values():
        numbers.extend(np.asarray(parameter.grad).flat)
        parameter.zero_grad()
    return seconds, np.array(numbers)


slow, from_loop = measure(with_a_loop)
fast, from_matrices = measure(with_matrices)
print(f"largest difference in the cost or a gradient: {abs(from_loop - from_matrices).max():.0e}")
print(f"loop {slow * 1000:.1f} ms, matrices {fast * 1000:.2f} ms: {slow / fast:.0f} times as fast")

# %% [markdown]
# The numbers differ only by rounding. The loop is slow because Python does a little work m times,
# where the matrix form hands all of it to NumPy at once.
#
# ## Exercise: vectorise a gradient
#
# For example `i` alone, the gradient of `W2` is `dZ2[:, [i]] @ A1[:, [i]].T`, and that of `b2` is
# `dZ2[:, [i]]`. The code below stops at the first example. Make it the mean over all m, with no
# loop.


# %%
def exercise(dZ2: Array, A1: Array) -> Arrays:
    dW2 = dZ2[:, [0]] @ A1[:, [0]].T  # (1, 4)
    db2 = dZ2[:, [0]]  # (1, 1)
    return {"dW2": dW2, "db2": db2}


# %%
def grade(answer: Callable[..., Arrays]) -> tg.Report:
    dZ2 = tg.sigmoid(W2 @ A1 + b2) - Y
    return tg.check_backward(
        cost(X, Y), answer(dZ2.numpy(), A1.numpy()), reveal=False, raises=False
    )


show(grade(exercise))
