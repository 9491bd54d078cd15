"""A dense layer's backward pass in one go gives what its three rules give."""

import itertools

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.core import mode, read_array
from tinygrad_edu.ops.products import linear

from ..ops.comparing import assert_same


def gradients(shapes, dtypes="ddd", learn=(True, True, True)):
    generator = np.random.default_rng(0)
    operands = [
        tg.Tensor(generator.normal(size=shape), wanted, dtype=dtype)
        for shape, wanted, dtype in zip(shapes, learn, dtypes, strict=True)
    ]
    loss = tg.tanh(linear(*operands)).sum()
    for node, _, shares in mode.runner.backpropagate(loss.node, np.ones(()), read_array):
        assert all(share.dtype == node.inputs[at].dtype for at, share in shares.items())
    loss.backward()
    return [each.grad for each in operands]


@pytest.mark.parametrize("dtypes", ["ddd", "fff", "dff", "fdf", "ffd"])
@pytest.mark.parametrize("x", [(5, 3), (3,), (2, 5, 3), (0, 3)])
@pytest.mark.parametrize("bias", [(4,), (1,), ()])
def test_it_equals_the_rules(x, bias, dtypes):
    for learn in filter(any, itertools.product([True, False], repeat=3)):
        found = gradients([x, (4, 3), bias], dtypes, learn)
        with tg.kernels.turned_off():
            expected = gradients([x, (4, 3), bias], dtypes, learn)
        assert [each is not None for each in found] == list(learn)
        for a, b in itertools.compress(zip(found, expected, strict=True), learn):
            assert_same(a, b.numpy())


def test_a_replaced_rule_is_followed(monkeypatch):
    monkeypatch.setitem(linear.rules, "bias", lambda grad, *_: 0 * grad)
    assert gradients([(5, 3), (4, 3), (4,)])[2].tolist() == [0] * 4
