"""Running a function forward and backward, and comparing the results."""

import numpy as np

import tinygrad_edu as tg


def leaves(inputs):
    """A Tensor for each array. Those of floats require a gradient."""
    return [tg.Tensor(x, requires_grad=x.dtype.kind == "f") for x in inputs]


def upstream(out):
    """A gradient for `out` that differs from place to place: all ones would hide wrong rules."""
    return np.random.default_rng(0).normal(size=out.shape).astype(out.dtype)


def run(f, inputs, create_graph=False):
    """Return the result of `f`, and the gradient at each input that gets one."""
    tensors = leaves(inputs)
    out = f(*tensors)
    if out.requires_grad:
        out.backward(upstream(out), create_graph=create_graph)
    return out, [tensor.grad for tensor in tensors if tensor.grad is not None]


def gradients_of_sum(f, *values):
    """The gradient of `f(...).sum()` at each of the values, as nested lists."""
    tensors = [tg.Tensor(value, requires_grad=True) for value in values]
    f(*tensors).sum().backward()
    return [tensor.grad.tolist() for tensor in tensors]


def assert_same(actual, expected, inputs=()):
    """The same shape and dtype, and the same values up to the rounding of the coarsest input."""
    actual = actual.numpy() if isinstance(actual, tg.Tensor) else actual
    expected = np.asarray(expected)
    single = any(x.dtype == np.float32 for x in (expected, *inputs))
    tolerance = 1e-5 if single else 1e-12
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
