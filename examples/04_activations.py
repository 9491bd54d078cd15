# %% [markdown]
# # 4. Activations, and why they must bend
#
# The activation `g` turns a unit's sum `z` into its output `a`. On the way back the gradient is
# multiplied by the slope `g'(z)`, so a unit learns slowly where its curve is flat.
#
# | g | a | slope |
# |---|---|---|
# | sigmoid | `1 / (1 + exp(-z))` | `a * (1 - a)`, at most 1/4 |
# | tanh | `tanh(z)` | `1 - a**2`, at most 1 |
# | ReLU | `max(0, z)` | 0 below zero, and 1 from zero up |
# | leaky ReLU | `max(0.01 * z, z)` | 0.01 below zero, and 1 from zero up |
# | identity | `z` | 1 |

# %%
from collections.abc import Callable
from functools import partial

import numpy as np
from lesson import Array, as_parameters, descend, show

import tinygrad_edu as tg
from tinygrad_edu import Tensor

activations: dict[str, Callable[[Array], Array]] = {
    "sigmoid": tg.sigmoid,
    "tanh": tg.tanh,
    "relu": tg.relu,
    "leaky_relu": tg.leaky_relu,
    "identity": lambda z: z,
}
for name, g in activations.items():
    slopes = [round(tg.grad(g)(z).item(), 3) for z in (-2.0, 0.0, 2.0)]
    print(f"{name:10}  slopes at -2, 0 and 2: {slopes}")
    show(tg.plots.activation(g, title=name), f"04-{name}.png")

# %% [markdown]
# ## Experiment: which learns fastest?
#
# The same network learns the flower five times, from the same weights and at the same rate.

# %%
points, classes = tg.data.flower()
X, Y = Tensor(points.T), Tensor(classes.reshape(1, -1), dtype=float)

rng = np.random.default_rng(0)
W1, b1 = rng.normal(size=(8, 2)) * 0.5, rng.normal(size=(8, 1)) * 0.5
W2, b2 = rng.normal(size=(1, 8)) * 0.5, rng.normal(size=(1, 1)) * 0.5


def cost(g: Callable[[Array], Array], W1: Array, b1: Array, W2: Array, b2: Array) -> Array:
    Z1 = W1 @ X + b1
    A1 = g(Z1)
    return tg.binary_cross_entropy(tg.sigmoid(W2 @ A1 + b2), Y)


curves = {}
for name, g in activations.items():
    parameters = as_parameters(W1=W1, b1=b1, W2=W2, b2=b2)
    curves[name] = descend(partial(cost, g), parameters, rate=0.3, steps=600)
    print(f"{name:10}  cost after 200 steps {curves[name][200]:.3f}, 600 {curves[name][-1]:.3f}")
show(tg.plots.loss_curves(curves), "04-learning.png")

# %% [markdown]
# tanh beats sigmoid: it is steeper, and centred on zero. Here the ReLUs come between the two.
# Their strength is in deep networks, where a slope of exactly 1 lets the gradient through many
# layers.
#
# The identity stops at the cost of logistic regression, because it *is* logistic regression. Two
# linear layers multiply out to one:

# %%
two_layers = W2 @ (W1 @ X + b1) + b2
W, b = W2 @ W1, W2 @ b1 + b2
one_layer = W @ X + b
print("two linear layers equal one:", np.allclose(two_layers, one_layer))

# %% [markdown]
# `tg.diagnose` reads a graph and says what keeps it from learning. It notices this too.

# %%
findings = tg.diagnose(cost(activations["identity"], **parameters))
show(findings)

# %% [markdown]
# ## Exercise: back through a leaky ReLU
#
# Given `Z1` and the gradient `dA1` at the activation's output, return `dZ1`. The code below treats
# the activation as the identity. `np.where` will help.


# %%
def exercise(dA1: Array, Z1: Array) -> Array:
    return dA1  # finish this


# %%
def grade(answer: Callable[..., Array]) -> tg.Report:
    Z1 = Tensor(W1 @ X.numpy() + b1, requires_grad=True)
    A1 = tg.leaky_relu(Z1)
    J = tg.sum(A1**2)
    dZ1 = answer(2 * A1.numpy(), Z1.numpy())
    return tg.check_backward(J, {"dZ1": dZ1}, reveal=False, raises=False)


show(grade(exercise))
