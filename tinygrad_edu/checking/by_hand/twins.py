"""A copy of a program, with other things in the place of its arrays and its libraries.

The copy has the same code, but its own globals, closures, classes and objects. So nothing of the
original is changed, not even for a moment, and there is nothing to put back after an error.
"""

import builtins
import copy
from abc import ABCMeta
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import (
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from .borrowing import is_learners, names_in


def _is_learners_class(cls: type) -> bool:
    """Whether the learner wrote it, and it is plain enough to be made again."""
    if type(cls) not in (type, ABCMeta) or issubclass(cls, tuple | BaseException):
        return False
    is_made_by_exec = cls.__module__ == "builtins" and any(
        type(x) is FunctionType for x in vars(cls).values()
    )
    return is_made_by_exec or is_learners(cls)


class Twins:
    """Makes the twin of whatever it is called with. One thing has one twin, however it is reached.

    `swap(x)` gives the twin of anything that is no function, class, container or object of the
    learner's, such as an array or a library.
    """

    def __init__(self, swap: Callable[[Any], Any]) -> None:
        self.swap = swap
        self.made: dict[int, tuple[Any, Any]] = {}  # holds each original, so that ids stay distinct
        self.globals: dict[int, dict[str, Any]] = {}

    def pair(self, original: Any, twin: Any) -> Any:
        """Make `twin` stand for `original`."""
        return self.made.setdefault(id(original), (original, twin))[1]

    def __call__(self, x: Any) -> Any:
        if isinstance(x, int | float | str | None):
            return x
        return self.made[id(x)][1] if id(x) in self.made else self.pair(x, self._make(x))

    def _make(self, x: Any) -> Any:
        match x:
            case FunctionType() if is_learners(x):
                return self._function(x)
            case ModuleType() if is_learners(x):
                return _Module(x, self)
            case type():
                return self._class(x) if _is_learners_class(x) else self.swap(x)
            case MethodType() if self.swap(x) is x:
                return MethodType(self(x.__func__), self(x.__self__))
            case staticmethod() | classmethod():
                return type(x)(self(x.__func__))
            case property():
                return property(self(x.fget), self(x.fset), self(x.fdel))
            case partial():
                return partial(self(x.func), *self(x.args), **self(x.keywords))
            case tuple():
                return getattr(x, "_make", tuple)(map(self, x))
            case set():
                return set(map(self, x))
            case deque():
                return deque(map(self, x), x.maxlen)
            case CellType():
                cell = self.pair(x, CellType())
                with suppress(ValueError):  # its variable has no value yet
                    cell.cell_contents = self(x.cell_contents)
                return cell
        if (swapped := self.swap(x)) is not x:
            return swapped
        if isinstance(x, FunctionType):  # a library's may wrap the learner's, as a decorator does
            return self._function(x) if x.__closure__ else x
        is_ours = type(x).__module__.startswith(__package__)  # which wraps the learner's, too
        is_plain = is_ours or isinstance(x, dict | list | SimpleNamespace)
        return self._object(x) if is_plain or self(type(x)) is not type(x) else x

    def _globals(self, original: dict[str, Any]) -> dict[str, Any]:
        if id(original) not in self.globals:
            given = {**vars(builtins), "float": self(float), "__import__": self._import}
            self.globals[id(original)] = {**original, "__builtins__": given}
            self.pair(original, self.globals[id(original)])
        return self.globals[id(original)]

    def _import(self, *args: Any, **kwargs: Any) -> Any:
        return self(__import__(*args, **kwargs))

    def _function(self, f: FunctionType) -> Any:
        mine = is_learners(f)
        space = self._globals(f.__globals__) if mine else f.__globals__
        closure = tuple(map(self, f.__closure__ or ()))
        twin = self.pair(f, FunctionType(f.__code__, space, f.__name__, None, closure))
        twin.__defaults__, twin.__kwdefaults__ = self(f.__defaults__), self(f.__kwdefaults__)
        vars(twin).update(self(vars(f)))
        for name in names_in(f.__code__) if mine else ():  # only these: a notebook holds much more
            if name in f.__globals__ and space.get(name) is f.__globals__[name]:
                space[name] = self(space[name])
        return twin

    def _class(self, cls: Any) -> Any:
        bases = tuple(map(self, cls.__bases__))
        if id(cls) in self.made:  # a method of a base has named it
            return self(cls)
        early = {"__module__": cls.__module__, "__orig_bases__": getattr(cls, "__orig_bases__", ())}
        twin = self.pair(cls, type(cls)(cls.__name__, bases, early))  # `Generic` needs the second
        for name, member in list(vars(cls).items()):  # copying an instance adds an entry
            is_slot = isinstance(member, MemberDescriptorType)
            if not is_slot and name not in ("__dict__", "__weakref__", "__slots__", "_abc_impl"):
                setattr(twin, name, self(member))
        return twin

    def _object(self, x: Any) -> Any:
        cls = self(type(x))
        base: Any = next(each for each in (dict, list, object) if isinstance(x, each))
        twin = self.pair(x, copy.copy(x) if cls is type(x) else base.__new__(cls))
        if isinstance(x, dict):
            twin.clear()  # a key, such as a layer, may have a twin too
            for key, item in list(x.items()):
                twin[self(key)] = self(item)
        elif isinstance(x, list):
            twin[:] = map(self, x)
        state: Any = object.__getstate__(x)  # its attributes, or those and its slots
        for attributes in state if isinstance(state, tuple) else [state]:
            for name, value in list((attributes or {}).items()):
                object.__setattr__(twin, name, self(value))
        return twin


class _Module(ModuleType):
    """The twin of a module of the learner's. Its attributes are the globals of its functions."""

    def __init__(self, module: ModuleType, twins: Twins) -> None:
        vars(self).update(_parts=(vars(module), twins._globals(vars(module)), twins))

    def __getattr__(self, name: str) -> Any:
        original, space, twins = self._parts
        if name not in space:
            raise AttributeError(name)
        if space[name] is original.get(name):
            space[name] = twins(space[name])
        return space[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self._parts[1][name] = value
