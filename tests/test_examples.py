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


@pytest.mark.parametrize("arguments", [["--channels", "1"], ["--channels", "3", "--validate"]])
def test_the_convolutional_network_learns_grey_and_coloured_digits(run, arguments):
    costs, accuracy = run("cnn.py", "--epochs", "2", *arguments)
    assert costs[1] < costs[0]
    assert accuracy > 85
