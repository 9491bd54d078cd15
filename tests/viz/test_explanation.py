"""`explain`: its code gives backward's gradients, and its text reads like the notes."""

import gc
import html
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tests.ops.comparing import assert_same, leaves, upstream
from tests.ops.samples import each_row
from tests.ops.test_samples import WITH_GRADIENTS, has_a_gradient
from tinygrad_edu import Tensor, nn
from tinygrad_edu.strategies import programs
from tinygrad_edu.viz.formulas import derive


def parameter(name, *shape):
    return Tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True, name=name)


def run(explanation):
    namespace = {"np": np, "tg": tg, **explanation.values}
    exec(explanation.code, namespace)
    return namespace


def formulas(loss):
    """The lines of the backward pass, without the shapes."""
    return [
        line.split("  #")[0].strip() for line in str(tg.explain(loss)).split("\n\n")[0].split("\n")
    ]


def assert_code_is_backward(loss, tensors, coarsest=()):
    """`tensors` maps the name of a gradient in the code to its tensor."""
    found = run(tg.explain(loss))
    for tensor in tensors.values():
        tensor.zero_grad()
    loss.backward()
    for name, tensor in tensors.items():
        if tensor.grad is not None:
            assert_same(np.asarray(found[name]), tensor.grad.numpy(), coarsest)


def name_all(tensors):
    return {f"dinput{place}": x.named(f"input{place}") for place, x in enumerate(tensors)}


LOSSES = [lambda out: (out * upstream(out)).sum(), lambda out: -out.sum() / 3]


@each_row(WITH_GRADIENTS)
@settings(max_examples=settings.default.max_examples // 3)
@given(data=st.data())
def test_the_code_gives_backwards_gradients_for_every_op(row, data):
    f, inputs = data.draw(row.samples().filter(has_a_gradient))
    for loss_of in LOSSES:  # in the second, the gradient at `out` is a constant, to be folded
        tensors = leaves(inputs)
        named = name_all(tensors)
        assert_code_is_backward(loss_of(f(*tensors)), named, inputs)


@settings(max_examples=settings.default.max_examples * 3)
@given(programs())
def test_the_code_gives_backwards_gradients_for_random_programs(program):
    named = name_all(program.inputs)
    assert_code_is_backward(program.f(*program.inputs), named, program.inputs)


def two_layers(activation, classes):
    X = Tensor(np.random.default_rng(1).normal(size=(2, 400)), name="X")
    Z1 = parameter("W1", 4, 2) @ X + parameter("b1", 4, 1)
    A1 = activation(Z1)
    return np.dot(parameter("W2", classes, 4), A1) + parameter("b2", classes, 1)


def test_the_flower_network_reads_like_the_notes():
    A2 = tg.sigmoid(two_layers(np.tanh, 1).named("Z2"))
    loss = tg.binary_cross_entropy(A2, Tensor(np.ones((1, 400)), name="Y"))
    assert formulas(loss)[2:] == [
        "dZ2 = dA2 * A2 * (1 - A2)",
        "db2 = dZ2.sum(axis=1, keepdims=True)",
        "dW2 = dZ2 @ A1.T",
        "dA1 = W2.T @ dZ2",
        "dZ1 = dA1 * (1 - A1**2)",
        "db1 = dZ1.sum(axis=1, keepdims=True)",
        "dW1 = dZ1 @ X.T",
    ]
    assert "# (4, 2)\n" in str(tg.explain(loss))


def test_the_digits_network_reads_like_the_notes():
    y = Tensor(np.arange(400) % 10, name="y")
    lines = formulas(tg.cross_entropy(two_layers(tg.relu, 10).named("Z2"), y, axis=0))
    assert "dZ2 = (tg.softmax(Z2, axis=0) - tg.one_hot(y, 10, axis=0)) / 400" in lines
    assert "dZ1 = dA1 * (Z1 >= 0)" in lines


@pytest.mark.parametrize(
    "mean", [lambda A: tg.mse_loss(A, np.zeros((1, 8))), lambda A: (A**2).mean()]
)
def test_the_remark_about_m_stands_on_the_line_where_the_mean_enters(mean):
    A = tg.tanh(parameter("Z", 1, 8)).named("A")
    [line] = [line for line in str(tg.explain(mean(A))).split("\n") if "1/m" in line]
    assert line.startswith("dA = ")
    assert line.partition("#")[0].rstrip().endswith(" / 8")
    assert "m = 8" in line


@pytest.mark.parametrize(
    ("cost", "ending"), [(lambda A: np.sum(A**2) / 8, "/ 8"), (lambda A: 0.5 * np.sum(A**2), "/ 2")]
)
def test_no_number_of_the_users_is_said_to_be_m(cost, ending):
    loss = cost(tg.tanh(parameter("Z", 2, 8)).named("A"))
    assert formulas(loss)[-2].endswith(ending)
    assert not re.search(r"\bm\b", str(tg.explain(loss)))


def test_the_copies_that_grad_makes_are_not_shown():
    def f(p):
        loss = np.sin(p["W"] @ X).sum()
        seen.append(formulas(loss))
        return loss

    X, seen = np.ones((2, 5)), []
    tg.grad(f)({"W": np.ones((2, 2))})
    W = Tensor(np.ones((2, 2)), requires_grad=True)
    value, _ = tg.value_and_grad(f)({"W": W})
    for lines in (*seen, formulas(value)):
        assert re.fullmatch(r"dloss = 1; dW = np.cos\(tmp\d\) @ X.T", "; ".join(lines))
    assert "copy" not in str(tg.explain(value))
    assert_code_is_backward(value, {"dW": W})


def test_a_listed_constant_has_six_digits():
    text = str(tg.explain((parameter("x", 2) * np.sqrt([2, 3])).sum()))
    assert "const1 = [1.41421, 1.73205]" in text


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: (x * x).sum(), "2 * x"),
        (lambda x: (x.copy().reshape(6).reshape(2, 3) ** 1).sum(), "np.ones((2, 3))"),
        (lambda x: np.log(1 - x / 9).sum(), "-1 / (1 - x / 9) / 9"),
        (lambda x: np.sin(x.T).sum(), "np.cos(x.T).T"),
        (lambda x: np.sin(x[1:]).sum(), "np.zeros((2, 3)); dx[1:] = np.cos(x[1:])"),
    ],
)
def test_formulas_have_no_clutter(f, expected):
    lines = formulas(f(parameter("x", 2, 3)))
    assert lines == [f"dx = {expected}"]


