"""How well `predict` reads photos: `python -m tests.benchmarks.predict_photos MNIST RUN...`.

The first 200 test digits are enlarged 4 to 16 times, and put anywhere on a 640×480 page, in dark
ink on light paper. Each is saved as a JPEG in its label's folder, so `predict` prints the score.
"""

import argparse
import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import tinygrad_edu as tg
from tinygrad_edu import cli


def photograph(digit, rng):
    side = int(rng.integers(4 * 28, 16 * 28))
    page = Image.new("L", (640, 480), int(rng.integers(190, 256)))
    corner = int(rng.integers(640 - side)), int(rng.integers(480 - side))
    page.paste(int(rng.integers(70)), corner, Image.fromarray(digit).resize((side, side)))
    return page.convert("RGB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", help="the folder with MNIST's four files")
    parser.add_argument("runs", nargs="+", help="folders that train wrote")
    options = parser.parse_args()
    _, test = tg.data.mnist(options.mnist)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as photos:
        for index in range(200):
            path = Path(photos, str(test.labels[index]), f"{index}.jpg")
            path.parent.mkdir(exist_ok=True)
            photograph(test.images[index], rng).save(path, quality=75)
        for run in options.runs:
            print(run, flush=True)
            with contextlib.redirect_stdout(io.StringIO()):
                if status := cli.main(["predict", run, photos]):
                    raise SystemExit(status)


if __name__ == "__main__":
    main()
