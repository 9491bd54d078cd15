"""onnxruntime agrees with each op that has a form, on the table of op samples."""

import numpy as np
import pytest
import scipy.special
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tests.ops.samples import TABLE, each_row
from tinygrad_edu.export import exporting, free_axes
from tinygrad_edu.export.forms import FORMS, FORMULAS, UFUNC
from tinygrad_edu.tensors.containers import walk

from .running import exported

WITHOUT_FORM = {"arctan2", "cumprod", "median", "convolve", "get_last", "pick", "unpool"}
WITHOUT_FORM |= {"avg_unpool", "solve", "inv", "det", "slogdet", "cholesky", "eigh", "svd", "qr"}
WITHOUT_FORM |= {"remainder", "tan", "arctan", "sinh", "cosh", "arctanh"}

pytestmark = pytest.mark.filterwarnings("ignore:An input's size is fixed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(free_axes, "LARGE", ())
        patch.setattr(free_axes, "MOST_NUMBERS", 0)
        patch.setattr(exporting, "CALLS", 2)
        yield tmp_path_factory.mktemp("ops")


def is_one_boolean(found):
    """As in `x[True]`, which is refused."""
    return np.shape(found[1]) == () and np.asarray(found[1]).dtype == bool


@each_row([row for row in TABLE if row.op_name not in WITHOUT_FORM])
@settings(max_examples=6)
@given(data=st.data())
def test_onnxruntime_gives_an_ops_values_at_any_size_that_the_file_takes(row, data, folder):
    call = data.draw(row.calls)
    f, inputs = call.bind(row.function), call.inputs
    assume(not any(map(is_one_boolean, walk(call.options.get("index")))))
    assume(inputs and all(x.size for x in inputs) and np.size(f(*inputs)))
    file = exported(folder, f, *inputs)
    tolerance = 2e-2 if any(x.dtype == np.float16 for x in inputs) else 1e-5
    file.assert_equals(f, *inputs, tolerance=tolerance)

    # Other numbers, and 5 rows wherever the file leaves their number free.
    others = [
        np.flip(x)[np.arange(5) % len(x)] if x.ndim and type(shape[0]) is str else np.flip(x)
        for x, shape in zip(inputs, file.inputs.values(), strict=True)
    ]
    try:
        with np.errstate(all="raise"):
            f(*others)
    except (ValueError, IndexError, FloatingPointError):
        return
    file.assert_equals(f, *others, tolerance=tolerance)


@each_row([row for row in TABLE if row.op_name in WITHOUT_FORM])
@settings(max_examples=2)
@given(data=st.data())
def test_an_op_without_a_form_is_refused(row, data, folder):
    f, inputs = data.draw(row.samples())
    with pytest.raises(ValueError, match=r"Cannot export .* has no ONNX form"):
        exported(folder, f, *inputs)


FLOATS = [-2.5, -1, -0.3, 0, 1e-9, 0.5, 1.5, 7, np.inf, -np.inf, np.nan]
BITWISE = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint8, bool])
def test_comparisons_logic_and_rounding(dtype, folder):
    x = np.array(FLOATS if np.dtype(dtype).kind == "f" else [0, 1, 2, 7, 200, -3]).astype(dtype)
    ufuncs = [f for f, op in UFUNC.items() if op in FORMS | FORMULAS]
    ufuncs = [f for f in ufuncs if any(each[0] == x.dtype.char for each in f.types)]
    ufuncs = [f for f in ufuncs if f(*[x] * f.nin).dtype == bool or f not in BITWISE]
    assert len(ufuncs) > 15

    def f(a, b):
        return [each(*[a, b][: each.nin]) for each in ufuncs]

    exported(folder, f, x, x[:, None], free_axes=()).assert_equals(f, x, x[:, None])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_rounding_and_erf_keep_numpys_signs(dtype, folder):
    a = np.array([-7.5, -6, 0, 1, 7.25, 15], dtype)

    def f(a):
        return a.round(), a.round(1), a.round(-1), scipy.special.erf(a / 4)

    exported(folder, f, a).assert_equals(f, a)


def test_float64_stays_float64_and_small_numbers_keep_their_digits(folder):
    x = np.array([1e-20, 1e-9, -1e-4, 0.3])

    def f(x):
        functions = tg.log1p, tg.expm1, tg.softplus, tg.gelu
        return [each(x) for each in functions]

    np.testing.assert_allclose(exported(folder, f, x)(x), f(x), rtol=1e-12)


PAIR, COLUMN, AT = np.array([1, -1]), np.array([[0], [2], [0]]), np.s_
INDICES = [
    *(AT[:, PAIR, COLUMN], AT[:, PAIR, :, COLUMN], AT[:, PAIR, ..., 1, :], AT[None, 1, PAIR]),
    *(AT[1, :, PAIR], AT[..., np.eye(4, 5, dtype=bool)], AT[:, -9::-1], AT[:, 9:0:-2, None, -2]),
]


@pytest.mark.parametrize("index", INDICES)
def test_the_axes_of_an_index_land_where_numpy_puts_them(index, folder):
    def f(x):
        written = x.copy()
        written[index] = -x[index]
        return x[index], written

    x = np.arange(120.0).reshape(2, 3, 4, 5)
    exported(folder, f, x, free_axes=()).assert_equals(f, x)
