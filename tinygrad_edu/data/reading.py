"""Reading digits from whatever a path holds. A file's content tells its kind, not its name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..paths import expand_home
from .archives import read_archive
from .digits import Digits
from .files import unpacked
from .folders import entries, read_folder
from .idx import find_idx, read_idx_images, read_idx_set
from .images import read_image
from .tables import read_table

IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8|BM....\0\0|GIF8|II\*\0|MM\0\*|RIFF|P[1-6]\s+[#\d]|....ftyp", re.DOTALL
)
WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|error)", re.IGNORECASE)
PARTS = ("test", "val", "valid", "validation", "train")  # from the least seen in training


def read(path: str | os.PathLike[str]) -> Digits:
    r"""The digits at `path`: an IDX, CSV, .npz or image file, or a folder of them.

    Where the path holds both a training and a test set, this is the training set. A bad file
    raises a ValueError or an OSError that names it, the row and the cause.

    >>> path = getfixture("tmp_path") / "seven.csv"
    >>> _ = path.write_text("7" + ",0" * 400 + ",255" + ",0" * 383 + "\n")
    >>> digits = read(path)
    >>> digits.images.shape, digits.labels
    ((1, 28, 28), array([7]))
    """
    return next(_sets(expand_home(path)))


def read_split(path: str | os.PathLike[str]) -> tuple[Digits, Digits | None]:
    """`(train, test)` from any `path` that `read` takes. `test` is None where there is one set.

    Both sets are in a folder of MNIST's four files, in Keras's mnist.npz, and in a folder with
    the subfolders `train` and `test`.

    >>> path = getfixture("tmp_path") / "mnist.npz"
    >>> np.savez(path, x_train=np.zeros((3, 28, 28)), x_test=np.zeros((2, 28, 28)))
    >>> [len(digits.images) for digits in read_split(path)]
    [3, 2]
    """
    sets = _sets(expand_home(path))
    return next(sets), next(sets, None)


def read_test(path: Path) -> Digits:
    """As `read`, but of several sets it gives the test set, or else the validation set."""
    if path.is_dir() and find_idx(path, "t10k-images", "idx3-ubyte"):
        return read_idx_set(path, "t10k")
    if path.is_dir() and (parts := _parts(path)):
        return read_test(next(parts[name] for name in PARTS if name in parts))
    return list(_sets(path))[-1]


def _sets(path: Path) -> Iterator[Digits]:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if path.is_dir():
        yield from _folder_sets(path)
    elif path.is_file():
        yield from _file_sets(path)
    else:
        raise ValueError(f"{path} is not a file or a folder. Save the data to a file first.")


def _file_sets(path: Path) -> list[Digits]:
    with unpacked(path) as stream:
        start = stream.peek(64)[:64]
        if WEB_PAGE.match(start):
            text = start[:40].decode(errors="replace")
            raise ValueError(
                f"{path} is a web page, not data: row 1 starts with {text!r}. "
                "The download may have failed, or needed you to sign in."
            )
        if start.startswith(b"PK\x03\x04"):
            return read_archive(stream, path)
        if IMAGE.match(start):
            return [Digits(read_image(stream, path)[None], None, files=(path,))]
        if start.startswith(b"\0\0\x08\x01"):
            raise ValueError(f"{path} holds only labels. Give the file of images beside it.")
        if start.startswith(b"\0\0"):
            return [read_idx_images(path)]
        return [read_table(stream, path)]


def _folder_sets(folder: Path, training: Digits | None = None) -> Iterator[Digits]:
    prefixes = [p for p in ("train", "t10k") if find_idx(folder, f"{p}-images", "idx3-ubyte")]
    if prefixes:
        yield from (read_idx_set(folder, prefix) for prefix in prefixes)
        return
    if not (parts := _parts(folder)):
        yield read_folder(folder, training)
        return
    train = next(_folder_sets(parts["train"]))
    yield train
    if "test" in parts:
        yield next(_folder_sets(parts["test"], train))


def _parts(folder: Path) -> dict[str, Path]:
    """The subfolders by name, if they are sets such as `train` and `test`, and not classes."""
    parts = {p.name.lower().removesuffix("ing"): p for p in entries(folder) if p.is_dir()}
    return parts if "train" in parts and parts.keys() <= set(PARTS) else {}
