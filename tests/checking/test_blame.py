"""What `gradcheck` says of a wrong rule."""

import numpy as np
import pytest

import tinygrad_edu as tg

A, B = np.random.default_rng(0).uniform(0.5, 2, size=(2, 3, 3))


def summary(forward, rule, a=A, b=B):
    op = tg.op(forward)
    op.gradient("a")(rule)
    return tg.gradcheck(lambda a: tg.sin(op(a, b)), a, raises=False).summary


def product(a, b):
    return a @ b


def shift(a, b):
    return a + b


def ratio(a, b):
    return a / b


@pytest.mark.parametrize(
    ("forward", "rule", "slip"),
    [
        (product, lambda grad, out, a, b: -grad @ b.T, "its sign is wrong"),
        (product, lambda grad, out, a, b: grad @ b.T / 400, "it gives 1/400 of the true"),
        (product, lambda grad, out, a, b: grad @ b.T * np.pi, "it gives 3.14159 times the true"),
        (product, lambda grad, out, a, b: b @ grad.T, "its result is transposed"),
        (product, lambda grad, out, a, b: grad @ b, "b has a transpose too few"),
        (product, lambda grad, out, a, b: b.T @ grad, "in the wrong order"),
        (product, lambda grad, out, a, b: grad @ a.T, "a and b are swapped"),
        (product, lambda grad, out, a, b: grad * 0, "it gives zero here"),
        (ratio, lambda grad, out, a, b: 1 / b, "it is not multiplied by grad"),
    ],
)
def test_the_usual_slips_are_named(forward, rule, slip):
    assert slip in summary(forward, rule)


@pytest.mark.parametrize("b", [B, B[:, :2]])
def test_a_sum_over_the_wrong_axis_is_named(b):
    found = summary(shift, lambda grad, out, a, b: grad.sum(0, keepdims=True), A[:, :1], b)
    assert "slip: it sums over the wrong axis" in found


def test_a_missing_transpose_that_raises_is_named():
    assert "b has a transpose" in summary(product, lambda grad, out, a, b: grad @ b, b=B[:, :2])


@pytest.mark.parametrize(("a", "b"), [(A, B), (1.5, 0.7)])
def test_no_slip_is_made_up(a, b):
    found = summary(ratio, lambda grad, out, a, b: grad * np.cos(a), a, b)
    assert "rule of ratio for a is wrong" in found
    assert "slip" not in found


def test_the_rules_line_and_the_users_line_are_shown():
    def rule(grad, out, a, b):
        share = grad * b
        return share / 2

    _, written, used = summary(ratio, rule).splitlines()
    assert written == f"  rule: {__file__}:{rule.__code__.co_firstlineno + 2}  return share / 2"
    assert used.startswith(f"  used: {__file__}:{summary.__code__.co_firstlineno + 3}  return tg.")


def test_a_missing_rule_is_named():
    report = tg.gradcheck(tg.op(ratio), A, B, raises=False)
    assert report.summary.startswith("gradcheck: ratio has no gradient rule for a.")
