"""Start a program in several processes, on this machine."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

needs_mpi = pytest.mark.skipif(sys.platform == "win32", reason="no wheel of MPI for Windows")


def mpiexec(count, *arguments, **options):
    """mpiexec itself ends a run that hangs, and then says so in its output."""
    command = [Path(sysconfig.get_path("scripts"), "mpiexec"), "-n", count, sys.executable]
    environment = options.pop("env", os.environ) | {"MPIEXEC_TIMEOUT": "90"}
    done = subprocess.run(
        [*map(str, [*command, *arguments])],
        **options,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "TIMED OUT" not in done.stdout + done.stderr
    return done
