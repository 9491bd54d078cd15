# %% [markdown]
# # 3. Gradient descent with a hidden layer
#
# One unit could not separate the flower. Now four tanh units draw a line each, and a fifth unit
# combines what they say.

# %%
from collections.abc import Callable

import numpy as np
from lesson import Array, Arrays, as_parameters, descend, show

import tinygrad_edu as tg
from tinygrad_edu import Tensor

points, classes = tg.data.flower()
X, Y = Tensor(points.T), Tensor(classes.reshape(1, -1), dtype=float)


def initialize_parameters(hidden: int, scale: float = 0.01) -> dict[str, Tensor]:
    rng = np.random.RandomState(2)
    W1, W2 = scale * rng.randn(hidden, 2), scale * rng.randn(1, hidden)
    return as_parameters(W1=W1, b1=np.zeros((hidden, 1)), W2=W2, b2=np.zeros((1, 1)))


def forward(X: Array, W1: Array, b1: Array, W2: Array, b2: Array) -> tuple[Array, Array]:
    Z1 = W1 @ X + b1
    A1 = tg.tanh(Z1)
    Z2 = W2 @ A1 + b2
    A2 = tg.sigmoid(Z2)
    return A1, A2


def predict(X: Array, parameters: Arrays) -> Array:
    return forward(X, **parameters)[1]


def cost(**parameters: Array) -> Array:
    return tg.binary_cross_entropy(predict(X, parameters), Y)


def get_accuracy(parameters: Arrays) -> float:
    return float(np.mean((predict(X, parameters).numpy() > 0.5) == classes))


parameters = initialize_parameters(hidden=4)
J = cost(**parameters)
show(tg.draw(J), "03-graph.png")

# %% [markdown]
# The chain rule takes the gradient back through that graph, one layer at a time. By hand, with
# `g` for the hidden layer's activation:
#
#     dZ2 = A2 - Y                                 dZ1 = W2.T @ dZ2 * g'(Z1)
#     dW2 = dZ2 @ A1.T / m                         dW1 = dZ1 @ X.T / m
#     db2 = dZ2.sum(axis=1, keepdims=True) / m     db1 = dZ1.sum(axis=1, keepdims=True) / m
#
# `backward` takes the same steps, but divides by m at the start. So the `dZ1` and `dZ2` above are
# m times those below, and each `dW` and `db` is the same.

# %%
show(tg.explain(J))

# %% [markdown]
# `descend` is the loop of lesson 1. At each step it does `W -= rate * dW` for every parameter.

# %%
costs = descend(cost, parameters, rate=1.2, steps=10_000)
for step in range(0, len(costs), 1000):
    print(f"step {step:4}  cost {costs[step]:.6f}")
accuracy = get_accuracy(parameters)
print(f"accuracy {accuracy:.2%}")

show(tg.plots.loss_curves(costs), "03-cost.png")
boundary = tg.plots.decision_boundary(
    lambda grid: predict(grid.T, parameters), points, classes, "Four hidden units"
)
show(boundary, "03-boundary.png")

# %% [markdown]
# Near step 8,000 the cost goes up a little. The steps have become too long for the narrow valley
# that they have reached, and bounce from side to side. Try a smaller rate.
#
# ## Experiment: how many hidden units?

# %%
accuracies = {}
for hidden in (1, 2, 3, 4, 5, 20, 50):
    trial = initialize_parameters(hidden)
    descend(cost, trial, rate=1.2, steps=5000)
    accuracies[hidden] = get_accuracy(trial)
    print(f"hidden units {hidden:2}  accuracy {accuracies[hidden]:.2%}")

# %% [markdown]
# Three are enough, and fifty do no better. The points that are left lie among those of the other
# colour.
#
# ## Exercise: the hidden layer's gradients
#
# The output layer is done. Finish `dZ1`, and write `dW1` and `db1`. For tanh, `g'(Z1)` is
# `1 - A1**2`.


# %%
def exercise(X: Array, Y: Array, A1: Array, A2: Array, W2: Array) -> Arrays:
    m = X.shape[1]
    dZ2 = A2 - Y
    dW2 = dZ2 @ A1.T / m
    db2 = dZ2.sum(axis=1, keepdims=True) / m
    dZ1 = W2.T @ dZ2  # finish this
    dW1 = np.zeros((4, 2))  # write this
    db1 = np.zeros((4, 1))  # and this
    return {"dZ2": dZ2, "dW2": dW2, "db2": db2, "dZ1": dZ1, "dW1": dW1, "db1": db1}


# %%
def grade(answer: Callable[..., Arrays]) -> tg.Report:
    p = initialize_parameters(hidden=4, scale=0.5)  # tiny weights would hide a slip in g'
    A1, A2 = forward(X, **p)
    gradients = answer(*(each.numpy() for each in (X, Y, A1, A2, p["W2"])))
    return tg.check_backward(tg.binary_cross_entropy(A2, Y), gradients, reveal=False, raises=False)


show(grade(exercise))
