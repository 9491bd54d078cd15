"""Digits saved as people save them, for the tests and the benchmarks."""

import functools
import gzip
import struct

import numpy as np
from PIL import Image

KAGGLE = [f"pixel{i}" for i in range(784)]
BYTES = [str(value) for value in range(256)]


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def table(header=None, row="{label},{pixels}", end="\n", spell=BYTES, opener=open):
    """A function that writes images and labels to a path in this layout."""

    def write(path, images, labels):
        with opener(path, "wt", newline=end) as file:
            file.write(",".join(header) + "\n" if header else "")
            for i, (image, label) in enumerate(zip(images, labels, strict=True)):
                pixels = ",".join([spell[value] for value in image.tobytes()])
                file.write(row.format(i=i, n=i + 1, label=label, pixels=pixels) + "\n")

    return write


def save_idx(path, images, labels):
    path.mkdir()
    (path / "train-images-idx3-ubyte").write_bytes(idx(images))
    (path / "train-labels-idx1-ubyte").write_bytes(idx(labels.astype(np.uint8)))


def save_npz(path, images, labels):
    with path.open("wb") as file:
        np.savez_compressed(file, x_train=images, y_train=labels)


LAYOUTS = {
    "IDX": save_idx,
    "Keras .npz": save_npz,
    "Kaggle training file": table(["label", *KAGGLE], end="\r\n"),
    "Kaggle test file, no labels": table(KAGGLE, "{pixels}"),
    "numbered header, no labels": table(list(map(str, range(784))), "{pixels}"),
    "label first, no header": table(),
    "label first, 1x1 to 28x28": table(
        ["label", *(f"{y}x{x}" for y in range(1, 29) for x in range(1, 29))]
    ),
    "label last, no header": table(row="{pixels},{label}"),
    "OpenML": table([*KAGGLE[1:], "pixel784", "class"], "{pixels},{label}"),
    "pandas": table(["", "label", *KAGGLE], "{i},{label},{pixels}"),
    "R": table([f'"{name}"' for name in ("", "label", *KAGGLE)], '"{n}",{label},{pixels}'),
    "gzipped": table(opener=functools.partial(gzip.open, compresslevel=1)),
    "pixels from 0 to 1": table(spell=[str(value / 255) for value in range(256)]),
}


def photograph(digit, rng, shadow=0.0, noise=0.0):
    """The digit enlarged, off centre and dark on light, with light that fades by `shadow`."""
    side = int(rng.integers(100, 400))
    height, width = (side * rng.uniform(1.2, 2.5, 2)).astype(int)
    ink = Image.new("L", (width, height))
    corner = int(rng.integers(width - side)), int(rng.integers(height - side))
    ink.paste(Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC), corner)
    y, x = np.ogrid[:height, :width]
    distance = np.hypot(y - rng.integers(height), x - rng.integers(width))
    light = 235 * (1 - shadow * (distance / distance.max()) ** 2)
    grey = light * (1 - 0.8 * np.asarray(ink) / 255) + rng.normal(0, noise, light.shape)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8)).convert("RGB")
