"""Time training in one process and in two: `python -m tests.benchmarks.distributed`, on Linux.

Each process has one core and one thread. Times are by the clock, so the machine must be quiet.
"""

import json
import os
import subprocess
import sys
import sysconfig
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import distributed
from tinygrad_edu.cli.recipes import cnn

BATCHES, ROUNDS, STEPS = (64, 256, 1024), 3, 20
WAYS = "eager", "jit", "jit around the exchange"
PARAMETERS = 10**3, 10**4, 10**5, 10**6, 10**7


def seconds_of(call):
    """The median, after some calls to warm up. Each call ends when all processes have met."""
    times = []
    for _ in range(STEPS + 10):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times[10:])


def training(batch, way):
    """A step of `train`'s CNN. One process takes its fastest step: no exchange, and one `jit`."""
    rank, size, rng = distributed.rank(), distributed.size(), np.random.default_rng(0)
    x = rng.random((batch, 1, 28, 28), np.float32)[rank::size].copy()
    y = rng.integers(10, size=batch)[rank::size].copy()
    model = cnn(10)
    distributed.broadcast(model)
    optimizer = tg.optim.Adam(model.parameters())

    def gradients(x, y):
        optimizer.zero_grad()
        tg.cross_entropy(model(tg.Tensor(x)), y).backward()

    def step(x, y, gradients=gradients, update=optimizer.step):
        gradients(x, y)
        if size > 1:
            distributed.average_gradients(optimizer.params, len(x))
        update()

    if way == "eager":
        call = step
    elif way == "jit" or size == 1:
        call = tg.jit(step)
    else:
        call = partial(step, gradients=tg.jit(gradients), update=tg.jit(optimizer.step))
    seconds = seconds_of(lambda: call(x, y))
    if size == 1 and way != "eager":
        assert "was skipped" in call.report(), call.report()
    return seconds


def exchange(count):
    """`average_gradients` alone, on this many float32 numbers in ten tensors."""
    parameters = [tg.nn.Parameter(np.ones(count // 10, np.float32)) for _ in range(10)]
    for parameter in parameters:
        parameter.grad = parameter.numpy()
    return seconds_of(lambda: distributed.average_gradients(parameters))


def work():
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[-1 - distributed.rank()]])
    seconds = {f"{n} | {way}": training(n, way) for n in BATCHES for way in WAYS}
    if distributed.size() > 1:
        seconds |= {f"{count:,}": exchange(count) for count in PARAMETERS}
    if distributed.rank() == 0:
        print(json.dumps(seconds))


def main():
    mpiexec = Path(sysconfig.get_path("scripts"), "mpiexec")
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":  # see pinning.py
        environment.pop(variable, None)
    rounds = {1: [], 2: []}
    for count in [*rounds] * ROUNDS:
        command = [mpiexec, "-n", str(count), sys.executable, "-m", __spec__.name, "work"]
        rounds[count].append(json.loads(subprocess.check_output(command, env=environment)))
    one, two = ({k: median(x[k] for x in each) * 1e3 for k in each[0]} for each in rounds.values())

    print("| batch | step | 1 process, ms | 2 processes, ms | speed-up |\n|--:|---|--:|--:|--:|")
    for name in one:
        print(f"| {name} | {one[name]:.2f} | {two[name]:.2f} | {one[name] / two[name]:.2f}× |")
    print("\n| float32 parameters | exchange between 2 processes, ms |\n|--:|--:|")
    for name in [name for name in two if name not in one]:
        print(f"| {name} | {two[name]:.3f} |")


if __name__ == "__main__":
    work() if sys.argv[1:] == ["work"] else main()
