"""onnxruntime gives our outputs, at several batch sizes, for every layer and every example."""

import __future__

import ast
import runpy
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn
from tinygrad_edu.export import exporting, free_axes

from .running import exported

EXAMPLES = Path(__file__).parents[2] / "examples"
N = -1  # in a shape, the batch size

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setattr(free_axes, "LARGE", (67,))
    monkeypatch.setattr(exporting, "CALLS", 2)
    tg.seed(0)


def floats(shape, size, dtype=np.float32):
    if isinstance(shape[0], tuple):
        return tuple(floats(part, size, dtype) for part in shape)
    return (
        np.random.default_rng(size)
        .normal(size=[size if n == N else n for n in shape])
        .astype(dtype)
    )


def check(folder, model, inputs_for, **options):
    """Export at one batch size, and compare at that and three others."""
    file = exported(folder, model, *inputs_for(2), **options)
    if isinstance(model, nn.Module):
        model.eval()
    for size in 2, 1, 5, 9:
        file.assert_equals(model, *inputs_for(size))
    return file


ROWS, IMAGES, SEQUENCES = (N, 4), (N, 4, 7, 6), (N, 3, 4)
ACTIVATIONS = nn.ReLU, nn.LeakyReLU, nn.Sigmoid, nn.Tanh, nn.Softplus, nn.SiLU, nn.GELU

# How to make each layer, and the shapes of its inputs.
LAYERS = [
    *[(partial(layer), ROWS) for layer in (*ACTIVATIONS, nn.Identity, nn.Dropout)],
    (partial(nn.Softmax, 1), SEQUENCES),
    (partial(nn.LogSoftmax, -1), SEQUENCES),
    (partial(nn.Linear, 4, 3), SEQUENCES),
    (partial(nn.Linear, 4, 3, bias=False), ROWS),
    (partial(nn.Sequential, nn.Linear(4, 3), nn.Dropout(), nn.BatchNorm1d(3)), ROWS),
    (partial(nn.Flatten), IMAGES),
    (partial(nn.Flatten, 0, 1), IMAGES),
    (partial(nn.Unflatten, 1, (2, 2)), ROWS),
    (partial(nn.Dropout2d), IMAGES),
    (partial(nn.Conv1d, 3, 2, 3, stride=2, padding=1), SEQUENCES),
    (partial(nn.Conv2d, 4, 6, (3, 2), stride=(2, 1), padding=1, dilation=2, groups=2), IMAGES),
    (partial(nn.Conv2d, 4, 2, 2, padding="same"), IMAGES),
    (partial(nn.ConvTranspose2d, 4, 2, 3, 2, padding=1, output_padding=(1, 0), groups=2), IMAGES),
    (partial(nn.ConvTranspose2d, 4, 2, 2, output_padding=1, dilation=2), IMAGES),
    (partial(nn.MaxPool2d, 3, 2, 1), IMAGES),
    (partial(nn.AvgPool2d, 3, 2, 1), IMAGES),
    (partial(nn.AdaptiveAvgPool2d, 1), IMAGES),
    (partial(nn.AdaptiveAvgPool2d, (3, 4)), IMAGES),
    (partial(nn.Upsample, scale_factor=2), IMAGES),
    (partial(nn.Upsample, (9, 4), mode="bilinear", align_corners=True), IMAGES),
    (partial(nn.BatchNorm1d, 3), SEQUENCES),
    (partial(nn.BatchNorm2d, 4), IMAGES),
    (partial(nn.BatchNorm2d, 4, affine=False, track_running_stats=False), IMAGES),
    (partial(nn.LayerNorm, (3, 4)), SEQUENCES),
    (partial(nn.GroupNorm, 2, 4), IMAGES),
    (partial(nn.MultiheadAttention, 4, 2, 0.5, batch_first=True), SEQUENCES, *[(N, 5, 4)] * 2),
    (partial(nn.MultiheadAttention, 4, 2), *[(N, N, 4)] * 3),
    (partial(nn.RNN, 4, 3, nonlinearity="relu", batch_first=True), SEQUENCES),
    (partial(nn.RNN, 4, 3), (N, N, 4)),
    (partial(nn.GRU, 4, 3, 2, batch_first=True, dropout=0.5, bidirectional=True), SEQUENCES),
    (partial(nn.LSTM, 4, 3, 2, bidirectional=True), (N, N, 4)),
    (partial(nn.LSTM, 4, 3), (N, N, 4), ((1, N, 3), (1, N, 3))),
    (partial(nn.RNNCell, 4, 3), ROWS),
    (partial(nn.GRUCell, 4, 3), ROWS, (N, 3)),
    (partial(nn.LSTMCell, 4, 3), ROWS, ((N, 3), (N, 3))),
]
TESTED_BELOW = nn.Embedding, nn.ModuleList, nn.ModuleDict


def test_each_layer_has_a_row():
    layers = {x for name in nn.__all__ if isinstance(x := getattr(nn, name), type)}
    assert layers - {nn.Module, nn.Parameter, *TESTED_BELOW} == {row[0].func for row in LAYERS}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("row", LAYERS, ids=lambda row: row[0].func.__name__)
def test_a_layer(row, dtype, tmp_path):
    layer, shapes = row[0](), row[1:]
    for name, tensor in layer.named_parameters():
        tensor.data += floats(tensor.shape, len(name)) / 4  # or a norm's would be ones and zeros
    layer(*floats(shapes, 3))  # so that batch norm has running statistics
    axes = (0, 1) if shapes[0][1] == N else 0
    check(tmp_path, layer, lambda n: floats(shapes, n, dtype), free_axes=axes)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint8])
