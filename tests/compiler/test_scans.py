"""A recurrent layer is one native loop forward and one backward, and gives its eager numbers."""

import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.compiler import scan_lengths, stage
from tinygrad_edu.compiler.cache import Cache
from tinygrad_edu.compiler.kernels import Repeat
from tinygrad_edu.compiler.lowerings import constant
from tinygrad_edu.compiler.memory import arena
from tinygrad_edu.compiler.scan_lowering import _through_assembly
from tinygrad_edu.compiler.values import assemble
from tinygrad_edu.ops.scanning import scan

from .comparing import assert_close, assert_like_eager, ops_left_to_numpy, with_gradients
from .test_native import on_strided

rng = np.random.default_rng(0)
LAYERS = [tg.nn.RNN, tg.nn.GRU, tg.nn.LSTM]
# What a loss may read. Each gives the history's gradient another form.
READINGS = [
    lambda output, h: output,
    lambda output, h: h,
    lambda output, h: output[-1],
    lambda output, h: output.sum() + h * h,
]


def with_its_gradients(layer, read=READINGS[0]):
    def forward(x):
        output, state = layer(x)
        return read(output, state[-1] if type(state) is tuple else state)

    def both(x):
        layer.zero_grad()
        return [*with_gradients(forward)(x), *[each.grad for each in layer.parameters()]]

    return both


def loops_of(compiled):
    return [k for program in compiled.programs for k in program.kernels if isinstance(k, Repeat)]


@pytest.mark.parametrize("kind", LAYERS)
@settings(max_examples=10)
@given(
    sizes=st.tuples(*[st.sampled_from([3, 1, 2, 17])] * 4),
    layers=st.integers(1, 2),
    flags=st.fixed_dictionaries(
        dict.fromkeys(["bias", "batch_first", "bidirectional"], st.booleans())
    ),
    dtype=st.sampled_from([np.float32, np.float64]),
    read=st.sampled_from(READINGS),
)
def test_a_layer_is_native_and_gives_its_eager_gradients(kind, sizes, layers, flags, dtype, read):
    layer = kind(*sizes[2:], layers, **flags, dtype=dtype)
    x = rng.normal(size=sizes[:3]).astype(dtype)
    compiled = assert_like_eager(with_its_gradients(layer, read), x)
    assert not ops_left_to_numpy(compiled)
    assert len(loops_of(compiled)) == 2 * layers * (1 + flags["bidirectional"])


@pytest.mark.parametrize("kind", LAYERS)
def test_the_code_does_not_grow_with_the_length(kind):
    f = with_its_gradients(kind(3, 4))
    short, long = [assert_like_eager(f, np.ones((n, 2, 3), np.float32)) for n in (50, 500)]
    assert [loop.turns for loop in loops_of(long)] == [500, 500]
    assert len(long.programs[0].llvm) < 1.2 * len(short.programs[0].llvm)


def decay(state, weight, x, y):
    (h,) = state
    return h @ (weight * weight) / 9 + x[1], y[0], h


@pytest.mark.parametrize("reverse", [False, True])
@settings(max_examples=6)
@given(data=st.data(), length=st.sampled_from([5, 1]))
def test_any_step_is_compiled_and_stays_within_its_arrays(reverse, data, length):
    def f(*operands):
        return scan(
            *[each.detach() * 1 if each.ndim == 2 else each.detach() for each in operands],
            step=decay,
            reverse=reverse,
        )

    compiled = on_strided(f, data, (1, 3, 5), (5, 5), (2, length, 3, 5), (1, length, 3, 5))
    assert len(loops_of(compiled)) == 1


def test_a_step_with_no_native_form_is_left_to_numpy():
    def step(state, weight, x):
        return [np.cumsum(state[0] * weight + x[0], 0)]

    def f(x):
        return scan(tg.Tensor(x[:, 0]), x[0, 0], x, step=step, reverse=False)

    assert ops_left_to_numpy(assert_like_eager(f, rng.normal(size=(1, 4, 3)))) == {"scan"}


@pytest.mark.parametrize(("hidden", "is_shared"), [(16, False), (160, True)])
def test_threads_share_only_turns_that_are_long(hidden, is_shared, monkeypatch):
    monkeypatch.setattr(stage, "thread_count", lambda: 3)
    monkeypatch.setattr(stage, "CYCLES_WORTH_A_THREAD", 1)
    f = with_its_gradients(tg.nn.LSTM(8, hidden, dtype=np.float64))
    (program,) = assert_like_eager(f, rng.normal(size=(6, 32, 8))).programs
    (only,) = program.steps
    assert only.threads == 3
    assert (only.counters > len(program.kernels)) == is_shared


