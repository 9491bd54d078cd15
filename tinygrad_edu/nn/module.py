"""`Module`: a function with parameters, which it finds by looking through its own attributes."""

from __future__ import annotations

import functools
import inspect
import textwrap
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from ..core import Array, Node, Scope, mode, value_of
from ..core.graph import clock
from ..state import fitting
from ..tensor import Tensor
from .parameter import Parameter


class Module:
    """The base of layers and models. Put parameters and layers in attributes; write `forward`.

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
    shown: tuple[str, ...] = ()  # the attributes that printing shows
    _buffer_names: tuple[str, ...] = ()
    _kept_names: frozenset[str] = frozenset()  # where `forward` keeps things, as in `self.x = x`
    forward: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        outer = mode.scope
        try:
            mode.scope = Scope(type(self).__name__, outer, weakref.ref(self))
            return self.forward(*args, **kwargs)
        finally:
            mode.scope = outer

    # Assignments that would silently lose a parameter, or gain one

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "__init__" in vars(cls):
            cls.__init__ = _refusing_computed_weights(cls.__init__)  # type: ignore[method-assign]

    def _assign(self, name: str, value: Any) -> None:
        if name == "requires_grad":
            raise AttributeError(
                "A module has no requires_grad. To freeze it, write "
                "`for p in module.parameters(): p.requires_grad = False`."
            )
        old = vars(self).get(name)
        if isinstance(old, Tensor) and self._is_state(name, old):
            still_learns = value is None or isinstance(value, Module) or _is_parameter(value)
            if _is_parameter(old) and not still_learns:
                raise TypeError(
                    f"{name} is a parameter, and this value would not be trained. To change its "
                    f"numbers, write `.{name}.data = value`. To replace it, assign "
                    "nn.Parameter(value)."
                )
        elif isinstance(value, Tensor | list | tuple | dict):
            kept = self._kept_names
            kept = kept | {name} if _is_in_forward(self) else kept - {name}
            vars(self)["_kept_names"] = kept
        object.__setattr__(self, name, value)

    if not TYPE_CHECKING:  # or a type checker would accept any attribute
        __setattr__ = _assign

    # What a module holds

    def members(self) -> Iterator[tuple[str, Tensor | Module]]:
        """The tensors and modules in this module's attributes, and in lists and dicts there."""
        return _search(vars(self))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly inside this one, with their names."""
        return ((name, each) for name, each in self.members() if isinstance(each, Module))

    def _walk(self, path: str = "", outer: tuple[Module, ...] = ()) -> Iterator[tuple[str, Module]]:
        """This module and all inside it, a shared one under each of its paths."""
        yield path, self
        outer = (*outer, self)
        for name, child in self.named_children():
            if child not in outer:  # a layer may refer back to its model
                yield from child._walk(f"{path}{name}.", outer)

    def modules(self) -> Iterator[Module]:
        """This module and all inside it, each once."""
        return iter(dict.fromkeys(module for _, module in self._walk()))

    def _state(self) -> dict[str, Tensor]:
        """Parameters and buffers by name. An input or result that `forward` has kept is neither."""
        return {
            path + name: each
            for path, module in self._walk()
            for name, each in module.members()
            if isinstance(each, Tensor) and module._is_state(name, each)
        }

    def _is_state(self, name: str, tensor: Tensor) -> bool:
        if name in self._buffer_names:
            return True
        if name.partition(".")[0] in self._kept_names:
            return isinstance(tensor, Parameter)
        return _is_original(tensor)

    def register_buffer(self, name: str, value: Array) -> None:
        """Keep a tensor that is saved but not learned, even if `forward` later replaces it."""
        setattr(self, name, Tensor(value_of(value)))
        self._buffer_names += (name,)

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        """Each `Parameter`, and each other leaf that requires a gradient, under its first name."""
        seen = set()
        for name, tensor in self._state().items():
            if _is_parameter(tensor) and tensor not in seen:
                seen.add(tensor)
                yield name, tensor

    def parameters(self) -> Iterator[Tensor]:
        """The tensors to give to an optimiser."""
        return (parameter for _, parameter in self.named_parameters())

    # Training

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch norm, in all layers, to how they act in training."""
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
        state = self._state().items()
        return {name: Tensor.from_node(Node(tensor.node.value)) for name, tensor in state}

    def load_state_dict(self, state_dict: Mapping[str, Array]) -> None:
        """Take the values of a `state_dict`. If it does not fit, say how, and change nothing."""
        own = self._state()
        for name, value in fitting(state_dict, own, type(self).__name__).items():
            own[name].change_unrecorded(Node(value))

    # Printing

    def extra_repr(self) -> str:
        """The settings that are printed after the module's name."""
        settings = {name: getattr(self, name) for name in self.shown}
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


def _search(holder: Any, path: str = "", outer: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    outer = (*outer, id(holder))
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, (Tensor, Module)):
            yield f"{path}{key}", value
        elif isinstance(value, (list, tuple, dict)) and id(value) not in outer:
            yield from _search(value, f"{path}{key}.", outer)


def _is_original(tensor: Tensor) -> bool:
    """Whether it was made as `Tensor(data)`. An op's result has an op or, unrecorded, no owner."""
    node = tensor.node
    return node.op is None and node.owner is not None


def _is_parameter(value: object) -> bool:
    learns = isinstance(value, Tensor) and value.requires_grad and value.node.op is None
    return learns or isinstance(value, Parameter)


def _is_in_forward(module: Module) -> bool:
    """Look up the call stack, because `module.forward(x)` does not pass through `__call__`."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "forward":
        frame = frame.f_back
    return frame is not None and frame.f_locals.get("self") is module


def _refusing_computed_weights(init: Callable[..., None]) -> Callable[..., None]:
    """Make an `__init__` check, when it ends, that each weight that it made is a leaf."""

    @functools.wraps(init)
    def checked(self: Module, *args: Any, **kwargs: Any) -> None:
        start = next(clock)
        init(self, *args, **kwargs)
        for name, each in _search(vars(self)):
            if isinstance(each, Module) or name.partition(".")[0] in self._kept_names:
                continue
            if each.requires_grad and each.node.op is not None and each.node.time > start:
                raise TypeError(
                    f"{name} was computed, as `Tensor(a, requires_grad=True) * 0.01` is, so it "
                    "would be neither trained nor saved. Write `nn.Parameter(a * 0.01)`, or "
                    "compute it in forward."
                )

    return checked
