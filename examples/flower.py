"""One hidden layer of four tanh units separates the flower, which logistic regression cannot."""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor

points, classes = tg.data.flower()
X = Tensor(points.T)  # (2, m): one example per column
Y = Tensor(classes.reshape(1, -1), dtype=float)  # (1, m)

# Random weights make the units differ, and small ones keep tanh away from its flat ends.
rng = np.random.RandomState(2)
W1 = Tensor(0.01 * rng.randn(4, 2), requires_grad=True)
b1 = Tensor(np.zeros((4, 1)), requires_grad=True)
W2 = Tensor(0.01 * rng.randn(1, 4), requires_grad=True)
b2 = Tensor(np.zeros((1, 1)), requires_grad=True)
rate = 1.2

for step in range(10_000):
    Z1 = W1 @ X + b1
    A1 = tg.tanh(Z1)
    Z2 = W2 @ A1 + b2
    A2 = tg.sigmoid(Z2)
    J = tg.binary_cross_entropy(A2, Y)

    J.backward()  # in place of the formulas for dZ2, dW2, db2, dZ1, dW1 and db1
    with tg.no_grad():
        for parameter in (W1, b1, W2, b2):
            parameter -= rate * parameter.grad
            parameter.zero_grad()
    if step % 1000 == 0:
        print(f"step {step:4}  cost {J:.6f}")

predictions = A2.numpy() > 0.5
print(f"accuracy {np.mean(predictions == classes):.2%}")
