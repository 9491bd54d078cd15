"""What `export_onnx` promises: names, free axes, a module left as it was, and clear refusals."""

import copy
import inspect
import random
import sys
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_edu as tg
from tests.test_docs import PAGES, run_page
from tinygrad_edu import nn
from tinygrad_edu.extras import MissingExtraError

from .running import exported

pytestmark = pytest.mark.filterwarnings("error")

W = tg.Tensor(np.arange(6.0).reshape(3, 2) / 5, requires_grad=True)


def rows(count):
    return np.random.default_rng(count).normal(size=(count, 3))


def line_of(function):
    return rf"test_export\.py:{function.__code__.co_firstlineno} "


def zero_where_negative(x):
    x = x.copy()
    x[x < 0] = 0
    return x


def write_rows(x):
    out = tg.Tensor(np.ones((len(x) + 1, 3)))
    out[1:, ::2] = x[:, :2]
    return out


FREE = {
    "reshape": lambda x: x.reshape(len(x) * 3, 1),
    "mean": lambda x: x.sum(axis=0) / len(x),
    "reciprocal": lambda x: (1 / (2 * x.shape[0])) * x,
    "root": lambda x: x.astype(np.float32) / len(x) ** 0.5,
    "variance": lambda x: x.var(ddof=1),
    "arange": lambda x: x[np.arange(len(x)), x.argmax(axis=1)],
    "countdown": lambda x: x[:, 0] * np.arange(len(x), 0, -1),
    "zeros": lambda x: tg.concatenate([np.zeros((len(x), 2)), x], axis=1),
    "full": lambda x: np.full(len(x), 1 / len(x)) @ x,
    "tiled": lambda x: x * np.tile([1.0, 2.0, 5.0], (len(x), 1)),
    "triangle": lambda x: tg.where(np.tri(len(x), dtype=bool), x @ x.T, -1),
    "last row": lambda x: x[len(x) - 1] + x[::-1][:2].sum(),
    "pad": lambda x: tg.pad(x, 1),
    "moved about": lambda x: np.pad(np.repeat(x, 2, axis=1), [(0, 0), (2, 1)], "reflect"),
    "one-hot": lambda x: tg.one_hot(x.argmax(axis=1), 3),
    "mask": zero_where_negative,
    "write": write_rows,
    "gradient": tg.grad(lambda x: tg.tanh(x @ W).mean()),
    "vmap": tg.vmap(lambda row: tg.softmax(row @ W)),
    "jit": tg.jit(lambda x: x @ W),
    "weights without a form": lambda x: x @ np.linalg.inv(W @ W.T + np.eye(3)) * W[0, 1].item(),
    "input and constant": lambda x: (x, x, W, None, np.ones(len(x))),
}


@pytest.mark.parametrize("example", [1, 3])
@pytest.mark.parametrize("name", FREE)
def test_the_batch_size_stays_free(name, example, tmp_path):
    file = exported(tmp_path, FREE[name], rows(example))
    assert list(file.inputs.values()) == [["batch", 3]]
    for size in 1, 6, 100:
        file.assert_equals(FREE[name], rows(size))


