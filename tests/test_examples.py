import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example, and return the costs and the last accuracy that it prints."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        output = capsys.readouterr().out
        costs = [float(cost) for cost in re.findall(r"cost (\S+)", output)]
        return costs, float(re.findall(r"accuracy (\S+)%", output)[-1])

    return run


def test_logistic_regression_cannot_separate_the_flower(run):
    costs, accuracy = run("logistic_regression.py")
    assert costs[0] == 0.693147  # ln 2
    assert costs[-1] < costs[0]
    assert accuracy == 47


def test_the_flower_network_reproduces_the_courses_costs(run):
    costs, accuracy = run("flower.py")
    steady = [0.693048, 0.288083, 0.254385, 0.233864, 0.226792, 0.222644, 0.219731, 0.217504]
    assert costs[:8] == pytest.approx(steady, abs=1e-6)
    # From here the descent oscillates, which magnifies rounding.
    assert costs[8:] == pytest.approx([0.2195, 0.2186], abs=1e-3)
    assert accuracy == pytest.approx(90.5, abs=1)


def test_the_digit_network_learns_to_read_unseen_digits(run):
    costs, accuracy = run("digits.py")
    assert costs == sorted(costs, reverse=True)
    assert accuracy > 78


def test_the_digit_example_names_a_missing_folder(run, tmp_path):
    with pytest.raises(SystemExit, match="nowhere does not exist"):
        run("digits.py", str(tmp_path / "nowhere"))


@pytest.mark.parametrize("arguments", [["--channels", "1"], ["--channels", "3", "--validate"]])
def test_the_convolutional_network_learns_grey_and_coloured_digits(run, arguments):
    costs, accuracy = run("cnn.py", "--epochs", "2", *arguments)
    assert costs[1] < costs[0]
    assert accuracy > 85
