"""Every doctest starts with `np` and `tg` imported, as a user's program does."""

import numpy as np
import pytest

import tinygrad_edu as tg


@pytest.fixture(autouse=True)
def _doctest_imports(doctest_namespace):
    doctest_namespace.update(np=np, tg=tg)