SETTINGS = SimpleNamespace(batch_size=64, vocabulary=list(range(5000)))
FIXED = {
    "loop": lambda x: tg.stack([row * 2 for row in x]),
    "half": lambda x: x[: len(x) // 2],
    "ratio": lambda x: x * (len(x) / (len(x) + 1)),
    "linspace": lambda x: x[:, 0] * np.linspace(0, 1, len(x)) ** 2,
    "one example": lambda x: x * (2 if len(x) == 1 else 3),
    "squeeze": lambda x: x[:, :1].squeeze(),
    "large batch": lambda x: x / min(len(x), 1000),
    "chunks": lambda x: sum(x[i : i + 256].max() for i in range(0, len(x), 256)),
    "one size": lambda x: x * (2 if len(x) == 17 else 3),
    "one of some sizes": lambda x: x * (2 if len(x) in (32, 100) else 3),
    "a default size": lambda x, size=50: x * (2 if len(x) == size else 3),
    "a size in a variable": lambda x: x * (2 if len(x) == SETTINGS.batch_size else 3),
    "very large batch": lambda x: x / min(len(x), 10_000),
    "another path": lambda x: x if len(x) == 4 else x * x.sum().item(),
}


@pytest.mark.parametrize("name", FIXED)
def test_a_size_that_the_file_cannot_follow_is_fixed_and_the_line_is_named(name, tmp_path):
    with pytest.warns(UserWarning, match=line_of(FIXED[name])):
        file = exported(tmp_path, FIXED[name], rows(4))
    assert file.inputs == {"x": [4, 3]}
    file.assert_equals(FIXED[name], -rows(4))
    with pytest.raises(Exception, match="Got invalid dimensions"):
        file(rows(5))


def test_examples_in_columns_need_the_other_axis(tmp_path):
    def predict(X):
        return W.T @ X / X.shape[1]

    with pytest.warns(UserWarning, match="axis 0 of X.*W.T @ X.*in columns, pass free_axes=1"):
        assert exported(tmp_path, predict, rows(4).T).inputs == {"X": [3, 4]}
    exported(tmp_path, predict, rows(4).T, free_axes=-1).assert_equals(predict, rows(9).T)


def test_an_axis_that_was_asked_for_is_never_fixed_silently(tmp_path):
    def halves(x):
        return x.reshape(len(x), -1, 8)

    with pytest.warns(UserWarning, match="axis 1 of x.*return x.reshape.*fails at another size"):
        file = exported(tmp_path, halves, np.ones((2, 16)), free_axes=(0, 1))
    assert file.inputs == {"x": ["batch", 16]}
    with pytest.warns(UserWarning, match="axis 0 of x"):
        exported(tmp_path, nn.ReLU(), rows(0))
    with pytest.raises(ValueError, match="no input has such an axis"):
        exported(tmp_path, nn.ReLU(), rows(2), free_axes=5)


@pytest.mark.parametrize("size", [1, 3])
def test_inputs_share_a_size_only_if_they_must(size, tmp_path):
    def f(x, y, others, weights):
        distances = ((x + y)[:, None] - others) @ weights
        return distances.reshape(len(x) * len(others), 2) / len(others)

    file = exported(tmp_path, f, rows(size), rows(size), rows(5), W.numpy())
    x, y, others, weights = file.inputs.values()
    assert x == y != others
    assert weights == [3, 2]
    file.assert_equals(f, rows(6), -rows(6), rows(11), -W.numpy())


def test_inputs_of_one_size_are_free_of_each_other_if_they_can_be(tmp_path):
    def f(a, b):
        return a.sum(axis=0) / len(a) - b.sum(axis=0) / len(b)

    exported(tmp_path, f, rows(3), rows(3)).assert_equals(f, rows(6), rows(11))


def test_values_keep_the_users_names(tmp_path):
    W1, b1 = tg.Tensor(np.ones((3, 2))), np.array([1.0, 2.0])
    layer = nn.Linear(2, 2)

    def forward(X, scale):
        Z1 = X @ W1 + b1
        A1 = tg.relu(Z1)
        Z2 = layer(A1) * scale
        return Z2, A1

    file = exported(tmp_path, forward, rows(2), 0.5)
    assert (list(file.inputs), list(file.outputs)) == (["X"], ["Z2", "A1"])
    assert {"W1", "b1", "weight", "bias"} <= {x.name for x in file.proto.graph.initializer}
    assert [x.op_type for x in file.proto.graph.node if x.output == ["Z1"]] == ["Add"]


def test_weights_have_their_keys_and_a_name_is_used_once(tmp_path):
    model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    names = {x.name for x in exported(tmp_path, model, rows(2)).proto.graph.initializer}
    assert model.state_dict().keys() - names == {"1.num_batches_tracked"}

    def f(x):
        x = (x + 1).named("x_1")
        x = x * 2
        return {"x": x.exp(), "größe": x}

    exported(tmp_path, f, rows(2)).assert_equals(f, rows(3))


class Noting(nn.Module):
    def __init__(self):
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))
        self.calls, self.seen, self.last = tg.Tensor(0), [], None

    def forward(self, x):
        self.calls += 1
        self.last = self.layers(x)
        self.seen.append(self.last)
        return self.last


WRAPS = {
    "module": lambda model: model,
    "method": lambda model: model.forward,
    "jit": tg.jit,
    "closure": lambda model: lambda x: model(x),
    "its forward": lambda model: lambda x: model.forward(x),
    "each forward": lambda model: lambda x: reduce(lambda x, f: f.forward(x), model.layers, x),
}


@pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)
def test_a_module_exports_as_in_eval_mode_and_is_left_as_it_was(wrap, tmp_path):
    model = Noting()
    model(rows(8))
    model.layers[0].eval()
    before, last = model.state_dict(), model.last
    file = exported(tmp_path, wrap(model), rows(1))
    assert [each.training for each in model.modules()] == [True, True, False, True, True]
    assert (model.last is last, len(model.seen)) == (True, 1)
    assert model.state_dict().keys() == before.keys()
    for name, tensor in model.state_dict().items():
        np.testing.assert_array_equal(tensor.numpy(), before[name].numpy())
    file.assert_equals(model.eval(), rows(5))


@tg.op
def cube(x):
    return x**3


