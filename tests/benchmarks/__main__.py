"""Time a float32 training step in each framework. `BENCHMARK_CORES=2` gives each two cores."""

from . import pinning  # noqa: F401
from .timing import main

main()
