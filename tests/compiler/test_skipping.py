"""Skipping a function's Python changes no result and no effect, whatever changes between calls."""

import functools
import gc
import io
import sys
import threading
import weakref
from contextlib import redirect_stdout

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

from .comparing import assert_close

PROGRAM = """
import copy, dataclasses, functools, math, time, types, weakref
import numpy as np
import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn

tg.seed(0)
rng, numbers = np.random.default_rng(0), iter(range(999))
scale, flag, count, log = 1.0, False, 0, []
X, table, listed, pair = np.ones((4, 3)), {{"a": 1.0, "b": 2.0}}, [1.0, 2.0], (1.0, [2.0])
buffer, total, box = Tensor(np.ones(2)), Tensor(0.0), types.SimpleNamespace(x=1.0)
library = types.ModuleType("library")
exec("factor = 1.0\\ndef get(): return factor", vars(library))
choices, in_order, box_items = {{1, 2}}, {{0, 8}}, vars(box)

@dataclasses.dataclass
class Config:
    gain: float = 1.0

class Plain:
    shared = 1.0
    def __init__(self):
        self.own = 1.0
    def method(self):
        return self.own * self.shared
    @property
    def computed(self):
        return self.own + scale
    @staticmethod
    def static():
        return scale

class Quiet:
    def __enter__(self):
        pass
    def __exit__(self, *error):
        return True

class Table(dict):
    pass

class Value(Tensor):
    pass

class Half(nn.Module):
    def __init__(self):
        self.constant = np.ones(2)
        self.a, self.b = nn.Parameter(np.ones(1)), nn.Parameter(np.ones(1))
    def parameters(self):
        return [self.a]

class Child(Plain):
    spare = None
    def method(self):
        return super().method() + 1

class Net(nn.Module):
    def __init__(self):
        self.layers = nn.Sequential(nn.Linear(3, 5, dtype=float), nn.BatchNorm1d(5, dtype=float))
        self.drop, self.head, self.gain = nn.Dropout(0.25), nn.Linear(5, 2, dtype=float), 1.0
    def forward(self, x):
        return self.head(self.drop(self.layers(x).tanh())) * self.gain

def make_closure():
    held = 1.0
    def get():
        return held
    def put(value):
        nonlocal held
        held = value
    def get_then_put(value):
        nonlocal held
        get()
        held = value
    return get, put, get_then_put

def helper(k=1.0, *, j=1.0):
    return k * j * helper.tweak

helper.tweak = 1.0
config, plain, model, (get, put, get_then_put) = Config(), Child(), Net(), make_closure()
value, gone, wrapped = Value(2.0), weakref.proxy(Plain()), tg.jit(helper)
wrapped.tweak, lost = 2.0, Tensor(np.ones((2, 2)))
row = lost[0]
row += 1
quiet, own_table, half, nested = Quiet(), Table(a=2.0), Half(), ()
for _ in range(600):
    nested = (nested,)
bound, partial = plain.method, functools.partial(helper, j=2.0)
optimizer = tg.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
x, y, k = np.arange(12.0).reshape(4, 3) / 9, np.array([0, 1, 1, 0]), 1.0

def step(x, y, k):
    global count, total, scale
    extra = None
    optimizer.zero_grad()
    loss = tg.cross_entropy(model(x), y)
    {lines}
    loss.backward()
    optimizer.step()
    return loss, extra
"""

