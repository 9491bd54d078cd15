# %% [markdown]
# # 6. The first weights
#
# Logistic regression could start from zeros. A hidden layer cannot: units that start equal get
# equal gradients, so they stay equal for ever.
#
# ## Experiment: equal, small and large

# %%
from collections.abc import Callable, Sequence

import numpy as np
from lesson import Array, as_parameters, descend, show

import tinygrad_edu as tg
from tinygrad_edu import Tensor

points, classes = tg.data.flower()
X, Y = Tensor(points.T), Tensor(classes.reshape(1, -1), dtype=float)


def cost(W1: Array, b1: Array, W2: Array, b2: Array) -> Array:
    A1 = tg.tanh(W1 @ X + b1)
    Z2 = W2 @ A1 + b2
    return tg.binary_cross_entropy_with_logits(Z2, Y)  # with the sigmoid inside, for huge Z2


rng = np.random.RandomState(2)
R1, R2 = rng.randn(4, 2), rng.randn(1, 4)
starts = {
    "all equal": (np.full((4, 2), 0.5), np.full((1, 4), 0.5)),
    "0.01 * normal": (0.01 * R1, 0.01 * R2),
    "100 * normal": (100 * R1, 100 * R2),
}

curves, trained, findings = {}, {}, {}
for name, (W1, W2) in starts.items():
    parameters = as_parameters(W1=W1, b1=np.zeros((4, 1)), W2=W2, b2=np.zeros((1, 1)))
    print(f"--- {name}")
    findings[name] = tg.diagnose(cost(**parameters))
    show(findings[name])
    curves[name] = descend(cost, parameters, rate=1.2, steps=300)
    trained[name] = parameters["W1"].numpy()
    print(f"cost {curves[name][-1]:.3f} after training, with W1\n{trained[name].round(2)}\n")
show(tg.plots.loss_curves(curves), "06-starts.png")

# %% [markdown]
# The equal rows have moved, but together: four units do the work of one. Small random weights
# break the tie. Large ones put tanh on its flat ends, where it is *saturated*, so `W1` hardly
# moves from where chance put it.
#
# ## Deep networks
#
# So is 0.01 always right? A unit adds up `width` random terms, so each layer multiplies the size of
# its input by about `scale * sqrt(width)`. Over twelve layers, any factor but 1 compounds.


# %%
def deep_cost(g: Callable[[Array], Array], width: int, scale: float) -> Array:
    rng = np.random.default_rng(0)
    A = rng.normal(size=(width, 2)) @ X / 4  # `width` features, of a size near 1
    for layer in range(1, 13):
        W = Tensor(scale * rng.normal(size=(width, width)), requires_grad=True, name=f"W{layer}")
        A = g(W @ A)
    return tg.binary_cross_entropy_with_logits(A.mean(axis=0, keepdims=True), Y)


width, deep = 64, {}
for name, scale in {"small": 0.01, "large": 1, "balanced": 1 / np.sqrt(width)}.items():
    J = deep_cost(tg.tanh, width, scale)
    deep[name] = sorted({finding.kind for finding in tg.diagnose(J)})
    print(f"scale {scale:5}: {', '.join(deep[name]) or 'nothing found'}")
    show(tg.plots.gradient_sizes(J, f"Gradients at scale {scale}"), f"06-{name}.png")

# %% [markdown]
# Read the numbers on the vertical axes. At 0.01 every gradient is too small to move a weight. At 1
# they grow on their way back. At `1 / sqrt(width)`, all layers can learn at one rate.
#
# ## Exercise: a scale for any width
#
# Return a scale for twelve layers of **ReLU** units. ReLU turns half of its inputs to zero, which
# halves their mean square. `diagnose` tries a narrow network and a wide one, and you are done when
# it says `Nothing found.`


# %%
def exercise(width: int) -> float:
    return 0.01  # mend this


# %%
def grade(answer: Callable[[int], float]) -> Sequence[object]:
    narrow, wide = (tg.diagnose(deep_cost(tg.relu, width, answer(width))) for width in (16, 256))
    return narrow or wide


show(grade(exercise))
