import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

NORMS = [
    (lambda **kw: nn.BatchNorm1d(3, **kw), (4, 3)),
    (lambda **kw: nn.BatchNorm2d(3, **kw), (2, 3, 2, 2)),
    (lambda **kw: nn.LayerNorm(3, **kw), (2, 2, 3)),
]


@pytest.mark.parametrize(("build", "shape"), NORMS)
def test_normalisation_has_right_first_and_second_derivatives(build, shape):
    layer, rng = build(dtype=np.float64), np.random.default_rng(0)

    def f(x, weight, bias):
        vars(layer).update(weight=weight, bias=bias)
        return layer(x)

    inputs = rng.normal(size=shape), rng.normal(size=3), rng.normal(size=3)
    assert tg.gradcheck(f, *inputs).passed
    assert tg.gradcheck(tg.grad(lambda *inputs: tg.sin(f(*inputs)).sum()), *inputs).passed


@pytest.mark.parametrize(("build", "shape"), [*NORMS, (nn.Dropout, (3,))])
@pytest.mark.parametrize("training", [True, False])
def test_float32_stays_float32(build, shape, training):
    assert build().train(training)(Tensor(np.ones(shape, np.float32))).dtype == np.float32


def test_a_large_mean_does_not_spoil_the_variance():
    out = nn.LayerNorm(3, eps=0, dtype=np.float64)(1e9 + np.array([1.0, 2, 3]))
    assert out.tolist() == pytest.approx([-(1.5**0.5), 0, 1.5**0.5])


def test_batch_norm_cannot_train_on_one_value_per_channel_but_can_predict():
    layer = nn.BatchNorm1d(2, eps=0)
    with pytest.raises(ValueError, match=r"more than one value per channel.*eval\(\)"):
        layer(np.ones((1, 2)))
    assert layer.eval()(np.array([[3.0, 4.0]])).tolist() == [[3, 4]]


def test_dropout_scales_what_it_keeps_and_the_gradient_follows():
    tg.seed(0)
    x = Tensor(np.ones(10_000), requires_grad=True)
    out = nn.Dropout(0.75)(x)
    out.sum().backward()
    assert set(out.tolist()) == {0, 4}
    assert out.mean().item() == pytest.approx(1, abs=0.06)
    assert x.grad.tolist() == out.tolist()
    assert not nn.Dropout(1)(x).any()
    assert nn.Dropout().eval()(x) is x


def test_an_embedding_adds_up_repeated_tokens_and_never_trains_its_padding():
    table = nn.Embedding(3, 1, padding_idx=-1)
    table(Tensor([0, 2, 0, 1])).sum().backward()
    assert (table.weight.grad.tolist(), table.weight[2].item()) == ([[2], [1], [0]], 0)


def test_a_seed_fixes_weights_dropout_and_batches():
    def run(seed):
        tg.seed(seed)
        (x,) = next(tg.data.batches(np.eye(9), size=3))
        return nn.Sequential(nn.Linear(9, 9), nn.Dropout())(x).tolist()

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.Linear(0, 2), "in_features must be a whole number"),
        (lambda: nn.Linear(2, 4 / 2), "out_features must be a whole number"),
        (lambda: nn.Linear(2, 2, dtype=int), "Only floats"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), "must divide"),
        (lambda: nn.Conv2d(3, 4, (3, 3, 3)), "height, width"),
        (lambda: nn.Conv2d(3, 4, 3)(np.ones((1, 1, 5, 5))), "channel"),
        (lambda: nn.BatchNorm2d(3)(np.ones((2, 1, 2, 2))), "C = 3"),
        (lambda: nn.BatchNorm1d(3, momentum=2), "momentum"),
        (lambda: nn.LayerNorm(3)(np.ones((3, 1))), r"ends in \(3,\)"),
        (lambda: nn.Embedding(3, 2)([-1]), "rows 0 to 2"),
        (lambda: nn.Embedding(3, 2)(Tensor([3])), "rows 0 to 2"),
        (lambda: nn.Embedding(3, 2)([True, False, True]), "integers"),
        (lambda: nn.Dropout(50), "probability"),
        (lambda: nn.Flatten()(np.ones(3)), "out of range"),
        (lambda: nn.Sequential(nn.ReLU), "brackets"),
        (lambda: nn.GELU("none"), "erf"),
        (lambda: tg.seed(None), "whole number"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(mistake, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        mistake()


@pytest.mark.parametrize(("build", "shape"), [(nn.LayerNorm, (1, 2)), (nn.BatchNorm1d, (2, 1))])
def test_float16_is_normalised_though_its_squares_overflow(build, shape):
    layer = build(shape[1], dtype=np.float16)
    x = Tensor(np.reshape([-300, 300], shape), requires_grad=True, dtype=np.float16)
    out = layer(x)
    (out * out).sum().backward()
    assert (out.ravel().tolist(), out.dtype) == ([-1, 1], np.float16)
    assert (x.grad.ravel().tolist(), layer.weight.grad.sum().item()) == ([0, 0], 4)