# What a step may use and still be skipped, each with the changes that must then be noticed.
USES = {
    "loss = loss * scale": ["scale += 0.5", "scale = Tensor(2.0)"],
    "loss = loss * k": ["k += 0.5", "k = 2", "k = np.float32(3)"],
    "loss = loss * (2 if flag else 1)": ["flag = not flag"],
    "loss = loss + model(X).mean()": ["X += 1", "X = X * 2", "X = np.ones((6, 3))"],
    "loss = loss * table['a']": ["table['a'] += 1", "table = {'a': 5.0, 'b': 1.0}"],
    "loss = loss * [*table.values()][0]": ["table['a'] = table.pop('a')"],
    "loss = loss * sum(listed)": ["listed.append(0.5)", "listed[0] += 1", "listed.reverse()"],
    "loss = loss * pair[1][0]": ["pair[1][0] += 1"],
    "loss = loss * (1 + (3 in choices))": ["choices.add(3)"],
    "loss = loss * buffer.sum()": ["buffer += 1", "buffer.data[0] += 1", "buffer = buffer * 2"],
    "loss = loss * box.x * library.factor": ["box.x += 1", "library.factor += 1"],
    "loss = loss * config.gain": ["config.gain += 1", "config = Config(3.0)"],
    "loss = loss * plain.method() * bound()": [
        "plain.own += 1",
        "Plain.shared += 1",
        "Child.shared = 5.0",
        "plain.shared = 4.0",
        "del Child.spare; Child.shared = 5.0",
        "plain.method = lambda: 7.0",
        "Plain.method = lambda self: 3.0",
        "plain.__class__ = type('Other', (Child,), {'shared': 9.0})",
        "plain.__dict__ = {'own': 6.0}",
    ],
    "loss = loss * plain.computed * plain.static()": ["plain.own += 1", "scale += 1"],
    "loss = loss * get()": ["put(get() + 1)"],
    "loss = loss * helper() * partial()": [
        "helper.tweak += 1",
        "helper.__defaults__ = (3.0,)",
        "helper.__kwdefaults__['j'] += 1",
        "partial.keywords['j'] += 1",
        "helper.__code__ = (lambda k, *, j: 5.0).__code__",
    ],
    "loss = loss * abs(-2) * math.sqrt(2)": ["abs = lambda x: 3"],
    "loss = loss * (2 if optimizer.lr < 0.006 else 1)": ["optimizer.lr *= 0.5"],
    "loss = loss + model(x / 2 - x.mean(0)).mean() + model(Tensor(x)[:2]).mean()": [],
    "loss = loss * (2 if x.max() > 2 else 1)": ["x *= 3"],
    "loss = loss * (2 if loss > 0.7 else 1)": ["model.gain *= 3"],
    "loss = loss * len(x) * x.shape[1]": [],
    "loss = loss * x.copy().mean()": [],
    "half.a.zero_grad(); half.b.zero_grad(); loss = loss * (half.a + half.b).sum() ** 2": [],
    "total += loss.detach()": ["total *= 0", "total = Tensor(1.0)"],
    "extra = loss.item(), {'a': model.head.bias, 'b': [1, model(x).argmax(1)]}": [],
    "extra = tg.value_and_grad(lambda b: (b * model.head.bias).sum())(buffer)": ["buffer += 1"],
    "flag and print('on')": ["flag = not flag"],
    "scale = 3.0; loss = loss * plain.static(); scale = 1.0": [],
    "library.factor = 3.0; loss = loss * library.get(); library.factor = 1.0": [],
    "loss = loss * (1 + [*in_order][0])": ["in_order.clear(); in_order.update([8, 0])"],
    "loss = loss * (2 if isinstance(loss, (int, Tensor)) else 1)": [],
    "loss = loss + tg.grad(lambda a: a.relu().sum() ** 2)(x).mean()": [],
    "extra = flag and (lost, value)": [],
}
# What makes the Python run.
EFFECTS = [
    "print('step')",
    "count += 1",
    "log.append(1)",
    "log.append(loss.item())",
    "table['a'] += 1",
    "plain.own += 1",
    "Plain.shared += 1",
    "helper.tweak += 1",
    "library.factor += 1",
    "box.last = loss.detach()",
    "buffer.mark = len(log)",
    "buffer._mark = loss.detach()",
    "same = choices; same ^= {3}",
    "with quiet: loss = loss * float(x[0, 1])",
    "loss = loss * own_table['a']",
    "loss = loss * len(nested)",
    "half.zero_grad(); loss = loss * (half.a * half.b).sum()",
    "put(get() + 1)",
    "get_then_put(loss.detach())",
    "box_items['x'] = 3.0; loss = loss * box.x; box_items['x'] = 1.0",
    "partial.last = loss.detach()",
    "partial.keywords['j'] += 1",
    "loss = loss * value",
    "loss = loss * wrapped.tweak",
    "extra = flag and gone",
    "extra = np.ones_like(x) * 0.9",
    "loss = loss * {0: 2.0, 1: 3.0}.get(y[0], 1.0)",
    "loss = loss * np.sum(x != None)",
    "loss = loss * (1 + len([0] * y[0]))",
    "loss = loss * np.dot(x.astype(np.float32), 0.1).sum()",
    "extra = x[:, :2].dot(buffer)",
    "loss = loss * len(half.state_dict())",
    "nn.init.ones_(x)",
    "optimizer.lr *= 0.9",
    "model.training = not model.training",
    "loss = loss * next(numbers)",
    "loss = loss * rng.random()",
    "loss = loss * (time.time() > 0)",
    "loss = loss * nn.Linear(1, 1).weight.sum()",
    "tg.seed(count)",
    "import os",
    "X[0, 0] += 1",
    "x /= 1.5",
    "np.add(x, 1, out=x)",
    "loss = loss * np.eye(2)[y][0, 0]",
    "loss = loss * float(x[0, 1])",
    "loss = loss * x[x > 1].size",
    "loss = loss * (2 if isinstance(x, np.ndarray) else 1)",
    "loss = loss * (2 if type(x) is np.ndarray else 1)",
    "z = x * 1; view = z[0]; z += 1; loss = loss * view.sum()",
    "extra = x * 2",
    "extra = f'{loss:.3f}'",
    "extra = optimizer.steps[0]",
    "buffer.data[0] += 1",
    "try: loss = loss * float(x[0, 1])\n    except BaseException: pass",
]
CHANGES = [
    "x = x + 0.25",
    "x += 0.5",
    "x = np.asfortranarray(x)",
    "x, y = x[:3], y[:3]",
    "x = X",
    "y = 1 - y",
    "model.eval()",
    "model.train()",
    "model.gain += 0.5",
    "model.drop.p = 0.5",
    "model.layers.append(nn.ReLU())",
    "model.head.bias.requires_grad = False",
    "model.head.weight.data += 0.1",
    "model.head.forward = lambda x: x[:, :2]",
    "Net.forward = lambda self, x: self.head(self.layers(x))",
    "model.zero_grad()",
    "model.load_state_dict({k: v * 2 for k, v in model.state_dict().items()})",
    "optimizer.lr *= 0.5",
    "optimizer.momentum = 0",
    "optimizer.weight_decay = 0.1",
    "optimizer.load_state_dict(optimizer.state_dict())",
    "optimizer = tg.optim.Adam(model.parameters(), eps=0.1)",  # 1e-8 would magnify rounding
    "optimizer.update = lambda w, grad, *_, **__: w - grad / 9",
    "tg.seed(5)",
]
STATE = """[
    count, log, table, X, x, buffer, total, plain.own, Plain.shared, helper.tweak, library.factor,
    get(), optimizer.state_dict(), model.state_dict(), [p.grad for p in model.parameters()],
    getattr(box, "last", None), getattr(buffer, "mark", None), tg.random.generator().random(),
    getattr(buffer, "_mark", None), sorted(choices), half.b.grad, half.a.grad is half.b.grad,
    getattr(partial, "last", None), partial.keywords,
]"""


