"""The fast paths, which the small samples of the table never reach, give NumPy's results."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.core import topological_order
from tinygrad_edu.kernels import products
from tinygrad_edu.tensors import read_tensor

from ..ops import references
from ..ops.comparing import assert_same, leaves

generator = np.random.default_rng(0)
each_float = pytest.mark.parametrize("dtype", [np.float64, np.float32])


@each_float
@pytest.mark.parametrize("name", ["sum", "mean", "max", "var", "std"])
@pytest.mark.parametrize("shape", [(4, 32, 64), (700, 2, 3), (1, 3, 2053)])
def test_large_reductions_are_numpys(name, shape, dtype):
    block = generator.uniform(1, 2, shape).astype(dtype)
    gap = block.copy()
    gap.flat[77] = np.nan
    for x in (block, block.T, block.swapaxes(0, 1), gap):
        for axis in (None, -1, 0, (2, 1), (0, 2), (0, 1, 2), ()):
            for keepdims in (False, True):
                actual = getattr(tg, name)(tg.Tensor(x), axis, keepdims=keepdims)
                assert_same(actual, getattr(np, name)(x, axis, keepdims=keepdims))


def test_long_float32_sums_keep_their_digits():
    x = np.full(2**22, 0.1, np.float32)
    assert_same(tg.sum(x), np.float32(0.1 * 2**22))
    assert_same(tg.norm(x), np.float32(0.1 * 2**11))


@each_float
@pytest.mark.parametrize("exponent", [3, 4.0, 8, -2, -3, 9])
def test_whole_powers_are_numpys(exponent, dtype):
    x = np.array([-1.5, -0.0, 0.0, 0.3, np.inf, -np.inf, np.nan], dtype)
    with np.errstate(divide="ignore"):
        assert_same(tg.power(x, exponent), np.power(x, exponent))


@pytest.mark.parametrize("slope", [0.0, 0.1, 1.0, 2.0, -1.0])
def test_large_rectifiers_keep_nan_and_infinity(slope):
    x = np.resize(np.array([-2, 0, 3, np.nan, np.inf], np.float32), 5000)
    assert_same(tg.relu(x), np.maximum(x, 0))
    assert_same(tg.leaky_relu(x, slope), np.where(x < 0, slope * np.minimum(x, 0), x))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_large_cross_entropy_is_the_textbooks(axis):
    logits = generator.normal(size=(20, 21, 22))
    labels = generator.integers(20, size=logits.sum(axis).shape, dtype=np.uint8)
    (z,) = leaves([logits])
    losses = tg.cross_entropy(z, labels, axis, "none")
    losses.sum().backward()
    assert_same(losses, references.cross_entropy(logits, labels, axis, "none"))
    right = references.one_hot(labels, logits.shape[axis], axis)
    assert_same(z.grad, references.softmax(logits, axis) - right)


@pytest.mark.parametrize(
    "f",
    [
        *(tg.sigmoid, tg.relu, tg.leaky_relu, tg.softplus, tg.silu, tg.gelu),
        *(tg.mean, tg.var, tg.std, tg.norm, tg.logsumexp, lambda x: x**3),
        *(lambda x: tg.softmax(x, 1), lambda x: tg.log_softmax(x, 1)),
        *(lambda x: tg.cross_entropy(x, np.arange(64)), lambda x: tg.cross_entropy(x, x, 1)),
        *(lambda x: tg.mse_loss(x, x * x), lambda x: tg.binary_cross_entropy_with_logits(x, x)),
    ],
)
def test_a_composite_forward_pass_also_runs_on_tensors(f):
    out = f(*leaves([generator.uniform(size=(64, 64))]))
    for node in topological_order(out.node):
        if node.op is not None:
            again = node.op.forward(*map(read_tensor, node.inputs), **node.options)
            assert_same(again, node.value)


@each_float
@pytest.mark.parametrize("shape", [(4, 400), (400, 4), (1, 9), (9, 1), (3000, 2), (2, 3000)])
def test_sums_of_matrices_are_numpys(shape, dtype):
    x = generator.uniform(1, 2, shape).astype(dtype)
    for axis in (0, 1, None):
        for keepdims in (False, True):
            assert_same(tg.sum(x, axis, keepdims=keepdims), x.sum(axis, keepdims=keepdims))


@each_float
@pytest.mark.parametrize(
    "sizes",
    [
        *[(4, 1, 400), (1, 1, 5), (3, 5000, 12), (60, 70, 80), (2, 0, 3), (110, 120, 130)],
        *[(3001, 20, 30), (20, 3001, 30), (20, 30, 3001)],  # thin: cut into strips, with a rest
        *[(10, 131, 2503), (7, 3301, 101), (50, 300, 200)],  # tiles, with rests; a wide layer
        (1001, 700, 10),  # few classes, from many pixels
        *[(5, 131, 1013), (37, 301, 96), (64, 784, 131)],  # a dense layer on a small batch
    ],
)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("avx512", [False, True])
def test_products_are_numpys(sizes, order, dtype, avx512, monkeypatch):
    monkeypatch.setattr(products, "AVX512", avx512)
    a = generator.uniform(1, 2, sizes[:2]).astype(dtype)
    b = generator.uniform(1, 2, sizes[1:]).astype(dtype, order)
    assert_same(tg.Tensor(a) @ b, a @ b)


def test_a_product_with_a_single_zero_keeps_nan():
    zero, nans = np.zeros((1, 1)), np.full((1, 3), np.nan)
    assert_same(tg.Tensor(zero) @ nans, nans)
    assert_same(tg.Tensor(nans.T) @ zero, nans.T)


def test_softmax_of_many_short_rows_is_the_textbooks():
    logits = generator.normal(size=(3000, 3))
    assert_same(tg.softmax(logits, 1), references.softmax(logits, 1))


def test_an_infinite_pixel_spreads_only_to_those_that_are_made_of_it():
    pooled = tg.interpolate(tg.Tensor([[[np.inf, 1, 2, 4]]]), 2, mode="area")
    assert pooled.tolist() == [[[np.inf, 3]]]


@pytest.mark.parametrize("dtype", [bool, np.int32, np.float16])
def test_thin_products_keep_their_dtype(dtype):
    a = (generator.random((20, 3001)) < 0.1).astype(dtype)
    assert_same(tg.Tensor(a) @ a.T, a @ a.T)


@pytest.mark.parametrize("batch", [2, 9])  # the two layouts of images
@pytest.mark.parametrize("pixels", [[0.0, 1.0], [0.0, 1.0, np.nan, -np.inf]])
def test_pooling_sends_a_gradient_to_the_first_of_equal_maxima_or_nans(batch, pixels):
    images = generator.choice(pixels, (batch, 3, 6, 8))
    x, dy = tg.Tensor(images, True), generator.normal(size=(batch, 3, 3, 4))
    tg.max_pool2d(x, 2).backward(dy)

    def windows(a):
        return a.reshape(batch, 3, 3, 2, 4, 2).swapaxes(3, 4).reshape(batch, 3, 3, 4, 4)

    first = windows(images).argmax(-1, keepdims=True) == np.arange(4)
    np.testing.assert_array_equal(windows(x.grad.numpy()), first * dy[..., None])
