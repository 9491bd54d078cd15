"""Exact values where a plain formula goes wrong: repeats, ties, zeros and extreme numbers."""

# ruff: noqa: E501  (a case is one line)

import numpy as np
import pytest

import tinygrad_edu as tg

from .comparing import gradients_of_sum


def assigned_twice(v):
    z = tg.Tensor(np.zeros(3))
    z[[1, 1]] = v
    return z


# fmt: off
GRADIENTS = {
    "a repeated index adds up": (lambda x: x[[2, 0, 2, 2]] * [1, 10, 100, 1000], [[1, 2, 3]], [[10, 0, 1101]]),
    "only the last value assigned counts": (assigned_twice, [[5, 6]], [[0, 1]]),
    "matrix times vector": (lambda A, v: (A @ v) * [1, 10], [[[1, 2], [3, 4]], [5, 6]], [[[5, 6], [50, 60]], [31, 42]]),
    "powers of zero": (lambda x: x ** [0, 1, 2], [[0, 0, 0]], [[0, 1, 0]]),
    "zero to the number zero": (lambda x: x**0, [0], [0]),
    "exponent of a zero base": (lambda p: [0, 3] ** p, [[2, 2]], [[0, 9.8875106]]),
    "square of a negative": (lambda x: x**2, [-3], [-6]),
    "norm at zero": (tg.norm, [[0, 0]], [[0, 0]]),
    "3-norm at zero": (lambda x: tg.norm(x, 3), [[0, 0]], [[0, 0]]),
    "std of equal elements": (tg.std, [[0.1, 0.1, 0.1]], [[0, 0, 0]]),
    "prod with a zero": (tg.prod, [[2, 0, 5]], [[0, 10, 0]]),
    "prod with two zeros": (tg.prod, [[2, 0, 0]], [[0, 0, 0]]),
    "max shares a tie": (tg.max, [[3, 1, 3]], [[0.5, 0, 0.5]]),
    "min shares a tie": (tg.min, [[1, 1, 3]], [[0.5, 0.5, 0]]),
    "maximum shares a tie": (tg.maximum, [[1, 2], [1, 0]], [[0.5, 1], [0.5, 0]]),
    "minimum shares a tie": (tg.minimum, [[1, 2], [1, 0]], [[0.5, 0], [0.5, 1]]),
    "abs is flat at zero": (tg.abs, [[-2, 0, 2]], [[-1, 0, 1]]),
    "relu has slope 1 at zero": (tg.relu, [[-1, 0]], [[0, 1]]),
    "leaky_relu has slope 1 at zero": (tg.leaky_relu, [[-1, 0]], [[0.01, 1]]),
    "clip passes its bounds": (lambda x: tg.clip(x, 0, 1), [[-1, 0, 1, 2]], [[0, 1, 1, 0]]),
    "astype passes floats": (lambda x: x.astype(np.float32) * 3, [[1, 2]], [[3, 3]]),
    "the means of no rows": (lambda x: x.reshape(0, 2).mean(axis=1), [[]], [[]]),
}

NUMBERS = {  # a function, its operand, its value, and its gradient
    "sigmoid": (tg.sigmoid, [-800, 800], [0, 1], [0, 0]),
    "softplus": (tg.softplus, [-800, 800], [0, 800], [0, 1]),
    "silu": (tg.silu, [-800, 800], [0, 800], [0, 1]),
    "gelu": (tg.gelu, [-800, 800], [0, 800], [0, 1]),
    "softmax": (tg.softmax, [900, 0, -np.inf], [1, 0, 0], [0, 0, 0]),
    "log_softmax": (tg.log_softmax, [900, 0], [0, -900], [-1, 1]),
    "logsumexp": (tg.logsumexp, [900, 0, -np.inf], 900, [1, 0, 0]),
    "huge logits": (lambda z: tg.cross_entropy(z, 1), [900, 0, -900], 900, [1, -1, 0]),
    "masked class": (lambda z: tg.cross_entropy(z, 0), [1, -np.inf, 1], np.log(2), [-0.5, 0, 0.5]),
    "masked class, one-hot": (lambda z: tg.cross_entropy(z, [1, 0, 0]), [1, -np.inf, 1], np.log(2), [-0.5, 0, 0.5]),
    "logit of zero": (lambda z: tg.binary_cross_entropy_with_logits(z, 1), 0, np.log(2), -0.5),
    "large logit": (lambda z: tg.binary_cross_entropy_with_logits(z, 0), 40, 40, 1),
    "rounded sigmoid": (lambda z: tg.binary_cross_entropy(tg.sigmoid(z), 0), 40, 100, 0),
    "var far from zero": (tg.var, [1e9 + 1, 1e9 + 2, 1e9 + 3], 2 / 3, [-2 / 3, 0, 2 / 3]),
}

