"""What must be set before NumPy loads, and the names that every doctest starts with."""

import os

import pytest

# The tests run one process on each core, so NumPy's own threads would only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Many tests start a Python. With no bytecode files, each would compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True, scope="session")
def _doctest_imports(doctest_namespace):
    import numpy as np

    import tinygrad_edu as tg

    doctest_namespace.update(np=np, tg=tg)
