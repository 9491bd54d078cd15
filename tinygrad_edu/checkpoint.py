"""Saving tensors to a safetensors file, which holds numbers only and so cannot run code."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .core import Array, as_array, value_of
from .paths import expand_home, write_whole
from .tensors import Tensor

FORMAT_VERSION = 1
_OUR_KEY = "tinygrad_edu"  # one key, as safetensors writes several in an order that varies
_DTYPES = {"BOOL", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"}


def save(state_dict: Mapping[str, Array], path: str | os.PathLike[str]) -> None:
    """Write a `state_dict` of names to tensors. If that fails, an old file at `path` stays whole.

    >>> path = getfixture("tmp_path") / "model.safetensors"
    >>> tg.save({"w": tg.Tensor([1.0, 2.0])}, path)
    >>> tg.load(path)
    {'w': Tensor([1., 2.])}
    """
    if not isinstance(state_dict, Mapping):
        raise TypeError(
            f"save takes a dict of names to tensors, not {type(state_dict).__name__}. "
            "Write tg.save(model.state_dict(), path)."
        )
    arrays = {name: _storable(name, value) for name, value in state_dict.items()}
    label = json.dumps({"format_version": FORMAT_VERSION, "crc32": _checksum(arrays)})
    import safetensors.numpy  # not at the top, so that importing tinygrad_edu stays quick

    content = safetensors.numpy.save(arrays, {_OUR_KEY: label})
    write_whole(expand_home(path).resolve(), content)


def load(path: str | os.PathLike[str]) -> dict[str, Tensor]:
    """Read the safetensors file at `path`, ours or PyTorch's, as a dict of names to tensors."""
    import safetensors

    path = expand_home(path)
    path.open("rb").close()  # Python's errors name the file and the cause
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            label, names = (file.metadata() or {}).get(_OUR_KEY), file.keys()
            for name in names:
                if (dtype := file.get_slice(name).get_dtype()) not in _DTYPES:
                    raise ValueError(f"{path} holds {name} as {dtype}. Save it as float32.")
            arrays = {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, cut off, or not a safetensors file ({error}). "
            "From PyTorch, save with safetensors.torch.save_file or save_model, not torch.save."
        ) from None
    if label is not None:
        fields = read_versioned(label, path, FORMAT_VERSION)
        if fields.get("crc32") != _checksum(arrays):
            raise ValueError(f"{path} is damaged: its tensors are not the ones that were saved.")
    return {name: Tensor(array) for name, array in arrays.items()}


def _storable(name: str, value: Array) -> NDArray[Any]:
    if not isinstance(name, str) or name == "__metadata__":
        raise TypeError(f'A name must be a string other than "__metadata__", not {name!r}.')
    if isinstance(value, Mapping):
        raise TypeError(
            f"Cannot save {name}, a dict: a file holds one flat dict. Save each state_dict to its "
            'own file. A number can join one, as in `model.state_dict() | {"epoch": 3}`.'
        )
    try:
        array = as_array(value_of(value), copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Cannot save {name}, a {type(value).__name__}: each value must be one tensor. {error}"
        ) from None
    # safetensors writes memory as it lies, which would scramble a transposed or strided array.
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")


def _checksum(arrays: Mapping[str, NDArray[Any]]) -> int:
    """safetensors checks a file's layout, but would not notice a changed number or name."""
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.data, checksum)
    return checksum


def read_versioned(text: str | bytes, path: Path, version: int) -> Any:
    """Parse JSON that we wrote, unless it is damaged or of another `format_version`."""
    try:
        fields = json.loads(text)
        found = fields["format_version"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ValueError(f"{path} is damaged, or was not written by tinygrad_edu.") from None
    if found != version:
        raise ValueError(
            f"{path} has format version {found!r}, but this tinygrad_edu reads {version}."
        )
    return fields
