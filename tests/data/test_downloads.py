import functools
import gzip
import hashlib
import http.server
import socket
import threading

import pytest

from tests.data.test_published import write_mnist
from tinygrad_edu import data
from tinygrad_edu.data import downloads, published


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Points both data sets at mirrors on loopback. Returns the list of the paths asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    for name in ("good", "wrong"):
        (tmp_path / name).mkdir()
    write_mnist(tmp_path / "good", suffix=".gz", pack=gzip.compress)
    write_mnist(tmp_path / "wrong", suffix=".gz", pack=lambda _: b"<html>Sign in</html>")
    md5 = {p.name: hashlib.md5(p.read_bytes()).hexdigest() for p in (tmp_path / "good").iterdir()}
    monkeypatch.setenv(downloads.CACHE_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It never listens, so connections are refused.

        def serve(*names):
            ports = {"offline": closed.getsockname()[1]}
            urls = tuple(f"http://127.0.0.1:{ports.get(n, server.server_port)}/{n}/" for n in names)
            monkeypatch.setattr(published, "MNIST", downloads.Source("mnist", urls, md5))
            monkeypatch.setattr(published, "FASHION_MNIST", downloads.Source("fashion", urls, md5))
            return asked

        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield serve
        server.shutdown()


def test_files_are_fetched_once_with_a_progress_bar(serve, capsys):
    asked = serve("good")
    assert data.mnist()[0].labels.tolist() == [7, 2, 1]
    out, err = capsys.readouterr()
    assert out == ""
    assert "100%" in err
    assert data.mnist()[1].labels.tolist() == [0, 9]
    assert len(asked) == 4


def test_fashion_mnist_has_its_own_cache_and_the_names_of_its_classes(serve):
    asked = serve("good")
    data.mnist()
    train, _ = data.fashion_mnist()
    assert (len(asked), train.classes[train.labels[0]]) == (8, "Sneaker")


def test_a_damaged_file_in_the_cache_is_fetched_again(serve, tmp_path):
    asked = serve("good")
    data.mnist()
    (tmp_path / "cache/mnist/t10k-labels-idx1-ubyte.gz").write_bytes(b"")
    assert data.mnist()[1].labels.tolist() == [0, 9]
    assert asked[4:] == ["/good/t10k-labels-idx1-ubyte.gz"]


@pytest.mark.parametrize("first", ["offline", "missing", "wrong"])
def test_the_second_mirror_stands_in_for_the_first(serve, first):
    serve(first, "good")
    assert data.mnist()[0].labels.tolist() == [7, 2, 1]


def test_when_every_mirror_fails_the_message_says_why_and_what_to_do(serve, tmp_path):
    serve("offline", "missing", "wrong")
    message = r"(?s)no complete answer.*404.*wrong checksum.*copy .* into .*cache.*mnist_sample"
    with pytest.raises(ConnectionError, match=message):
        data.mnist()
    assert list((tmp_path / "cache/mnist").iterdir()) == []
