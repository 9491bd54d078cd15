"""Native code gives NumPy's numbers: for each op, for random programs, and on each processor."""

import ctypes
import mmap
import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import Tensor, strategies
from tinygrad_edu.compiler import stage
from tinygrad_edu.compiler.kernels import Access, Buffer, Check
from tinygrad_edu.compiler.lowerings import LOWERINGS
from tinygrad_edu.compiler.memory import byte_count
from tinygrad_edu.core import Node, Op
from tinygrad_edu.ops import indexing
from tinygrad_edu.ops.indexing import ARRAY
from tinygrad_edu.tensors import assign

from ..ops import image_samples
from ..ops.samples import TABLE, each_row
from .comparing import assert_close, assert_like_eager, ops_left_to_numpy, with_gradients

rng = np.random.default_rng(0)
DTYPES = st.sampled_from([np.float32, np.float64])
SIZES = st.sampled_from([1, 2, 3, 5, 7, 15, 16, 17, 31, 33, 65, 70, 130])
FIRST_FOUND = settings(max_examples=200, phases=[Phase.generate])

PAGE = (Path(__file__).parents[2] / "docs/jit.md").read_text(encoding="utf-8")
NATIVE = set(re.findall(r"`(\w+)`", PAGE.partition("are native:")[2].partition("\n\n")[0]))
# The docs promise nothing for any other elementwise op, so a new one needs no entry in this file.
OTHER_ELEMENTWISE = {op.name for op in Op.declared if op.elementwise and op not in LOWERINGS}
OTHER_ELEMENTWISE -= NATIVE

# The other ops that have no native form, or none for some arguments, and a call that shows each.
NO_NATIVE_FORM = {
    "cumsum": lambda x: x.cumsum(2),
    "cumprod ranked": lambda x: np.median(x.cumprod(2)),
    "convolve": lambda x: np.convolve(x[0, 0, 0], x[0, 0, 1]),
    "solve inv det cofactors slogdet": lambda x: (
        np.linalg.solve(x, x) * np.linalg.det(x) * np.linalg.slogdet(x)[1]
    ),
    "cholesky inv eigh svd qr leave_out": lambda x: (
        np.linalg.qr(np.linalg.cholesky(x + 4 * np.eye(4))).R
        + np.linalg.eigvalsh(x) * np.linalg.svdvals(x)
    ),
    "prod": lambda x: x.detach().prod(),
    "power raise_to where": lambda x: 2**x + x**1.5,
    "einsum": lambda x: tg.einsum("abij,abjk,abkl->il", x, x, x),
    "astype": lambda x: x.astype(int),
    "getitem scatter_add": lambda x: x[np.ones(x.shape, bool)],
    "getitem scatter_all": lambda x: sum(x[np.array([True]), :, row] for row in range(4)),
    "setitem get_last": lambda x: indexing.setitem(x, x[0], [True], [0], index=(ARRAY, ARRAY)),
    "max_pool2d winners unpool": lambda x: tg.max_pool2d(x, 2, padding=1),
    "pick": lambda x: image_samples.pick_winners(x.detach() * 2, 2, 2, 0),
    "avg_unpool": lambda x: tg.avg_pool2d(x, 2, stride=1),
}
# The rows of samples that may need them. Every other row must be native from end to end.
LEFT_TO_NUMPY = {
    **{name: name for name in ["cumsum", "prod", "astype"]},
    **dict.fromkeys(["power", "power negative"], "power raise_to where"),
    **dict.fromkeys(["norm orders", "norm powers"], "raise_to"),
    **dict.fromkeys(["getitem", "scatter_add"], "getitem scatter_add"),
    **{"cumprod": "cumprod", "median": "ranked", "convolve": "convolve"},
    **dict.fromkeys(["solve", "inv", "det", "slogdet"], "solve inv det cofactors slogdet"),
    **dict.fromkeys(["cholesky", "eigh", "svd", "qr"], "cholesky inv eigh svd qr leave_out"),
    "einsum": "einsum",
    **dict.fromkeys(["setitem", "get_last"], "setitem get_last getitem"),
    "max_pool2d": "max_pool2d winners unpool",
    **dict.fromkeys(["pick", "unpool"], "max_pool2d winners unpool pick"),
    **dict.fromkeys(["avg_pool2d", "avg_unpool"], "avg_unpool"),
}


