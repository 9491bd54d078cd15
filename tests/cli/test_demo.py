import re
import subprocess
import sys
from dataclasses import replace

import pytest

from tinygrad_edu.cli import course, demo, main


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr(demo, "FLOWER", replace(course.FLOWER, steps=1001))


def test_the_demo_trains_checks_and_draws_both_networks(tmp_path):
    command = [sys.executable, "-m", "tinygrad_edu", "demo"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    flower, digits = map(float, re.findall(r"accuracy (\S+)%", result.stdout))
    assert flower == pytest.approx(90.5, abs=1)
    assert digits > 78
    assert result.stdout.count("against backward():\n    All 4 gradients are right.") == 2
    assert "/10000" in result.stderr  # the progress bar
    out = tmp_path / "demo-output"
    assert "W1" in (out / "graph.svg").read_text(encoding="utf-8")
    assert "dZ1.sum(axis=1" in (out / "backprop.html").read_text(encoding="utf-8")
    for name in ("boundary.png", "loss.png", "digits.png"):
        assert (out / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.usefixtures("without_extra")
def test_without_the_extra_it_does_the_flower_and_says_how_to_get_the_rest(tmp_path, capsys):
    out = tmp_path / "new" / "folder"
    assert main(["demo", "--out", str(out)]) == 0
    printed = capsys.readouterr()
    assert "cost 0.6930 -> 0.2881" in printed.out
    assert re.search(r"pip install .*\[demo\]", printed.err)
    assert sorted(path.name for path in out.iterdir()) == ["backprop.html", "graph.svg"]


@pytest.mark.usefixtures("without_extra")
def test_the_demo_fails_when_backward_and_a_formula_disagree(tmp_path, monkeypatch, capsys):
    def by_hand(X, Y, **arrays):
        cost, gradients = course.FLOWER.by_hand(X, Y, **arrays)
        return cost, gradients | {"W2": 1.001 * gradients["W2"]}

    monkeypatch.setattr(demo, "FLOWER", replace(course.FLOWER, by_hand=by_hand, steps=1))
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert "W2 is wrong: it is off by a constant factor (it is 1.001" in capsys.readouterr().err


def test_a_file_given_as_the_folder_is_refused_and_kept(tmp_path, capsys):
    notes = tmp_path / "notes"
    notes.write_text("mine")
    assert main(["demo", "--out", str(notes)]) == 1
    assert "notes is a file" in capsys.readouterr().err
    assert notes.read_text() == "mine"


def test_no_command_prints_the_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "{demo,train,predict,export}" in capsys.readouterr().err
