"""`tinygrad-edu export`: a trained network as an ONNX file, which takes pixels from 0 to 255."""

import re
import sys
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu.cli.folder import RunFolder
from tinygrad_edu.cli.recipes import as_input
from tinygrad_edu.core import Array

TITLE = "tinygrad-edu export"  # of the graph. No function of a user's has such a name.
# An empty file, or one that has the format's version, then our name as its producer, and the title.
OUR_FILE = re.compile(rb"\Z|\x08.\x12\x0ctinygrad_edu.*\x12\x13" + TITLE.encode(), re.DOTALL)


def run(trained: Path, file: Path) -> None:
    """Only an earlier export may be replaced, so a slip of the hand loses no data and no model."""
    folder = RunFolder(trained)
    settings = folder.read_settings()
    model = folder.load_model(settings)
    if file.is_file() and not OUR_FILE.match(file.read_bytes()):
        raise FileExistsError(
            f"{file} was not written by this command, so it stays as it is. Give another name."
        )

    def classifier(images: Array) -> dict[str, Array]:
        return {"scores": model(as_input(images))}

    classifier.__name__ = TITLE
    tg.export_onnx(classifier, np.zeros((1, 28, 28), np.uint8), path=file.resolve())
    print(
        f"Wrote {file}. It takes `images`, uint8 of shape (batch, 28, 28), and gives `scores` "
        f"of shape (batch, {len(settings.classes)}).",
        file=sys.stderr,
    )
