"""Activations and losses that are written out get the formulas of the notes."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.inspection.test_activations import SPELLINGS, scores
from tests.viz.test_explanation import assert_code_is_backward, formulas, run

IN_THE_NOTES = {
    "sigmoid": "dZ = dA * A * (1 - A)",
    "tanh": "dZ = dA * (1 - A**2)",
    "relu": "dZ = dA * (Z > 0)",
    "leaky_relu": "dZ = dA * (Z >= 0) + dA * (Z < 0) * 0.1",
    "softmax": "dZ = A * (dA - (dA * A).sum(axis=",
}


def softmax(x):
    e = np.exp(x - x.max(axis=0, keepdims=True))
    return e / e.sum(axis=0)


MORE = [("relu", lambda Z: np.maximum(0, Z)), ("relu", lambda Z: np.where(Z >= 0, Z, 0))]
MORE += [("softmax", softmax)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "g"), SPELLINGS + MORE)
def test_any_spelling_gets_the_formula_of_the_notes(name, g, dtype):
    Z = scores(dtype=dtype).named("Z")
    loss = np.sin(g(Z).named("A")).sum()
    assert formulas(loss)[-1].startswith(IN_THE_NOTES[name])
    assert_code_is_backward(loss, {"dZ": Z})


@pytest.mark.parametrize(("name", "g"), SPELLINGS + MORE)
def test_at_a_tie_the_code_has_the_slope_of_the_spelling(name, g):
    Z = tg.Tensor([[-1.0, 0.0, 2.0], [0.0, 0.0, 1.0]], requires_grad=True, name="Z")
    assert_code_is_backward(np.sin(g(Z)).sum(), {"dZ": Z})


@pytest.mark.parametrize(("z", "more"), [(1.0, ""), (0.0, " + dA * (Z == 0) / 2")])
def test_a_tie_is_shown_only_if_there_is_one(z, more):
    Z = tg.Tensor([z, 2.0], requires_grad=True)
    A = np.maximum(0, Z)
    assert formulas(np.sin(A).sum())[-1] == f"dZ = dA * (Z > 0){more}"
    assert ("there is a tie" in str(tg.explain(np.sin(A).sum()))) == bool(more)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_nan_of_an_overflow_is_not_hidden():
    Z = tg.Tensor([-800.0, 1.0], requires_grad=True)
    loss = (1 / (1 + np.exp(-Z))).sum()
    loss.backward()
    assert np.isnan(Z.grad.numpy()[0])
    np.testing.assert_allclose(run(tg.explain(loss))["dZ"], Z.grad.numpy())


def test_a_curve_that_is_a_sigmoid_within_the_rounding_of_float16_keeps_its_own_formula():
    Z = tg.Tensor([-0.1, 0.2], requires_grad=True, dtype=np.float16)
    assert formulas((0.5 + Z / 4).sum()) == ["dZ = np.full((2,), 1 / 4)"]


def test_a_step_with_a_variable_of_its_own_keeps_its_line():
    Z = scores().named("Z")
    e = np.exp(Z)
    assert formulas(np.sin(e / e.sum(axis=0)).sum())[-1] == "dZ = de * e"


def test_a_parameter_that_only_shifts_a_softmax_still_gets_its_gradient_of_zero():
    def shifted(shifts, Z):
        e = np.exp(Z - shifts.pop())
        return e / e.sum(axis=0)

    V = tg.Tensor(0.5, requires_grad=True, name="V")
    loss = np.sin(shifted([2 * V], scores())).sum()
    assert run(tg.explain(loss))["dV"] == pytest.approx(0, abs=1e-6)


Y = np.eye(3)[:, [0, 2, 1, 1, 0]]


@pytest.mark.parametrize(
    ("g", "cost", "expected"),
    [
        (
            lambda Z: 1 / (1 + np.exp(-Z)),
            lambda A: -np.sum(Y * np.log(A) + (1 - Y) * np.log(1 - A)) / 5,
            "(A - Y) / 5",
        ),
        (softmax, lambda A: -np.sum(Y * np.log(A)), "A - Y"),
        (softmax, lambda A: -np.log(A[Y.argmax(0), range(5)]).mean(), "(A - one_hot_labels) / 5"),
        (softmax, lambda A: np.sum((A - Y) ** 2), ""),
        (tg.sigmoid, lambda A: np.sum(Y * np.log(A) + (1 - Y) * np.log(1 - A)), ""),
    ],
)
def test_only_a_cross_entropy_multiplies_out_to_prediction_minus_target(g, cost, expected):
    text = str(tg.explain(cost(g(scores().named("Z")).named("A"))))
    assert text.partition("multiplies out to ")[2].partition("\n")[0] == expected


def picked(scores, y):
    shifted = scores - np.max(scores, axis=1, keepdims=True)
    probs = np.exp(shifted) / np.sum(np.exp(shifted), axis=1, keepdims=True)
    return -np.sum(np.log(probs[np.arange(len(y)), y])) / len(y)


def picked_logs(scores, y):
    shifted = scores - scores.max(axis=1)[:, None]
    Z = np.sum(np.exp(shifted), axis=1, keepdims=True)
    log_probs = shifted - np.log(Z)
    return -np.sum(log_probs[np.arange(len(y)), y]) / len(y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("cost", "chances"), [(picked, "probs"), (picked_logs, "softmax(S)")])
def test_a_shifted_softmax_with_labels_multiplies_out_and_its_max_drops(cost, chances, dtype):
    S = tg.Tensor(np.sin(np.arange(12)).reshape(4, 3), True, "S", dtype)
    loss = cost(S, np.array([0, 2, 1, 1]))
    assert formulas(loss)[-1] == "dS = dshifted"
    assert f"multiplies out to ({chances} - one_hot_labels) / 4" in str(tg.explain(loss))
    assert "\none_hot_labels: " in str(tg.explain(loss))
    assert_code_is_backward(loss, {"dS": S})


@pytest.mark.parametrize("f", [lambda Z: (Z - Z.max()) ** 2, lambda Z: Z + 1e-9 * Z.max()])
def test_a_max_that_matters_keeps_its_share(f):
    assert "Z.max(" in str(tg.explain(f(scores().named("Z")).sum()))


def test_a_cost_made_of_dot_products_reads_like_the_notes():
    A, Y = tg.Tensor([[0.2, 0.6, 0.7]], True), np.array([[0.0, 1.0, 1.0]])
    cost = (1 / 3) * (-np.dot(Y, np.log(A).T) - np.dot(1 - Y, np.log(1 - A).T))
    loss = np.squeeze(cost)
    assert formulas(loss)[-1] == "dA = ((1 - Y) / (1 - A) - Y / A) / 3"
    assert_code_is_backward(loss, {"dA": A})


def test_an_activation_that_predicts_nothing_is_not_tried_as_a_softmax():
    Z = tg.Tensor([-1.0, 900.0], requires_grad=True)  # its `exp` would warn of an overflow
    A = tg.leaky_relu(Z)
    assert "multiplies out" not in str(tg.explain(A.sum()))