ERRORS = [
    (lambda m: tg.mse_loss(m[:, :1], np.ones(2)), ValueError, "never broadcast"),
    (lambda m: tg.binary_cross_entropy(m[:, :1], np.ones(2)), ValueError, "never broadcast"),
    (lambda m: tg.binary_cross_entropy_with_logits(m[:, :1], np.ones(2)), ValueError, "never broadcast"),
    (lambda m: tg.cross_entropy(m, [[0], [1]]), ValueError, r"labels of shape \(2,\)"),
    (lambda m: tg.softmax(m), ValueError, "which axis"),
    (lambda m: tg.log_softmax(m), ValueError, "which axis"),
    (lambda m: tg.cross_entropy(m, m), ValueError, "which axis"),
    (lambda m: tg.cross_entropy(m, [0, -1]), ValueError, "Label -1 is out of range"),
    (lambda m: tg.cross_entropy(m, [0, 3]), ValueError, "Label 3 is out of range"),
    (lambda m: tg.cross_entropy(m, [0.0, 1.0]), TypeError, "must be integers"),
    (lambda m: tg.cross_entropy(m, m * 3, axis=1), ValueError, "targets must be probabilities"),
    (lambda m: tg.binary_cross_entropy(m * 3, m), ValueError, "predictions must be probabilities"),
    (lambda m: tg.binary_cross_entropy(m, -m), ValueError, "targets must be probabilities"),
    (lambda m: tg.binary_cross_entropy_with_logits(m, -m), ValueError, "targets must be probabilities"),
    (lambda m: tg.mse_loss(m, m, reduction="avg"), ValueError, "reduction must be"),
    (lambda m: tg.one_hot([-1], 3), ValueError, "Label -1 is out of range"),
    (lambda m: tg.one_hot([3], 3), ValueError, "Label 3 is out of range"),
    (lambda m: tg.one_hot([1], 2.5), TypeError, "integer"),
    (lambda m: tg.sum(m, axis=2), np.exceptions.AxisError, r"axis 2 is out of range for shape \(2, 3\)"),
    (lambda m: tg.sum(m, axis=(0, -2)), ValueError, "names an axis twice"),
    (lambda m: tg.max(m[:0]), ValueError, "zero-size"),
    (lambda m: tg.norm(m, ord=1), ValueError, "no order 1 over 2 axes"),
    (lambda m: tg.matmul(m, m), ValueError, "inner sizes 3 and 2 differ"),
    (lambda m: tg.add(m, m.T), ValueError, "broadcast"),
    (lambda m: tg.reshape(m, (4, -1)), ValueError, "cannot reshape"),
    (lambda m: tg.transpose(m, [0]), ValueError, "list all its axes"),
    (lambda m: tg.squeeze(m, 0), ValueError, "its size is not 1"),
    (lambda m: tg.moveaxis(m, (0, 1), 0), ValueError, "counts differ"),
    (lambda m: tg.concatenate([]), ValueError, "nothing to join"),
    (lambda m: tg.stack([m, m.T]), ValueError, "one shape"),
    (lambda m: tg.split(m, 2, axis=1), ValueError, "2 equal sections"),
    (lambda m: tg.pad(m, -1), ValueError, "0 or more"),
    (lambda m: tg.pad(m, 1, "median"), ValueError, "median"),
    (lambda m: tg.take_along_axis(m, [0]), ValueError, "integers with 2 axes"),
    (lambda m: tg.astype(m, complex), TypeError, "complex"),
    (lambda m: tg.exp("one"), TypeError, "text"),
    (lambda m: tg.cross_entropy(m, np.ones((2, 3), int), axis=1), ValueError, "must be one-hot along axis 1"),
    (lambda m: tg.cross_entropy(m[0], [0, 1, 2]), ValueError, "must be one-hot along axis 0"),
    (lambda m: tg.cross_entropy(m[0], [2, -1, 0]), ValueError, "targets must be probabilities"),
    (lambda m: tg.one_hot([1], -1), ValueError, "num_classes must be 1 or more"),
    (lambda m: tg.softmax(m, axis=(0, 1)), TypeError, r"axis must be one integer, not \(0, 1\)"),
    (lambda m: tg.softmax(m, axis=0.0), TypeError, "axis must be one integer"),
    (lambda m: tg.argmax(m, axis=(0, 1)), TypeError, "axis must be one integer"),
    (lambda m: tg.concatenate(m, m), TypeError, "axis must be one integer"),
    (lambda m: tg.sum(m, axis=1.0), TypeError, "axis must be one integer"),
    (lambda m: tg.expand_dims(m, None), TypeError, "axis must be one integer"),
    (lambda m: tg.var(m, ddof="1"), TypeError, "ddof must be a number"),
    (lambda m: tg.split(m, 2.0), TypeError, "number of sections must be one integer, not 2.0"),
    (lambda m: tg.split(m, [1.5]), TypeError, "index to split at must be one integer"),
    (lambda m: m.reshape(m.size / 2, 2), TypeError, "size of a shape .* use //"),
    (lambda m: tg.broadcast_to(m, (4,)), ValueError, r"cannot stretch it to \(4,\)"),
    (lambda m: tg.dot(m, np.ones((2, 2, 2))), ValueError, r"\(2, 2, 2\)\): the inner sizes 3 and 2"),
    (lambda m: tg.trace(m[0]), ValueError, "trace needs a matrix"),
    (lambda m: tg.clip(m, 0, min=1), TypeError, "each bound once"),
    (lambda m: tg.pad(m, ((1, 2), 3)), ValueError, r"pad_width .* is not \(before, after\)"),
    (lambda m: tg.pad(m, 1, constant_values=(1, 2, 3)), ValueError, r"constant_values .* is not \(before"),
    (lambda m: m[1.0], IndexError, "An index holds integers, .* not 1.0"),
    (lambda m: m[m], IndexError, "not an array of float64"),
    (lambda m: m[1.0:], TypeError, "slice's bound must be one integer"),
    (lambda m: m[[0, [1]]], IndexError, "ragged"),
    (lambda m: m[2], IndexError, "out of bounds"),
]
# fmt: on


