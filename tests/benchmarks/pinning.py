"""Pin the process to its cores. Import this before any numerical library loads."""

import os

CORES = int(os.environ.get("BENCHMARK_CORES", "1"))

os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-CORES:])
os.environ.update(OMP_NUM_THREADS=str(CORES), OPENBLAS_NUM_THREADS=str(CORES), JAX_PLATFORMS="cpu")
os.environ["OMP_PROC_BIND"] = "true"  # or PyTorch's spinning threads may share a core, and crawl
# These would keep NumPy's OpenBLAS from choosing the kernels that suit this processor.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
