"""Rules that turn a gradient into a step. Names and defaults are PyTorch's."""

from collections.abc import Iterable, Mapping

import numpy as np

from ..core import Array
from ..core.backward import widened
from ..tensors import Tensor
from .optimizer import Optimizer, State, elementwise


class SGD(Optimizer):
    """Gradient descent, `w -= lr * grad`, with momentum if you ask for it.

    - `params`: the tensors to train, such as `model.parameters()`.
    - `lr`: the learning rate.
    - `momentum`, `dampening`: with a momentum, step along the velocity
      `v = momentum * v + (1 - dampening) * grad`, which starts as the first gradient.
    - `weight_decay`: add `weight_decay * w` to the gradient, which is an L2 penalty.
    - `nesterov`: look ahead, and step along `grad + momentum * v`.

    >>> w = tg.Tensor(1.0, requires_grad=True)
    >>> optimizer = tg.optim.SGD([w], lr=0.1)
    >>> (w * w).backward()
    >>> optimizer.step()
    >>> w.item()
    0.8
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        if nesterov and (not momentum or dampening):
            raise ValueError("nesterov=True needs a momentum, and no dampening.")
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
        )

    def _state_names_for(self, settings: Mapping[str, float]) -> tuple[str, ...]:
        return ("momentum_buffer",) if settings["momentum"] else ()

    @elementwise
    def update(self, w: Array, grad: Array, state: State, step: int, **settings: float) -> Array:
        lr, momentum, dampening = settings["lr"], settings["momentum"], settings["dampening"]
        grad = _with_decay(grad, w, settings["weight_decay"])
        if momentum:
            push = (1 - dampening) * grad if dampening and step > 1 else grad
            velocity = _accelerate(state["momentum_buffer"], push, momentum)
            grad = grad + momentum * velocity if settings["nesterov"] else velocity
        return w - lr * grad


class RMSprop(Optimizer):
    """Divide each gradient by the root of its recent mean square, so all weights move alike.

    - `params`, `lr`, `weight_decay`: as in `SGD`.
    - `alpha`: the share of the running mean square that each step keeps.
    - `eps`: added to the root, so that it is never 0.
    - `momentum`: as in `SGD`, but of the divided gradients.
    - `centered`: use the running variance in place of the mean square.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
        )

    def _state_names_for(self, settings: Mapping[str, float]) -> tuple[str, ...]:
        centering = ("grad_avg",) if settings["centered"] else ()
        momentum = ("momentum_buffer",) if settings["momentum"] else ()
        return ("square_avg", *centering, *momentum)

    @elementwise
    def update(self, w: Array, grad: Array, state: State, step: int, **settings: float) -> Array:
        lr, alpha, momentum = settings["lr"], settings["alpha"], settings["momentum"]
        grad = _with_decay(widened(grad), w, settings["weight_decay"])
        spread = _average_in(state["square_avg"], grad * grad, alpha)
        if settings["centered"]:
            mean = _average_in(state["grad_avg"], grad, alpha)
            spread = np.maximum(spread - mean**2, 0)  # rounding can take it below 0
        direction = grad / (np.sqrt(spread) + settings["eps"])
        if momentum:
            direction = _accelerate(state["momentum_buffer"], direction, momentum)
        return w - lr * direction


class Adam(Optimizer):
    """Momentum and RMSprop together. It is the usual first choice.

    - `params`, `lr`, `weight_decay`: as in `SGD`.
    - `betas`: the shares that each step keeps of the running means of `grad` and of `grad**2`.
    - `eps`: added to the root of the second, so that it is never 0.
    - `amsgrad`: use the largest mean of `grad**2` so far, in place of the latest.
    """

    beta1: float
    beta2: float

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
    ) -> None:
        self.state_names = ("exp_avg", "exp_avg_sq")
        if amsgrad:
            self.state_names += ("max_exp_avg_sq",)
        beta1, beta2 = betas
        super().__init__(
            params, lr=lr, beta1=beta1, beta2=beta2, eps=eps, weight_decay=weight_decay
        )

    @property
    def betas(self) -> tuple[float, float]:
        """`beta1` and `beta2` as a pair."""
        return self.beta1, self.beta2

    @betas.setter
    def betas(self, betas: tuple[float, float]) -> None:
        beta1, beta2 = betas
        self._change({"beta1": beta1, "beta2": beta2})

    @elementwise
    def update(self, w: Array, grad: Array, state: State, step: int, **settings: float) -> Array:
        lr, beta1, beta2 = settings["lr"], settings["beta1"], settings["beta2"]
        w, grad = self._decay(w, widened(grad), lr, settings["weight_decay"])
        mean = _average_in(state["exp_avg"], grad, beta1)
        square = _average_in(state["exp_avg_sq"], grad * grad, beta2)
        if "max_exp_avg_sq" in state:
            square = state["max_exp_avg_sq"] = np.maximum(state["max_exp_avg_sq"], square)
        # Averages that start at zero are too small at first, so Adam divides `mean` by
        # 1 - beta1**step and `square` by 1 - beta2**step. Scaling lr and eps does the same, faster.
        root = (1 - beta2**step) ** 0.5
        lr, eps = lr * root / (1 - beta1**step), settings["eps"] * root
        change = mean / (np.sqrt(square) + eps)
        change *= lr  # in place, as a new array costs more than the arithmetic
        return w - change

    def _decay(self, w: Array, grad: Array, lr: float, decay: float) -> tuple[Array, Array]:
        return w, _with_decay(grad, w, decay)


class AdamW(Adam):
    """Adam, but weight decay shrinks the weights directly, and not by way of the gradient.

    Each step first multiplies the weights by `1 - lr * weight_decay`. `params`, `betas`, `eps` and
    `amsgrad` are as in `Adam`.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad)

    def _decay(self, w: Array, grad: Array, lr: float, decay: float) -> tuple[Array, Array]:
        return w * (1 - lr * decay) if decay else w, grad


def _with_decay(grad: Array, w: Array, weight_decay: float) -> Array:
    """Add the gradient of the penalty `weight_decay / 2 * w**2`."""
    return grad + weight_decay * w if weight_decay else grad


def _accelerate(velocity: Array, push: Array, momentum: float) -> Array:
    """Keep `momentum` of a velocity and add `push`, in place, and return it."""
    velocity *= momentum
    velocity += push
    return velocity


def _average_in(average: Array, new: Array, memory: float) -> Array:
    """Move a running average towards `new`, in place, and return it."""
    return _accelerate(average, (1 - memory) * new, memory)