def test_an_index_and_its_gradient_read_as_numpy():
    E, ids = parameter("E", 5, 3), np.array([1, 1, 2, 4, 0])
    H = E[ids]
    assert formulas(H.sum())[-1] == "dE = np.zeros((5, 3)); np.add.at(dE, ids, dH)"
    picked = E[range(5), ids % 3]
    assert formulas(picked.sum())[-1].endswith("np.add.at(dE, (range(5), ids % 3), dpicked)")
    assert formulas(E[:, [0, 0]].sum())[-1].endswith("np.add.at(dE, np.s_[:, [0, 0]], 1)")
    assert formulas(E[E > 0].sum()) == ["dE = np.zeros((5, 3)); dE[E > 0] = 1"]


@pytest.mark.parametrize(("second", "expected"), [(2, "dv = dy[[0, 2]]"), (0, "dv = get_last(")])
def test_an_assignment_reads_as_indexing_unless_it_writes_a_place_twice(second, expected):
    v, y = parameter("v", 2), Tensor(np.ones(3))
    y[[0, second]] = v
    assert formulas((y.named("y") ** 2).sum())[-1].startswith(expected)


def test_unnamed_forward_values_are_defined():
    text = str(tg.explain(tg.tanh(parameter("W", 2, 2) @ parameter("x", 2) + 1).sum()))
    assert "1 - tanh_out1**2" in text
    assert "tanh_out1 = np.tanh(tmp2)" in text
    assert "tmp2 = W @ x + 1" in text


@pytest.mark.parametrize("kind", [np.array, Tensor])
def test_a_constant_reads_as_the_source_wrote_it(kind):
    Y, AL = kind([0.0, 1.0]), Tensor([0.2, 0.6], requires_grad=True)
    cost = -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / 2
    assert formulas(cost)[1] == "dAL = ((1 - Y) / (1 - AL) - Y / AL) / 2"
    assert "const" not in str(tg.explain(cost))
    assert_code_is_backward(cost, {"dAL": AL})