def fenced(shape, dtype, layout, at_end):
    """A leaf whose memory touches a page that may not be read. Going past it would crash."""
    padded = [size * abs(layout) for size in shape]
    size = int(np.prod(padded)) * np.dtype(dtype).itemsize
    pages = -(-size // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    if hasattr(mmap, "PROT_READ"):
        for page in (0, pages + 1):
            address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
            assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    inside = memory[mmap.PAGESIZE : -mmap.PAGESIZE]
    flat = (inside[len(inside) - size :] if at_end else inside[:size]).view(dtype)
    flat[:] = rng.normal(size=flat.shape)
    whole = flat.reshape(padded[::-1]).T if at_end else flat.reshape(padded)
    return whole[(slice(None, None, layout),) * len(shape)]


def on_strided(f, data, *shapes):
    """Compare on inputs that are transposed, reversed or have gaps, with no copy in between."""
    dtype = data.draw(DTYPES)
    layouts = st.tuples(st.sampled_from([1, 1, -1, 2]), st.booleans())
    arrays = [fenced(shape, dtype, *data.draw(layouts)) for shape in shapes]

    def leaves():
        tensors = [Tensor(array, requires_grad=True) for array in arrays]
        for tensor, array in zip(tensors, arrays, strict=True):
            assign(tensor, Node(array))
        return with_gradients(f)(*tensors)

    compiled = assert_like_eager(leaves)
    assert len(compiled.programs) == 1
    return compiled


@each_row()
@settings(max_examples=4)
@given(data=st.data())
def test_each_op_gives_its_eager_value_and_gradients(row, data):
    f, inputs = data.draw(row.samples())
    # Work on integers alone is work on labels, which runs at once.
    floats = [x.dtype.kind == "f" for x in inputs]
    compiled = assert_like_eager(with_gradients(f), *inputs, must_compile=any(floats))
    if all(floats) and (row.name in LEFT_TO_NUMPY or row.op_name not in OTHER_ELEMENTWISE):
        assert ops_left_to_numpy(compiled) <= set(LEFT_TO_NUMPY.get(row.name, "").split())


@each_row([row for row in TABLE if row.name != "one_hot"])  # which takes only labels
def test_each_op_is_compiled_for_some_input(row):
    def has_floats(sample):
        return all(x.size for x in sample[1]) and any(x.dtype.kind == "f" for x in sample[1])

    f, inputs = find(row.samples(), has_floats, settings=FIRST_FOUND)
    assert_like_eager(with_gradients(f), *inputs)


@pytest.mark.parametrize("names", NO_NATIVE_FORM)
def test_the_listed_ops_are_left_to_numpy(names):
    compiled = assert_like_eager(with_gradients(NO_NATIVE_FORM[names]), rng.random((1, 1, 4, 4)))
    assert ops_left_to_numpy(compiled) == set(names.split())


def test_the_docs_list_the_ops_that_have_no_native_form():
    table = PAGE.partition("| in NumPy |")[2].partition("\n\n")[0]
    first_column = "".join(line.split("|")[1] for line in table.splitlines()[1:])
    listed = set(" ".join(NO_NATIVE_FORM).split())
    assert set(re.findall(r"`(\w+)`", first_column)) == listed
    assert set(" ".join(LEFT_TO_NUMPY.values()).split()) <= listed


@pytest.mark.parametrize("name", sorted(NATIVE))
def test_the_elementwise_functions_that_the_docs_call_native_are(name):
    f = getattr(tg, name, None) or getattr(np, name)
    (op,) = [op for op in Op.declared if op.name == name]
    operands = rng.random((len(op.operand_names), 5))
    assert not ops_left_to_numpy(assert_like_eager(with_gradients(f), *operands))


def test_a_new_elementwise_op_runs_in_numpy_inside_the_program():
    def cube_root(x):
        return np.cbrt(x)

    op = Op(cube_root, elementwise=True)
    op.gradient("x")(lambda grad, out, x: grad / (3 * out**2))
    compiled = assert_like_eager(with_gradients(lambda x: tg.tanh(op(2 * x))), rng.random(5))
    assert ops_left_to_numpy(compiled) == {"cube_root"}
    assert len(compiled.programs) == 1


@pytest.mark.parametrize("error", [AttributeError, TypeError, ValueError, IndexError])
@pytest.mark.usefixtures("each_way")
def test_a_fault_in_tracing_is_not_taken_for_an_op_with_no_native_form(monkeypatch, error):
    monkeypatch.setitem(LOWERINGS, tg.exp, Mock(side_effect=error("our own fault")))
    x = Tensor([1.0, 2.0])
    f = tg.jit(lambda: tg.softmax(x, axis=0))
    f()
    with pytest.raises(error, match="our own fault"):
        f()


def test_a_fault_in_running_an_op_in_numpy_is_not_taken_for_a_bad_value(monkeypatch):
    compiled = assert_like_eager(tg.tan, Tensor([1.0, 2.0]))
    faults = [TypeError("our own fault"), np.zeros(2)]
    monkeypatch.setattr(tg.tan, "forward", Mock(side_effect=faults))
    with pytest.raises(TypeError, match="our own fault"):
        compiled(Tensor([1.0, 2.0]))


@pytest.mark.usefixtures("each_target")
class TestOnEachProcessor:
    @settings(max_examples=30)
    @given(DTYPES.flatmap(lambda dtype: strategies.programs(dtype=dtype, ties=False)))
    def test_random_programs(self, program):
        f, inputs = program
        compiled = assert_like_eager(with_gradients(f), *[x.numpy() for x in inputs])
        assert ops_left_to_numpy(compiled) <= {
            *" ".join(NO_NATIVE_FORM).split(),
            *OTHER_ELEMENTWISE,
        }

    @settings(max_examples=12)
    @given(st.data(), SIZES, SIZES, SIZES)
    def test_products_of_odd_sizes(self, data, m, k, n):
        assert not ops_left_to_numpy(on_strided(tg.matmul, data, (m, k), (k, n)))

    @settings(max_examples=12)
    @given(st.data(), SIZES, SIZES, st.sampled_from([0, 1, None]))
    def test_loops_of_odd_sizes(self, data, m, n, axis):
        def f(x, b):
            y = tg.tanh(x + b)
            return y.sum(axis, keepdims=True) * x.max(axis, keepdims=True) + tg.softmax(y, axis=0)

        assert not ops_left_to_numpy(on_strided(f, data, (m, n), (m, 1)))

    @pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8, bool])
    def test_a_transposed_copy_moves_every_element(self, dtype):
        x = (rng.integers(256, size=(3, 37, 21)) % (2 if dtype is bool else 256)).astype(dtype)
        y = Tensor(rng.normal(size=(21, 3, 37)))
        compiled = assert_like_eager(lambda x, y: y * x.transpose(2, 0, 1), Tensor(x), y)
        assert compiled.programs[0].kernels[0].is_transpose

    @pytest.mark.parametrize("index", [np.s_[:, :3], np.s_[::-2, ::-1], np.s_[:, ::3], np.s_[:, 1]])
    def test_short_rows_and_near_elements_share_a_vector(self, index):
        x, b = rng.normal(size=(41, 7)).astype(np.float32), rng.normal(size=(41, 7)) > 0
        assert_like_eager(lambda x, b: x[index] * b[index] + x[index][0], Tensor(x), Tensor(b))

    @settings(max_examples=12)
    @given(st.data(), st.sampled_from([1, 3, 16, 21]), st.integers(9, 12), st.integers(1, 2))
    def test_convolution_and_pooling(self, data, batch, side, groups):
        small = st.integers(1, 3)
        channels, filters, kernel, stride = data.draw(st.tuples(small, small, small, small))
        options = {
            "padding": data.draw(st.integers(0, 2)),
            "dilation": data.draw(st.integers(1, 2)),
        }
        pool = data.draw(st.sampled_from([tg.max_pool2d, tg.avg_pool2d]))

        def f(x, w):
            return pool(tg.tanh(tg.conv2d(x, w, stride=stride, groups=groups, **options) / 4), 2)

        images = batch, channels * groups, side, side + 1
        on_strided(f, data, images, (filters * groups, channels, kernel, kernel))

    @pytest.mark.parametrize("f", [tg.max, tg.min])
    def test_a_nan_in_any_lane_wins_a_maximum_or_minimum(self, f):
        x = np.where(np.eye(38, 37), np.nan, rng.normal(size=(38, 37)))
        assert_like_eager(lambda x: f(x, axis=1), Tensor(x))

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize("f", [np.sin, np.cos])
    def test_waves_are_right_to_rounding_near_their_zeros_and_far_out(self, f, dtype):
        info, quarters = np.finfo(dtype), np.geomspace(1, 1e8, 3000).round() * (np.pi / 2)
        sizes = np.geomspace(float(info.tiny), float(info.max) / 2, 3000)
        x = np.concatenate([quarters, sizes, rng.uniform(0, 9, 3000), [0, np.inf, np.nan]])
        x, compiled = rng.permutation([*x, *-x]).astype(dtype), tg.jit(f)
        with np.errstate(all="ignore"):
            actual = [compiled(Tensor(x)).numpy() for _ in range(2)][1]
            np.testing.assert_allclose(actual, f(x.astype(float)), 2 * info.eps)
        assert compiled.programs
        assert not ops_left_to_numpy(compiled)

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize("f", [np.exp, np.expm1, np.log, np.log1p, np.tanh, tg.sigmoid])
    def test_functions_are_right_to_rounding_over_all_floats(self, f, dtype):
        info = np.finfo(dtype)
        sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 5000)
        near = np.linspace(0, 0.72 * info.maxexp, 5000), rng.uniform(0, 2, 5000)
        x = np.concatenate([sizes, *near, [0, 1, np.inf, np.nan]]).astype(dtype)
        x, compiled = Tensor(np.concatenate([x, -x])), tg.jit(f)
        with np.errstate(all="ignore"):
            expected, actual = compiled(x).numpy(), compiled(x).numpy()
        assert compiled.programs
        assert not ops_left_to_numpy(compiled)
        np.testing.assert_allclose(actual, expected, 4 * info.eps, 4 * info.smallest_subnormal)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("shape", [(300, 1500, 310), (7, 40_003, 9), (9, 130, 40_003)])
