"""Settings shared by all tests."""

import gc
from contextlib import nullcontext

import pytest
from hypothesis import settings

from tinygrad_edu import kernels

# The same examples on every run and machine, so that a failure can always be repeated.
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-kernels", action="store_true", help="run each op's textbook formula")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported and collected lives to the end, so Python need not search it for garbage."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # and it need not look as often as every few hundred new objects
        gc.enable()


@pytest.fixture(autouse=True, scope="module")
def _freeze():
    """Nor need it search, for each file's tests, what earlier ones have loaded and kept."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _kernels(request):
    with kernels.turned_off() if request.config.getoption("--no-kernels") else nullcontext():
        yield


@pytest.fixture
def needs_kernels(request):
    """For a test of what only a kernel gives: exact long sums, a long einsum, or little memory."""
    if request.config.getoption("--no-kernels"):
        pytest.skip("the kernels are off")
