"""`Module`: a function with parameters, which it finds by looking through its own attributes."""

from __future__ import annotations

import inspect
import textwrap
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..core import Array, Node, Scope, mode, value_of
from ..package import is_in_package
from ..tensors import Tensor, assign
from ..tensors.spellings import ModuleHints
from ..tensors.state import fitting, require_state_dict
from ..transforms.wrapper import Wrapper
from .attributes import is_parameter, noting_temporaries, refusing_computed_weights, search
from .parameter import Parameter

_Found = tuple[str, "Module", list[tuple[str, "Tensor | Module"]]]  # a path, a module, its members

_KEYS_DIFFER = (
    "A module saves every tensor that it holds, except what forward puts in an empty attribute. "
    "So make in __init__ each tensor that is to be loaded, and keep records as `t.numpy()`. To "
    "load just the keys that both have, pass "
    "`{key: saved.get(key, own) for key, own in model.state_dict().items()}`."
)


class Module(ModuleHints):
    """The base of layers and models. Put parameters and layers in attributes; write `forward`.

    Every tensor that it holds is saved, except what `forward` puts in an empty attribute.

    >>> class Residual(tg.nn.Module):
    ...     def __init__(self):
    ...         self.inner = tg.nn.Linear(3, 3)
    ...     def forward(self, x):
    ...         return x + self.inner(x).relu()
    >>> Residual()
    Residual(
      (inner): Linear(in_features=3, out_features=3, bias=True)
    )
    12 parameters
    """

    training = True
    shown: tuple[str, ...] = ()  # what printing shows: for our layers, the arguments that they keep
    _buffer_names: frozenset[str] = frozenset()
    _temporaries: frozenset[str] = frozenset()  # were empty until `forward` filled them
    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outer = mode.scope
        try:
            mode.scope = Scope(type(self).__name__, outer, weakref.ref(self))
            return self.forward(*args, **kwargs)
        finally:
            mode.scope = outer

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            if is_in_package(cls) and "shown" not in vars(cls):
                cls.shown = tuple(inspect.signature(cls.__init__).parameters)
            cls.__init__ = refusing_computed_weights(cls.__init__)  # type: ignore[method-assign]
        if is_in_package(cls):
            return  # our layers keep no temporary values, so spare them the time
        parents = [base for base in cls.__mro__[1:] if issubclass(base, Module)]
        for name in "forward", "__call__":
            method = inspect.getattr_static(cls, name, None)
            if any(method is vars(base).get(name) for base in parents):
                continue
            if isinstance(method, Wrapper):
                method.function = noting_temporaries(method.function)
            elif inspect.isfunction(method):
                setattr(cls, name, noting_temporaries(method))

    def _assign(self, name: str, value: Any) -> None:
        """Refuse an assignment that would silently lose a parameter."""
        if name == "requires_grad":
            raise AttributeError(
                "A module has no requires_grad. To freeze it, write "
                "`for p in module.parameters(): p.requires_grad = False`."
            )
        old = vars(self).get(name)
        if isinstance(old, Tensor) and is_parameter(old) and self._is_state(name, old):
            still_learns = value is None or isinstance(value, Module) or is_parameter(value)
            if not still_learns:
                raise TypeError(
                    f"{name} is a parameter, and this value would not be trained. To change its "
                    f"numbers, write `.{name}.data = value`. To replace it, assign "
                    "nn.Parameter(value)."
                )
        object.__setattr__(self, name, value)

    if not TYPE_CHECKING:  # or a type checker would accept any attribute
        __setattr__ = _assign

    # What a module holds

    def members(self) -> Iterator[tuple[str, Tensor | Module]]:
        """The tensors and modules in this module's attributes, and in lists and dicts there."""
        return search(vars(self), (Tensor, Module))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly inside this one, with their names."""
        return ((name, each) for name, each in self.members() if isinstance(each, Module))

    def _walk(self, path: str = "", outer: tuple[Module, ...] = ()) -> Iterator[_Found]:
        """This module and all inside it, a shared one under each of its paths."""
        members, outer = list(self.members()), (*outer, self)
        yield path, self, members
        for name, each in members:
            if isinstance(each, Module) and each not in outer:  # a layer may refer to its model
                yield from each._walk(f"{path}{name}.", outer)

    def modules(self) -> Iterator[Module]:
        """This module and all inside it, each once."""
        return iter(dict.fromkeys(module for _, module, _ in self._walk()))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` once on each module inside this one, inner ones first, and then on this one.

        >>> model = tg.nn.Sequential(tg.nn.Linear(2, 2)).apply(lambda m: print(type(m).__name__))
        Linear
        Sequential
        """
        seen = set()

        def visit(module: Module) -> None:
            seen.add(module)
            for _, child in list(module.named_children()):
                if child not in seen:
                    visit(child)
            fn(module)

        visit(self)
        return self

    def _state(self) -> dict[str, Tensor]:
        """Parameters and buffers, by name."""
        state: dict[str, Tensor] = {}
        for path, module, members in self._walk():
            for name, each in members:
                if isinstance(each, Module) or not module._is_state(name, each):
                    continue
                if state.setdefault(path + name, each) is not each:
                    raise ValueError(f"Two tensors are both named {path}{name}. Rename a key.")
        return state

    def _is_state(self, name: str, tensor: Tensor) -> bool:
        return isinstance(tensor, Parameter) or name.partition(".")[0] not in self._temporaries

    def register_buffer(self, name: str, value: Array | None) -> None:
        """Keep a copy of `value` in the attribute `name`: a tensor that is saved but not learned.

        With `None`, `forward` gives its value.
        """
        setattr(self, name, None if value is None else Tensor(value_of(value)))
        self._buffer_names |= {name}
        self._temporaries -= {name}

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        """Each `Parameter`, and each other leaf that requires a gradient, under its first name."""
        seen = set()
        for name, tensor in self._state().items():
            if is_parameter(tensor) and tensor not in seen:
                seen.add(tensor)
                yield name, tensor

    def parameters(self) -> Iterator[Tensor]:
        """The tensors to give to an optimiser."""
        return (parameter for _, parameter in self.named_parameters())

    # Training

    def train(self, mode: bool = True) -> Self:
        """Make dropout and batch norm act as in training everywhere. `mode=False` is `eval`."""
        for module in self.modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        """Switch dropout off, and make batch norm use its running statistics."""
        return self.train(False)

    def zero_grad(self) -> None:
        """Forget the gradients of all parameters."""
        for parameter in self.parameters():
            parameter.zero_grad()

    # Saving

    def state_dict(self) -> dict[str, Tensor]:
        """The present values of parameters and buffers. Further training does not change them."""
        return {name: tensor.detach() for name, tensor in self._state().items()}

    def load_state_dict(self, state_dict: Mapping[str, Array]) -> None:
        """Take the values of a `state_dict`. If it does not fit, say how, and change nothing."""
        require_state_dict(state_dict)
        unstarted = {key: place for key, place in self._unstarted() if key in state_dict}
        started = {key: Tensor(value_of(state_dict[key])) for key in unstarted}
        own = self._state() | started
        for key, value in fitting(state_dict, own, type(self).__name__, _KEYS_DIFFER).items():
            assign(own[key], Node(value))
        for key, (module, name) in unstarted.items():
            setattr(module, name, started[key])

    def _unstarted(self) -> Iterator[tuple[str, tuple[Module, str]]]:
        """Attributes that `forward` may yet turn into state, as it does with `self.mean = 0`."""
        for path, module, _ in self._walk():
            for name, value in vars(module).items():
                is_numbers = type(value) in (int, float) or isinstance(value, np.ndarray)
                if is_numbers or (value is None and name in module._buffer_names):
                    yield path + name, (module, name)

    # Printing

    def extra_repr(self) -> str:
        """The settings that are printed after the module's name."""
        settings = {name: getattr(self, name) for name in self.shown if name in vars(self)}
        if "bias" in settings:
            settings["bias"] = settings["bias"] is not None
        return ", ".join(f"{name}={value!r}" for name, value in settings.items())

    def _outline(self, outer: tuple[Module, ...] = ()) -> str:
        outer = (*outer, self)
        children = [(name, child) for name, child in self.named_children() if child not in outer]
        lines = "".join(f"\n({name}): {child._outline(outer)}" for name, child in children)
        inside = textwrap.indent(lines, "  ") + "\n" if lines else ""
        return f"{type(self).__name__}({self.extra_repr()}{inside})"

    def __repr__(self) -> str:
        count = sum(parameter.size for parameter in self.parameters())
        return self._outline() + (f"\n{count:,} parameter{'s' * (count > 1)}" if count else "")
