"""Data-parallel training: the processes share their first weights, and then each step's gradients.

If process k has the mean loss of n_k examples, with gradient g_k, then the gradient of the whole
batch is sum(n_k * g_k) / sum(n_k). Each process scales its own term, and MPI's `Allreduce` adds up
the terms and gives the sum to all.
"""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core import Node
from ..optim.optimizer import distinct
from ..tensors import Tensor, tensor_at
from ..tensors.writing import is_view
from .processes import communicator, meet

SAMPLE = 16  # so many of each parameter's elements are compared between the processes


def broadcast(module: Any) -> None:
    """Give every process the values that process 0 has. All must call it.

    `module` is a module, whose parameters and buffers are sent, or an optimiser, or a list or
    dict of tensors. Each tensor has the same shape and dtype in every process.

    >>> tg.distributed.broadcast(tg.nn.Linear(3, 2))
    """
    has_state = hasattr(module, "state_dict")
    tensors = module.state_dict() if has_state else dict(enumerate(_listed(module)))
    if not has_state and any(map(is_view, tensors.values())):
        raise TypeError("Pass the model or its parameters: a state_dict holds only copies of them.")
    if not (world := communicator()):
        return
    meet(world, ["broadcast", *[_described(key, tensor) for key, tensor in tensors.items()]])
    values = {key: np.array(tensor.numpy(), order="C") for key, tensor in tensors.items()}
    for value in values.values():
        world.Bcast(value.reshape(-1).view(np.uint8))  # in place, and as bytes, to suit any dtype
    if has_state:
        module.load_state_dict(values)
    else:
        for key, tensor in tensors.items():
            tensor.data = values[key]


def average_gradients(parameters: Iterable[Tensor], weight: float = 1.0) -> None:
    """Make each `.grad` its weighted mean over all processes. All must call it, after `backward`.

    - `parameters` are tensors, in the same order and with the same values in every process. One
      with no gradient here counts as zeros. If no process has one, its `.grad` stays `None`.
    - `weight` is the number of examples that this process's loss is the mean of. It may be 0.

    >>> w = tg.Tensor([1.0, 2.0], requires_grad=True)
    >>> (w * w).mean().backward()
    >>> tg.distributed.average_gradients([w], weight=2)
    >>> w.grad
    Tensor([1., 2.])
    """
    world, learning = communicator(), [p for p in _listed(parameters) if p.requires_grad]
    if isinstance(weight, Tensor | np.ndarray) and not weight.shape:  # as from `mask.sum()`
        weight = weight.item()
    if not (isinstance(weight, numbers.Real) and 0 <= weight < math.inf):
        raise ValueError(f"weight is this process's number of examples, not {weight!r:.60}.")
    total = weight = float(weight)
    if world:
        plan = ["average_gradients", *[_described(i, p) for i, p in enumerate(learning)]]
        total = meet(world, plan, weight)
    if not total:
        raise ValueError("Every process has weight=0, and a mean of no examples has no gradient.")
    if world and learning:
        _require_same_weights(world, learning)
        _add_up_gradients(world, learning, weight / total)


@np.errstate(invalid="ignore")  # weights that have blown up are not ours to report
def _require_same_weights(world: Any, learning: Sequence[Tensor]) -> None:
    """Gradients at different weights have no useful mean. A sample shows it, at little cost."""
    own = np.concatenate([p.node.value.flat[:SAMPLE] for p in learning], dtype=float)
    first = own.copy()
    world.Bcast(first)
    # Two kinds of processor round differently, so we ask for no exact match.
    if np.abs(own - first).max(initial=0) > 0.01 * np.abs(first).max(initial=0):
        raise RuntimeError(
            f"Process {world.rank} has other weights than process 0. Call broadcast(model) before "
            "training, and average_gradients between each backward() and its step(), with the "
            "parameters in the same order."
        )


def _add_up_gradients(world: Any, learning: Sequence[Tensor], share: float) -> None:
    """Make each `.grad` the sum of `share * grad` over all processes."""
    # One message costs less than many: all the gradients, and then a 1 for each that we have.
    dtype = np.result_type(np.float32, *{p.dtype for p in learning})
    ends = np.cumsum([p.size for p in learning], dtype=int)
    flat = np.empty(sum(p.size for p in learning) + len(learning), dtype)
    *parts, counts = np.split(flat, ends)
    for i, (p, part) in enumerate(zip(learning, parts, strict=True)):
        counts[i] = p.grad is not None and share > 0  # the mean of 0 examples gives nan
        if counts[i]:
            np.multiply(p.grad.numpy(), share, out=part.reshape(p.shape), dtype=dtype)
        else:
            part[:] = 0
    world.Allreduce(None, flat)  # `None` means in place, so `parts` and `counts` now hold the sums
    for p, part, count in zip(learning, parts, counts, strict=True):
        p.grad = tensor_at(Node(part.reshape(p.shape))) if count else None


def _listed(tensors: Iterable[Tensor]) -> list[Tensor]:
    if isinstance(tensors, set | frozenset):
        raise TypeError("A set has another order in each process. Pass a list.")
    return distinct(tensors)


def _described(key: object, tensor: Tensor) -> str:
    return f"tensor {key} of shape {tensor.shape} in {tensor.dtype.type.__name__}"