rng = np.random.default_rng(0)
REFUSED = [
    (lambda x: cube(x) + 1, "The op cube has no ONNX form"),
    (lambda x: np.linalg.det(x[:3]), "The op det has no ONNX form"),
    (lambda x: x.astype(int) & 1, "but not for integers"),
    (lambda x: x if x.sum() > 0 else -x, "It branches on a value"),
    (lambda x: x / x.max().item(), "It takes the numbers out"),
    (lambda x: x * np.tanh(x.numpy()), "It takes the numbers out"),
    (lambda x: x + np.array(x), "It takes the numbers out"),
    (lambda x: x * x.data, "It takes the numbers out"),
    (lambda x: x[: x.argmax()], "It takes the numbers out"),
    (lambda x: np.ones((2, 4)).dot(x), "write a @ x"),
    (lambda x: copy.deepcopy(x), "It takes the numbers out"),
    (lambda x: np.vectorize(abs)(x), "It takes the numbers out"),
    (lambda x: nn.Linear(3, 2)(x), "it draws random numbers"),
    (lambda x: x[x > 0].sum(), "what a mask picks"),
    (lambda x: x + rng.normal(size=x.shape), "it draws random numbers"),
]


@pytest.mark.parametrize(("f", "reason"), REFUSED)
def test_a_refusal_names_the_line_and_harms_no_file(f, reason, tmp_path):
    (old := tmp_path / "old.onnx").write_bytes(b"old")
    for path in old, tmp_path / "new.onnx":
        with pytest.raises(ValueError, match=f"{line_of(f)}.*{reason}"):
            tg.export_onnx(f, rows(4), path=path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {old: b"old"}


def test_a_state_that_is_kept_between_calls_is_refused_and_left_as_it_was(tmp_path):
    class Remembering(nn.Module):
        total = 0.0

        def forward(self, x):
            self.total = self.total + x.sum()
            return self.total

    model, line = Remembering(), inspect.getsourcelines(Remembering)[1] + 4
    with pytest.raises(ValueError, match=f"py:{line} .*keeps something from an earlier call"):
        exported(tmp_path, model, rows(2))
    assert vars(model) == {}


def test_the_line_is_named_even_if_the_first_call_ran_no_op(tmp_path):
    seen = []

    def change(x):
        seen.append(x)
        return x - seen[-2] if len(seen) > 1 else x

    with pytest.raises(ValueError, match="return x - seen"):
        exported(tmp_path, change, rows(2))


@pytest.mark.parametrize("free_axes", [0, ()])
def test_a_state_that_shows_only_after_several_calls_is_refused(free_axes, tmp_path):
    seen = []

    def smooth(x):
        seen.append(x)
        return x if len(seen) < 10 else sum(seen[-10:]) / 10

    with pytest.raises(ValueError, match=r"return x if len.*keeps something"):
        exported(tmp_path, smooth, rows(2), free_axes=free_axes)
    assert seen == []


@pytest.mark.parametrize(
    "source", [np.random, random, rng, random.Random(), np.random.RandomState()]
)
def test_a_draw_is_refused_even_if_it_happens_to_change_nothing(source, tmp_path):
    def f(x, odds):
        return -x if odds and source.random() < odds else x

    with pytest.raises(ValueError, match="it draws random numbers"):
        exported(tmp_path, f, rows(2), 1e-9)
    exported(tmp_path, f, rows(2), 0)


@pytest.mark.parametrize("example", [rows(2), np.zeros((1, 3), np.uint8), [[1.0, 2.0]]])
def test_a_model_that_treats_an_array_in_its_own_way_is_refused(example, tmp_path):
    def predict(x):
        return 2 * (x if isinstance(x, tg.Tensor) else tg.Tensor(x) / 255)

    with pytest.raises(ValueError, match="other numbers for an array than for a Tensor"):
        exported(tmp_path, predict, example)


def test_an_input_that_reaches_no_output_is_refused(tmp_path):
    with pytest.raises(ValueError, match="No output depends on the input y"):
        exported(tmp_path, lambda x, y: (2 * y, x)[1], rows(2), rows(2))
    exported(tmp_path, lambda x, y: x, rows(2), None)
    assert exported(tmp_path, lambda x: np.ones(len(x)), rows(2))(rows(5))[0].shape == (5,)


def test_bad_arguments_are_named(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="takes a function or a module, not ndarray"):
        exported(tmp_path, rows(2), rows(2))
    with pytest.raises(TypeError, match="needs an example of each input"):
        exported(tmp_path, nn.ReLU())
    with pytest.raises(ValueError, match="returned no tensor"):
        exported(tmp_path, lambda x: None, rows(2))
    with pytest.raises(ValueError, match="takes rows of 2 features"):
        exported(tmp_path, nn.Linear(2, 2), rows(2))
    with pytest.raises(ValueError, match="one by one, not in a tuple"):
        exported(tmp_path, nn.Linear(3, 2), (rows(2),))
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        exported(tmp_path / "absent", nn.ReLU(), rows(2))
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(MissingExtraError, match="`onnx` extra"):
        exported(tmp_path, nn.ReLU(), rows(2))


def test_the_manuals_file_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(PAGES["docs/export.md"].replace("```py\n", "```python\n"), tmp_path)
