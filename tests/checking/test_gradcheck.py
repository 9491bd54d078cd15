from collections import Counter
from itertools import product

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor
from tinygrad_edu.ops import activations, shape

from .mutants import all_rules, quick_study
from .programs import check_right_programs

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


@pytest.mark.parametrize("operands", list(product([1.0, 2.0, 3.0], repeat=3)))
def test_clip_passes_in_every_order_and_tie_of_its_operands(operands):
    assert statuses(tg.gradcheck(tg.clip, *operands, order=2)) == {"right"}


def test_clip_between_bounds_that_meet_is_flat_in_x():
    x = Tensor([0.0, 1.0, 2.0], requires_grad=True)
    tg.clip(x, 1, 1).sum().backward()
    assert x.grad.tolist() == [0, 0, 0]
    assert tg.gradcheck(lambda x: tg.clip(x, x, x), x).passed


@pytest.mark.parametrize("refusal", [ValueError, AssertionError, ZeroDivisionError, IndexError])
def test_a_function_that_guards_its_domain_is_checked_on_the_edge(refusal):
    def guarded(p, leak):
        if (p < 0).any():
            raise refusal
        return p * (p.detach() if leak else p)

    p = np.array([0.0, 0.5])
    assert statuses(tg.gradcheck(guarded, p, False)) == {"right"}
    assert culprit(guarded, p, True) == "guarded"


def test_a_setting_among_the_inputs_is_named():
    with pytest.raises(TypeError, match=r"given 0\.1 as a Tensor"):
        tg.gradcheck(tg.leaky_relu, np.ones(2), 0.1)


def test_a_softmax_rule_of_zeros_fails(monkeypatch):
    monkeypatch.setitem(activations.softmax_op.rules, "x", lambda grad, out, x, axis: grad * 0)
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
    monkeypatch.setitem(shape.astype_op.rules, "x", lambda grad, out, x, dtype: grad * 1.01)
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


def test_a_wrong_rule_of_copy_is_named_at_the_second_order(monkeypatch):
    monkeypatch.setitem(shape.copy.rules, "x", lambda grad, out, x: grad * 1.01)
    assert culprit(lambda x: tg.tanh(x).copy(), np.array([0.5, 1.0]), order=2) == "copy"
    assert statuses(tg.gradcheck(tg.tanh, np.array([0.5, 1.0]), order=2)) == {"right"}


def test_a_wrong_op_inside_a_right_rule_is_named_at_the_second_order(monkeypatch):
    monkeypatch.setitem(tg.cos.rules, "x", lambda grad, out, x: grad * np.sin(x))
    assert culprit(tg.sin, np.array([0.5, 1.0]), order=2) == "cos"


def test_a_term_that_is_not_multiplied_by_grad_is_caught(monkeypatch):
    monkeypatch.setitem(tg.exp.rules, "x", lambda grad, out, x: grad * out + 0.01)
    assert culprit(tg.exp, np.array([0.5, 1.0])) == "exp"


def test_a_rule_that_only_a_tie_uses_is_judged_beside_the_tie(monkeypatch):
    a, b = np.array([1.0, 0.0]), np.array([1.0, 2.0])
    assert statuses(tg.gradcheck(lambda a: tg.maximum(a, a), a)) == {"right"}
    rule = tg.maximum.rules["a"]
    monkeypatch.setitem(tg.maximum.rules, "a", lambda *given: -rule(*given))
    assert culprit(tg.maximum, a, b) == "maximum"


@pytest.mark.parametrize("scale", [1e-9, 1e-4, 1e4, 1e9])
@pytest.mark.parametrize("f", [tg.log, tg.sqrt, tg.square, lambda x: 1 / x])
def test_very_different_scales_pass(f, scale):
    assert tg.gradcheck(f, np.array([1.0, 2.0, scale, 3 * scale])).passed


