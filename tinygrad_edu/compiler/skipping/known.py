"""What a function may use and still be skipped: things that give the same answer on every call."""

import builtins
import dis
import functools
import itertools
import math
from types import CodeType, EllipsisType, FunctionType, NoneType
from typing import Any, NamedTuple

import numpy as np

from ...core import Op
from ...tensors.numpy_functions import RECORDED

VALUES = frozenset([NoneType, EllipsisType, bool, int, float, complex, str, bytes, range])
"""The types whose instances never change, and hold no other object."""

_BUILTINS = """abs all any bool dict divmod enumerate filter float int len list map max min pow
    range reversed round slice sorted str sum super tuple zip AssertionError ValueError"""
_NUMPY = """arange array asarray eye full linspace identity indices ones zeros tri shape ndim size
    finfo s_ ix_ bool_ uint8 int8 int16 int32 int64 float16 float32 float64"""
_PURE = {
    id(each): each
    for each in [
        *[getattr(builtins, name) for name in _BUILTINS.split()],
        *[getattr(np, name) for name in _NUMPY.split()],
        *[each for each in vars(np).values() if type(each) is np.ufunc],
        *[each for name, each in vars(math).items() if not name.startswith("_")],
        *RECORDED,
    ]
}
_OURS = "ops", "nn", "optim", "transforms", "core.mode", "tensors.spellings"
_FOLDERS = tuple(f"tinygrad_edu.{name}" for name in _OURS)

_WAYS_OUT = {"node", "is_being_recorded", "rules", "gradient", "keywords", "mro"}
_WAYS_OUT |= {"tofile", "dump", "ctypes"}


def _is_way_out(attribute: str) -> bool:
    """Whether it leads behind a tensor, an op or a function, or out of the program."""
    return attribute in _WAYS_OUT or attribute.startswith(("__", "gi_", "_node", "_grad"))


def is_pure(x: Any) -> bool:
    """Whether `x` is a constant, or a function that only computes its result from its arguments."""
    is_numpys = isinstance(x, np.number | np.bool_ | np.dtype)
    return type(x) in VALUES or id(x) in _PURE or is_numpys or (isinstance(x, Op) and x.builtin)


def is_ours(x: FunctionType | type) -> bool:
    """Whether a function or a class is among our ops, layers, optimisers and transforms."""
    # `functools.wraps` changes a function's `__module__`, but not its globals.
    module = x.__globals__.get("__name__") if isinstance(x, FunctionType) else x.__module__
    return str(module).startswith(_FOLDERS)


def is_added(entry: Any) -> bool:
    """Whether a user has put this method or attribute into one of our classes."""
    entry = entry.fget if type(entry) is property else getattr(entry, "__func__", entry)
    if type(entry) in (tuple, frozenset):
        return any(map(is_added, entry))
    if type(entry) is FunctionType:
        return not entry.__globals__.get("__name__", "").startswith("tinygrad_edu.")
    return not (is_pure(entry) or type(entry).__module__.endswith("tensors.spellings"))


class Uses(NamedTuple):
    """What the code of a function, and of the functions inside it, refers to."""

    variables: set[str]  # global or built in
    attributes: set[str]
    stored: set[str]  # the attributes that it sets
    objections: list[str]  # reasons to doubt that this is all


@functools.lru_cache(maxsize=1024)
def read_code(code: CodeType) -> Uses:
    uses = Uses(set(), set(), set(), [])
    for each, following in itertools.pairwise(dis.get_instructions(code)):
        if each.opcode in dis.hasname:
            is_variable = each.opname.endswith(("GLOBAL", "GLOBALS", "NAME"))
            (uses.variables if is_variable else uses.attributes).add(each.argval)
        if each.opname in ("STORE_ATTR", "DELETE_ATTR"):
            uses.stored.add(each.argval)
        if each.opname == "PUSH_EXC_INFO" and following.opname != "WITH_EXCEPT_START":
            uses.objections.append("has a `try`, which could hide what it does")
        elif each.opname.startswith("MATCH_"):
            uses.objections.append("has a `match`, which can read attributes that it does not name")
        elif each.opname.endswith(("ATTR", "METHOD")) and _is_way_out(each.argval):
            uses.objections.append(f"uses .{each.argval}")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            more = read_code(inner)
            uses.variables.update(more.variables)
            uses.attributes.update(more.attributes)
            uses.stored.update(more.stored)
            uses.objections.extend(more.objections)
    return uses
