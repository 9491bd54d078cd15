"""Convolution and pooling: worked cases, sizes that take other paths, PyTorch, and errors."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg

from . import image_samples
from .calls import Call
from .comparing import assert_same, gradients_of_sum, run, upstream
from .samples import ROWS

inf, nan = np.inf, np.nan
NAMES = ["conv2d", "max_pool2d", "avg_pool2d"]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def pooling_gradient(image, *arguments):
    return gradients_of_sum(lambda x: tg.max_pool2d(x[None, None], *arguments), image)[0]


def test_a_pixel_that_the_stride_never_reaches_gets_no_gradient():
    row, kernel = [[[[1.0, 2, 3, 4, 5]]]], [[[[1.0, 2]]]]
    dx, dkernel = gradients_of_sum(lambda x, w: tg.conv2d(x, w, stride=2), row, kernel)
    assert (dx, dkernel) == ([[[[1, 2, 1, 2, 0]]]], [[[[4, 6]]]])


def test_same_padding_puts_an_odd_zero_at_the_end():
    assert tg.conv2d([[[[1, 2, 3]]]], [[[[1, 10]]]], padding="same").tolist() == [[[[21, 32, 3]]]]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16])
def test_a_sum_of_small_integers_does_not_wrap_around(dtype):
    image = np.full((1, 1, 20, 20), 200).astype(dtype)
    assert tg.conv2d(image, np.ones_like(image)).item() == 400 * int(image.max())


@pytest.mark.parametrize("filters", [1, 4])
def test_a_nan_weight_spoils_the_gradient_only_of_pixels_that_it_meets(filters):
    weight = np.ones((filters, 1, 3, 3))
    weight[0, 0, 0, 0] = nan
    dx, _ = gradients_of_sum(partial(tg.conv2d, padding=1), np.ones((9, 1, 8, 8)), weight)
    assert np.isnan(dx)[:, :, :7, :7].all()
    assert np.isnan(dx).sum() == 9 * 7 * 7


def test_a_transposed_convolution_adds_float16_in_float32():
    layer = tg.nn.ConvTranspose2d(1, 1, 2, dtype=np.float16)
    with tg.kernels.turned_off():
        layer(np.ones((8, 1, 40, 40), np.float16)).sum().backward()
    assert layer.weight.grad.tolist() == [[[[8 * 40 * 40] * 2] * 2]]


def test_a_convolution_with_a_bias_goes_by_the_name_that_users_call():
    x, weight, bias = (tg.Tensor(normal(*shape), True) for shape in [(1, 1, 3, 3)] * 2 + [(1,)])
    loss = (tg.relu(tg.conv2d(x, weight, bias)) ** 2).mean()
    explanation = tg.explain(loss)
    assert "conv2d_out1 = conv2d(x, weight, bias" in str(explanation)
    assert "biased" not in f"{explanation}{explanation.code}"


def test_a_pixel_that_wins_two_windows_gets_both_gradients():
    assert pooling_gradient([[1.0, 9, 2]], (1, 2), 1) == [[0, 2, 0]]


@pytest.mark.parametrize("low", [-5.0, -inf])
def test_padding_never_wins(low):
    image = np.full((2, 2), low)
    assert tg.max_pool2d(image[None, None], 2, padding=1).tolist() == [[image.tolist()]]
    assert pooling_gradient(image, 2, 2, 1) == [[1, 1], [1, 1]]


@pytest.mark.parametrize("side", [2, 5, 17])  # 17 has more places than a byte can count
@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize("winner", [1.0, nan])
def test_the_first_of_equal_maxima_or_of_nans_wins(side, padding, winner):
    image, expected = np.zeros((2, side + 1, side + 1))
    image[side - 2, side - 1] = image[side - 1, side - 2] = winner
    expected[side - 2, side - 1] = 1
    arguments = (side + 1 + padding, side + 3, padding)
    np.testing.assert_equal(tg.max_pool2d(image[None, None], *arguments), [[[[winner]]]])
    assert pooling_gradient(image, *arguments) == expected.tolist()


def test_an_infinite_gradient_reaches_only_the_winner():
    x = tg.Tensor([[[[1.0, 2.0]]]], requires_grad=True)
    tg.max_pool2d(x, (1, 2)).backward([[[[inf]]]])
    assert x.grad.tolist() == [[[[0, inf]]]]


@pytest.mark.parametrize(("dtype", "value"), [(np.uint8, 250), (np.float16, 6e4), (bool, True)])
def test_narrow_pixels_pool_without_overflow(dtype, value):
    x = np.full((1, 1, 2, 2), value, dtype)
    assert tg.avg_pool2d(x, 2).item() == tg.max_pool2d(x, 3, padding=1).item() == value


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_batch_gives_an_empty_result(name):
    call = Call(normal(0, 2, 4, 4), normal(3, 2, 3, 3) if name == "conv2d" else 2)
    out, gradients = run(call.bind(getattr(tg, name)), call.inputs)
    assert out.shape == (0, 3 if name == "conv2d" else 2, 2, 2)
    for gradient, operand in zip(gradients, call.inputs, strict=True):
        assert_same(gradient, np.zeros_like(operand))


@pytest.mark.parametrize("name", NAMES)
@given(data=st.data(), order=st.permutations(range(4)))
def test_the_layout_in_memory_changes_no_value(name, data, order):
    call = data.draw(ROWS[name].calls)
    f, (x, *others) = call.bind(ROWS[name].function), call.inputs
    moved = np.flip(np.flip(x).transpose(order).copy().transpose(np.argsort(order)))
    assert_same(f(moved, *others), f(x, *others), call.inputs)


# fmt: off
LARGE = {
    "tiles of rows": ("conv2d", Call(normal(16, 4, 20, 19), normal(6, 4, 3, 3), padding=1)),
    "tiles in a row": ("conv2d", Call(normal(300, 4, 5, 21), normal(5, 4, 3, 3), stride=(1, 2))),
    "tiles in a batch": ("conv2d", Call(normal(2100, 4, 4, 4), normal(5, 4, 3, 3))),
    "tiles in an image": ("conv2d", Call(normal(2, 4, 61, 50), normal(6, 2, 5, 3), groups=2)),
    "bands of rows": ("conv2d", Call(normal(24, 8, 23, 20), normal(9, 8, 3, 3), padding=1)),
    "bands in an image": ("conv2d", Call(normal(2, 8, 90, 71), normal(4, 4, 5, 2), groups=2)),
    "bands with a stride": ("conv2d", Call(normal(9, 4, 60, 40), normal(4, 4, 5, 2), stride=2)),
    "strips of a band": ("conv2d", Call(normal(30, 24, 6, 13), normal(40, 24, 3, 3), stride=2)),
    "strips of a tile": ("conv2d", Call(normal(3, 24, 25, 27), normal(40, 24, 3, 3), dilation=2)),
    "many filters": ("conv2d", Call(normal(40, 48, 9, 11), normal(50, 48, 3, 3))),
    "columns of filters": ("conv2d", Call(normal(9, 2, 14, 13), normal(7, 2, 5, 4), normal(7))),
    "columns with gaps": (
        "conv2d", Call(normal(2, 2, 9, 70), normal(7, 2, 3, 3), padding=(1, 3), dilation=(1, 2))
    ),
    "depthwise": ("conv2d", Call(normal(9, 6, 20, 20), normal(6, 1, 3, 3), padding=2, groups=6)),
    "blocks of channels": ("max_pool2d", Call(normal(3, 7, 65, 63), 2)),
    "blocks that overlap": ("max_pool2d", Call(normal(9, 7, 35, 41), 3, 2, 1)),
    "long runs": ("max_pool2d", Call(normal(17, 5, 28, 30), 2)),
    "global maximum": ("max_pool2d", Call(normal(9, 2, 20, 20), 20)),
    "wide windows apart": ("max_pool2d", Call(normal(2, 2, 17, 23), (4, 6), (5, 7))),
    "wide windows that overlap": ("max_pool2d", Call(normal(9, 2, 11, 12), 5, 2, 2)),
    "global mean": ("avg_pool2d", Call(normal(9, 2, 20, 20), 20)),
}
# fmt: on


@pytest.mark.parametrize(("name", "call"), LARGE.values(), ids=LARGE)
def test_large_inputs_match_the_loops_and_finite_differences(name, call, monkeypatch):
    monkeypatch.setattr("tinygrad_edu.kernels.products.AVX512", True)  # or nothing is cut in strips
    f = call.bind(getattr(tg, name))
    assert_same(f(*call.inputs), call.bind(getattr(image_samples, name))(*call.inputs))
    assert tg.gradcheck(f, *call.inputs).passed


@pytest.mark.usefixtures("needs_kernels")
def test_a_convolution_never_holds_all_its_patches():
    x, weight = normal(1, 1, 300, 300), normal(1, 1, 15, 15)  # the patches are 200 times x
    tracemalloc.start()
    run(tg.conv2d, [x, weight])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * x.nbytes


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=10)
@given(data=st.data())
def test_the_rules_of_the_rules_match_finite_differences(name, data):
    f, inputs = data.draw(ROWS[name].samples())
    inputs = [x + normal(*x.shape) for x in inputs]  # floats, with no ties

    def slopes(*inputs):
        gradients = tg.grad(lambda *xs: tg.sin(f(*xs)).sum(), tuple(range(len(inputs))))(*inputs)
        return tg.concatenate(gradients, axis=None)

    assert tg.gradcheck(slopes, *inputs).passed


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", NAMES)
def test_values_and_gradients_are_pytorchs(name):
    torch = pytest.importorskip("torch")

    @given(ROWS[name].calls)
    def compare(call):
        inputs = [x.astype(np.float64) for x in call.inputs]  # those that were integers have ties
        out, gradients = run(call.bind(getattr(tg, name)), inputs)
        theirs = [torch.tensor(x, requires_grad=True) for x in inputs]
        expected = call.bind(getattr(torch.nn.functional, name))(*theirs)
        expected.backward(torch.tensor(upstream(out)))
        assert_same(out, expected.detach().numpy())
        for gradient, tensor in zip(gradients, theirs, strict=True):
            assert_same(gradient, tensor.grad.numpy())

    compare()


X, W = np.ones((2, 3, 5, 5)), np.ones((4, 3, 3, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.conv2d(X[:, 0], W), r"not \(2, 5, 5\). For grey images, write x\[:, None\]"),
        (lambda: tg.conv2d(X, W[0, 0]), r"weight has shape .* not \(3, 3\)"),
        (lambda: tg.conv2d(X[:, :1], W), r"with 3 channels, but .* \(2, 1, 5, 5\) have 1\.$"),
        (lambda: tg.conv2d(X.transpose(0, 2, 3, 1), W), r"x.transpose\(0, 3, 1, 2\)"),
        (lambda: tg.conv2d(np.ones((2, 5, 5, 1)), W[:, :1]), r"x.transpose\(0, 3, 1, 2\)"),
        (lambda: tg.conv2d(X, W, groups=2), "in 2 groups takes images with 6 channels"),
        (lambda: tg.conv2d(X, W, groups=3), "4 filters into 3 groups"),
        (lambda: tg.conv2d(X, W, groups=0), "4 filters into 0 groups"),
        (lambda: tg.conv2d(X, W, np.ones(1)), r"each filter: shape \(4,\), not \(1,\)"),
        (lambda: tg.conv2d(X, W, dilation=3), r"\(7x7 with dilation\) is larger than the 5x5"),
        (lambda: tg.conv2d(X, W, stride=0), "stride must be at least 1"),
        (lambda: tg.conv2d(X, W, stride=1.5), "stride is a whole number or a pair"),
        (lambda: tg.conv2d(X, W, padding=(1, 1, 1, 1)), "padding is a whole number or a pair"),
        (lambda: tg.conv2d(X, W, padding=-1), "padding must be at least 0"),
        (lambda: tg.conv2d(X, W, padding="full"), "not 'full'"),
        (lambda: tg.conv2d(X, W, padding="same", stride=2), "only with stride 1"),
        (lambda: tg.max_pool2d(X, 8, padding=1), r"8x8 kernel .* \(7x7 with padding\)"),
        (lambda: tg.max_pool2d(X[:, :, :0], 2, padding=1), "no pixels"),
        (lambda: tg.avg_pool2d(X, 2, padding=2), "more than half of kernel_size 2"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
