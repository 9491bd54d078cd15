"""Steps that people really write stay native, and their reports say so, or say where not."""

import time

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Tensor, nn
from tinygrad_edu.compiler import cache
from tinygrad_edu.compiler.program import Program
from tinygrad_edu.compiler.skipping import choosing

from .comparing import assert_close

SKIPPED, ALL_NATIVE = "The Python was skipped.", "NumPy: nothing."


@pytest.fixture(params=[lambda: None, time.time], ids=["skipped", "the Python runs"])
def effect(request):
    return request.param


def normal(*shape, seed=0):
    return Tensor(np.random.default_rng([seed, *shape]).normal(size=shape))


def network(*sizes):
    first, last = [nn.Linear(*pair, dtype=float) for pair in (sizes[:2], sizes[1:])]
    return nn.Sequential(first, nn.Tanh(), last)


def trainer(*parameters):
    optimizer = tg.optim.Adam(parameters, lr=0.01)

    def train(loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return train


def compare(make, calls, feed_back=False):
    """Run two copies of a step, one under `jit`, which is returned."""
    histories = []
    for wrap in (lambda f: f), tg.jit:
        tg.seed(0)
        step, history = wrap(make()), []
        for arguments in calls:
            history.append(step(*(history[-1:] if feed_back and history else arguments)))
        histories.append(history)
    assert_close(histories[1], histories[0])
    return step


def assert_native(step, effect, programs=1):
    first, *_, native, in_numpy = step.report().splitlines()
    assert in_numpy == ALL_NATIVE, step.report()
    if effect is time.time:
        assert "(`effect()`)" in step.report()
    else:
        assert first == SKIPPED
        programs = 1
    assert native.startswith(f"Native code: {programs} program")


def test_a_state_that_is_detached_inside_the_step(effect):
    def make():
        model = network(4, 6, 4)
        train = trainer(*model.parameters())

        def step(h):
            effect()
            h = model(h.detach())
            train((h * h).mean())
            return h

        return step

    assert_native(compare(make, [[normal(5, 4)]] * 6, feed_back=True), effect)


def test_assignment_through_a_mask_whose_count_changes(effect):
    def make():
        model = network(4, 6, 4)
        train = trainer(*model.parameters())

        def step(x):
            effect()
            y = model(x)
            y[y < 0] = 0
            return train(((y - 1) ** 2).mean())

        return step

    step = compare(make, [[normal(30, 4, seed=i)] for i in range(12)])
    assert_native(step, effect)
    assert len(step.programs) == 1


@pytest.mark.parametrize("decay", [False, True])
def test_selection_by_a_mask_whose_count_changes(decay):
    def make():
        model, x, y = network(4, 6, 3), normal(60, 4), np.arange(60) % 3
        train = trainer(*model.parameters())

        def step(mask):
            logits = model(x)
            loss = tg.cross_entropy(logits[mask], y[mask])
            return train(loss + (model[0].weight ** 2).sum() if decay else loss), logits.grad

        return step

    step = compare(make, [[np.arange(60) <= i % 50] for i in range(120)])
    assert len(step.programs) <= 3
    first, line, native, _, *in_numpy = step.report().splitlines()
    assert "a mask" in first
    assert "logits[mask]" in line
    assert native.startswith(f"Native code: {2 + decay} programs")
    assert all("a mask picks a different number" in line for line in in_numpy)
    assert "logits[mask]" in in_numpy[0]
    assert any("product over" in str(each) for each in step.programs[-1:]) != decay


def test_a_fixed_mask_lets_the_python_be_skipped_and_may_still_change():
    mask, w = np.arange(6) < 3, Tensor(np.arange(6.0))
    step = tg.jit(lambda: (w * 2)[mask].mean())
    assert [step().item() for _ in range(3)] == [2, 2, 2]
    assert step.report().startswith(SKIPPED)
    mask[:] = np.arange(6) == 4
    assert step().item() == 8
    mask[:] = True
    assert step().item() == 5


def test_a_gan_with_two_optimisers_and_reads_in_between(effect, monkeypatch):
    def make():
        G, D = network(2, 6, 4), network(4, 6, 1)
        g, d = tg.optim.Adam(G.parameters()), tg.optim.Adam(D.parameters())

        def judge(images, sign):
            out = D(images)
            loss = tg.softplus(sign * out).mean()
            loss.backward()
            return loss, out.mean().item()

        def step(real, noise):
            effect()
            d.zero_grad()
            on_real = judge(real, -1)
            fake = G(noise)
            on_fake = judge(fake.detach(), 1)
            both = on_real[0] + on_fake[0]
            d.step()
            g.zero_grad()
            fooled = judge(fake, -1)
            g.step()
            return both.item(), on_real, on_fake, fooled, G[0].weight.grad

        return step

    monkeypatch.setattr(Program, "unstored_values", lambda *_: pytest.fail("a program ran twice"))
    step = compare(make, [[normal(5, 4, seed=i), normal(5, 2, seed=i)] for i in range(5)])
    assert_native(step, effect, programs=8)


@pytest.mark.usefixtures("never_skipped")
def test_a_backward_pass_tells_apart_the_graphs_that_earlier_programs_made():
    def make():
        w, v = nn.Parameter(normal(3, 3), dtype=float), nn.Parameter(normal(3), dtype=float)
        train = trainer(v)

        def step(which):
            w.zero_grad()
            h = [tg.tanh, tg.exp, lambda x: x[::-1], lambda x: x[:, ::-1]][which](w * w)
            train((v * v).sum())
            (h * v).sum().backward()
            return w.grad

        return step

    assert compare(make, [[i % 4] for i in range(12)]).report().endswith(ALL_NATIVE)


def cost(parameters, x, y):
    return ((tg.tanh(x @ parameters[0]) @ parameters[1] - y) ** 2).mean()


def slopes(parameters, x, y):
    return tg.value_and_grad(cost)(parameters, x, y)[1]


def clipped_slopes(parameters, x, y):
    of_each = tg.vmap(tg.grad(cost), in_axes=(None, 0, 0))(parameters, x, y)
    return [tg.clip(each, -1, 1).mean(0) for each in of_each]


@pytest.mark.parametrize("gradient", [slopes, clipped_slopes])
def test_a_transform_inside_the_step(effect, gradient):
    x, y = normal(5, 4), normal(5, 2)

    def step(parameters):
        effect()
        pairs = zip(parameters, gradient(parameters, x, y), strict=True)
        return [w - 0.1 * slope for w, slope in pairs]

    calls = [[[normal(4, 3), normal(3, 2)]]] * 5
    assert_native(compare(lambda: step, calls, feed_back=True), effect)


@pytest.mark.usefixtures("never_skipped")
def test_gradients_in_different_arguments_of_one_forward_pass():
    def step(which, a, b):
        a, b = a * 1, b * 1
        return tg.grad(lambda a, b: (a * b * b).sum(), which)(a, b)

    calls = [[i % 2, normal(3), normal(3, seed=1)] for i in range(6)]
    assert compare(lambda: step, calls).report().endswith(ALL_NATIVE)


@pytest.mark.usefixtures("never_skipped")
@pytest.mark.parametrize(
    "index",
    [
        lambda i: np.s_[i : i + 3],
        lambda i: np.s_[..., None, -i - 1],
        lambda i: np.s_[i + 4 : i : -2, 1:],
        lambda i: np.s_[i : i + 2 + i % 2 : 1 + i % 2],
        lambda i: np.s_[[0, -1, 0], i : i + 2],
    ],
)
def test_an_index_that_starts_elsewhere_on_each_call(index):
    def make():
        table = nn.Parameter(normal(12, 9), dtype=float)
        train = trainer(table)

        def step(i):
            y = table * 2
            y[index(i)] = table[index(i + 1)] ** 2
            return train((y * y).sum()), table.grad

        return step

    step = compare(make, [[i] for i in (0, 1, 2, 3, 6, 5, 4, 0, 3)])
    assert step.report().endswith(ALL_NATIVE)
    assert len(step.programs) <= 2


@pytest.mark.usefixtures("never_skipped")
def test_a_computed_index_does_not_split_the_program():
    step = compare(lambda: lambda x: (x * 2)[np.arange(5), x.argmax(1)], [[normal(5, 4)]] * 3)
    assert "1 program" in step.report()
    assert step.report().endswith(ALL_NATIVE)


@pytest.mark.parametrize("kind", ["loop", "attention"])
def test_each_length_is_compiled_once_it_is_common(effect, kind, monkeypatch):
    for module, first in (cache, "FIRST_PROGRAMS"), (choosing, "FIRST_REPLAYS"):
        monkeypatch.setattr(module, first, 1)
        monkeypatch.setattr(module, "MIN_REPEATS", 3)

    def make():
        layer = nn.Linear(3, 3, dtype=float)
        train = trainer(*layer.parameters())

        def step(x):
            effect()
            if kind == "attention":
                return train((tg.softmax(layer(x) @ x.T, axis=1) @ x).mean())
            h = x[0]
            for row in x:
                h = tg.tanh(layer(h) + row)
            return train(h.sum())

        return step

    calls = [[normal(length, 3)] for length in (2, 3, 4)]
    early = compare(make, calls * 2).report()
    assert "compiled only after 3 repeats: " in early
    assert "optimizer.step()" in early
    assert_native(compare(make, calls * 6), effect)


@pytest.mark.usefixtures("never_skipped")
def test_calls_that_wait_for_a_program_mostly_skip_the_tape(monkeypatch):
    monkeypatch.setattr(cache, "FIRST_PROGRAMS", 0)
    step, reports = tg.jit(lambda x: tg.tanh(x).sum()), []
    for _ in range(cache.MIN_REPEATS + 2):
        assert step(Tensor(np.zeros(3))).item() == 0
        reports.append(step.report())
    assert sum("tanh and all after it, as shapes or branches" in each for each in reports) > 85
    assert not reports[-2].endswith(ALL_NATIVE)
    assert reports[-1].endswith(ALL_NATIVE)