@pytest.mark.parametrize("size", [1, 3, 50, 5000])
def test_a_result_in_float16_is_checked(size, monkeypatch):
    x = rng.normal(size=size)
    assert statuses(tg.gradcheck(lambda x: x.astype(np.float16), x)) == {"right"}
    assert statuses(tg.gradcheck(lambda x: x.astype(np.float16), x[:3], order=2)) == {"right"}
    assert statuses(tg.gradcheck(tg.tanh, x.astype(np.float16))) == {"right"}
    assert tg.gradcheck(lambda x: tg.tanh(x.astype(np.float16)).mean(), x).passed
    monkeypatch.setitem(shape.astype_op.rules, "x", lambda grad, out, x, dtype: grad * 2)
    assert culprit(lambda x: x.astype(np.float16), x) == "astype"


def test_shares_of_a_tie_must_add_up(monkeypatch):
    a, b = np.array([1.0, 0.0, 3.0]), np.array([1.0, 2.0, 1.5])
    monkeypatch.setitem(tg.maximum.rules, "a", lambda grad, out, a, b: grad * (a >= b))
    monkeypatch.setitem(tg.maximum.rules, "b", lambda grad, out, a, b: grad * (b > a))
    assert tg.gradcheck(tg.maximum, a, b).passed
    monkeypatch.setitem(tg.maximum.rules, "b", lambda grad, out, a, b: grad * (b >= a))
    with pytest.raises(tg.GradientError, match="maximum at a tie is wrong"):
        tg.gradcheck(tg.maximum, a, b)


def test_a_step_far_too_long_for_a_steep_op_raises_no_false_alarm():
    steep = tg.op(lambda x: np.tanh(1e9 * x))
    steep.gradient("x")(lambda grad, out, x: grad * 1e9 * (1 - out**2))
    assert tg.gradcheck(steep, np.array([0.0, 1e-9])).passed


@pytest.mark.parametrize("f", [lambda x: tg.sin(1e6 * x), lambda x: x % 0.001])
@pytest.mark.parametrize("size", [3, 100, 10_000])
def test_a_step_across_many_periods_raises_no_false_alarm(f, size):
    assert tg.gradcheck(f, np.random.default_rng(0).normal(size=size)).passed


def test_a_function_that_uses_a_global_for_its_argument_fails():
    W = Tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(tg.GradientError, match="use a global") as caught:
        tg.gradcheck(lambda _: (W * W).sum(), W)
    assert statuses(caught.value.report) == {"unchecked"}


def test_the_headline_names_an_input_that_is_not_used():
    report = tg.gradcheck(lambda a, b: a * a, 1.0, 2.0)
    assert report.summary.endswith("not judged: f (input 1).")


def test_the_headline_says_that_a_random_function_was_not_judged():
    report = tg.gradcheck(lambda x: x * rng.normal(size=2), np.ones(2))
    assert report.summary.endswith("not judged: f (input 0).")
    assert "fix its seed" in report.verdicts[-1].detail


def test_the_headline_says_when_only_ops_were_judged():
    W = Tensor([1.0, 2.0], requires_grad=True)
    assert "not judged: f as a whole" in tg.gradcheck(lambda: W * W).summary


def test_right_programs_raise_no_false_alarm_and_nearly_all_are_judged_in_full():
    alarms, unjudged = check_right_programs(range(300))
    assert alarms == []
    assert len(unjudged) <= 3


def test_a_mutant_of_any_rule_is_caught_and_named():
    outcomes = Counter(outcome for _, outcome in quick_study(all_rules()))
    assert outcomes["missed"] == 0
    assert outcomes["named"] >= 0.95 * (outcomes.total() - outcomes["no change"]) > 800


def test_a_median_of_three_equal_elements_raises_no_false_alarm():
    assert tg.gradcheck(np.median, np.array([-1.0, -1.0, 1.0, -1.0])).passed


def test_an_unused_input_costs_no_marks():
    assert tg.gradcheck(lambda x, y: (x * x).sum(), np.ones(2), np.ones(2)).score == 1


def test_a_gradient_that_does_not_exist_is_not_blamed_on_a_loss_that_avoids_it():
    assert tg.gradcheck(
        lambda x: np.linalg.svd(x).S.sum(), np.arange(6.0).reshape(3, 2) ** 2
    ).passed
