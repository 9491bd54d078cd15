"""Modules that hold other modules."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from ..core import Array
from ..tensors import Tensor
from .module import Module


class ModuleList(Module):
    """A list of `modules`, named by position. A plain list in an attribute works just as well.

    >>> list(tg.nn.ModuleList([tg.nn.Linear(2, 2)]).state_dict())
    ['0.weight', '0.bias']
    """

    def __init__(self, modules: Iterable[Module] = ()) -> None:
        self._layers: list[Module] = []
        self.extend(modules)

    def members(self) -> Iterator[tuple[str, Tensor | Module]]:
        return ((name.removeprefix("_layers."), each) for name, each in super().members())

    def append(self, module: Module) -> Self:
        """Add `module` at the end."""
        return self.extend([module])

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add each of `modules` at the end."""
        self._layers += [_layer(module) for module in modules]
        return self

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(*self._layers[index])
        return self._layers[index]

    def __setitem__(self, index: int, module: Module) -> None:
        self._layers[index] = _layer(module)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._layers)

    def __len__(self) -> int:
        return len(self._layers)


class Sequential(ModuleList):
    """`layers` that run one after another: the first gets the input `x`, the next its result.

    >>> model = tg.nn.Sequential(tg.nn.Linear(2, 4), tg.nn.Tanh(), tg.nn.Linear(4, 1))
    >>> model(np.ones((5, 2))).shape
    (5, 1)
    """

    def __init__(self, *layers: Module) -> None:
        super().__init__(layers)

    def forward(self, x: Array) -> Array:
        for layer in self._layers:
            x = layer(x)
        return x


class ModuleDict(Module):
    """A dict of `modules`, named by key. A plain dict in an attribute works just as well.

    >>> parts = tg.nn.ModuleDict({"head": tg.nn.Linear(2, 2)})
    >>> list(parts.state_dict()), parts["head"] is parts.head
    (['head.weight', 'head.bias'], True)
    """

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] = ()) -> None:
        self.update(modules)

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace `modules`, given as a dict or as pairs of a name and a module."""
        for key, module in dict(modules.items() if hasattr(modules, "items") else modules).items():
            self[key] = module

    def __setitem__(self, key: str, module: Module) -> None:
        if not isinstance(key, str) or not key or "." in key or hasattr(type(self), key):
            raise KeyError(
                f"{key!r} cannot name a module. A key is a string with no dot, and not the name "
                "of a method or attribute of ModuleDict."
            )
        setattr(self, key, _layer(module))

    def _held(self) -> dict[str, Any]:
        return {key: each for key, each in vars(self).items() if isinstance(each, Module)}

    def __getitem__(self, key: str) -> Any:
        return self._held()[key]

    def __delitem__(self, key: str) -> None:
        del vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._held())

    def __len__(self) -> int:
        return len(self._held())

    def keys(self) -> Iterable[str]:
        """The names, in the order of adding."""
        return self._held().keys()

    def values(self) -> Iterable[Module]:
        """The modules."""
        return self._held().values()

    def items(self) -> Iterable[tuple[str, Module]]:
        """Each name with its module."""
        return self._held().items()


def _layer(module: object) -> Module:
    if not isinstance(module, Module):
        raise TypeError(
            f"A layer must be a Module, not {type(module).__name__}. Write nn.ReLU() with its "
            "brackets, and give a list to Sequential as Sequential(*layers)."
        )
    return module
