"""Time each family of ops beside PyTorch, in float32, and print our time divided by PyTorch's."""

from tests.benchmarks import pinning  # noqa: F401

# isort: split
import argparse
import platform
import statistics
import time
from importlib.metadata import version

import numpy as np
import torch

import tinygrad_edu as tg
from tests.benchmarks.op_cases import LARGE, SMALL, cases

ROUNDS = 15
SECONDS_A_ROUND = 0.004


def passes(f, leaves, wrap):
    """A forward pass, a backward pass through one that is kept, and what the two compute."""
    out = f(*leaves)
    upstream = wrap(np.random.default_rng(1).normal(size=out.shape).astype(np.float32))
    options = {"retain_graph": True} if isinstance(out, torch.Tensor) else {}

    def backward():
        for leaf in leaves:
            leaf.grad = None
        out.backward(upstream, **options)

    backward()
    results = [out, *[leaf.grad for leaf in leaves if leaf.requires_grad]]
    return lambda: f(*leaves), backward, [each.detach().numpy() for each in results]


def seconds_per_call(run, calls):
    start = time.process_time()  # which leaves out the time that other processes take
    for _ in range(calls):
        run()
    return (time.process_time() - start) / calls


def ratio(ours, theirs):
    """The median over the rounds. The two take turns, so that a busy moment slows them alike."""
    slower = max(seconds_per_call(run, 2) for run in (ours, theirs))
    calls = max(2, int(SECONDS_A_ROUND / slower))
    return statistics.median(
        seconds_per_call(ours, calls) / seconds_per_call(theirs, calls) for _ in range(ROUNDS)
    )


def ratios(name, ours, theirs, *inputs):
    def leaves(make):
        return [make(x, requires_grad=x.dtype.kind == "f") for x in inputs]

    *our_passes, actual = passes(ours, leaves(tg.Tensor), tg.Tensor)
    *their_passes, expected = passes(theirs, leaves(torch.tensor), torch.tensor)
    for a, b in zip(actual, expected, strict=True):
        if a.shape != b.shape or not np.linalg.norm(a - b) <= 1e-3 * np.linalg.norm(b):
            raise SystemExit(f"{name}: the results differ, so the frameworks did different work.")
    return list(map(ratio, our_passes, their_passes))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.ops", description=__doc__)
    small, large = cases(SMALL), cases(LARGE)
    parser.add_argument("--only", nargs="+", choices=small, default=list(small))
    families = parser.parse_args().only
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "torch"))
    print(f"Python {platform.python_version()}, {packages}; float32, one core")
    print(f"Small: {SMALL}. Large: {LARGE}.\nOur time, with PyTorch = 1\n")
    print("| family | op | small, forward | small, backward | large, forward | large, backward |")
    print("|---|---|--:|--:|--:|--:|")
    for family in families:
        measured = {
            name: [*ratios(name, *small[family][name]), *ratios(name, *large[family][name])]
            for name in small[family]
        }
        means = map(statistics.geometric_mean, zip(*measured.values(), strict=True))
        print(f"| **{family}** | geometric mean |", *[f"**{mean:.1f}** |" for mean in means])
        for name, row in measured.items():
            print(f"| | {name} |", *[f"{each:.1f} |" for each in row], flush=True)


if __name__ == "__main__":
    main()
