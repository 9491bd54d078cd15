"""How well `gradcheck` does: `python -m tests.benchmarks.gradcheck mutants|programs|speed`."""

import argparse
import timeit
from collections import Counter

import numpy as np

import tinygrad_edu as tg
from tests.checking.mutants import all_rules, study
from tests.checking.programs import check_right_programs
from tinygrad_edu import nn


def mutants():
    rules, counts, seen, changing = all_rules(), Counter(), set(), set()
    for mutant, seed, outcome in study(rules, programs_each=5):
        counts[outcome] += 1
        seen.add(mutant)
        if outcome != "no change":
            changing.add(mutant)
        if outcome in ("missed", "misnamed"):
            print(f"{outcome}: {mutant.op.name} ({mutant.operand}) in program {seed}")
            print(mutant.source.partition("\n")[2], flush=True)
    print(f"{len(rules)} rules, {len(seen)} mutants, {len(changing)} change a gradient")
    print(dict(counts))


def programs():
    alarms, unjudged = [], []
    for start in range(0, 10_000, 1000):
        new_alarms, new_unjudged = check_right_programs(range(start, start + 1000))
        alarms += new_alarms
        unjudged += new_unjudged
        print(f"{start + 1000}: false alarms {alarms}, {len(unjudged)} not all judged", flush=True)
    print("not all judged:", unjudged)


def speed():
    tg.seed(0)
    rng = np.random.default_rng(0)
    model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    X, y = rng.random((64, 784), np.float32), rng.integers(10, size=64)

    def check():
        return tg.gradcheck(lambda model: tg.cross_entropy(model(X), y), model)

    print(model, check(), sep="\n")
    print(f"{np.median(timeit.repeat(check, number=1, repeat=5)):.2f} s, the median of 5")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (mutants, programs, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    studies[parser.parse_args().study]()
