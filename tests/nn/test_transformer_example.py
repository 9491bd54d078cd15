import re
import runpy
import sys
from pathlib import Path

import numpy as np

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "transformer.py")


def test_the_transformer_learns_and_writes(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "--steps", "40"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    output = capsys.readouterr().out
    first, last = map(float, re.findall(r"cost (\S+)", output))
    assert last < 2.5 < 3.5 < first
    assert "\nShall I " in output


def test_the_transformer_cannot_see_later_characters():
    model = runpy.run_path(EXAMPLE)["Transformer"](5)
    one, other = model(np.array([[0, 1, 2, 3], [0, 1, 4, 3]])).numpy()
    np.testing.assert_allclose(one[:2], other[:2], atol=1e-5)
    assert not np.allclose(one[3], other[3], atol=1e-5)
