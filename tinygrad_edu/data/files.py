"""Opening a data file, gzipped or not, within the limits on size."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

MAX_BYTES = 2 * 2**30  # MNIST's training set is 47 MB as IDX and 110 MB as CSV.
MAX_ROWS = 1_000_000
BLOCK_ROWS = 2000  # Converted at a time, since floats take eight times the memory of bytes.

Stream = BufferedReader | gzip.GzipFile


@contextmanager
def unpacked(path: Path) -> Iterator[Stream]:
    """The bytes of a file. Its content tells whether it is gzipped, whatever its name."""
    check_size(path, path.stat().st_size)
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            yield file
            return
        try:
            with gzip.GzipFile(fileobj=file) as stream:
                _check_unpacked_size(path, file, stream)
                yield stream
        except EOFError:
            raise ValueError(f"{path} is cut off: its gzip data ends early.") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}.") from None


def check_size(path: Path, size: float) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{path} holds about {size / 2**30:,.1f} GiB, "
            f"which is over the limit of {MAX_BYTES / 2**30:g} GiB."
        )


def check_rows(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise ValueError(f"{path} is over the limit of {MAX_ROWS:,} rows or images.")


def _check_unpacked_size(path: Path, file: BufferedReader, stream: gzip.GzipFile) -> None:
    # The size in gzip's trailer wraps at 4 GiB and is noise in a cut-off file, so we unpack.
    # The rate so far foretells the whole, which stops a huge file at its first block.
    while stream.read(2**25):
        check_size(path, stream.tell() * path.stat().st_size / file.tell())
    stream.rewind()
