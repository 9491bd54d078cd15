import collections
import copy
import gc
import pickle
import tracemalloc

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.core import mode


class Nested(nn.Module):
    def __init__(self):
        self.scale = Tensor(2.0, requires_grad=True)
        self.offset = Tensor(1.0)
        self.layers = [nn.Linear(2, 2, bias=False), {"drop": nn.Dropout(), "w": nn.Parameter([1])}]
        self.again = self.layers[0]
        self.again.model = self

    def forward(self, x):
        self.kept = self.again(x) * self.scale + self.offset
        return self.kept


def test_a_module_finds_each_parameter_once_in_attributes_lists_and_dicts():
    assert list(dict(Nested().named_parameters())) == ["scale", "layers.1.w", "layers.0.weight"]


@pytest.mark.parametrize("run", [lambda f: f, tg.no_grad()])
def test_the_state_has_buffers_and_shared_names_but_no_kept_result(run):
    model = Nested()
    run(model)(np.ones((1, 2)))
    names = ["scale", "offset", "layers.1.w", "layers.0.weight", "again.weight"]
    assert list(model.state_dict()) == names


def test_a_registered_buffer_is_saved_after_it_is_replaced():
    model = nn.Module()
    model.register_buffer("total", np.zeros(2))
    model.total = model.total + 1
    assert model.state_dict()["total"].tolist() == [1, 1]
    assert list(model.parameters()) == []


def test_a_frozen_parameter_is_still_a_parameter():
    layer = nn.Linear(2, 1)
    layer.weight.requires_grad = False
    layer(np.ones((1, 2))).backward()
    assert [p.grad is None for p in layer.parameters()] == [True, False]
    layer.zero_grad()
    assert layer.bias.grad is None


def test_eval_and_train_reach_every_layer():
    model = Nested()
    assert not any(module.training for module in model.eval().modules())
    assert model.train().layers[1]["drop"].training


def test_results_and_gradients_of_a_parameter_are_plain_tensors():
    w = nn.Parameter([1.0])
    (w * w).backward()
    assert {type(each) for each in (w * 2, 2 * w, np.exp(w), w[0], w.grad)} == {Tensor}


def test_a_model_prints_its_layers_and_its_count():
    model = nn.Sequential(nn.Linear(784, 10), nn.Sequential(nn.ReLU(), nn.Dropout(0.1)))
    assert str(model).splitlines() == [
        "Sequential(",
        "  (0): Linear(in_features=784, out_features=10, bias=True)",
        "  (1): Sequential(",
        "    (0): ReLU()",
        "    (1): Dropout(p=0.1)",
        "  )",
        ")",
        "7,850 parameters",
    ]
    assert str(Nested()).endswith("\n6 parameters")


def test_ops_know_the_modules_that_ran_them_and_an_error_leaves_no_scope():
    model = nn.Sequential(nn.Linear(2, 2))
    scope = model(np.ones((1, 2))).node.scope
    assert (scope.label, scope.module(), scope.parent.module()) == ("Linear", model[0], model)
    with pytest.raises(ValueError, match="rows of 2 features"):
        model(np.ones((1, 3)))
    assert mode.scope is None


def test_a_state_dict_that_does_not_fit_names_every_fault_and_changes_nothing():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    before = model.state_dict()
    bad = {"0.weight": np.zeros((2, 2)), "0.bias": np.zeros(3), "1.weight": [[0, 0]], "extra": 1}
    with pytest.raises(ValueError, match="nothing was loaded") as raised:
        model.load_state_dict(bad)
    for fault in "1.bias is missing", "extra is unexpected", "0.bias has shape (3,)":
        assert fault in str(raised.value)
    assert all(np.array_equal(before[name], now) for name, now in model.state_dict().items())


def test_a_state_dict_is_a_snapshot_and_loads_into_the_same_parameters():
    layer = nn.Linear(2, 1)
    weight, best = layer.weight, layer.state_dict()
    first = weight.tolist()
    weight.data += 1
    layer.load_state_dict({name: value.astype(np.float64) for name, value in best.items()})
    assert layer.weight is weight
    assert (weight.tolist(), weight.dtype, weight.requires_grad) == (first, np.float32, True)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copied_model_has_its_own_parameters(clone):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.ReLU())
    twin = clone(model)
    twin(np.eye(2)).sum().backward()
    assert list(twin.state_dict()) == list(model.state_dict())
    assert isinstance(twin[0].weight, nn.Parameter)
    assert twin[0].weight.grad is not None
    assert model[0].weight.grad is None


