"""What a forward kernel saves changes no gradient, and is not kept for longer than it is of use."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.kernels.saved import _SAVED

from ..ops.comparing import assert_same

generator = np.random.default_rng(0)
LABELS = generator.integers(6, size=(9, 2, 4))

each_op = pytest.mark.parametrize(
    "f",
    [lambda x: tg.max_pool2d(x, 2).sum(), lambda x: tg.cross_entropy(x, LABELS)],
    ids=["max_pool2d", "cross_entropy"],
)


def leaf(order="C"):
    return tg.Tensor(np.asarray(generator.normal(size=(9, 2, 4, 6)), order=order), True)


def textbook_gradient(f, x):
    with tg.kernels.turned_off():
        return tg.grad(f)(x.numpy())


@each_op
@pytest.mark.parametrize("order", "CF")
def test_a_second_backward_pass_gives_what_the_first_did(f, order):
    loss = f(x := leaf(order))
    for _ in range(2):
        x.zero_grad()
        loss.backward()
        assert_same(x.grad, textbook_gradient(f, x))


def test_losses_that_share_their_scores_each_get_their_own_gradient():
    def f(x):
        by_rows = tg.cross_entropy(x, np.zeros((9, 2, 6), int), axis=2)
        return tg.cross_entropy(x, LABELS) + 2 * tg.cross_entropy(x, 5 - LABELS) + by_rows

    f(x := leaf()).backward()
    assert_same(x.grad, textbook_gradient(f, x))


@each_op
def test_it_goes_with_the_backward_pass_or_the_graph(f):
    before, x = set(_SAVED), leaf()
    loss = f(2 * x)
    assert len(set(_SAVED) - before) == 1
    loss.backward()
    assert set(_SAVED) <= before
    f(2 * x)
    assert set(_SAVED) <= before


def test_nothing_is_saved_where_no_backward_pass_can_follow():
    before, x = set(_SAVED), leaf()
    array = x.numpy().copy()
    results = [tg.max_pool2d(array, 2), tg.cross_entropy(array, LABELS)]
    with tg.no_grad():
        results += tg.max_pool2d(x, 2), tg.cross_entropy(x, LABELS)
    assert set(_SAVED) <= before


@each_op
def test_the_result_of_a_constant_keeps_nothing(f):
    before, constant = set(_SAVED), leaf().detach()
    results = [f(constant), tg.max_pool2d(2 * constant, 2)]
    assert set(_SAVED) <= before, results


def test_an_array_that_jit_fills_again_does_not_get_the_gradient_of_its_old_numbers():
    model, labels = tg.jit(lambda x: 2 * x), tg.Tensor(LABELS)

    def f(x):
        return tg.cross_entropy(x, labels)

    for _ in range(6):
        f(model(leaf().detach()))  # saves, and no backward pass takes it
    x = model(100 * leaf().detach())  # so large that the forward kernel saves nothing new
    x.requires_grad = True
    f(x).backward()
    assert_same(x.grad, textbook_gradient(f, x))


def test_another_thread_may_overwrite_what_is_saved_at_once(monkeypatch):
    x = leaf()
    expected = tg.cross_entropy(x, LABELS).item()

    def overwrite(saved, *arrays):
        saved[0][...] /= 2

    monkeypatch.setattr("tinygrad_edu.kernels.classifying.save", overwrite)
    assert tg.cross_entropy(x, LABELS).item() == expected