def test_products_that_need_blocks_and_threads(monkeypatch, shape, threads):
    monkeypatch.setattr(stage, "thread_count", lambda: threads)
    m, k, n = shape
    a, b = rng.random((m, k), np.float32) / k, rng.random((k, n), np.float32)
    compiled = assert_like_eager(with_gradients(lambda a, b: tg.relu(a @ b)), a, b)
    assert m < 300 or compiled.programs[0].steps[0].threads == threads


@pytest.mark.usefixtures("each_target")
def test_a_long_sum_with_few_results_goes_in_blocks_that_add_up():
    a, b = rng.random((45, 1003), np.float32) / 1003, rng.random((1003, 37), np.float32)
    assert_like_eager(with_gradients(lambda a, b: a @ b), a, b)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    a, results = rng.normal(size=(400, 400)), []
    for threads in (1, 3):
        monkeypatch.setattr(stage, "thread_count", lambda threads=threads: threads)
        compiled = tg.jit(with_gradients(lambda a: tg.softmax(a @ a, axis=0).sum(axis=1)))
        results.append([compiled(a), compiled(a)][1][1].numpy().tobytes())
    assert results[0] == results[1]


def test_what_a_check_reads_is_never_reused_since_a_slow_thread_may_still_look():
    p, y = rng.uniform(0.1, 0.9, (2, 50))
    f = with_gradients(lambda p: tg.softmax(p * tg.binary_cross_entropy(p * p, y), axis=0))
    kernels = assert_like_eager(f, p).programs[0].kernels
    (at,) = [place for place, kernel in enumerate(kernels) if isinstance(kernel, Check)]
    later = [a.buffer for k in kernels[at:] for a in k.writes if a.buffer.role == "scratch"]
    assert later
    for condition in kernels[at].reads:
        start = condition.buffer.start
        assert not any(each.start <= start < each.start + byte_count(each) for each in later)


