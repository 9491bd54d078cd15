"""The marks that homework earns."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tinygrad_edu as tg

from .homework import Homework, digits, flower, statuses
from .programs import unrecorded


def check(work, gradients, finish=lambda J: J):
    given = gradients, work.p, work.X, work.Y
    return tg.check_numpy(lambda *each: finish(work.cost(*each)), *given, raises=False)


@pytest.mark.parametrize("network", [flower, digits])
@pytest.mark.parametrize("finish", [lambda J: J, float, unrecorded])
@pytest.mark.parametrize("filler", [0, np.nan, np.inf, 1, None])
def test_placeholders_earn_nothing(filler, finish, network):
    work = Homework(network)
    gradients = {
        key: None if filler is None else np.full_like(each, filler)
        for key, each in work.gradients().items()
    }
    report = check(work, gradients, finish)
    assert report.score == report.to_dict()["score"] == 0
    assert set(statuses(report).values()) <= {"wrong", "unchecked"}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("finish", [float, lambda J: float(np.squeeze(J)), lambda J: J.item()])
def test_a_cost_that_ends_as_a_python_number_earns_all_six(finish, dtype):
    work = Homework(flower, dtype)
    report = check(work, work.gradients(), finish)
    assert list(statuses(report).values()) == ["right"] * 6
    assert check(work, work.gradients(Z1="W2.T @ dZ2"), finish).culprit == "Z1"


def test_what_we_cannot_judge_costs_nothing():
    work = Homework(flower)
    assert check(work, work.gradients(), unrecorded).score == 1
    assert check(work, work.gradients() | {"dX": work.X, "dA0": work.X}).score == 1


def test_one_slip_costs_one_mark():
    assert Homework(flower).check(Z2="Y - A2").score == 5 / 6


def test_a_formula_that_was_fed_zeros_earns_nothing():
    report = Homework(flower).check(Z1="0 * slope", W1="dZ1 @ X.T * 7")
    assert report.score == 3 / 6


@pytest.mark.parametrize("network", [flower, digits])
def test_a_speck_of_noise_does_not_make_zeros_follow(network):
    work = Homework(network)
    gradients = {key: np.zeros_like(each) for key, each in work.gradients().items()}
    gradients["dZ2"] = np.random.default_rng(0).normal(size=work.Y.shape) * 1e-320
    assert check(work, gradients).score == 0


def test_an_answer_in_float16_buys_no_tolerance():
    work = Homework(digits)
    near = {key: (1.02 * each).astype(np.float16) for key, each in work.gradients().items()}
    assert "right" not in statuses(check(work, near)).values()


@pytest.mark.parametrize("finish", [lambda J: J, unrecorded])
def test_one_element_that_is_one_percent_off_loses_its_mark(finish):
    work = Homework(digits)
    gradients = {key: each for key, each in work.gradients().items() if key[1:] in work.p}
    gradients["dW1"].flat[np.argmax(gradients["dW1"])] *= 1.01
    assert check(work, gradients, finish).score == 3 / 4


SUBMISSION = """import numpy as np
def backward(p, X, Y):
    {first}
    dZ = 1 / (1 + np.exp(-(p["W"] @ X + p["b"]))) - Y
    dW = {dW}
    return dict(dW=dW, db=dZ.mean(axis=1, keepdims=True))
"""
SUBMISSIONS = [  # in the order of the manual's table
    ("", "dZ @ X.T / 17"),
    ("", "dZ @ X.T"),
    ("", "X @ dZ.T / 17"),
    ("", "..."),
    ("", "dZ @ X.T / m"),
    ('p["W"] *= 0; p["b"] *= 0', "dZ @ X.T / 17"),
]
# No edit mends the last one, and a search for it would use all its time.
SHORT_SEARCH = "from tinygrad_edu.checking.mending import telling; telling.SECONDS = 1.5"


def test_pytest_marks_a_folder_as_the_manual_says(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/grading.md").read_text(encoding="utf-8")
    section = manual.split("## Marking a folder")[1].split("\n## ")[0]
    (tmp_path / "test_marks.py").write_text(re.search(r"```python\n(.*?)```", section, re.S)[1])
    (tmp_path / "conftest.py").write_text(SHORT_SEARCH)
    (tmp_path / "submissions").mkdir()
    for i, (first, dW) in enumerate(SUBMISSIONS):
        (tmp_path / f"submissions/{i}.py").write_text(SUBMISSION.format(first=first, dW=dW))
    command = re.search(r"`(pytest .*?)`", section)[1].split()
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=False)
    cases = ElementTree.parse(tmp_path / "marks.xml").iter("testcase")
    for case, (score, words) in zip(
        cases, re.findall(r"\| (\d\.\d) \| (.*) \|", section), strict=True
    ):
        assert case.find(".//property").get("value") == score
        failure = case.find("failure")
        assert failure is None if score == "1.0" else words in failure.get("message")
