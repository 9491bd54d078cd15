"""Logistic regression is a network of one unit. Its straight line cannot separate the flower."""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor

points, classes = tg.data.flower()
X = Tensor(points.T)  # (2, m): one example per column
Y = Tensor(classes.reshape(1, -1), dtype=float)  # (1, m)

w = Tensor(np.zeros((1, 2)), requires_grad=True)
b = Tensor(np.zeros((1, 1)), requires_grad=True)
rate = 0.1

for step in range(1000):
    A = tg.sigmoid(w @ X + b)
    J = tg.binary_cross_entropy(A, Y)
    J.backward()
    with tg.no_grad():
        for parameter in (w, b):
            parameter -= rate * parameter.grad
            parameter.zero_grad()
    if step % 200 == 0:
        print(f"step {step:3}  cost {J:.6f}")

predictions = tg.sigmoid(w @ X + b).numpy() > 0.5
print(f"accuracy {np.mean(predictions == classes):.2%}")
