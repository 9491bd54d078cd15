"""Optimisers: rules that turn a gradient into a step. Names and defaults are PyTorch's."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from .core import Array, Node, no_grad
from .state import fitting
from .tensor import Tensor

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "clip_grad_norm_"]

State: TypeAlias = dict[str, Array]
"""The running averages that an optimiser keeps for one parameter. Each starts at zero."""


class Optimizer:
    """The base of all optimisers. A subclass writes `update`, and names the state that it needs.

    >>> class SignDescent(tg.optim.Optimizer):
    ...     def update(self, w, grad, state, step, *, lr):
    ...         return w - lr * np.sign(grad)
    >>> w = tg.Tensor([1.0, -1.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> SignDescent([w], lr=0.1).step()
    >>> w.tolist()
    [0.9, -0.9]
    """

    lr: float
    state_names: tuple[str, ...] = ()

    def __init__(self, params: Iterable[Tensor], **settings: float) -> None:
        self.params = _distinct(params)
        if not self.params:
            raise ValueError("The optimiser got no parameters. Was their generator used up?")
        for parameter in self.params:
            if parameter.requires_grad and parameter.node.op is not None:
                raise ValueError(
                    "A parameter must be a leaf, but this one was computed, as `Tensor(a, "
                    "requires_grad=True) * 0.01` is. Write `Tensor(a * 0.01, requires_grad=True)`."
                )
        self.setting_names = tuple(settings)
        for name, value in settings.items():
            setattr(self, name, value)
        _require_sensible(self.settings())
        self.steps = [0] * len(self.params)
        self.state = [
            {name: np.zeros(parameter.shape, parameter.dtype) for name in self.state_names}
            for parameter in self.params
        ]

    def settings(self) -> dict[str, float]:
        """The present settings, such as `lr`. Each is an attribute that you can set at any time."""
        return {name: float(getattr(self, name)) for name in self.setting_names}

    def update(
        self, w: Array, grad: Array, state: State, step: int, *args: Any, **kw: Any
    ) -> Array:
        """Return a parameter's new value, and update its `state`. `step` counts from 1."""
        raise NotImplementedError(f"{type(self).__name__} needs an update method.")

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        settings = self.settings()
        for index, parameter in enumerate(self.params):
            if (grad := parameter.grad) is not None:
                w, step = parameter.node.value, self.steps[index] + 1
                new = self.update(w, grad.node.value, self.state[index], step, **settings)
                parameter.change_unrecorded(Node(np.asarray(new, w.dtype)))
                self.steps[index] = step

    def zero_grad(self) -> None:
        """Forget the gradients of all parameters."""
        for parameter in self.params:
            parameter.zero_grad()

    def state_dict(self) -> dict[str, Tensor]:
        """The settings and each parameter's state, by its position, in a form for `tg.save`."""
        saved = {name: Tensor(value) for name, value in self.settings().items()}
        for index, state in enumerate(self.state):
            entries = {"step": self.steps[index], **state}
            saved |= {f"{index}.{name}": Tensor(value) for name, value in entries.items()}
        return saved

    def load_state_dict(self, saved: Mapping[str, Array]) -> None:
        """Go on from a `state_dict`. If it does not fit, say how, and change nothing."""
        values = fitting(saved, self.state_dict(), type(self).__name__)
        settings = {name: values[name].item() for name in self.setting_names}
        _require_sensible(settings)
        vars(self).update(settings)
        for index, state in enumerate(self.state):
            self.steps[index] = values[f"{index}.step"].item()
            state.update({name: values[f"{index}.{name}"] for name in state})


class SGD(Optimizer):
    """Gradient descent, `w -= lr * grad`, with momentum if you ask for it.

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
        self.state_names = ("momentum_buffer",)
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
        )

    def update(
        self,
        w: Array,
        grad: Array,
        state: State,
        step: int,
        *,
        lr: float,
        momentum: float,
        dampening: float,
        weight_decay: float,
        nesterov: float,
    ) -> Array:
        if weight_decay:
            grad = grad + weight_decay * w
        if momentum:
            velocity = state["momentum_buffer"]
            velocity *= momentum
            velocity += (1 - dampening) * grad if dampening and step > 1 else grad
            grad = grad + momentum * velocity if nesterov else velocity
        return w - lr * grad


class RMSprop(Optimizer):
    """Divide each gradient by the root of its recent mean square, so all weights move alike."""

    state_names = ("square_avg", "grad_avg", "momentum_buffer")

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

    def update(
        self,
        w: Array,
        grad: Array,
        state: State,
        step: int,
        *,
        lr: float,
        alpha: float,
        eps: float,
        weight_decay: float,
        momentum: float,
        centered: float,
    ) -> Array:
        if weight_decay:
            grad = grad + weight_decay * w
        spread = _average_in(state["square_avg"], grad * grad, alpha)
        if centered:
            spread = spread - _average_in(state["grad_avg"], grad, alpha) ** 2
        direction = grad / (np.sqrt(spread) + eps)
        if momentum:
            velocity = state["momentum_buffer"]
            velocity *= momentum
            velocity += direction
            direction = velocity
        return w - lr * direction


class Adam(Optimizer):
    """Momentum and RMSprop together. It is the usual first choice."""

    decoupled = False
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
        self.state_names = ("exp_avg", "exp_avg_sq", *["max_exp_avg_sq"] * bool(amsgrad))
        beta1, beta2 = betas
        super().__init__(
            params, lr=lr, beta1=beta1, beta2=beta2, eps=eps, weight_decay=weight_decay
        )

    def update(
        self,
        w: Array,
        grad: Array,
        state: State,
        step: int,
        *,
        lr: float,
        beta1: float,
        beta2: float,
        eps: float,
        weight_decay: float,
    ) -> Array:
        if weight_decay and self.decoupled:
            w = w * (1 - lr * weight_decay)
        elif weight_decay:
            grad = grad + weight_decay * w
        mean = _average_in(state["exp_avg"], grad, beta1)
        square = _average_in(state["exp_avg_sq"], grad * grad, beta2)
        if "max_exp_avg_sq" in state:
            square = state["max_exp_avg_sq"] = np.maximum(state["max_exp_avg_sq"], square)
        # Averages that start at zero are too small at first, by these shares.
        mean_share, root_share = 1 - beta1**step, (1 - beta2**step) ** 0.5
        return w - mean / (np.sqrt(square) + eps * root_share) * (lr * root_share / mean_share)


class AdamW(Adam):
    """Adam, but weight decay shrinks the weights directly, and not by way of the gradient."""

    decoupled = True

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


def _average_in(average: Array, new: Array, memory: float) -> Array:
    """Move a running average towards `new`, in place, and return it."""
    average *= memory
    average += (1 - memory) * new
    return average


@no_grad()
def clip_grad_norm_(parameters: Tensor | Iterable[Tensor], max_norm: float) -> Tensor:
    """Scale all gradients down, if need be, so that their joint length is at most `max_norm`.

    Returns the length that they had.

    >>> w = tg.Tensor([0.0, 0.0], requires_grad=True)
    >>> w.grad = [3.0, 4.0]
    >>> tg.optim.clip_grad_norm_([w], 1.0).item(), w.grad.round(3).tolist()
    (5.0, [0.6, 0.8])
    """
    if not max_norm >= 0:
        raise ValueError(f"max_norm must be 0 or more, not {max_norm}.")
    given = _distinct([parameters] if isinstance(parameters, Tensor) else parameters)
    graded = [parameter for parameter in given if parameter.grad is not None]
    # In float64: the square of an exploding gradient would overflow a float32.
    squares = [(parameter.grad.astype(np.float64) ** 2).sum() for parameter in graded]
    length = sum(squares, Tensor(0.0)).sqrt()
    scale = np.minimum(max_norm / (length + 1e-6), 1.0)
    for parameter in graded:
        parameter.grad = parameter.grad * scale.astype(parameter.dtype)
    return length


def _distinct(parameters: Iterable[Tensor]) -> list[Tensor]:
    """A parameter that is listed twice, such as a shared weight, is still updated only once."""
    if isinstance(parameters, Tensor):
        raise TypeError("Pass a list of parameters, such as [w], and not the tensor itself.")
    listed = list(parameters.values() if isinstance(parameters, Mapping) else parameters)
    for parameter in listed:
        if not isinstance(parameter, Tensor):
            raise TypeError(
                f"A parameter must be a Tensor, not {type(parameter).__name__}. For groups of "
                "parameters with their own settings, make an optimiser for each."
            )
    return list(dict.fromkeys(listed))


def _require_sensible(settings: Mapping[str, float]) -> None:
    for name, value in settings.items():
        limit = 1 if name in ("beta1", "beta2", "alpha") else math.inf
        if not 0 <= value < limit:
            raise ValueError(f"{name} must be 0 or more, and less than {limit}, not {value}.")
