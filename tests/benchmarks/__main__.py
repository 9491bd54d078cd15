"""Run the benchmark of training steps."""

from tests.benchmarks import pinning  # noqa: F401
from tests.benchmarks.timing import main

main()
