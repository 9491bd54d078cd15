"""Who is timed. Each function takes a workload and returns its training step.

A step does forward, backward and the update, and returns the loss as a Python float.
"""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import torch

import tinygrad_edu as tg


def eager(library, tensor, optim):
    """A step with an optimiser, and one with the update written out. Both sides run this code."""

    def build(workload, by_hand):
        batch = [tensor(array) for array in workload.batch]
        parameters = {k: tensor(v, requires_grad=True) for k, v in workload.parameters.items()}
        optimizer = optim.SGD(parameters.values(), lr=workload.rate)

        def step():
            optimizer.zero_grad()
            loss = workload.cost(library, *batch, **parameters)
            loss.backward()
            optimizer.step()
            return loss.item()

        def step_by_hand():
            loss = workload.cost(library, *batch, **parameters)
            loss.backward()
            with library.no_grad():
                for parameter in parameters.values():
                    parameter -= workload.rate * parameter.grad
                    parameter.grad = None
            return loss.item()

        return step_by_hand if by_hand else step

    return partial(build, by_hand=False), partial(build, by_hand=True)


ours, ours_by_hand = eager(tg, tg.Tensor, tg.optim)
pytorch, pytorch_by_hand = eager(
    SimpleNamespace(
        **vars(torch) | {"binary_cross_entropy": torch.nn.functional.binary_cross_entropy}
    ),
    torch.tensor,
    torch.optim,
)


def with_jax(workload):
    def binary_cross_entropy(A, Y):
        return -jnp.mean(Y * jnp.log(A) + (1 - Y) * jnp.log1p(-A))

    library = SimpleNamespace(**vars(jnp) | vars(jax.nn), binary_cross_entropy=binary_cross_entropy)
    batch, parameters = jax.device_put((workload.batch, workload.parameters))

    @jax.jit
    def update(parameters, batch):
        cost = jax.value_and_grad(lambda parameters: workload.cost(library, *batch, **parameters))
        loss, gradients = cost(parameters)
        return loss, jax.tree.map(lambda p, g: p - workload.rate * g, parameters, gradients)

    def step():
        nonlocal parameters
        loss, parameters = update(parameters, batch)
        return loss.item()

    return step


def with_numpy(workload):
    parameters = {name: array.copy() for name, array in workload.parameters.items()}

    def step():
        loss, gradients = workload.by_hand(*workload.batch, **parameters)
        for name, gradient in gradients.items():
            parameters[name] -= workload.rate * gradient
        return loss

    return step


FRAMEWORKS = {
    "tinygrad-edu": ours,
    "PyTorch": pytorch,
    "ours, W -= …": ours_by_hand,
    "torch, W -= …": pytorch_by_hand,
    "JAX (jit)": with_jax,
    "NumPy by hand": with_numpy,
}
