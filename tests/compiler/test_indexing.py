"""Indexing with arrays, and what is made of it, as native code."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.compiler import stage
from tinygrad_edu.core import Node
from tinygrad_edu.tensors import assign

from .comparing import assert_close, assert_like_eager, ops_left_to_numpy, with_gradients
from .test_native import fenced, on_strided

rng = np.random.default_rng(0)
SHAPE = 3, 4, 5, 19
A, B = np.array([2, -3, 2, 0, -1]), np.array([[1], [-2]], np.int8)
INDICES = [
    np.s_[A,],
    np.s_[..., A],
    np.s_[:, A, B],
    np.s_[A, :, B],
    np.s_[1, ::-2, A],
    np.s_[:, 1, B, 2:],
    np.s_[None, A, None, B],
    np.s_[:, :, A, ..., B],
    np.s_[..., B, None, 3],
    np.s_[A, A, B, abs(A).astype(np.uint64)],
    np.s_[np.array(1), np.broadcast_to(2, 40)],
]


@pytest.mark.parametrize("index", INDICES, ids=range(len(INDICES)))
@settings(max_examples=2)
@given(data=st.data())
def test_arrays_pick_assign_and_add_as_in_numpy(index, data):
    def f(x, values):
        y = x * 2
        y[index] = x[index] * values
        return y

    assert not ops_left_to_numpy(on_strided(f, data, SHAPE, np.zeros(SHAPE)[index].shape))


@pytest.mark.parametrize("index", ["m[:, 0]", "m", ":, m[0]", "1, m[0], None", "..., m[0], 1, ::2"])
def test_a_number_is_assigned_through_a_mask(index):
    def f(x):
        y = x * 2
        y[eval(f"np.s_[{index}]", {"np": np, "m": x[:, :, 0, 0] > 0})] = -1
        return y

    assert not ops_left_to_numpy(assert_like_eager(with_gradients(f), rng.normal(size=SHAPE)))


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("wrong", [64, -65, 2**40, -(2**63)])
def test_a_wrong_position_raises_and_reads_nothing_outside_the_array(wrong):
    table = Tensor(np.zeros((64, 8)))
    assign(table, Node(fenced((64, 8), float, 1, False)))
    # The `if` makes the program gather before it checks.
    f = tg.jit(lambda x, rows: x * 2 if table[rows * (x > 0)].sum() < 1e9 else x)
    for _ in range(3):
        f(Tensor([1.0, 1.0]), Tensor([63, -64]))
    assert f.programs
    assert not ops_left_to_numpy(f)
    with pytest.raises(IndexError, match=str(wrong)):
        f(Tensor([1.0, 1.0]), Tensor([0, wrong]))


@pytest.mark.usefixtures("each_way")
@pytest.mark.parametrize("wrong", [-1, 9])
def test_an_embedding_is_native_and_still_refuses_a_wrong_token(wrong):
    layer = nn.Embedding(9, 20, padding_idx=0)

    def f(tokens):
        layer.zero_grad()
        sum((layer(tokens[:, t]) ** 2).sum() for t in range(5)).backward()
        return layer.weight.grad

    compiled = assert_like_eager(f, rng.integers(0, 9, (7, 5)))
    assert not ops_left_to_numpy(compiled)
    assert "scatter over (7, 20)" in str(compiled.programs[0])
    with pytest.raises(IndexError, match="rows 0 to 8"):
        compiled(np.full((7, 5), wrong))


def test_threads_lose_no_term_of_a_scatter(monkeypatch):
    monkeypatch.setattr(stage, "thread_count", lambda: 4)
    rows = rng.integers(0, 3, 600_000)
    compiled = assert_like_eager(with_gradients(lambda x: x[rows]), rng.normal(size=3))
    assert compiled.programs[0].steps[0].threads > 1


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("f", [tg.argmax, tg.argmin])
def test_the_first_extreme_or_nan_gives_the_position(f, axis):
    x = rng.choice([-np.inf, 0, 1, 1, np.inf], (37, 21)).astype(np.float32)
    compiled = assert_like_eager(lambda x: f(x, axis), Tensor(x))
    assert not ops_left_to_numpy(compiled)
    x[5, 7] = x[5, 9] = x[30, 7] = np.nan
    assert_close(compiled(Tensor(x)), f(x, axis))
