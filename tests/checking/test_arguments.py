"""What `gradcheck` accepts: containers and models, and what it says of a mistaken call."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

rng = np.random.default_rng(0)
W, X = rng.normal(size=(2, 3)), rng.normal(size=(5, 3)).astype(np.float32)


def whole_rows(report):
    return {v.name: v.status for v in report.verdicts if v.name.startswith("f (")}


@pytest.mark.parametrize("wrap", [np.array, Tensor, lambda x: Tensor(x, requires_grad=True)])
@pytest.mark.parametrize(("hold", "key"), [(lambda x: {"W": x}, "W"), (lambda x: [x], 0)])
def test_arrays_in_a_container_are_checked(wrap, hold, key):
    given, row = hold(wrap(W)), f"f (input 0[{key!r}])"
    assert whole_rows(tg.gradcheck(lambda p: (p[key] * p[key]).sum(), given)) == {row: "right"}
    report = tg.gradcheck(lambda p: (p[key].detach() * p[key]).sum(), given, raises=False)
    assert whole_rows(report) == {row: "wrong"}


def test_the_rest_of_a_nested_container_is_passed_on():
    given = {"layers": [(W, np.ones(2))], "kinds": ["tanh"], "rows": np.array([0, 2])}

    def f(p):
        ((W, b),) = p["layers"]
        return {"out": getattr(tg, p["kinds"][0])(W @ X.T + b[:, None])[:, p["rows"]]}

    assert list(whole_rows(tg.gradcheck(f, given, order=2)).values()) == ["right"] * 2


def test_a_model_is_checked_and_left_as_it_was():
    tg.seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.BatchNorm1d(4), nn.Dropout(0.3))
    before = model.state_dict()
    rows = {f"f ({name})": "right" for name, _ in model.named_parameters()}
    assert whole_rows(tg.gradcheck(lambda model: tg.sin(model(X)).sum(), model)) == rows
    assert whole_rows(tg.gradcheck(model, X, order=2)) == rows | {"f (input 0)": "right"}
    for name, value in model.state_dict().items():
        np.testing.assert_array_equal(value.numpy(), before[name].numpy(), strict=True)
    assert all(parameter.grad is None for parameter in model.parameters())


def test_the_parameter_that_leaves_the_graph_is_the_wrong_row():
    class Leaky(nn.Linear):
        def forward(self, x):
            self.kept = x @ self.weight.T + self.bias.detach()
            return self.kept + sum((p * p).sum() for p in self.parameters())

    model = Leaky(3, 2)
    model(X)
    report = tg.gradcheck(lambda model: model(X), model, raises=False)
    assert whole_rows(report) == {"f (weight)": "right", "f (bias)": "wrong"}


def test_parameters_that_f_ignores_are_told_to_pass_the_model():
    model = nn.Linear(3, 2)
    with pytest.raises(tg.GradientError, match="pass the model itself"):
        tg.gradcheck(lambda parameters: model(X), model.parameters())


def test_a_result_in_place_of_the_function_is_refused():
    with pytest.raises(TypeError, match="takes a function first, not Tensor"):
        tg.gradcheck(Tensor(W, requires_grad=True).sum(), W)


@pytest.mark.parametrize("f", [lambda a, b: a * b, tg.multiply, tg.matmul, tg.mse_loss])
def test_a_forgotten_star_is_named(f):
    with pytest.raises(TypeError, match=r"a tuple of 2.*gradcheck\(f, \*inputs\)"):
        tg.gradcheck(f, (W, W))


@pytest.mark.parametrize("cache", [lambda x: x, lambda x: (x, x.shape, None, {"mode": "train"})])
def test_a_forward_with_a_cache_is_told_whose_backward_was_checked(cache):
    summary = tg.gradcheck(lambda x: (np.tanh(x), cache(x)), W).summary
    assert "tinygrad_edu's backward agrees" in summary
    assert "tg.check_layer(" in summary
    assert "check_layer" not in tg.gradcheck(np.tanh, W).summary


@pytest.mark.parametrize("culprit", [0, 23, 69])
def test_of_many_inputs_the_one_that_leaves_the_graph_is_named(culprit):
    def f(xs):
        return sum(x * (x.detach() if i == culprit else x) for i, x in enumerate(xs)).sum()

    found = whole_rows(tg.gradcheck(f, list(rng.normal(size=(70, 2))), raises=False))
    assert [name for name in found if found[name] != "right"] == [f"f (input 0[{culprit}])"]


def test_of_many_inputs_one_that_is_ignored_is_not_called_right():
    report = tg.gradcheck(lambda xs: sum(x * x for x in xs[1:]), list(rng.normal(size=(40, 2))))
    assert report.summary.endswith("not judged: f (input 0[0]).")