@pytest.mark.parametrize("case", GRADIENTS)
def test_gradient_is_exact(case):
    f, values, expected = GRADIENTS[case]
    for actual, wanted in zip(gradients_of_sum(f, *values), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-8)


@pytest.mark.parametrize("case", NUMBERS)
def test_extreme_numbers_give_finite_results_with_no_warning(case):
    f, operand, value, gradient = NUMBERS[case]
    np.testing.assert_allclose(f(tg.Tensor(operand, dtype=float)).numpy(), value, rtol=1e-12)
    np.testing.assert_allclose(gradients_of_sum(f, operand)[0], gradient, rtol=1e-12)


@pytest.mark.parametrize(("f", "kind", "message"), ERRORS)
def test_bad_arguments_get_an_error_that_names_the_cause(f, kind, message):
    with pytest.raises(kind, match=message):
        f(tg.Tensor(np.full((2, 3), 0.5), requires_grad=True))


def test_powers_of_zero_are_finite_at_second_order():
    x = tg.Tensor([0.0, 0.0, 0.0], requires_grad=True)
    (x ** [0, 1, 2]).sum().backward(create_graph=True)
    slope = x.grad
    x.zero_grad()
    slope.sum().backward()
    assert x.grad.tolist() == [0, 0, 2]


@pytest.mark.parametrize("f", [tg.relu, tg.leaky_relu, tg.max, lambda x: tg.clip(x, 0, 1)])
def test_nan_is_not_hidden(f):
    assert np.isnan(f(tg.Tensor(np.nan)).item())


def test_mse_loss_of_bytes_does_not_wrap_around():
    assert tg.mse_loss(tg.Tensor(np.uint8([10, 200])), np.uint8([200, 10])).item() == 36100


def test_bytes_are_made_floats_before_a_sigmoid_negates_them():
    assert tg.sigmoid(tg.Tensor(np.uint8(200))).item() == 1


def test_labels_default_to_the_last_axis():
    logits = tg.Tensor(np.log([[1, 3], [1, 1]]))
    losses = tg.cross_entropy(logits, tg.Tensor([1, 0]), reduction="none")
    assert losses.tolist() == pytest.approx(-np.log([0.75, 0.5]))


@pytest.mark.parametrize(
    "f",
    [
        *(lambda x: tg.dot(x, 2.0), lambda x: np.dot(2, x), lambda x: tg.outer(2.0, x)),
        *(lambda x: tg.clip(2, x, x + 1), lambda x: tg.clip(2.0, None, x)),
        *(lambda x: tg.stack([x, 2.0]), lambda x: tg.concatenate([2.0, x], axis=None)),
        *(lambda x: tg.mse_loss(2.0, x), lambda x: tg.var(x, ddof=np.float64(0))),
    ],
)
def test_a_python_number_in_any_place_leaves_float32_as_it_is(f):
    assert f(tg.Tensor(0.5, dtype=np.float32)).dtype == np.float32


@np.errstate(divide="ignore", invalid="ignore")
def test_nan_to_num_hides_the_log_of_zero_but_only_clipping_gives_it_a_gradient():
    (hidden,) = gradients_of_sum(lambda p: np.nan_to_num(np.log(p)), [0, 0.5])
    np.testing.assert_array_equal(hidden, [np.nan, 2])  # as in PyTorch
    assert gradients_of_sum(lambda p: np.log(np.clip(p, 1e-12, 1)), [0, 0.5]) == [[0, 2]]
