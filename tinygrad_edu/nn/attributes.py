"""Finding the tensors in a module's attributes, and telling its state from its temporary values.

Every tensor that a module holds is state, except what `forward` puts in an empty attribute.
"""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any

from ..core import clock
from ..tensors import Tensor, last_node
from ..tensors.containers import Pairs, walk
from ..transforms.wrapper import Wrapper
from .parameter import Parameter

if TYPE_CHECKING:
    from .module import Module

_CONTAINERS = (list, tuple, deque, dict, set, frozenset)
_IN_A_SET = object()  # stands in a path for the key that an item of a set does not have


def _contents(holder: Any) -> Pairs:
    if not isinstance(holder, _CONTAINERS) or not holder:
        return None
    if isinstance(holder, (set, frozenset)):
        return zip(repeat(_IN_A_SET), holder)
    return holder.items() if isinstance(holder, dict) else enumerate(holder)


def search(holder: Any, kinds: tuple[type, ...]) -> Iterator[tuple[str, Any]]:
    """Each object of one of `kinds` in nested containers, with a name such as `layers.0`."""
    for path, value in walk(holder, _contents):
        if isinstance(value, Wrapper):
            value = value.function
        if isinstance(value, kinds):
            if _IN_A_SET in path:
                raise TypeError(
                    f"{'.'.join(map(str, path[: path.index(_IN_A_SET)]))} is a set, whose order "
                    "changes from run to run, so what it holds has no name to be saved under. "
                    "Use a list or a dict."
                )
            yield str(path[0]) if len(path) == 1 else ".".join(map(str, path)), value


def is_parameter(value: object) -> bool:
    """Whether it is a `Parameter`, or another leaf that requires a gradient."""
    learns = isinstance(value, Tensor) and value.requires_grad and last_node(value).op is None
    return learns or isinstance(value, Parameter)


def _is_empty(value: object) -> bool:
    """Whether it is `None`, or a container of nothing else, such as `[]` or `[None, None]`."""
    if isinstance(value, _CONTAINERS):
        return all(map(_is_empty, value.values() if isinstance(value, dict) else value))
    return value is None


def _tensors_since(start: int, module: Module, name: str) -> list[Tensor]:
    """The tensors in one attribute that were made after the time `start`."""
    found = search({name: vars(module)[name]}, (Tensor,))
    return [tensor for _, tensor in found if tensor.node.time > start]


def noting_temporaries(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Make a `forward` note each empty attribute that it fills, unless with a new weight."""

    @functools.wraps(forward)
    def noted(self: Module, /, *args: Any, **kwargs: Any) -> Any:
        start, attributes = next(clock), vars(self)
        known = {n for n, v in attributes.items() if n in self._temporaries or not _is_empty(v)}
        try:
            return forward(self, *args, **kwargs)
        finally:
            for name in attributes.keys() - known:
                is_weight = any(map(is_parameter, _tensors_since(start, self, name)))
                if not (is_weight or _is_empty(attributes[name]) or name in self._buffer_names):
                    self._temporaries |= {name}

    return noted


def refusing_computed_weights(init: Callable[..., None]) -> Callable[..., None]:
    """Make an `__init__` check, when it ends, that each weight that it made is a leaf."""

    @functools.wraps(init)
    def checked(self: Module, /, *args: Any, **kwargs: Any) -> None:
        start = next(clock)
        init(self, *args, **kwargs)
        for name in sorted(vars(self).keys() - self._temporaries):
            for tensor in _tensors_since(start, self, name):
                if tensor.requires_grad and tensor.node.op is not None:
                    raise TypeError(
                        f"{name} was computed, as `Tensor(a, requires_grad=True) * 0.01` is, so it "
                        "would not be trained. Write `nn.Parameter(a * 0.01)`, or compute it in "
                        "forward."
                    )

    return checked