def test_constants_that_share_their_source_but_differ_are_told_apart():
    p = parameter("p", 2)
    text = str(tg.explain(sum(((1 - Y) * p).sum() for Y in np.eye(2))))
    assert "const1 = 1 - Y" in text
    assert "const2 = 1 - Y" in text


def test_a_made_up_name_is_no_function_and_is_the_same_everywhere():
    x = parameter("x", 2)
    loss = (np.log(np.cos(x @ x) + 2) * np.log(x @ x + 1)).sum()
    explanation = tg.explain(loss)
    assert "log_out2 = np.log(" in str(explanation)
    assert derive(loss.node).names[loss.node.inputs[0].inputs[1]] == "log_out2"
    assert explanation.values["log_out2"] == np.log(x @ x + 1).item()


def test_a_tensor_called_dx_is_told_from_the_gradient_of_x():
    x, dx = parameter("x", 2), parameter("dx", 2)
    assert formulas((x * dx).sum()) == ["d(x) = dx", "ddx = x"]
    assert derive((x * dx).node).gradient_names[x.node] == "d(x)"


def test_the_page_has_the_names_that_were_found_while_the_model_existed(tmp_path):
    def held():
        model = nn.Linear(2, 1)
        return tg.explain(model(np.ones((3, 2))).sum())

    explanation = held()
    gc.collect()
    explanation.save(tmp_path / "page.html")
    assert "dweight = " in str(explanation)
    assert '"weight"' in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert html.escape('"weight"') in explanation._repr_html_()


def test_a_dotted_name_is_bracketed_in_its_gradient():
    assert formulas((parameter("fc.weight", 2) ** 2).sum()) == ["d(fc.weight) = 2 * fc.weight"]


@pytest.mark.parametrize(("z", "saturated"), [(1.0, False), (50.0, True)])
def test_a_sigmoid_and_its_loss_multiply_out_unless_the_guard_acted(z, saturated):
    Z, Y = Tensor([0.5, z], requires_grad=True), np.array([1.0, 0.0])
    A = tg.sigmoid(Z)
    explanation = tg.explain(tg.binary_cross_entropy(A, Y))
    assert ("np.maximum" in str(explanation)) == saturated
    assert ("multiplies out to (A - Y) / 2" in str(explanation)) != saturated
    assert "np.maximum" in explanation.code


def test_saving_the_page_records_each_rule_once(tmp_path):
    kinds = []

    def rule(grad, out, x):
        kinds.append(type(grad))
        return grad * 3 * x**2

    tg.explain(cube_with(rule)(parameter("x", 2)).sum()).save(tmp_path / "page.html")
    assert kinds.count(Tensor) == 1


def test_the_page_calls_ops_what_the_picture_does(tmp_path):
    tg.explain(parameter("x", 2)[0] ** 2).save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert '"op":"index"' in page
    assert '"op":"power"' in page


def test_an_array_that_is_used_twice_has_one_name():
    X, W, V = np.arange(4.0).reshape(2, 2), parameter("W", 2, 2), parameter("V", 2, 2)
    Z = W @ X + X @ V
    assert formulas(np.sin(Z).sum())[1:] == ["dV = X.T @ dZ", "dW = dZ @ X.T"]
    assert_code_is_backward(np.sin(Z).sum(), {"dW": W, "dV": V})


def test_a_mask_is_never_given_a_minus_sign():
    x = parameter("x", 3)
    loss = -np.sin((x > 0) * x).sum() - ((x > 0) * x * x).sum() - ((x % 0.3) * x).sum()
    assert_code_is_backward(loss, {"dx": x})


def test_a_closed_gate_stops_an_infinite_gradient_in_the_code_too():
    x = Tensor([-1.0, 4.0], requires_grad=True, name="x")
    with np.errstate(divide="ignore"):
        assert run(tg.explain(tg.sqrt(tg.relu(x)).sum()))["dx"].tolist() == [0, 0.25]


def test_the_code_of_a_model_keeps_float32():
    tg.seed(0)
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.GELU(), nn.MaxPool2d(2), nn.Flatten()
    model = nn.Sequential(*layers, nn.Dropout(0.5), nn.LayerNorm(8), nn.Linear(8, 3))
    images = Tensor(np.random.default_rng(0).normal(size=(4, 1, 6, 6)), dtype=np.float32)
    named = {f"dmodel_{key.replace('.', '_')}": value for key, value in model.named_parameters()}
    assert_code_is_backward(tg.cross_entropy(model(images), [0, 1, 2, 0]), named)