def test_a_long_float32_sum_keeps_its_digits():
    x, total = Tensor(np.full(5_000_000, 0.1, np.float32)), tg.jit(lambda x: x.sum())
    assert [total(x).item(), total(x).item()][1] == pytest.approx(500_000, rel=1e-6)


@pytest.mark.parametrize(
    "f", [np.log1p, np.expm1, np.tanh, np.sin, lambda x: x**-0.5, lambda x: x**-3]
)
def test_signed_zeros_and_infinities_go_through_as_in_numpy(f):
    with np.errstate(all="ignore"):
        assert_like_eager(lambda x: 1 / f(x), Tensor([0.0, -0.0, np.inf, -np.inf, -2.0]))


def test_nan_and_ties_in_pooling_go_where_eager_sends_them():
    x = np.array([[[[1, 1, 2, np.nan, -np.inf, -np.inf], [1, 0, np.nan, 5, -np.inf, -np.inf]]]])
    assert not ops_left_to_numpy(
        assert_like_eager(with_gradients(lambda x: tg.max_pool2d(x, 2)), x)
    )


def test_an_op_with_no_native_form_runs_in_numpy_between_kernels():
    f = with_gradients(lambda x: tg.tanh(tg.tan(2 * x).cumsum(0)))
    assert ops_left_to_numpy(assert_like_eager(f, rng.normal(size=9))) == {"tan", "cumsum"}