def plain(x):
    if isinstance(x, dict):
        return [plain(item) for pair in x.items() for item in pair]
    if isinstance(x, list | tuple):
        return [*map(plain, x)]
    if isinstance(x, Tensor):
        return ["Tensor", x.requires_grad, x.numpy(), plain(x.grad)]
    return [type(x).__name__, np.array(x) if isinstance(x, np.ndarray | float) else repr(x)]


def history(jit, lines, changes):
    """All that can be seen of three calls, and of three more after each change."""
    space, seen, printed = {"__name__": "program"}, [], io.StringIO()
    exec(PROGRAM.format(lines="\n    ".join(lines)), space)
    step, reports = jit(space["step"]), []
    for change in "", *changes:
        exec(change, space)
        for _ in range(3):
            with redirect_stdout(printed):
                seen.append(plain(step(space["x"], space["y"], space["k"])))
            seen.append(plain(eval(STATE, space)))
        reports.append(step.report() if hasattr(step, "report") else "")
    return [seen, printed.getvalue()], reports


def assert_same(actual, expected):
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11, strict=True)
    else:
        assert actual == expected


def reports_of(lines, changes):
    """Compare with eager mode, and return whether the Python was skipped after each change."""
    actual, reports = history(tg.jit, lines, changes)
    assert_same(actual, history(lambda f: f, lines, changes)[0])
    return reports


