"""Who is timed. Each function takes a workload and returns its training step.

A step does forward, backward and the update, and returns the loss as a Python float.
"""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import torch

import tinygrad_edu as tg


def with_tinygrad_edu(workload):
    batch = [tg.Tensor(array) for array in workload.batch]
    parameters = {k: tg.Tensor(v, requires_grad=True) for k, v in workload.parameters.items()}

    def step():
        loss = workload.cost(tg, *batch, **parameters)
        loss.backward()
        with tg.no_grad():
            for parameter in parameters.values():
                parameter -= workload.rate * parameter.grad
                parameter.zero_grad()
        return loss.item()

    return step


def with_pytorch(workload):
    library = SimpleNamespace(
        **vars(torch) | {"binary_cross_entropy": torch.nn.functional.binary_cross_entropy}
    )
    batch = [torch.tensor(array) for array in workload.batch]
    parameters = {k: torch.tensor(v, requires_grad=True) for k, v in workload.parameters.items()}

    def step():
        loss = workload.cost(library, *batch, **parameters)
        loss.backward()
        with torch.no_grad():
            for parameter in parameters.values():
                parameter -= workload.rate * parameter.grad
                parameter.grad = None
        return loss.item()

    return step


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
    "tinygrad-edu": with_tinygrad_edu,
    "PyTorch": with_pytorch,
    "JAX (jit)": with_jax,
    "NumPy by hand": with_numpy,
}
