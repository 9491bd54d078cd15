"""A copy of all that a function can reach, and guards that tell whether the original has changed.

The copy is safe to call: it shares nothing with the program that a call could change.
"""

import argparse
import dataclasses
import functools
import operator
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from itertools import zip_longest
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ...core import Op, mode, setting
from ...nn import Module
from ...optim import Optimizer
from ...tensors import Tensor
from ...transforms.wrapper import Wrapper
from .guards import Guards
from .known import is_added, is_ours, is_pure, read_code
from .traps import MustRun, Trap

LONGEST = 1000  # items in a container that we copy
MOST_OBJECTS = 20_000
WRITTEN_IN_PYTHON = 1 << 9  # a bit of a class's `__flags__`
NAMESPACES = (SimpleNamespace, argparse.Namespace)
OUR_CALLS = {"forward", "__call__", "members", "training", "update", "is_elementwise", "_decay"}
"""What our own code looks up on a module or an optimiser, and a user's class may replace."""


class World:
    """Copies objects. Of an object's attributes it follows only the `names` that the code uses.

    `special` copies the kinds that the rehearsal has stand-ins for, such as tensors, and gives
    `None` for any other.
    """

    def __init__(self, names: set[str], stored: set[str], special: Callable[..., Any]) -> None:
        self.names, self.stored, self.special = names, stored, special
        self.guards = Guards()
        self.copies: dict[int, Any] = {}  # by the id of the original,
        self.originals: dict[int, Any] = {}  # and the other way round
        self.named: list[tuple[str, Any]] = []  # each copy, with its name in the code
        self.modules: dict[int, ModuleType] = {}  # by the id of the globals that each stands for
        self.dicts: dict[int, Any] = {}  # the copy of each dict, be it of items or of attributes

    def copy(self, x: Any, name: str) -> Any:
        """The copy of `x`, which the code knows by this name."""
        if type(x) is Trap or id(x) in self.copies:
            return self.copies.get(id(x), x)
        if len(self.copies) > MOST_OBJECTS:
            raise MustRun(f"it can reach more than {MOST_OBJECTS:,} objects")
        self.guards.keep_alive(x)
        if is_pure(x) and (not isinstance(x, Op) or self.stored.isdisjoint(vars(x))):
            return x
        copy = self.special(x, name)
        if copy is None:
            copy = self._copy(x, name)
        if copy is None:
            copy = Trap(f"it uses {name}, which may do something else on the next call")
        self.named.append((name, copy))
        return self.keep(x, copy)

    def keep(self, x: Any, copy: Any) -> Any:
        """Note a copy. We do so before we fill it, since what it holds may lead back to it."""
        self.copies[id(x)], self.originals[id(copy)] = copy, x
        return copy

    def contents(self) -> list[dict[Any, Any]]:
        """What each copy holds at present."""
        return [dict(_contents(copy)) for _, copy in self.named]

    def require_unchanged(self, before: list[dict[Any, Any]]) -> None:
        for (name, _), *both in zip(self.named, before, self.contents(), strict=True):
            for old, new in zip_longest(*map(dict.items, both), fillvalue=()):
                if len(old) != len(new) or not all(map(operator.is_, old, new)):
                    raise MustRun(f"it changes {_inner(name, (old or new)[0])}", ())

    def is_untouched(self, cls: type) -> bool:
        """Whether one of our classes has only our methods, and what the code names is ours too."""
        own = vars(cls)
        named = own.keys() & (self.names | OUR_CALLS)
        self.guards.add("[*{}] == {}", own.values(), [*own.values()], name=cls.__name__)
        return not any(is_added(x) for k, x in own.items() if k in named or type(x) is FunctionType)

    def _copy(self, x: Any, name: str) -> Any:
        kind = type(x)
        if kind in (list, dict, OrderedDict, tuple, set, frozenset):
            return self._container(x, name)
        if kind is CellType:
            return self._cell(x, name)
        if kind is FunctionType:
            return self._function(x, name)
        if kind is MethodType:
            return MethodType(self.copy(x.__func__, name), self.copy(x.__self__, "self"))
        if kind in (staticmethod, classmethod):
            return kind(self.copy(x.__func__, name))
        if kind is property:
            return property(self.copy(x.fget, name), self.copy(x.fset, name))
        if kind is slice:
            return slice(*self.copy((x.start, x.stop, x.step), name))
        if kind is functools.partial:
            function, args, keywords = (self.copy(y, name) for y in (x.func, x.args, x.keywords))
            return functools.partial(function, *args, **keywords)
        if kind is setting:
            return setting(x.name, x.value)
        if issubclass(kind, Wrapper):  # it stands for its function, unless it has been given more
            self.guards.add(
                "{0}.function is {1} and [*vars({0})] == {2}", x, x.function, [*vars(x)]
            )
            return None if vars(x).keys() & self.names else self.copy(x.function, name)
        if kind is ModuleType:
            return self._attributes(x, self._module(vars(x)), vars(x).keys() & self.names, name)
        if kind is type:
            return self._class(x)
        return None if issubclass(kind, Op) else self._instance(x, name)

    def _container(self, x: Any, name: str) -> Any:
        kind = type(x)
        if len(x) > LONGEST:
            return Trap(f"it uses {name}, which has more than {LONGEST:,} items")
        if kind is tuple:
            return tuple([self.copy(item, f"{name}[{i}]") for i, item in enumerate(x)])
        self.guards.add(f"len({{}}) == {len(x)}", x, name=name)
        if kind is list:
            copy = self.keep(x, [])
            for i, item in enumerate(x):
                self.guards.add(f"{{}}[{i}] is {{}}", x, item, name=name)
                copy.append(self.copy(item, f"{name}[{i}]"))
            return copy
        self.guards.add("all(map({}, {}, {}))", operator.is_, x, [*x], name=name)
        if kind in (set, frozenset):  # the copy must give its items in the same order
            return kind(x) if all(map(is_pure, x)) and [*kind(x)] == [*x] else None
        copy = self.keep(x, kind())
        self._items(x, copy, x, name)
        return copy

    def _items(self, x: Mapping[Any, Any], copy: Any, keys: Iterable[Any], name: str) -> None:
        """Copy some items of a dict, or the attributes or globals that it holds."""
        if self.dicts.setdefault(id(x), copy) is not copy:
            raise MustRun(f"it reaches {name or 'its globals'} in two ways, as by vars()", ())
        for key in keys:
            self.guards.add("{}[{}] is {}", x, key, x[key], name=_inner(name, key))
            copy[self.copy(key, name)] = self.copy(x[key], _inner(name, key))

    def _attributes(self, x: Any, copy: Any, names: Iterable[str], name: str) -> Any:
        self._items(vars(x), vars(self.keep(x, copy)), names, name)
        return copy

    def _module(self, space: dict[str, Any]) -> ModuleType:
        """The one copy of these globals, so that each function sees what another writes there."""
        if id(space) not in self.modules:
            module = self.modules[id(space)] = ModuleType(str(space.get("__name__")))
            vars(module)["__builtins__"] = {"__import__": Trap("it imports")}
            self.named.append(("", module))
        return self.modules[id(space)]

    def _cell(self, cell: CellType, name: str) -> Any:
        """A cell holds a variable that several functions share."""
        copy = self.keep(cell, CellType())
        if cell == copy:  # the variable has no value yet
            self.guards.add("{} == {}", cell, CellType(), name=name)
        else:
            self.guards.add("{}.cell_contents is {}", cell, cell.cell_contents, name=name)
            copy.cell_contents = self.copy(cell.cell_contents, name)
        return copy

    def _function(self, f: Any, name: str) -> Any:
        ours, space = is_ours(f), f.__globals__
        if ours and not f.__closure__:
            return f if self.stored.isdisjoint(vars(f)) else None
        if not ours:
            names, attributes, stored, objections = read_code(f.__code__)
            if objections:
                return Trap(f"{f.__name__} {objections[0]}")
            self.names |= attributes
            self.stored |= stored
            self.guards.add("{}.__code__ is {}", f, f.__code__, name=name)
            space = vars(self._module(space))
        cells = tuple(map(self.copy, f.__closure__ or (), f.__code__.co_freevars))
        if id(f) in self.copies:  # one of its cells has led back to it
            return self.copies[id(f)]
        copy = self.keep(f, FunctionType(f.__code__, space, f.__name__, None, cells))
        if ours:
            copy.__defaults__, copy.__kwdefaults__ = f.__defaults__, f.__kwdefaults__
            return copy
        for attribute in "__defaults__", "__kwdefaults__":
            self.guards.add(f"{{}}.{attribute} is {{}}", f, getattr(f, attribute), name=name)
            setattr(copy, attribute, self.copy(getattr(f, attribute), f"a default of {name}"))
        for builtin in (names - f.__globals__.keys()) & f.__builtins__.keys():
            self.guards.add("{} not in {}", builtin, f.__globals__, name=builtin)
            self.guards.add("{}[{}] is {}", f.__builtins__, builtin, f.__builtins__[builtin])
            copy.__builtins__[builtin] = self.copy(f.__builtins__[builtin], builtin)
        self._items(f.__globals__, space, names & f.__globals__.keys(), "")
        return self._attributes(f, copy, vars(f).keys() & self.names, name)

    def _class(self, cls: type) -> Any:
        """Our classes are shared. A user's is copied, so that its methods see only the copies."""
        own = vars(cls)
        if cls in (object, *NAMESPACES):
            return cls
        if is_ours(cls):
            is_shared = self.is_untouched(cls) and self.stored & own.keys() <= {"training"}
            return cls if is_shared and all(self.copy(b, "") is b for b in cls.__bases__) else None
        self.guards.add("[*{}] == {}", own, [*own], name=cls.__name__)
        bases = tuple(self.copy(base, base.__name__) for base in cls.__bases__)
        if any(type(base) is not type or is_pure(base) for base in bases):  # such as Tensor or dict
            return None
        if not cls.__flags__ & WRITTEN_IN_PYTHON or "__slots__" in own or "__del__" in own:
            return None
        if any(map(_has_own_hook, cls.__mro__[1:])):  # which making the copy would run
            return None
        copy, entries = (
            self.keep(cls, type(cls.__name__, bases, {"__module__": cls.__module__})),
            {},
        )
        self.guards.add("{}.__bases__ is {}", cls, cls.__bases__)
        for key, entry in own.items():
            is_special = key.startswith("__")
            if is_special and not callable(entry) and entry is not None:
                continue  # such as `__module__`
            # `__init__` is rarely called in a step, and names many things. `__exit__` could hide
            # what a trap raises.
            if key in ("__init__", "__exit__") or not (is_special or key in self.names | OUR_CALLS):
                entries[key] = Trap(f"it uses {cls.__name__}.{key}")
            else:
                self.guards.add("{}[{}] is {}", own, key, entry, name=f"{cls.__name__}.{key}")
                entries[key] = self.copy(entry, f"{cls.__name__}.{key}")
        for key, entry in entries.items():
            setattr(copy, key, entry)
        return copy

    def _instance(self, x: Any, name: str) -> Any:
        cls = self.copy(type(x), name) if type(type(x)) is type else None
        if type(cls) is not type or not hasattr(x, "__dict__") or cls is type(mode):
            return None
        attributes = vars(x)
        self.guards.add("type({0}) is {1} and {0}.__dict__ is {2}", x, type(x), attributes)
        self.guards.add("[*{}] == {}", attributes, [*attributes], name=name)
        names = attributes.keys() & (self.names | OUR_CALLS)
        # Our own code, and the `==` and `repr` of the last two, use attributes that nobody names.
        if isinstance(x, (Module, *NAMESPACES)) or dataclasses.is_dataclass(x):
            names = set(attributes)
        copy = SimpleNamespace() if cls is SimpleNamespace else object.__new__(cls)
        if isinstance(x, Optimizer):
            names = names - {"state", "steps"} | {"params"}
            for key in "state", "steps", "_settings":
                vars(copy)[key] = Trap(
                    f"it changes a setting of {name}, uses its state, or has an update of your own"
                )
        return self._attributes(x, copy, [key for key in attributes if key in names], name)


def _contents(x: Any) -> Any:
    """The pairs of a key and an item in a copy. Those of a tensor are replay.py's concern."""
    kind = type(x)
    if kind is CellType:
        return {None: x.cell_contents} if x != CellType() else {}
    if kind in (list, set):
        return enumerate(x)
    if kind in (dict, OrderedDict):
        return x
    return {} if issubclass(kind, Tensor) else getattr(x, "__dict__", {})


def _inner(name: str, key: Any) -> str:
    """What to call an attribute or an item of `name`, in a report."""
    is_named = type(key) is str and key != "_layers"  # Sequential's list goes by the model's name
    return f"{name}.{key}".lstrip(".") if is_named else name


def _has_own_hook(cls: type) -> bool:
    return cls not in (object, Module) and "__init_subclass__" in vars(cls)
