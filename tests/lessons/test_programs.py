"""Each lesson runs as a program, shows what its prose says, and grades its exercise."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu.checking.mending import telling
from tinygrad_edu.checking.mending.sending import pack

from ..checking.diagnosis.watching import watch_losses
from . import solutions

EXAMPLES = Path(__file__).parents[2] / "examples"
LESSONS = {path.stem[3:]: path for path in sorted(EXAMPLES.glob("[0-9]*.py"))}


def passed(result):
    return result.passed if isinstance(result, tg.Report) else result in ([], "Y is right.")


def kinds(findings):
    return {finding.kind for finding in findings}


def once_for_each_program(run_in_child):
    """A lesson and its test grade the same exercise, and one search for its fix takes seconds."""
    answers = {}

    def remembering(search, job, seconds):
        if (key := pack(job)) not in answers:
            answers[key] = run_in_child(search, job, seconds)
        return answers[key]

    return remembering


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run a lesson, check its pictures and its exercise, and return its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    matplotlib.use("Agg")  # on a desktop, pyplot would start a window system
    monkeypatch.setattr(telling, "SECONDS", 60)  # a busy machine must find the same fixes
    monkeypatch.setattr(telling, "run_in_child", once_for_each_program(telling.run_in_child))

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        lesson = SimpleNamespace(**runpy.run_path(str(LESSONS[name]), run_name="__main__"))
        pictures = [path.read_bytes()[:4] for path in tmp_path.glob("lesson-output/*")]
        assert set(pictures) == {b"\x89PNG"}

        unsolved = lesson.grade(lesson.exercise)
        assert not passed(unsolved)
        assert str(unsolved).splitlines()[0] in capsys.readouterr().out
        assert "It should be" not in str(unsolved)
        solved = lesson.grade(getattr(solutions, name))
        assert passed(solved), solved
        assert "unchecked" not in str(solved)
        return lesson

    return run


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_has_an_experiment_an_exercise_a_test_and_a_row_in_the_manual(name):
    source = LESSONS[name].read_text(encoding="utf-8")
    assert "# ## Experiment" in source
    assert "# ## Exercise" in source
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("*.py"))
    assert f'run("{name}")' in tests or f'SOURCE = LESSONS["{name}"]' in tests
    assert LESSONS[name].name in (EXAMPLES.parent / "docs/lessons.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_imports_only_public_modules(path):
    modules = re.findall(r"(?:from|import) tinygrad_edu\.(\S+)", path.read_text(encoding="utf-8"))
    assert set(modules) <= set(tg.__all__)


def test_logistic_regression_cannot_separate_the_flower(run, monkeypatch):
    losses = watch_losses(monkeypatch)
    lesson = run("logistic_regression")
    assert lesson.accuracy == 0.47
    manual = (EXAMPLES.parent / "docs/lessons.md").read_text(encoding="utf-8")
    assert str(lesson.grade(lesson.exercise)) in manual
    assert [tg.diagnose(loss) for loss in losses] == [[], []]


def test_a_unit_an_example_a_loop_and_the_matrix_form_agree(run):
    lesson = run("shapes_and_vectorising")
    assert [p.shape for p in lesson.parameters.values()] == [(4, 3), (4, 1), (1, 4), (1, 1)]
    assert lesson.a.item() == pytest.approx(lesson.a1[0, 0].item())
    np.testing.assert_allclose(lesson.a1.numpy(), lesson.A1.numpy()[:, :1])
    assert len(lesson.from_loop) == 1 + 12 + 4 + 4 + 1
    np.testing.assert_allclose(lesson.from_loop, lesson.from_matrices, rtol=1e-10)


def test_the_flower_network_reproduces_the_courses_costs_and_hidden_sizes(run, monkeypatch):
    losses = watch_losses(monkeypatch)
    lesson = run("gradient_descent")
    assert [tg.diagnose(loss) for loss in losses] == [[], []]
    planted = [verdict.slip for verdict in lesson.grade(lesson.exercise).verdicts]
    assert planted == [None, None, None, "no-derivative", "zeros", "zeros"]
    costs = lesson.costs[::1000]
    steady = [0.693048, 0.288083, 0.254385, 0.233864, 0.226792, 0.222644, 0.219731, 0.217504]
    assert costs[:8] == pytest.approx(steady, abs=1e-6)
    # From here the descent oscillates, which magnifies rounding.
    assert costs[8:] == pytest.approx([0.2195, 0.2186], abs=1e-3)
    assert lesson.accuracy == pytest.approx(0.905, abs=0.01)
    table = {1: 0.675, 2: 0.6725, 3: 0.9075, 4: 0.905, 5: 0.9125, 20: 0.905, 50: 0.905}
    assert lesson.accuracies == pytest.approx(table, abs=0.01)


def test_tanh_learns_fastest_and_the_identity_is_logistic_regression(run):
    lesson = run("activations")
    last = {name: curve[-1] for name, curve in lesson.curves.items()}
    assert last["tanh"] < last["relu"] < last["sigmoid"] < last["identity"]
    assert last["identity"] == pytest.approx(0.673146, abs=1e-5)
    np.testing.assert_allclose(lesson.two_layers.numpy(), lesson.one_layer.numpy())
    assert kinds(lesson.findings) == {"no-activation"}
    assert not lesson.grade(lambda dA1, Z1: dA1 * (Z1 >= 0)).passed  # a plain ReLU's rule


def test_identity_and_relu_fit_prices_and_sigmoid_cannot(run):
    errors = run("regression").errors
    assert max(errors["identity"], errors["relu"]) < 0.03  # the noise alone gives 0.15 ** 2
    assert errors["sigmoid"] > 5


def test_equal_weights_stay_equal_large_ones_saturate_and_depth_needs_the_width(run):
    lesson = run("initialisation")
    assert np.ptp(lesson.trained["all equal"], axis=0).max() < 1e-9
    assert np.ptp(lesson.trained["0.01 * normal"], axis=0).min() > 1
    found = [kinds(findings) for findings in lesson.findings.values()]
    assert found == [{"symmetric-units"}, set(), {"saturated"}]
    assert lesson.deep == {
        "small": ["vanishing-gradient"],
        "large": ["exploding-gradient", "saturated"],
        "balanced": [],
    }
    for scale in (0.05, 0.1, 0.15, 0.2, 0.3, 1):
        assert not passed(lesson.grade(lambda width, scale=scale: scale)), scale


def test_the_digit_network_learns_only_from_scaled_pixels(run, monkeypatch):
    losses = watch_losses(monkeypatch, steps=500)  # then it trains on raw pixels
    lesson = run("digits")
    assert [tg.diagnose(loss) for loss in losses] == [[], []]
    assert lesson.costs[::50] == sorted(lesson.costs[::50], reverse=True)
    assert lesson.accuracy > 0.78
    assert lesson.raw_accuracy < 0.12
    assert "dead-units" in kinds(lesson.findings)
    assert "labels[0] is 3, but Y[:, 0] is [1. 0. 0." in lesson.grade(lesson.exercise)
    assert "has shape (6, 10)" in lesson.grade(lambda labels: np.eye(10)[labels])


def test_a_digit_lesson_names_a_missing_folder(run, tmp_path):
    with pytest.raises(SystemExit, match="nowhere does not exist"):
        run("digits", str(tmp_path / "nowhere"))


def test_a_csv_file_gives_its_last_thousand_digits_to_the_test_set(tmp_path):
    load_digits = runpy.run_path(str(EXAMPLES / "lesson.py"))["load_digits"]
    sample, _ = tg.data.mnist_sample()
    rows = np.column_stack([sample.labels, sample.images.reshape(-1, 784)])
    path = tmp_path / "train.csv"
    np.savetxt(path, rows[:1100], "%d", ",")
    train, test = load_digits(path)
    np.testing.assert_array_equal(train.images, sample.images[:100])
    np.testing.assert_array_equal(test.labels, sample.labels[100:1100])

    np.savetxt(path, rows[:50], "%d", ",")
    with pytest.raises(SystemExit, match="must hold 1,100 digits or more"):
        load_digits(path)


def test_a_digit_lesson_refuses_a_negative_seed(run, capsys):
    with pytest.raises(SystemExit):
        run("digits", "--seed=-1")
    assert "--seed must be from 0" in capsys.readouterr().err


def test_a_network_with_a_slip_still_learns_and_the_check_names_the_slip(run):
    lesson = run("slips")
    assert 0.70 <= lesson.accuracies["A2.T for A1.T"] <= 0.76
    assert lesson.curves["no slip"][-1] < lesson.curves["A2.T for A1.T"][-1]
    named = [{v.slip for v in report.verdicts} - {None} for report in lesson.reports.values()]
    assert named == [{"wrong-tensor"}, {"summed-to-scalar"}, set()]
    planted = {verdict.slip for verdict in lesson.grade(lesson.exercise).verdicts} - {None}
    assert planted == {"missing-l2", "1/m-twice", "dropout-scale"}


def test_convolution_beats_the_dense_network_on_one_channel_and_on_three(run):
    lesson = run("convolution")
    assert lesson.pooled.shape == (1, 2, 13, 13)
    assert min(lesson.accuracies[1], lesson.accuracies[3]) > 0.85


def test_hypothesis_finds_the_slip_that_chosen_numbers_miss(run):
    lesson = run("your_own_op")
    assert lesson.on_our_numbers.passed
    lesson.softsign.gradient("x")(lesson.wrong_rule)
    with pytest.raises(tg.GradientError, match="rule of softsign"):
        lesson.test_softsign()


def test_the_carry_explodes_or_vanishes_and_without_it_nothing_is_remembered(run):
    lesson = run("backprop_through_time")
    growth = {scale: sizes[-1] / sizes[0] for scale, sizes in lesson.reach.items()}
    assert growth[0.5] < 1e-6 < 0.01 < growth[1.2] < 10 < growth[3.0]
    assert lesson.curves["with the carry"][-1] < 0.2 < 0.6 < lesson.curves["without it"][-1]
    assert lesson.report.fix.after == "dw += dh * h[t]"
    fixes = lesson.grade(lesson.exercise, reveal=True).fixes
    assert {fix.after for fix in fixes} == {"dh = dout[t] + carry", "dWh += H[t].T @ dz"}


def test_batch_norm_lets_small_weights_learn_even_with_a_wrong_backward_pass(run):
    lesson = run("batch_norm")
    assert lesson.dx.all()
    assert [lesson.dx.sum(), lesson.dx @ lesson.x.numpy()] == pytest.approx([0, 0], abs=1e-12)
    # The lowest cost and not the last: the descent oscillates, which magnifies rounding.
    plain, *normalised = (min(curve) for curve in lesson.curves.values())
    assert plain == pytest.approx(np.log(2), abs=1e-3)
    assert max(normalised) < 0.4
    assert lesson.report.fix.after == "dmean = -dout.mean(axis=0)"
    fixes = lesson.grade(lesson.exercise, reveal=True).fixes
    assert {fix.after for fix in fixes} == {
        "dgamma = (dout * xhat).sum(axis=0)",
        "dcentred += 2 * centred * dvar / m",
    }


def test_only_the_weighted_mean_of_uneven_shares_is_the_whole_batch(run):
    lesson = run("many_processes")
    whole, weighted, plain = lesson.curves.values()
    assert weighted == pytest.approx(whole, abs=1e-9)
    assert lesson.reached == pytest.approx(whole[-1], abs=1e-9)
    assert [whole[-1], plain[-1]] == pytest.approx([0.306, 0.397], abs=0.005)