@pytest.mark.parametrize("number", [2, 2.5, True])
@pytest.mark.parametrize("f", [tg.power, tg.maximum, tg.divide, np.remainder])
def test_a_python_number_passes_through_rules(f, number):
    x = rng.uniform(1, 2, 5).astype(np.float32)
    assert_like_eager(with_gradients(lambda x: f(number, x) + f(x, number)), x)


@pytest.mark.parametrize("dtype", ["f2", ">f8"])
def test_unusual_floats_give_eager_results(dtype):
    assert_like_eager(with_gradients(lambda x: (x * x + 1).sum()), np.arange(4).astype(dtype))


@pytest.mark.parametrize(("strides", "offset"), [((3, 1), 1), ((4, 1), 0), ((-3, 1), 2)])
def test_an_access_outside_its_buffer_is_refused(strides, offset):
    buffer = Buffer("scratch", np.dtype("f"), range(6))
    assert Access(buffer, (3, 1)).within((2, 3))
    with pytest.raises(AssertionError, match="would reach"):
        Access(buffer, strides, offset).within((2, 3))


@pytest.mark.usefixtures("never_skipped")
def test_a_program_prints_its_kernels_and_its_code():
    compiled = assert_like_eager(lambda w, x: tg.relu(w @ x + 1), Tensor(np.eye(3)), np.eye(3))
    (program,) = compiled.programs
    assert "product over (3, 3, 3)" in str(program)
    assert "out0 = maximum(t0 + n0, 0)" in str(program)
    assert "fmuladd" in program.llvm
    assert "kernel0" in program.assembly
    assert_close(compiled.function(Tensor(np.eye(3)), np.eye(3)), np.eye(3) + 1)
