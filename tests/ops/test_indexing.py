"""Indices that mix NumPy's kinds, read and assigned as a user writes them."""

import numpy as np
import pytest

import tinygrad_edu as tg

from .comparing import assert_same, leaves

X = np.random.default_rng(0).normal(size=(3, 4, 2))
s = np.s_

each_index = pytest.mark.parametrize(
    "index",
    [
        *((), ..., None, True, False, [], np.array(1), np.uint8(2), range(2), s[::-2, None, -1]),
        *(s[[0, 0], :, [1, 1]], s[1, :, [0, 1, 0]], s[None, [[2], [0]], [1, 1, 3]], s[:, (0, 0)]),
        *(s[[True, False, True], 1:, [0, 0]], s[..., X[0] > 0], s[X[..., 0] > 0, None], s[1, True]),
        *(np.ix_([2, 2], [0, 3]), np.nonzero(X > 0), s[[-1, 2], ..., np.array(0)]),
    ],
    ids=str,
)


@each_index
def test_reading_gives_numpys_value_and_the_right_gradient(index):
    assert_same(tg.Tensor(X)[index], X[index])
    assert tg.gradcheck(lambda x: x[index], X).passed


@each_index
def test_assigning_gives_numpys_value_and_the_right_gradient(index):
    def f(x, values):
        x = x.copy()
        x[index] = values
        x[index] *= 2
        return x

    for shape in (X[index].shape, X[index].shape[-1:], ()):
        values = np.random.default_rng(1).normal(size=shape)
        assert_same(f(*leaves([X, values])), f(X, values))
        assert tg.gradcheck(f, X, values).passed