def test_an_embedding_and_layers_in_containers(dtype, tmp_path):
    class Model(nn.Module):
        def __init__(self):
            self.layers = nn.ModuleList([nn.Embedding(7, 4, padding_idx=0), nn.Dropout()])
            self.heads = nn.ModuleDict({"a": nn.Linear(4, 2), "b": nn.Linear(4, 1)})

        def forward(self, tokens):
            x = self.layers[1](self.layers[0](tokens))
            return {name: head(x) for name, head in self.heads.items()}

    file = check(tmp_path, Model(), lambda n: [np.arange(3 * n, dtype=dtype).reshape(n, 3) % 7])
    assert file.outputs == {"a": ["batch", 3, 2], "b": ["batch", 3, 1]}
    with pytest.raises(Exception, match="out of data bounds"):
        file(np.array([[0, -1, 0]]).astype(dtype))


# The examples


@pytest.fixture
def example(monkeypatch, tmp_path):
    """The variables of an example, which is run with these arguments."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    matplotlib.use("Agg")

    def load(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"))

    return load


def functions_of(pattern, **variables):
    """The functions of an example that trains as it is run, without running it."""
    (path,) = EXAMPLES.glob(pattern)
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [each for each in tree.body if isinstance(each, ast.FunctionDef)]
    variables |= {"np": np, "tg": tg, "nn": nn, "Tensor": tg.Tensor}
    exec(compile(tree, path, "exec", __future__.annotations.compiler_flag), variables)
    return SimpleNamespace(**variables)


def tokens(*shape):
    return np.random.default_rng(0).integers(11, size=shape)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_convolutional_network(example, channels, tmp_path):
    model = example("cnn")["build_model"](channels)
    check(tmp_path, model, lambda n: [floats((N, channels, 28, 28), n)])


def test_the_autoencoder(example, tmp_path):
    made = example("autoencoder", "--epochs", "0")
    model = nn.Sequential(made["encoder"], made["decoder"])
    check(tmp_path, model, lambda n: [made["unseen"][:n]])


def test_the_transformer_takes_any_batch_and_any_length(example, tmp_path):
    model = example("transformer")["Transformer"](11)
    file = check(tmp_path, model, lambda n: [tokens(n, 26 - 2 * n)], free_axes=(0, 1))
    assert file.inputs == {"tokens": ["tokens_axis_0", "tokens_axis_1"]}


def test_the_lstm_takes_any_length_and_carries_its_state(example, tmp_path):
    model = example("lstm")["Writer"](11)
    check(tmp_path, model, lambda n: [tokens(n, 3)])
    state = (1, N, 96), (1, N, 96)
    file = check(tmp_path, model, lambda n: [tokens(n + 2, n), floats(state, n)], free_axes=(0, 1))
    assert list(file.inputs) == ["tokens", "state.0", "state.1"]


def test_gpt2_takes_any_length_and_holds_its_tied_weights_once(example, tmp_path):
    GPT2 = example("gpt2")["GPT2"]
    GPT2.__init__.__wrapped__.__globals__.update(TOKENS=11, WIDTH=24, BLOCKS=2)
    file = check(tmp_path, GPT2(), lambda n: [tokens(n)])
    tables = [x.name for x in file.proto.graph.initializer if sorted(x.dims) == [11, 24]]
    assert tables == ["wte.weight"]


def test_the_networks_of_the_lessons_with_examples_in_columns(tmp_path):
    shapes = {"W1": (4, 3), "b1": (4, 1), "W2": (2, 4), "b2": (2, 1)}
    p = {name: tg.Tensor(floats(shape, 0, float)) for name, shape in shapes.items()}
    for model in [
        partial(functions_of("03_*").forward, **p),
        partial(functions_of("05_*").forward, tg.relu, **p),
        partial(functions_of("07_*").forward, **p),
        partial(functions_of("08_*").forward, p),
    ]:
        file = check(tmp_path, model, lambda n: [floats((3, N), n, float)], free_axes=1)
        assert list(file.inputs) == ["X"]


def test_the_other_networks_of_the_lessons(tmp_path):
    network = functions_of("09_*").build_network(3)
    check(tmp_path, network, lambda n: [floats((N, 3, 28, 28), n)])
    check(tmp_path, functions_of("13_*").batch_norm, lambda n: [floats(ROWS, n, float)])


def test_the_solution_of_the_differential_equation_and_its_second_derivative(tmp_path):
    W1, b1, W2 = map(tg.Tensor, floats(((1, 5), (5,), (5, 1)), 0, float))
    u = functions_of("second_derivatives.py", W1=W1, b1=b1, W2=W2).u
    acceleration = tg.grad(lambda t: tg.grad(lambda t: u(t).sum())(t).sum())
    check(tmp_path, lambda t: (u(t), acceleration(t)), lambda n: [floats((N, 1), n, float)])


def test_the_gaussian_process_predicts_at_new_places(tmp_path):
    covariance, x = functions_of("gaussian_process.py").covariance, np.arange(6.0)
    settings = tg.Tensor(1.5), tg.Tensor(0.8)

    def mean(new):
        return np.linalg.solve(covariance(x, x, *settings), np.sin(x)) @ covariance(
            x, new, *settings
        )

    check(tmp_path, mean, lambda n: [floats((N,), n, float)])
