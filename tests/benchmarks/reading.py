"""Read MNIST's training set back from each layout, and print the time and the peak memory."""

import argparse
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tests.data.saving import LAYOUTS
from tinygrad_edu import data


def save_pictures(path, images, labels):
    for label in set(labels):
        (path / str(label)).mkdir(parents=True)
    for i, (image, label) in enumerate(zip(images, labels, strict=True)):
        Image.fromarray(image).save(path / str(label) / f"{i}.png")


def measure(path):
    start, cpu = time.perf_counter(), time.process_time()
    digits = data.read(path)
    seconds = time.perf_counter() - start, time.process_time() - cpu
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return digits, seconds, int(peak) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.reading", description=__doc__)
    parser.add_argument("folder", help="the folder with MNIST's four IDX files")
    train, _ = data.mnist(parser.parse_args().folder)
    print("| layout | 15,000 rows, CPU s | 60,000 rows, CPU s | wall s | peak MB |")
    print("|---|--:|--:|--:|--:|")
    for layout, write in {**LAYOUTS, "a PNG for each image": save_pictures}.items():
        cpu_seconds = []
        for count in (15_000, 60_000):
            rows = train.labels[:count].argsort(kind="stable")  # as a folder gives them back
            images, labels = train.images[rows], train.labels[rows]
            # A fresh process, so that the peak is this file's alone.
            pool = multiprocessing.get_context("spawn").Pool(1)
            with pool, tempfile.TemporaryDirectory() as folder:
                write(Path(folder, "digits"), images, labels)
                digits, (wall, cpu), peak = pool.apply(measure, [Path(folder, "digits")])
            expected = None if "no labels" in layout else labels
            if not (
                np.array_equal(digits.images, images) and np.array_equal(digits.labels, expected)
            ):
                raise SystemExit(f"{layout}: what was read differs from what was written.")
            cpu_seconds.append(f"{cpu:.2f}")
        print(f"| {layout} | {' | '.join(cpu_seconds)} | {wall:.2f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
