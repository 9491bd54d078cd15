"""A small data set, and one finished run on it, for the tests of train and predict."""

import shutil

import pytest

import tinygrad_edu as tg
from tests.cli.running import save_npz, train


@pytest.fixture(scope="session")
def sample():
    return tg.data.mnist_sample()


@pytest.fixture(scope="session")
def data(sample, tmp_path_factory):
    """600 training and 200 test digits."""
    return save_npz(tmp_path_factory.mktemp("data") / "digits.npz", sample)


@pytest.fixture(scope="session")
def _finished(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    assert train(out, "--data", data, "--model", "cnn", "--epochs", 6, "--seed", 3) == 0
    return out


@pytest.fixture
def finished(_finished, tmp_path):
    """The folder of an unbroken run of `cnn`, which has dropout and Adam. A test may change it."""
    return shutil.copytree(_finished, tmp_path / "finished")


@pytest.fixture
def no_pictures(monkeypatch):
    """For a test of something else: drawing them takes longer than a short run's training."""
    monkeypatch.setattr("tinygrad_edu.cli.pictures.write", lambda *arguments: None)
