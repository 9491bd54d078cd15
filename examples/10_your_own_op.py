# %% [markdown]
# # 10. Add an op, and test it
#
# An op is a NumPy function and a rule for its gradient. The rule gets `grad`, the gradient at the
# op's result, and returns the gradient at the operand: `grad` times the slope. It also gets the
# result `out` and the operand. Every built-in op is made this way.
#
# Ours is softsign, an activation that looks like tanh but flattens more slowly.

# %%
from collections.abc import Callable

import numpy as np
from hypothesis import Phase, given, settings
from lesson import Array, show

import tinygrad_edu as tg
from tinygrad_edu import Tensor, strategies


@tg.op
def softsign(x: Array) -> Array:
    return x / (1 + np.abs(x))


@softsign.gradient("x")
def right_rule(grad: Array, out: Array, x: Array) -> Array:
    return grad / (1 + np.abs(x)) ** 2


# %% [markdown]
# That is all it takes. `backward`, the pictures and the formulas now know the op.

# %%
show(tg.plots.activation(softsign), "10-softsign.png")
Z = Tensor([-1.0, 0.5, 3.0], requires_grad=True)
A = softsign(Z)
J = tg.sum(A**2)
show(tg.draw(J), "10-graph.png")
show(tg.explain(J))

# %% [markdown]
# Is the rule right? `tg.gradcheck` nudges the input, watches the result move, and compares that
# slope with the rule's. Hypothesis runs it on many tensors: empty ones, single numbers, zeros and
# others that we would not think of. In a file of tests, pytest would call this function.


# %%
@settings(deadline=None, derandomize=True, phases=[Phase.generate, Phase.shrink])
@given(strategies.tensors())
def test_softsign(x: Tensor) -> None:
    tg.gradcheck(softsign, x, order=2)  # the gradient's gradient too


test_softsign()
print("The right rule passes.")

# %% [markdown]
# ## Experiment: a slip that one example misses
#
# We swap in a rule that forgets `abs`, and check it on numbers that we chose ourselves.


# %%
@softsign.gradient("x")
def wrong_rule(grad: Array, out: Array, x: Array) -> Array:
    return grad * (1 - out) ** 2


on_our_numbers = tg.gradcheck(softsign, np.array([0.5, 1.0, 2.0]))
show(on_our_numbers)

# %% [markdown]
# It passes, because they are all positive. Hypothesis finds a tensor on which it fails, and then
# *shrinks* that tensor to a simple one that still does.

# %%
try:
    test_softsign()
except tg.GradientError as error:
    show(error.report)
    print(*error.__notes__, sep="\n")

softsign.gradient("x")(right_rule)
print("The right rule is back.")

# %% [markdown]
# ## Exercise: the rule for ELU
#
# ELU is `x` from zero up, and `exp(x) - 1` below zero. The rule below is right on one side only.
# When yours passes, write a Hypothesis test for it like the one above.


# %%
@tg.op
def elu(x: Array) -> Array:
    return np.where(x >= 0, x, np.expm1(np.minimum(x, 0)))


def exercise(grad: Array, out: Array, x: Array) -> Array:
    return grad  # finish this


# %%
def grade(rule: Callable[..., Array]) -> tg.Report:
    elu.gradient("x")(rule)
    return tg.gradcheck(elu, np.linspace(-3, 3, 12), raises=False)


show(grade(exercise))