def test_sequential_can_be_sliced_changed_and_extended():
    model = nn.Sequential(nn.ReLU(), nn.Tanh()).append(nn.Sigmoid())
    model[1] = nn.Identity()
    assert (len(model), model[:2](Tensor([-1.0, 3.0])).tolist()) == (3, [0, 3])


def test_memory_is_flat_over_a_thousand_steps_even_with_the_collector_off():
    tg.seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
    optimizer = tg.optim.Adam(model.parameters())
    x, y = np.eye(4, dtype=np.float32), np.array([0, 1, 0, 1])

    def memory_after(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            tg.cross_entropy(model(x), y).backward()
            optimizer.step()
        assert gc.collect() == 0  # no cycles; this also empties Python's stock of freed tuples
        return tracemalloc.get_traced_memory()[0]

    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        early, late = memory_after(20), memory_after(1000)
    finally:
        tracemalloc.stop()
        gc.enable()
    assert late - early < 8000  # less than one pointer for each step


@pytest.mark.parametrize("change", [lambda w: w * 2, lambda w: w.numpy(), lambda w: Tensor([[1]])])
def test_a_parameter_cannot_be_replaced_by_what_would_not_train(change):
    layer = nn.Linear(1, 1)
    with pytest.raises(TypeError, match=r"weight.data = value"):
        layer.weight = change(layer.weight)
    layer.weight, layer.bias = nn.Parameter(change(layer.weight)), None
    assert list(layer.state_dict()) == ["weight"]


@pytest.mark.parametrize("hold", [lambda w: w, lambda w: [w]])
def test_a_weight_computed_in_init_is_an_error(hold):
    class Scaled(nn.Module):
        def __init__(self):
            self.w = hold(Tensor([1.0], requires_grad=True) * 0.01)

    with pytest.raises(TypeError, match=r"Parameter\(a \* 0.01\)"):
        Scaled()


@pytest.mark.parametrize("method", ["__call__", "forward"])
def test_an_input_that_forward_keeps_is_not_state(method):
    class Keeper(nn.Module):
        def forward(self, x):
            self.x, self.both, self.late = x, [x, x], nn.Parameter(1.0)

    model = Keeper()
    for requires_grad in True, False, True:
        getattr(model, method)(Tensor(1.0, requires_grad))
        assert list(model.state_dict()) == list(dict(model.named_parameters())) == ["late"]


def test_a_tensor_computed_in_init_or_given_later_is_saved_and_loaded():
    class Features(nn.Module):
        def __init__(self, a):
            self.B = Tensor(a) * 10
            self.more = [{"cos": tg.cos(Tensor(a))}, collections.deque([-Tensor(a)])]
            self.fitted = None

        def forward(self, x):
            return x * self.B

    saved, fresh = Features(0.0), Features(1.0)
    saved(1.0)
    saved.fitted, fresh.fitted = Tensor(3.0) + 1, Tensor(0.0)
    fresh.load_state_dict(saved.state_dict())
    values = {key: value.item() for key, value in fresh.state_dict().items()}
    assert values == {"B": 0, "more.0.cos": 1, "more.1.0": 0, "fitted": 4}
    with pytest.raises(ValueError, match=r"(?s)B is missing.*saved\.get\(key, own\)"):
        fresh.load_state_dict({})


class Running(nn.Module):
    def __init__(self, first):
        if first is None:
            self.register_buffer("mean", None)
        else:
            self.mean = copy.copy(first)

    def forward(self, x):
        self.mean = 0.5 * x + (0 if self.mean is None else 0.5 * self.mean)
        return self.mean


@pytest.mark.parametrize("first", [Tensor([0.0, 0.0]), np.zeros(2), 0, 0.0, None])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_running_value_that_forward_replaces_is_saved_and_loaded(first, requires_grad):
    trained, fresh = nn.Sequential(Running(first)), nn.Sequential(Running(first))
    x = Tensor([4.0, 8.0], requires_grad)
    trained(x), trained(x)
    fresh.load_state_dict(trained.state_dict())
    assert fresh(x).tolist() == trained(x).tolist() == [3.5, 7]
    assert list(fresh.parameters()) == []


def keep(s, x):
    s.last, s.given = x * 2, x
    s.inputs.append(x)
    s.cache["rows"][0] = x + 1


@pytest.mark.parametrize("wrap", [lambda f: f, tg.no_grad(), tg.jit], ids=["plain", "off", "jit"])
@pytest.mark.parametrize("method", ["forward", "__call__"])
def test_what_forward_puts_in_an_empty_attribute_is_not_state_whatever_its_names(method, wrap):
    model = type("Keeper", (nn.Module,), {method: wrap(keep)})()
    model.given, model.inputs, model.cache = None, [], {"rows": [None]}
    for requires_grad in True, False:
        model(Tensor(1.0, requires_grad))
        model.last = model.last.detach()
        assert model.state_dict() == {}


def test_a_forward_from_a_plain_class_keeps_no_state_when_called_directly():
    class Plain:
        def forward(self, x):
            self.x = x

    model = type("Mixed", (Plain, nn.Module), {})()
    model.forward(Tensor(1.0))
    assert model.state_dict() == {}


def test_a_running_value_is_saved_under_jit():
    model = Running(Tensor(0.0))
    step = tg.jit(model)
    for _ in range(4):
        step(Tensor(16.0))
    assert model.state_dict()["mean"].item() == 15


def test_weights_and_layers_that_forward_makes_are_state():
    class Lazy(nn.Module):
        def forward(self, x):
            self.w, self.norm = Tensor(1.0, requires_grad=True), nn.BatchNorm1d(1, affine=False)
            self.register_buffer("count", 0)

    model = Lazy()
    model(1.0)
    assert list(dict(model.named_parameters())) == ["w"]
    assert list(model.state_dict())[:3] == ["w", "count", "norm.running_mean"]


def test_a_compiled_layer_keeps_its_parameters():
    model = nn.Module()
    model.inner = tg.jit(nn.Linear(1, 1))
    assert list(model.state_dict()) == ["inner.weight", "inner.bias"]


@pytest.mark.parametrize(
    ("held", "message"),
    [({nn.ReLU()}, "held is a set"), ({1: Tensor(1), "1": Tensor(2)}, "both named held.1")],
)
def test_what_has_no_name_of_its_own_is_an_error(held, message):
    model = nn.Module()
    model.held = held
    with pytest.raises((TypeError, ValueError), match=message):
        model.state_dict()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"a": 1, "b": 2}, "a and b differ, but are one tensor"),
        ({"count": 0.5}, "count has numbers that int64 cannot hold"),
        ({"half": 1e6}, "half has numbers that float16 cannot hold"),
        ({"bias": 1.0}, "bias is unexpected"),
    ],
)
def test_a_value_that_loading_would_lose_is_an_error(saved, message):
    model = nn.Module()
    model.a = model.b = Tensor(0.0)
    model.count, model.half, model.bias = Tensor(0), Tensor(0, dtype=np.float16), None
    with pytest.raises(ValueError, match=message):
        model.load_state_dict(model.state_dict() | saved)


