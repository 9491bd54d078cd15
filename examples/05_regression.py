# %% [markdown]
# # 5. Regression: predicting a number
#
# A price is not a probability, so two things change. The output's activation is the identity, or
# ReLU if the answer cannot be negative. The cost is the mean squared error.
#
# Our houses are made up. Area is in hundreds of square metres and price in hundreds of thousands,
# because gradient descent works best on numbers near 1.

# %%
from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from lesson import Array, Arrays, as_parameters, descend, show

import tinygrad_edu as tg

rng = np.random.default_rng(0)
X = np.sort(rng.uniform(0.3, 3, size=(1, 80)))  # areas
Y = 6 * np.tanh(0.6 * X) ** 2 + rng.normal(scale=0.15, size=X.shape)  # prices

start = {"W1": rng.normal(size=(4, 1)), "b1": np.zeros((4, 1))}
start |= {"W2": 0.1 * rng.normal(size=(1, 4)), "b2": np.ones((1, 1))}  # b2 turns a ReLU on

Activation = Callable[[Array], Array]


def forward(g: Activation, X: Array, W1: Array, b1: Array, W2: Array, b2: Array) -> Array:
    A1 = tg.tanh(W1 @ X + b1)
    Z2 = W2 @ A1 + b2
    return g(Z2)


def cost(g: Activation, **parameters: Array) -> Array:
    A2 = forward(g, X, **parameters)
    return tg.mse_loss(A2, Y)


# %% [markdown]
# ## Experiment: three activations at the output

# %%
figure = plt.figure(figsize=(7, 4.5), dpi=140, layout="constrained")
axes = figure.add_subplot(xlabel="area (100 m²)", ylabel="price (100,000)")
axes.scatter(X, Y, s=12, color="grey", label="houses")
areas = np.linspace(0, 3, 200).reshape(1, -1)

outputs: dict[str, Activation] = {"identity": lambda z: z, "relu": tg.relu, "sigmoid": tg.sigmoid}
errors = {}
for (name, g), style in zip(outputs.items(), ["-", "--", ":"], strict=True):
    parameters = as_parameters(**start)
    errors[name] = descend(partial(cost, g), parameters, rate=0.05, steps=1000)[-1]
    print(f"{name:8}  mean squared error {errors[name]:.3f}")
    axes.plot(areas[0], forward(g, areas, **parameters).numpy()[0], style, linewidth=2, label=name)
axes.legend()
show(figure, "05-prices.png")
plt.close(figure)  # or a notebook would show it twice

# %% [markdown]
# The sigmoid can never say more than 1. The other two fit the houses, and differ on the far left,
# where there were none to learn from: only the identity can give a negative price.
#
# ## Exercise: the gradient at the output
#
# `dZ2 = A2 - Y` belongs to a sigmoid with cross-entropy. Here `A2 = relu(Z2)` and
# `J = mean((A2 - Y)**2)`. Derive `dZ2` for those. You may leave out the 1/m, as in lesson 3.


# %%
def exercise(Z2: Array, A2: Array, Y: Array) -> Arrays:
    dA2 = A2 - Y  # mend this
    dZ2 = dA2  # and this
    return {"dA2": dA2, "dZ2": dZ2}


# %%
def grade(answer: Callable[..., Arrays]) -> tg.Report:
    W2 = tg.Tensor([[2.0]], requires_grad=True)
    Z2 = W2 @ X - 3  # below zero for some houses
    A2 = tg.relu(Z2)
    J = tg.mse_loss(A2, Y)
    return tg.check_backward(J, answer(Z2.numpy(), A2.numpy(), Y), reveal=False, raises=False)


show(grade(exercise))
