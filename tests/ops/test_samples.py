"""What must hold for every op, checked on each row of the table."""

import importlib
import pkgutil

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu.core import Op, topological_order

from .comparing import assert_same, leaves, run
from .samples import TABLE, each_row

WITH_GRADIENTS = [row for row in TABLE if row.op_name not in ("argmax", "argmin", "one_hot")]
fewer_examples = settings(max_examples=settings.default.max_examples // 3)


def spellings(row, call):
    """Each way to make the call on Tensors: our function, NumPy's, and the method."""
    yield row.function
    if hasattr(np, row.op_name) or row.op_name == "norm":
        yield row.reference
    if hasattr(tg.Tensor, row.op_name) and isinstance(call.args[0], np.ndarray):
        yield getattr(tg.Tensor, row.op_name)


@each_row()
@given(data=st.data())
def test_values_and_dtypes_are_numpys(row, data):
    call = data.draw(row.calls)
    expected = call.bind(row.reference)(*call.inputs)
    plain = call.bind(row.function)(*call.inputs)
    assert isinstance(plain, np.ndarray | np.generic)
    assert_same(plain, expected, call.inputs)
    for function in spellings(row, call):
        out = call.bind(function)(*leaves(call.inputs))
        assert isinstance(out, tg.Tensor)
        assert_same(out, expected, call.inputs)


def as_floats(inputs, dtype):
    return [x if x.dtype == bool else x.astype(dtype) for x in inputs]


def has_a_gradient(sample):
    f, inputs = sample
    return f(*leaves(inputs)).requires_grad


@each_row(WITH_GRADIENTS)
@given(data=st.data())
def test_gradients_match_finite_differences(row, data):
    f, inputs = data.draw(row.samples().filter(has_a_gradient))
    assert tg.gradcheck(f, *inputs).passed


@each_row(WITH_GRADIENTS)
@fewer_examples
@given(data=st.data())
def test_second_derivatives_match_finite_differences(row, data):
    f, inputs = data.draw(row.samples().filter(has_a_gradient))
    assert tg.gradcheck(f, *inputs, order=2).passed


@each_row(WITH_GRADIENTS)
@given(data=st.data())
def test_rules_give_the_same_gradients_on_tensors_as_on_arrays(row, data):
    f, inputs = data.draw(row.samples())
    _, on_arrays = run(f, inputs)
    _, on_tensors = run(f, inputs, create_graph=True)
    for actual, expected in zip(on_tensors, on_arrays, strict=True):
        assert_same(actual, expected.numpy(), inputs)


@each_row([row for row in WITH_GRADIENTS if row.name != "astype"])
@fewer_examples
@given(data=st.data())
def test_float32_stays_float32(row, data):
    f, inputs = data.draw(row.samples())
    out, gradients = run(f, as_floats(inputs, np.float32), create_graph=True)
    assert gradients
    # Backward casts each gradient, so look too for float64 on the way there.
    nodes = topological_order(out.node, *[gradient.node for gradient in gradients])
    arrays = [node for node in nodes if not node.is_number and node.dtype.kind == "f"]
    assert {node.dtype for node in arrays} == {np.dtype(np.float32)}


def test_every_exported_op_has_a_row():
    assert set(tg.ops.__all__) - {row.op_name for row in TABLE} == set()


def ops_reached_by(row):
    reached = set()

    @fewer_examples
    @given(row.samples())
    def collect(sample):
        f, inputs = sample
        out, gradients = run(f, inputs, create_graph=True)
        reached.update(node.op for node in topological_order(*[t.node for t in (out, *gradients)]))

    collect()
    return reached


def ops_with_rules():
    names = [module.name for module in pkgutil.walk_packages(tg.ops.__path__, "tinygrad_edu.ops.")]
    members = [each for name in names for each in vars(importlib.import_module(name)).values()]
    return {each for each in members if isinstance(each, Op) and each.rules}


def test_every_op_with_rules_is_reached_by_a_row():
    with_rules = ops_with_rules()
    assert tg.tanh in with_rules
    assert with_rules.difference(*map(ops_reached_by, TABLE)) == set()