SKIPPED = "The Python was skipped."


@pytest.mark.parametrize(
    ("line", "change"),
    [(line, change) for line, changes in USES.items() for change in changes or [""]]
    + [("", change) for change in CHANGES],
)
def test_a_skipped_step_notices_each_change(line, change, only_replays):
    assert reports_of([line], [change])[0].startswith(SKIPPED)


@pytest.mark.parametrize("line", EFFECTS)
def test_a_step_with_an_effect_or_a_read_is_run(line, only_replays):
    assert not reports_of([line], ["log.append(0); x += 0.5; y = 1 - y"])[1].startswith(SKIPPED)


@settings(max_examples=10, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(st.data())
def test_random_steps_under_random_changes_match_eager_mode(data):
    uses = data.draw(st.lists(st.sampled_from([*USES]), max_size=3, unique=True))
    effects = data.draw(st.lists(st.sampled_from(EFFECTS), max_size=1))
    changes = [*CHANGES, *[change for line in uses for change in USES[line]] * 4]
    reports_of(
        uses + effects, data.draw(st.lists(st.sampled_from(changes), min_size=2, max_size=4))
    )


@pytest.fixture
def only_replays(monkeypatch):
    """Leave the calls that are not skipped to NumPy, which saves compiling them."""
    monkeypatch.setattr("tinygrad_edu.compiler.cache.Cache.would_compile", lambda *_: False)


def warm(function, *args):
    compiled = tg.jit(function)
    compiled(*args), compiled(*args)
    assert compiled.report().startswith(SKIPPED), compiled.report()
    return compiled


def test_arguments_that_become_one_tensor_are_noticed():
    shared = Tensor(1.0)

    def add(a, b):
        a += 1
        return b + shared

    step = warm(add, Tensor(1.0), Tensor(1.0))
    same = Tensor(1.0)
    assert (step(same, same).item(), step(shared, Tensor(0.0)).item()) == (3, 2)


def test_gradients_that_are_equal_can_be_changed_one_by_one():
    a, b = (Tensor([1.0], requires_grad=True) for _ in "ab")

    def step():
        a.zero_grad(), b.zero_grad()
        ((a + b) ** 2).sum().backward()

    warm(step)()
    a.grad.data *= 0.5
    b.grad *= 0.25
    assert (a.grad.item(), b.grad.item()) == (2, 1)


def test_a_method_that_a_user_adds_to_tensor_is_run(monkeypatch):
    factors = []
    monkeypatch.setattr(Tensor, "scaled", lambda x: x * factors[-1], raising=False)
    step = tg.jit(lambda x: x.scaled())
    for factor in range(4):
        factors.append(factor)
        assert step(Tensor(3.0)).item() == 3 * factor


@pytest.mark.parametrize("cls", [Tensor, nn.Sequential])
def test_a_special_method_that_a_user_replaces_is_run(cls, monkeypatch):
    uses, ours = [], cls.__getitem__
    monkeypatch.setattr(cls, "__getitem__", lambda x, i: uses.append(i) or ours(x, i))
    model = nn.Sequential(nn.ReLU())
    step = tg.jit(lambda x: model[0](x[0]))
    for _ in range(4):
        step(Tensor([1.0]))
    assert uses == [0] * 4


@pytest.mark.parametrize(
    ("cls", "name"),
    [
        (Tensor, "__getitem__"),
        (Tensor, "__imul__"),
        (Tensor, "reshape"),
        (nn.Sequential, "__len__"),
    ],
)
def test_a_method_that_is_replaced_after_compiling_is_run(cls, name, monkeypatch):
    model, uses, ours = nn.Sequential(nn.Flatten()), [], getattr(cls, name)

    @tg.jit
    def step(x):
        y = model(x) + x[0, 0]  # Flatten calls `reshape`, which the step does not name
        y *= len(model)
        return y

    for _ in range(4):
        step(Tensor(np.ones((2, 1, 1))))
    assert "skipped" in step.report().splitlines()[0]
    monkeypatch.setattr(cls, name, lambda *args: uses.append(name) or ours(*args))
    step(Tensor(np.ones((2, 1, 1))))
    assert uses == [name]


def test_a_variable_that_gets_its_first_value_in_the_step_gets_it():
    def step():
        nonlocal last
        if is_kept:
            last = w * 2

    w, is_kept, last = Tensor(1.0), False, None
    del last
    step = tg.jit(step)
    step()
    is_kept = True
    step()
    assert last.item() == 2  # noqa: F821


def test_an_array_from_data_follows_its_tensor_within_a_step():
    w = Tensor([0.0])
    array = w.data

    def step(w):
        w += 1
        return Tensor(array)

    step = tg.jit(step)
    assert [step(w).item() for _ in range(4)] == [1, 2, 3, 4]


@pytest.mark.parametrize("use", [lambda x: x.relu(), lambda x: x.detach(), lambda x: x.flatten(1)])
def test_what_an_array_cannot_do_fails_on_every_call(use):
    step = tg.jit(lambda x: Tensor(1.0) * use(x))
    for _ in range(3):
        with pytest.raises((AttributeError, TypeError)):
            step(np.ones((2, 2, 2)))


def test_the_report_names_the_attribute_that_a_step_changes(only_replays):
    model = nn.Sequential(nn.ReLU())
    step = tg.jit(lambda: model[0].eval())
    for _ in range(2):
        model.train()
        step()
    assert step.report().startswith("The Python ran, because it changes model[0].training.")


def test_the_report_names_what_keeps_changing(only_replays):
    step = tg.jit(lambda: batch * 2)
    for count in range(8):
        batch = Tensor(float(count))
        step()
    assert "batch has changed" in step.report()


def test_a_bad_label_raises_and_changes_nothing():
    model = nn.Sequential(nn.Dropout(0.5), nn.Linear(2, 2))
    optimizer = tg.optim.Adam(model.parameters())

    def step(x, y):
        optimizer.zero_grad()
        tg.cross_entropy(model(x), y).backward()
        optimizer.step()

    x = np.ones((1, 2), np.float32)
    step = warm(step, x, np.array([1]))
    before = model.state_dict() | optimizer.state_dict()
    with pytest.raises(ValueError, match="Label 2 is out of range"):
        step(x, np.array([2]))
    assert_close([*(model.state_dict() | optimizer.state_dict()).values()], [*before.values()])


def test_a_method_is_skipped_with_its_batch_in_a_dict_and_a_carried_state():
    class Trainer:
        def __init__(self):
            self.w, self.file = Tensor([0.5], requires_grad=True), sys.stdout

        def step(self, batch, *, h):
            self.w.zero_grad()
            h = tg.tanh(h.detach() * self.w + batch["x"])
            h.sum().backward()
            with tg.no_grad():
                self.w -= 0.1 * self.w.grad
            return h

    def train(step):
        trainer, h = Trainer(), Tensor([1.0])
        return [h := step(trainer, {"x": np.array([i / 9])}, h=h) for i in range(6)]

    step = tg.jit(Trainer.step)
    assert_close(train(step), train(Trainer.step))
    assert step.report().startswith(SKIPPED)


def test_a_lost_write_is_refused_before_a_skipped_call():
    w = Tensor(np.ones((2, 2)))
    step = warm(lambda: w.sum())
    row = w[0]
    row += 1
    with pytest.raises(RuntimeError, match="A view of this tensor"):
        step()


def test_a_result_can_be_read_as_a_number_only_if_backward_ran():
    w = Tensor(2.0, requires_grad=True)

    def step():
        w.zero_grad()
        loss = w * w
        loss.backward()
        return loss, w * 3

    loss, other = warm(step)()
    assert (float(loss), loss.grad.item()) == (4, 1)
    with pytest.raises(TypeError, match="lose this tensor's gradient"):
        float(other)


def test_under_a_debugger_each_line_runs():
    w, lines = Tensor(1.0), []
    step = warm(lambda: w * 2)
    previous = sys.gettrace()
    sys.settrace(lambda frame, *_: lines.append(frame.f_code.co_name))
    try:
        step()
    finally:
        sys.settrace(previous)
    assert "<lambda>" in lines


def test_a_rehearsal_is_not_seen_by_another_thread():
    model, failures = nn.Linear(2, 2), []
    x = np.ones((1, 2), np.float32)
    expected = model(x).numpy()

    def use():
        for _ in range(4):
            step = tg.jit(functools.partial(model, x))
            failures.extend(not np.allclose(step().numpy(), expected) for _ in range(3))

    threads = [threading.Thread(target=use) for _ in range(2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert failures == [False] * 24


def test_a_replay_keeps_no_batch_alive():
    w, batch = Tensor(np.ones(2)), np.ones(2)
    step, reference = warm(lambda x: (w * x).sum(), batch), weakref.ref(batch)
    del batch
    gc.collect()
    assert reference() is None
    assert step(np.ones(2)).item() == 2


def test_the_report_gives_the_reasons_with_their_lines(capsys):
    w = Tensor(np.ones(3), requires_grad=True)

    @tg.jit
    def step(is_loud):
        loss = w.prod()
        if is_loud:
            print(loss.shape)
        return loss

    for is_loud, first in (False, SKIPPED), (True, "The Python ran, because it uses print"):
        step(is_loud), step(is_loud), step(is_loud)
        assert step.report().startswith(first)
        assert "prod, as it has no native form" in step.report()
        assert "(`loss = w.prod()`)" in step.report()
    assert "(`print(loss.shape)`)" in step.report()


def ones(*shape):
    return np.linspace(-1, 1, int(np.prod(shape)), dtype=np.float32).reshape(shape)


LAYERS = {
    "Conv2d": (lambda: nn.Conv2d(2, 3, 3, padding=1), ones(2, 2, 4, 4)),
    "Conv1d": (lambda: nn.Conv1d(2, 3, 3), ones(2, 2, 4)),
    "ConvTranspose2d": (lambda: nn.ConvTranspose2d(2, 3, 2, 2), ones(2, 2, 2, 2)),
    "images": (
        lambda: nn.Sequential(
            *(nn.BatchNorm2d(2), nn.GroupNorm(1, 2), nn.Dropout2d(), nn.Upsample(scale_factor=2)),
            *(nn.MaxPool2d(2), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        ),
        ones(2, 2, 4, 4),
    ),
    "Embedding": (lambda: nn.Sequential(nn.Embedding(5, 3, 0), nn.LayerNorm(3)), np.arange(4)),
    "LSTM": (lambda: nn.LSTM(2, 3, 2, dropout=0.1, bidirectional=True), ones(4, 2, 2)),
    "GRUCell": (lambda: nn.GRUCell(2, 3), ones(4, 2)),
    "MultiheadAttention": (lambda: nn.MultiheadAttention(4, 2, 0.1), ones(3, 2, 4)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_step_with_any_of_our_layers_is_skipped(name):
    def train(jit):
        tg.seed(0)
        layer, x = LAYERS[name][0](), LAYERS[name][1]
        optimizer = tg.optim.SGD(layer.parameters(), lr=0.01)

        @jit
        def step(*inputs):
            layer.zero_grad()
            out = layer(*inputs)
            loss = ((out[0] if isinstance(out, tuple) else out) - 1).exp().mean()
            loss.backward()
            tg.optim.clip_grad_norm_(layer.parameters(), 0.5)
            optimizer.step()
            return loss

        return step, [step(*[x] * (3 if "Attention" in name else 1)).item() for _ in range(4)]

    step, losses = train(tg.jit)
    assert losses == pytest.approx(train(lambda f: f)[1], rel=1e-5)
    assert step.report().startswith(SKIPPED), step.report()


def test_per_example_gradients_are_skipped():
    w, x = Tensor(ones(3)), ones(4, 3)
    gradients = tg.vmap(tg.grad(lambda w, row: (w @ row) ** 2), in_axes=(None, 0))
    assert_close(warm(gradients, w, x)(w, x), gradients(w, x))
