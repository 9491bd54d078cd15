"""Two uses of second derivatives: Newton's method, and a network that solves u'' = -u."""

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import Tensor


def rosenbrock(point: Tensor) -> Tensor:
    """A narrow, curved valley, in which gradient descent crawls. Its lowest point is (1, 1)."""
    x, y = point
    return (1 - x) ** 2 + 100 * (y - x**2) ** 2


# Newton's method fits a parabola with the right slope and curvature, and jumps to its bottom.
point = np.array([-1.2, 1.0])
for step in range(1, 8):
    gradient, hessian = tg.grad(rosenbrock)(point), tg.hessian(rosenbrock)(point)
    point = point - np.linalg.solve(hessian.numpy(), gradient.numpy())
    print(f"Newton step {step}  x {point[0]:9.6f}  y {point[1]:9.6f}")

# A spring obeys u'' = -u. With u(0) = 0 and u'(0) = 1 the answer is sin(t), which we keep secret.
rng = np.random.default_rng(0)
W1 = Tensor(rng.normal(size=(1, 16)) * 0.5, requires_grad=True)
b1 = Tensor(rng.normal(size=16), requires_grad=True)
W2 = Tensor(rng.normal(size=(16, 1)) * 0.1, requires_grad=True)


def u(t: Tensor) -> Tensor:
    """Written so that the two conditions at t = 0 hold for any weights."""
    return t + t**2 * (tg.tanh(t @ W1 + b1) @ W2)


# Each row of u depends only on its own time, so the gradient of the sum is the slope at each time.
velocity = tg.grad(lambda t: u(t).sum())
acceleration = tg.grad(lambda t: velocity(t).sum())

times = Tensor(np.linspace(0, np.pi, 32).reshape(-1, 1))
optimizer = tg.optim.Adam([W1, b1, W2], lr=0.02)
for step in range(1001):
    loss = ((acceleration(times) + u(times)) ** 2).mean()  # how far u is from obeying the equation
    optimizer.zero_grad()
    loss.backward()  # back through both derivatives, to the weights
    optimizer.step()
    optimizer.lr *= 0.998
    if step % 200 == 0:
        print(f"step {step:4}  loss {loss:.6f}")

unseen = Tensor(np.linspace(0, np.pi, 500).reshape(-1, 1))
print(f"largest distance from sin(t): {abs(u(unseen) - tg.sin(unseen)).max():.5f}")
