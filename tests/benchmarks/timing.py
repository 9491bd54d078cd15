"""Time a float32 training step in each framework, and print a table for each workload."""

import argparse
import platform
import statistics
import time
from importlib.metadata import version

from tests.benchmarks.frameworks import FRAMEWORKS
from tests.benchmarks.workloads import WORKLOADS

ROUNDS = 21
LOSS_TOLERANCE = 1e-3  # relative: float32 rounding adds up over the steps


def measure(workload):
    """Each framework's seconds per step in each round, and the loss that it ends at."""
    steps = {name: build(workload) for name, build in FRAMEWORKS.items()}
    losses = {name: step() for name, step in steps.items()}  # JAX compiles here.
    seconds = {name: [] for name in steps}
    # The frameworks take turns, so that a busy moment of the machine slows them alike.
    for _ in range(ROUNDS):
        for name, step in steps.items():
            start = time.perf_counter()
            for _ in range(workload.steps):
                losses[name] = step()
            seconds[name].append((time.perf_counter() - start) / workload.steps)
    return seconds, losses


def report(title, workload):
    seconds, losses = measure(workload)
    print(f"\n{title}: {ROUNDS} rounds of {workload.steps} steps\n")
    print("| framework     | median µs | fastest µs | speed, PyTorch = 1 | last loss |")
    print("|---------------|----------:|-----------:|-------------------:|----------:|")
    for name, rounds in seconds.items():
        median = statistics.median(rounds)
        speed = statistics.median(seconds["PyTorch"]) / median
        print(
            f"| {name:13} | {median * 1e6:9.1f} | {min(rounds) * 1e6:10.1f} "
            f"| {speed:18.2f} | {losses[name]:9.6f} |"
        )
    if not all(abs(loss / losses["PyTorch"] - 1) < LOSS_TOLERANCE for loss in losses.values()):
        raise SystemExit(f"{title}: the losses differ, so the frameworks did different work.")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    titles = parser.parse_args().only
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "torch", "jax"))
    print(f"Python {platform.python_version()}, {packages}; float32, one core")
    for title in titles:
        report(title, WORKLOADS[title]())
