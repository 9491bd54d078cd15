"""A reader for IDX, the file format of MNIST.

A file holds the bytes 0, 0, 8 and the number of dimensions, then the size of each dimension as a
big-endian 32-bit integer, then one byte per value.
"""

import gzip
import math
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 2**30  # MNIST's largest file holds 47 MB.


def read_idx(path: Path, ndim: int) -> NDArray[np.uint8]:
    r"""Read an array of bytes with `ndim` dimensions. The file may be gzipped, whatever its name.

    >>> path = getfixture("tmp_path") / "labels"
    >>> _ = path.write_bytes(b"\0\0\x08\x01" + b"\0\0\0\x03" + b"\x07\x02\x01")
    >>> read_idx(path, ndim=1)
    array([7, 2, 1], dtype=uint8)
    """
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        try:
            return _parse(stream, path, ndim)
        except EOFError:
            raise ValueError(f"{path} is cut off: its gzip data ends early.") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}.") from None


def _parse(stream: BufferedIOBase, path: Path, ndim: int) -> NDArray[np.uint8]:
    header_size = 4 + 4 * ndim
    header = stream.read(header_size)
    if not b"\0\0\x08".startswith(header[:3]):
        raise ValueError(f"{path} is not an IDX file of bytes: it starts with {header!r}.")
    if len(header) >= 4 and header[3] != ndim:
        raise ValueError(
            f"{path} holds a {header[3]}-dimensional array, not a {ndim}-dimensional one. "
            "Are the images and the labels swapped?"
        )
    if len(header) < header_size:
        raise ValueError(f"{path} is cut off: it ends after {len(header)} bytes, in its header.")

    shape = struct.unpack(f">{ndim}I", header[4:])
    size = math.prod(shape)
    if size > MAX_BYTES:
        raise ValueError(f"{path} declares the shape {shape}, which is over the limit of 1 GiB.")
    values = stream.read(size + 1)
    if len(values) < size:
        raise ValueError(
            f"{path} is cut off: the shape {shape} needs {size:,} bytes and it has {len(values):,}."
        )
    if len(values) > size:
        raise ValueError(f"{path} is damaged: it holds more values than its shape {shape} needs.")
    return np.frombuffer(values, np.uint8).reshape(shape).copy()
