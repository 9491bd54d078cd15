"""What the processes send each other: the first weights, and then the gradients of each step."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core import Node
from ..optim.optimizer import distinct
from ..tensors import Tensor, tensor_at
from .processes import meet, other_processes


def broadcast(module: Any) -> None:
    """Give every process the values that process 0 has. All must call it.

    `module` is a module, whose parameters and buffers are sent, or an optimiser, or a list or
    dict of tensors. Each tensor has the same shape and dtype in every process.

    >>> tg.distributed.broadcast(tg.nn.Linear(3, 2))
    """
    has_state = hasattr(module, "state_dict")
    tensors = module.state_dict() if has_state else dict(enumerate(_listed(module)))
    if not (world := other_processes()):
        return
    meet(world, ["broadcast", *[_described(key, tensor) for key, tensor in tensors.items()]])
    values = {key: np.array(tensor.numpy(), order="C") for key, tensor in tensors.items()}
    for value in values.values():
        world.Bcast(value.reshape(-1).view(np.uint8))
    if has_state:
        module.load_state_dict(values)
    else:
        for key, tensor in tensors.items():
            tensor.data = values[key]


def average_gradients(parameters: Iterable[Tensor], weight: float = 1.0) -> None:
    """Make each `.grad` its weighted mean over all processes. All must call it, after `backward`.

    - `parameters` are tensors, in the same order and of the same shapes in every process. One with
      no gradient here counts as zeros. If no process has one, its `.grad` stays `None`.
    - `weight` is the number of examples that this process's loss is the mean of. It may be 0.

    >>> w = tg.Tensor([1.0, 2.0], requires_grad=True)
    >>> (w * w).mean().backward()
    >>> tg.distributed.average_gradients([w], weight=2)
    >>> w.grad
    Tensor([1., 2.])
    """
    world, weight = other_processes(), float(weight)
    learning = [p for p in _listed(parameters) if p.requires_grad]
    if not 0 <= weight < math.inf:
        raise ValueError(f"weight is this process's number of examples, not {weight}.")
    total = weight
    if world:
        plan = ["average_gradients", *[_described(i, p) for i, p in enumerate(learning)]]
        total = meet(world, plan, weight)
    if not total:
        raise ValueError("Every process has weight=0, and a mean of no examples has no gradient.")
    if not world:
        return

    # One message costs less than many: all the gradients, and then a 1 for each that we have.
    dtype = np.result_type(np.float32, *{p.dtype for p in learning})
    ends = np.cumsum([p.size for p in learning], dtype=int)
    flat = np.empty(sum(p.size for p in learning) + len(learning), dtype)
    *parts, counts = np.split(flat, ends)
    for i, (p, part) in enumerate(zip(learning, parts, strict=True)):
        counts[i] = p.grad is not None and weight > 0  # the mean of 0 examples gives nan
        if counts[i]:
            np.multiply(p.grad.numpy(), weight / total, out=part.reshape(p.shape), dtype=dtype)
        else:
            part[:] = 0
    world.Allreduce(None, flat)  # adds up everyone's, in place
    for p, part, count in zip(learning, parts, counts, strict=True):
        p.grad = tensor_at(Node(part.reshape(p.shape))) if count else None


def _listed(tensors: Iterable[Tensor]) -> list[Tensor]:
    if isinstance(tensors, set | frozenset):
        raise TypeError("A set has another order in each process. Pass a list.")
    return distinct(tensors)


def _described(key: object, tensor: Tensor) -> str:
    return f"tensor {key} of shape {tensor.shape} in {tensor.dtype.type.__name__}"
