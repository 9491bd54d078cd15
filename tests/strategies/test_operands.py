import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import strategies


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int64, np.uint8])
@pytest.mark.parametrize("bounds", [(0.1, 2.1), (-1e9, 1e9), (10, None), (None, 0)])
@given(data=st.data())
def test_tensors_have_the_shape_dtype_and_bounds_asked_for(dtype, bounds, data):
    x = data.draw(strategies.tensors((2, 3), dtype, *bounds))
    assert (x.shape, x.dtype, x.requires_grad) == ((2, 3), dtype, x.dtype.kind == "f")
    values = x.numpy().astype(float)
    assert np.array_equal(values, np.clip(values, *bounds))


@pytest.mark.parametrize(
    "wanted",
    [
        lambda x: x.ndim == 0,
        lambda x: x.size == 0,
        lambda x: (x == 0).any(),
        lambda x: len(np.unique(x)) < x.size,
        lambda x: (x != x.round(3)).any(),
    ],
)
def test_tensors_include_the_awkward_cases(wanted):
    assert wanted(find(strategies.tensors(), lambda x: wanted(x.numpy())).numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_value": 2, "max_value": 1}, "No float64 lies from"),
        ({"min_value": 0.2, "max_value": 0.8, "dtype": int}, "No int64 lies from"),
        ({"max_value": np.inf}, "must be finite"),
        ({"dtype": complex}, "real numbers"),
        ({"shape": (2, -1)}, "negative"),
    ],
)
def test_impossible_tensors_are_refused_with_the_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        strategies.tensors(**options)


@given(strategies.broadcastable_tensors(3, min_value=0.5))
def test_broadcastable_tensors_suit_an_op_of_three(operands):
    assert tg.gradcheck(lambda a, b, c: tg.log(a) * b / c, *operands).passed


@given(strategies.matmul_operands(dtype=np.float32))
def test_matmul_operands_can_be_multiplied(operands):
    assert tg.matmul(*operands).dtype == np.float32


def test_without_hypothesis_the_import_says_what_to_install():
    program = "import sys; sys.modules['hypothesis'] = None; import tinygrad_edu.strategies"
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "hypothesis is not installed. It comes with the `check` extra" in error
