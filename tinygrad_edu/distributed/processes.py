"""Joining the other processes, and making sure that none waits for one that will never come.

MPI is the standard library for messages between processes. Its `mpiexec` starts several copies of a
program, and numbers them: that is their rank. The idea of training with them is in exchange.py, and
this file is only the plumbing.

An exchange in MPI needs every process, or it hangs. So before each one, all `meet` and say what
they are about to do. A process that ends says that instead.
"""

import atexit
import faulthandler
import functools
import itertools
import os
import signal
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..extras import require

SET_BY_MPIEXEC = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "PMIX_RANK"
THREAD_COUNTS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
SECONDS_TO_JOIN = 120
ENDED = -1  # no checksum is negative


def rank() -> int:
    """The number of this process, from 0 to `size() - 1`.

    >>> tg.distributed.rank()
    0
    """
    return world.rank if (world := communicator()) else 0


def size() -> int:
    """How many processes `mpiexec` started, or 1 without it.

    >>> tg.distributed.size()
    1
    """
    return world.size if (world := communicator()) else 1


@functools.cache
def communicator() -> Any:
    """MPI's object for the group of all processes, or `None` if `mpiexec` did not start us."""
    counts = [int(os.environ[name]) for name in SET_BY_MPIEXEC if name in os.environ]
    if not counts:
        return None
    MPI, world = _wait_for_all_processes_to_join()
    if world.size == 1 and (max(counts) > 1 or os.environ.get("PMIX_RANK", "0") != "0"):
        raise RuntimeError(
            f"This mpiexec is not that of {MPI.get_vendor()[0]}, which mpi4py uses, so each "
            "process would train alone. Use the mpiexec that lies beside this Python."
        )
    atexit.register(_end, MPI, world)
    _share_cores(world.Split_type(MPI.COMM_TYPE_SHARED))  # those on this machine
    return world


def _wait_for_all_processes_to_join() -> tuple[Any, Any]:
    """MPI cannot tell a slow process from one that ended before it joined, so we set a limit."""
    # The import waits inside C, where a `threading.Timer` would never get its turn.
    faulthandler.dump_traceback_later(SECONDS_TO_JOIN, exit=True, file=2)
    try:
        MPI = require("mpi4py.MPI", extra="mpi")
        return MPI, MPI.COMM_WORLD.Dup()  # a copy, so our messages never mix with the user's own
    finally:
        faulthandler.cancel_dump_traceback_later()


def _share_cores(machine: Any) -> None:
    """NumPy starts a thread for every core, in each process. Together they would crawl."""
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else {*range(os.cpu_count() or 1)}
    rivals = sum(not cores.isdisjoint(theirs) for theirs in machine.allgather(cores))
    pools = require("threadpoolctl", extra="mpi").ThreadpoolController()
    threads = min([max(len(cores) // rivals, 1), *[pool["num_threads"] for pool in pools.info()]])
    pools.limit(limits=threads)
    os.environ.update(dict.fromkeys(THREAD_COUNTS, str(threads)))  # for libraries that load later


def _gather(world: Any, checksum: int, number: float, pause: float = 0) -> NDArray[np.float64]:
    """The checksums and the numbers of all processes.

    MPI's own wait keeps a core busy, which a slower process may need. So we ask, and give way.
    """
    own, everyones = np.array([checksum, number], float), np.empty((world.size, 2))
    request = world.Iallgather(own, everyones)
    while not request.Test():
        time.sleep(pause) if pause or sys.platform == "win32" else os.sched_yield()
    return everyones.T


def meet(world: Any, plan: Sequence[object], number: float = 0) -> float:
    """Wait for the others, check that all have the same plan, and add up their numbers.

    `plan` is the name of the call, then a description of each tensor. A checksum of it is sent.
    """
    checksums, numbers = _gather(world, zlib.crc32(repr(plan).encode()), number)
    if ENDED in checksums:
        raise RuntimeError(
            f"Process {checksums.argmin()} has ended, while process {world.rank} is in {plan[0]}. "
            "Every process must call it equally often, even with no examples."
        )
    if (checksums != checksums[0]).any():
        plans, other = world.allgather(plan), (checksums != checksums[0]).argmax()
        pairs = itertools.zip_longest(plans[0], plans[other], fillvalue="nothing more")
        first, second = next(pair for pair in pairs if pair[0] != pair[1])
        raise ValueError(
            f"The processes disagree in {plan[0]}: process 0 has {first}, where process {other} "
            f"has {second}. All must build the same model, and make the same calls."
        )
    return float(numbers.sum())


def _end(MPI: Any, world: Any) -> None:
    """At exit, answer each `meet` of the others with `ENDED`, until they have ended too."""
    if not MPI.Is_finalized():
        _stop_all_after_exception(functools.partial(world.Abort, 1))
        while (_gather(world, ENDED, 0, pause=0.005)[0] != ENDED).any():
            pass


def _stop_all_after_exception(stop: Callable[[], object]) -> None:
    sys.stdout.flush()
    if hasattr(sys, "last_value"):  # Python keeps the exception there, and has printed it
        print("This process failed, so all are stopped.", file=sys.stderr, flush=True)
        time.sleep(0.2)  # or mpiexec may stop before it has passed on the message
        stop()


if "PMI_SIZE" in os.environ:  # until we have joined, MPICH's mpiexec notices only a signal
    atexit.register(_stop_all_after_exception, lambda: signal.raise_signal(signal.SIGTERM))
