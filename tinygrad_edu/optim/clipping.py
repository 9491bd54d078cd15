"""Keeping one large gradient from undoing all training so far."""

from collections.abc import Iterable

import numpy as np

from ..core import no_grad
from ..core.backward import widened
from ..ops import norm, stack
from ..tensors import Tensor
from .optimizer import distinct


@no_grad()
def clip_grad_norm_(parameters: Tensor | Iterable[Tensor], max_norm: float) -> Tensor:
    """Scale all gradients down, if need be, so that their joint length is at most `max_norm`.

    `parameters` is the tensor or tensors whose `.grad` is scaled. Returns the length that they had.

    >>> w = tg.Tensor([0.0, 0.0], requires_grad=True)
    >>> w.grad = [3.0, 4.0]
    >>> tg.optim.clip_grad_norm_([w], 1.0).item(), w.grad.round(3).tolist()
    (5.0, [0.6, 0.8])
    """
    if not max_norm >= 0:
        raise ValueError(f"max_norm must be 0 or more, not {max_norm}.")
    given = distinct([parameters] if isinstance(parameters, Tensor) else parameters)
    graded = [parameter for parameter in given if parameter.grad is not None]
    # In float64, since the length of an exploding gradient may be too large for its own dtype.
    lengths = [norm(parameter.grad.astype(np.float64)) for parameter in graded]
    length: Tensor = norm(stack(lengths)) if lengths else Tensor(0.0)
    scale = np.minimum(max_norm / (length + 1e-6), 1.0)
    for parameter in graded:
        gradient = widened(parameter.grad)
        parameter.grad = gradient * scale.astype(gradient.dtype)
    return length
