"""What max pooling saves for its gradient changes no value, and is kept only while it is of use."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.kernels.pooling import SAVED

from ..ops.comparing import assert_same

IMAGES = np.random.default_rng(0).normal(size=(9, 2, 4, 6))


def pooled(x):
    return tg.max_pool2d(x, 2)


@pytest.mark.parametrize("order", "CF")
def test_a_second_backward_pass_gives_what_the_first_did(order):
    with tg.kernels.turned_off():
        expected = tg.grad(lambda x: pooled(x).sum())(IMAGES)
    loss = pooled(x := tg.Tensor(np.asarray(IMAGES, order=order), True)).sum()
    for _ in range(2):
        x.zero_grad()
        loss.backward()
        assert_same(x.grad, expected)


def test_it_goes_with_the_backward_pass_or_the_graph():
    before, x = set(SAVED), tg.Tensor(IMAGES, True)
    loss = pooled(x).sum()
    assert len(set(SAVED) - before) == 1
    loss.backward()
    assert set(SAVED) <= before
    pooled(x)
    assert set(SAVED) <= before


def test_nothing_is_kept_where_no_backward_pass_can_follow():
    before, x = set(SAVED), tg.Tensor(IMAGES)
    results = [pooled(IMAGES), pooled(2 * x)]
    with tg.no_grad():
        results.append(pooled(x))
    assert set(SAVED) <= before