def test_training_with_a_carried_state_follows_eager_mode():
    def train(wrap):
        tg.seed(0)
        layer, state = tg.nn.LSTM(3, 5, 2, dropout=0.3, dtype=np.float64), None
        optimizer = tg.optim.Adam(layer.parameters(), lr=0.05)

        @wrap
        def step(x, state):
            optimizer.zero_grad()
            output, state = layer(x, state)
            tg.mse_loss(output[..., :3], x).backward()
            optimizer.step()
            return tuple(part.detach() for part in state)

        for x in np.random.default_rng(0).normal(size=(8, 4, 2, 3)):
            state = step(x, state)
        return step, [*state, *layer.parameters()]

    compiled, results = train(tg.jit)
    assert_close(results, train(lambda f: f)[1])
    assert len(loops_of(compiled)) == 4


@pytest.mark.parametrize("kind", LAYERS)
def test_one_pair_of_loops_serves_every_length(kind, monkeypatch):
    layer, made, run = kind(3, 5, 2, bidirectional=True, dtype=np.float64), [], []
    f = with_its_gradients(layer)

    class Noted(scan_lengths.AnyLength):
        def __call__(self, *operands):
            made.extend({self} - {*made})
            run.append(self)
            return super().__call__(*operands)

    monkeypatch.setattr(scan_lengths, "AnyLength", Noted)
    compiled, results = tg.jit(f), []
    for length in 5, 9, 7, 1, 19, 2, 13, 20, 6:
        run.clear()
        x = rng.normal(size=(length, 2, 3))
        expected = [each.detach() for each in f(x)]
        assert not run  # eager mode never uses them
        results.append(([each.detach() for each in compiled(x)], expected))
        assert len(run) == (0 if length in (5, 9) else 8)
    assert len(made) == 4  # the second pair has room for more than 19
    assert_close(*zip(*results, strict=True))  # and no call has written over an earlier result


def test_a_loop_of_any_length_also_serves_work_that_waits_for_the_end_of_the_call(monkeypatch):
    monkeypatch.setattr(Cache, "would_compile", lambda *_: False)
    layer, x = tg.nn.GRU(3, 5), tg.Tensor(rng.normal(size=(9, 2, 3)), dtype=np.float32)
    compiled = tg.jit(lambda n: [layer(x[:n])[0], time.time()][0])  # the clock forbids skipping
    for length in 5, 9, 7:
        compiled(length)
    expected = layer(x[:7])[0]
    monkeypatch.setattr("tinygrad_edu.kernels.recurrent._history", None)  # NumPy's loop needs it
    assert_close(compiled(7), expected)


def test_loading_the_compiler_changes_no_kernel():
    program = """import tinygrad_edu as tg
kernels = {op: op.kernel for op in tg.core.Op.declared}
tg.jit
assert all(op.kernel is kernel for op, kernel in kernels.items())"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_loop_of_any_length_leaves_the_scratch_memory_of_other_programs_alone():
    operands = np.ones((1, 3, 5)), np.ones((5, 5)), [np.ones((2, 4, 3, 5))] * 2
    loop = scan_lengths.AnyLength(*operands, decay, room=9)
    memory = arena.at_least(loop.program.arena_size)
    memory[:] = 7
    assert_close(loop(*operands), scan(*operands[:2], *operands[2], step=decay, reverse=False))
    assert arena.memory is memory
    assert (memory == 7).all()


SLICES = st.builds(slice, *[st.none() | st.integers(0, 5)] * 2, st.sampled_from([1, -1, 2]))
INDICES = st.tuples(*[SLICES | st.integers(0, 5)] * 2)


@given(st.lists(INDICES, max_size=3), INDICES)
@example([np.s_[2:, :]], np.s_[1:4, :])  # over either edge of a part
@example([np.s_[:3, :]], np.s_[1:4, :])
@example([np.s_[::2, :]], np.s_[1, :])  # between its rows
@example([np.s_[4:0:-1, 2]], np.s_[2:4, 2])
def test_a_view_read_from_a_part_has_the_elements_of_the_whole(places, index):
    whole, parts, arrays = np.zeros((6, 6)), [], {}
    for place in [(...,), *places]:
        whole[place] = array = rng.normal(size=whole[place].shape)
        parts.append((place, constant(array)))
        arrays[parts[-1][1]] = array
    arrays[built := assemble(whole.shape, parts)] = whole
    found = _through_assembly(built[index]) if whole[index].size else built[index]
    for at in np.ndindex(found.shape):
        if found.kind == "literal":
            assert found.detail == whole[index][at]
        else:
            steps = np.reshape(found.mapping.steps, (found.ndim, found.base.ndim))
            source = (found.mapping.start + np.array(at) @ steps).astype(int)
            assert arrays[found.base][tuple(source)] == whole[index][at]