def test_the_code_of_a_second_derivative_is_right():
    x = parameter("x", 3)
    slope = tg.grad(lambda v: (tg.relu(v) ** 3).mean())(x)
    assert_code_is_backward((slope**2).sum(), {"dx": x})


def cube_with(rule):
    @tg.op
    def cube(x, *, scale=1.0):
        return scale * x**3

    cube.gradient("x")(rule)
    return cube


def fill_in(grad, out, x, *, scale):
    share = np.empty(x.shape)
    share[:] = 3 * scale * x**2 * grad
    return share


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda grad, out, x, *, scale: grad * scale * 3 * x**2, "dy * 2 * 3 * x**2"),
        (fill_in, "cube_gradient_x(dy, y, x)"),
        (
            lambda grad, out, x, *, scale: grad * np.polyval([6, 0, 0], x),
            "cube_gradient_x(dy, y, x)",
        ),
    ],
)
def test_a_users_rule_is_written_out_or_else_called(rule, expected):
    x = parameter("x", 3)
    y = cube_with(rule)(x, scale=2.0).named("y")
    assert formulas(np.sin(y).sum())[-1] == f"dx = {expected}"
    assert_code_is_backward(np.sin(y).sum(), {"dx": x, "dy": y})


def test_a_chain_deeper_than_the_call_stack_gives_code_that_runs():
    x = parameter("x", 2)
    chain = [x]
    for _ in range(1500):
        chain.append(chain[-1] * 1.001)
    assert_code_is_backward(chain[-1].sum(), {"dx": x})
    assert run(tg.explain(chain[-1].sum(), open="for _"))["dx"] == pytest.approx(1.001**1500)


def test_gradients_are_left_alone_and_no_grad_changes_nothing():
    x = parameter("x", 2)
    h = tg.tanh(x)
    loss = h.sum()
    with tg.no_grad():
        quiet = tg.explain(loss).code
    assert quiet == tg.explain(loss).code
    assert (x.grad, h.grad) == (None, None)


def test_names_that_clash_or_are_not_python_still_get_their_gradients():
    names = {"dx": "x", "ddx": "dx", "dnp": "np", "dlambda": "lambda", "del_1": "el", "dθ": "θ"}
    names |= {"dh_0": "h_0", "dh_0_1": "h[0]", "da_1_0": "a\n1/0 #"}
    named = {gradient: parameter(name, 2) for gradient, name in names.items()}
    loss = sum(np.sin(x * place).sum() for place, x in enumerate(named.values(), 2))
    assert_code_is_backward(loss, named)
    assert "d(a\\n1/0 #) = " in str(tg.explain(loss))


def test_a_notebook_shows_the_formulas_as_text_and_then_the_page():
    explanation = tg.explain((parameter("<b>", 2) ** 2).sum())
    shown = explanation._repr_html_()
    assert shown.index(html.escape(str(explanation))) < shown.index("<iframe")
    assert "<b>" not in shown


def test_save_writes_by_suffix_and_refuses_others(tmp_path):
    explanation = tg.explain((parameter("θ", 2) ** 2).sum())
    for suffix, expected in [
        ("txt", str(explanation)),
        ("py", explanation.code),
        ("html", "<html"),
    ]:
        explanation.save(tmp_path / f"pass.{suffix}")
        assert expected in (tmp_path / f"pass.{suffix}").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match=r"\.html, \.py or \.txt"):
        explanation.save(tmp_path / "pass.png")
    assert not (tmp_path / "pass.png").exists()


@pytest.mark.parametrize(
    ("loss", "error", "cause"),
    [
        (1.0, TypeError, "takes a Tensor"),
        (parameter("x", 2), ValueError, "single number"),
        (Tensor(1.0), RuntimeError, "no graph"),
    ],
)
def test_what_cannot_be_explained_is_refused_with_the_cause(loss, error, cause):
    with pytest.raises(error, match=cause):
        tg.explain(loss)


def test_a_leading_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    x = tg.Tensor(3.0, requires_grad=True, name="x")
    tg.explain(x * x).save("~/backward.txt")
    assert (tmp_path / "backward.txt").read_text().startswith("dx = ")
