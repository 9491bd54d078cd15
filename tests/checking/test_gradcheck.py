import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.ops import activations, shape

rng = np.random.default_rng(0)


def culprit(f, *inputs, **options):
    with pytest.raises(tg.GradientError) as caught:
        tg.gradcheck(f, *inputs, **options)
    assert str(caught.value) == str(caught.value.report)
    return caught.value.report.culprit


def statuses(report):
    return {verdict.status for verdict in report.verdicts}


@pytest.mark.parametrize("x", [rng.normal(size=(3, 4)).astype("f"), rng.normal(size=(4, 3)).T])
def test_float32_and_transposed_inputs_pass(x):
    assert statuses(tg.gradcheck(lambda x: tg.tanh(x @ x.T), x)) == {"right"}


@pytest.mark.parametrize(
    "f",
    [tg.relu, tg.abs, tg.leaky_relu, tg.max, tg.norm, lambda x: tg.relu(x) - tg.relu(-x), tg.sqrt],
)
@pytest.mark.parametrize("x", [np.zeros(3), np.array([0.0, 0.0, 2.0]), np.ones(3)])
def test_kinks_ties_and_edges_pass(f, x):
    assert tg.gradcheck(lambda x: f(x) + x, x).passed


def test_a_softmax_rule_of_zeros_fails(monkeypatch):
    monkeypatch.setitem(activations._softmax.rules, "x", lambda grad, out, x, axis: grad * 0)
    assert culprit(lambda x: tg.softmax(x, axis=0), rng.normal(size=(3, 4))) == "softmax"


def test_a_rule_one_percent_off_is_named_beside_a_much_larger_term(monkeypatch):
    monkeypatch.setitem(tg.tanh.rules, "x", lambda grad, out, x: 1.01 * grad * (1 - out**2))
    assert culprit(lambda x: tg.exp(3 * x) + tg.tanh(x), np.linspace(-3, 3, 7)) == "tanh"


def test_a_rule_that_makes_nan_where_the_slope_is_finite_fails(monkeypatch):
    monkeypatch.setitem(tg.square.rules, "x", lambda grad, out, x: grad * 2 * out / x)
    assert culprit(tg.square, np.array([0.0, 1.0])) == "square"


def test_a_value_that_leaves_the_graph_fails_the_whole_but_no_op():
    with pytest.raises(tg.GradientError, match="leave the graph"):
        tg.gradcheck(lambda x: x * x.detach(), np.array([1.0, 2.0]))


def test_a_check_of_nothing_fails():
    with pytest.raises(tg.GradientError, match="nothing could be checked"):
        tg.gradcheck(tg.tanh, np.array([1, 2]))


def test_the_callers_tensors_are_left_alone():
    x, w = Tensor([1.0, 2.0], requires_grad=True), Tensor([3.0, 4.0], requires_grad=True)
    tg.gradcheck(lambda x: x * w, x)
    assert (x.grad, w.grad, x.tolist()) == (None, None, [1, 2])


def test_the_report_is_returned_on_request(monkeypatch):
    monkeypatch.setitem(tg.exp.rules, "x", lambda grad, out, x: -grad * out)
    found = tg.gradcheck(tg.exp, 1.0, raises=False).to_dict()
    assert (found["passed"], found["culprit"]) == (False, "exp")


def test_a_rule_that_is_right_only_at_first_order_fails_at_the_second():
    @tg.op
    def cube(x):
        return x**3

    cube.gradient("x")(lambda grad, out, x: grad * 3 * x * tg.core.value_of(x))
    x = np.array([1.0, 2.0])
    assert tg.gradcheck(cube, x).passed
    assert culprit(lambda x: tg.tanh(cube(x) / 9), x, order=2) == "cube"
    assert statuses(tg.gradcheck(lambda x: tg.tanh(x**3 / 9), x, order=3)) == {"right"}


@pytest.mark.parametrize("size", [1, 3, 500])
def test_a_result_in_float32_is_checked(size, monkeypatch):
    x = rng.normal(size=size)
    assert statuses(tg.gradcheck(lambda x: x.astype(np.float32), x, order=2)) == {"right"}
    monkeypatch.setitem(shape._astype.rules, "x", lambda grad, out, x, dtype: grad * 1.01)
    assert culprit(lambda x: x.astype(np.float32), x) == "astype"


@pytest.mark.parametrize("seed", range(20))
def test_a_slope_of_zero_that_rounding_blurs_is_right(seed):
    x = np.random.default_rng(seed).normal(size=(1, 1 + seed % 4))
    assert statuses(tg.gradcheck(lambda x: tg.norm(x, axis=0), x, order=2)) == {"right"}
    assert statuses(tg.gradcheck(lambda x: tg.softmax(x, axis=1).sum(), x)) == {"right"}


def test_a_true_slope_too_small_to_see_is_not_called_right():
    assert statuses(tg.gradcheck(tg.tanh, 18.0, raises=False)) == {"unchecked"}


def test_a_wrong_rule_of_copy_is_not_blamed_on_another_op(monkeypatch):
    monkeypatch.setitem(shape.copy.rules, "x", lambda grad, out, x: grad * 1.01)
    assert culprit(lambda x: tg.tanh(x).copy(), np.array([0.5, 1.0])) == "copy"
