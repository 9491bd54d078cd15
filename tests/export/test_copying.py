"""The export runs a copy of the model in `eval` mode, and the user's own stays as it was."""

import functools
import pickle
import queue
from dataclasses import dataclass
from types import ModuleType
from typing import Generic, TypeVar

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import nn

from .running import exported

pytestmark = pytest.mark.filterwarnings("error")

X = np.array([[1.0, 2.0], [3.0, 5.0]])


class Net(nn.Module):
    def __init__(self):
        self.layer = nn.Linear(2, 2)

    def predict(self, x):
        return self.layer(x) if self.training else tg.sigmoid(self.layer(x))


@dataclass
class Holder(Generic[TypeVar("T")]):
    net: Net


def in_a_file(net):
    file = ModuleType("models")
    vars(file).update(__file__="models.py", net=net, rng=np.random.default_rng())
    exec("def predict(x): return net.predict(x if rng else None)", vars(file))
    return lambda x: file.predict(x)


def cached(net):
    load = functools.cache(lambda: net)
    return lambda x: load().predict(x)


WAYS = {
    "closure": lambda net: lambda x: net.predict(x),
    "object": lambda net: lambda x, holder=Holder(net): holder.net.predict(x),  # noqa: B008
    "key": lambda net: lambda x, scales={net: 1}: scales[net] * net.predict(x),
    "jit": lambda net: lambda x, f=tg.jit(net.predict): f(x),  # noqa: B008
    "file": in_a_file,
    "cache": cached,
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_module_is_in_eval_mode_however_it_is_reached(way, tmp_path):
    file = exported(tmp_path, way(net := Net()), X)
    assert net.training
    file.assert_equals(net.eval().predict, X)


def test_a_modules_own_eval_runs_once(tmp_path):
    class Halving(nn.Module):
        scale = 1

        def eval(self):
            self.scale /= 2

        def forward(self, x):
            return x * self.scale

    np.testing.assert_array_equal(exported(tmp_path, Halving(), X)(X)[0], X / 2)


@pytest.mark.parametrize("fails", [False, True])
def test_nothing_that_the_model_changes_reaches_the_users(fails, tmp_path):
    class Plain:
        mean, counts = np.zeros(2), np.zeros(2)

    net, plain, rng, example = Net(), Plain(), np.random.default_rng(0), X.copy()
    optimizer = tg.optim.SGD(net.parameters(), lr=0.1)
    net.layer(X).sum().backward()
    doubled = 2 * net.layer.weight

    def f(x):
        net.eval()
        plain.mean = 0.9 * plain.mean + 0.1 * x.mean(0)
        Plain.counts += 1
        x *= 2
        (net.layer.bias.sum() + doubled.sum()).backward()
        optimizer.step()
        net.layer.weight.data *= 2
        return x * rng.random() if fails else x

    def state():
        return pickle.dumps([net, vars(plain), Plain.counts, rng, example])

    before = state()
    if fails:
        with pytest.raises(ValueError, match="random numbers"):
            exported(tmp_path, f, example)
    else:
        exported(tmp_path, f, example)
    assert state() == before


def test_a_model_that_cannot_be_copied_is_refused_before_it_changes(tmp_path):
    model, hiding = nn.BatchNorm1d(2), queue.Queue()
    hiding.put(model)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"hiding.queue.*cannot be copied"):
        exported(tmp_path, lambda x: hiding.queue[0](x), X)
    assert pickle.dumps(model) == before


class Scaled(nn.Module):
    def forward(self, x):
        return 2 * FIRST.predict(x)

    def predict(self, x):
        return x + 1


FIRST = Scaled()


def test_a_method_may_name_an_instance_of_its_own_class(tmp_path):
    exported(tmp_path, Scaled(), X).assert_equals(FIRST, X)