def test_what_only_looks_like_pytorch_names_our_way():
    with pytest.raises(AttributeError, match=r"p.requires_grad = False"):
        nn.Linear(1, 1).requires_grad = False
    with pytest.raises(AttributeError, match=r"tg.cross_entropy"):
        nn.CrossEntropyLoss()


@pytest.mark.parametrize(
    ("layer", "text"),
    [
        (nn.Flatten(), "Flatten(start_dim=1, end_dim=-1)"),
        (nn.LogSoftmax(1), "LogSoftmax(dim=1)"),
        (nn.MaxPool2d(2), "MaxPool2d(kernel_size=2, stride=2, padding=0)"),
        (nn.Embedding(4, 2, padding_idx=0), "Embedding(num_embeddings=4, embedding_dim=2)"),
        (nn.GELU("tanh"), "GELU()"),
        (nn.ModuleList([]), "ModuleList()"),
    ],
)
def test_a_layer_prints_the_arguments_that_it_keeps_unless_it_names_others(layer, text):
    assert str(layer).splitlines()[0] == text


@pytest.mark.parametrize("layer", [nn.Softmax, nn.LogSoftmax])
def test_a_softmax_layer_takes_its_axis_by_either_name(layer):
    assert repr(layer(axis=0)) == repr(layer(dim=0)) == f"{layer.__name__}(dim=0)"
    with pytest.raises(TypeError, match="Give one axis"):
        layer()
