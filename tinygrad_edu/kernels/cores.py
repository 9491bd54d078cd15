"""How many of the processor's cores there are to compute on."""

import os
import sys


def core_count() -> int:
    """The cores that we may use. `OMP_NUM_THREADS` limits them, as it does for NumPy."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit) if limit.isdigit() else cores))
