"""What all optimisers share: their parameters, settings and state, and the step."""

import math
from collections.abc import Iterable, KeysView, Mapping, Set
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..core import Array, Node, mode
from ..core.backward import widened
from ..package import is_in_package
from ..tensors import Tensor, assign
from ..tensors.state import fitting, require_state_dict
from .joining import update_together

Update = TypeVar("Update")

State: TypeAlias = dict[str, Array]
"""The running averages that an optimiser keeps for one parameter. Each starts at zero."""


def elementwise(update: Update) -> Update:
    """Mark an update that does the same arithmetic to each element, whatever the shape.

    It can then be run on many parameters at once, or be compiled.
    """
    update.is_elementwise = True  # type: ignore[attr-defined]
    return update


class Optimizer:
    """The base of all optimisers. A subclass writes `update`, and names the state that it needs.

    `params` are the tensors to train. Each of the `settings`, such as `lr`, is a number that
    becomes an attribute, and is passed to `update` by name.

    >>> class SignDescent(tg.optim.Optimizer):
    ...     def update(self, w, grad, state, step, *, lr):
    ...         return w - lr * np.sign(grad)
    >>> w = tg.Tensor([1.0, -1.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> SignDescent([w], lr=0.1).step()
    >>> w.tolist()
    [0.9, -0.9]
    """

    lr: float
    state_names: tuple[str, ...] = ()
    _handed_out: Tensor | None = None  # stands for our state, as the source of `state_dict()`

    def __init__(self, params: Iterable[Tensor], **settings: float) -> None:
        if isinstance(params, Set) and not isinstance(params, KeysView):
            raise TypeError(
                "A set's order changes from run to run, so saved state would go to other "
                "parameters. Pass a list: a parameter that is in it twice still counts once."
            )
        self.params = distinct(params)
        for parameter in self.params:
            if parameter.requires_grad and parameter.node.op is not None:
                raise ValueError(
                    "A parameter must be a leaf, but this one was computed, as `Tensor(a, "
                    "requires_grad=True) * 0.01` is. Write `Tensor(a * 0.01, requires_grad=True)`."
                )
        self.steps = [0] * len(self.params)
        self.state: list[State] = [{} for _ in self.params]
        self._settings: dict[str, float] = {}
        self._handed_out = None
        self._change(settings)

    def settings(self) -> dict[str, float]:
        """The present settings, such as `lr`. Each is an attribute that you can set at any time."""
        return dict(self._settings)

    def __setattr__(self, name: str, value: Any) -> None:
        settings = getattr(self, "_settings", {})
        is_new = not (name.startswith("_") or hasattr(self, name))
        # A subclass with an `__init__` of its own may add whatever attributes it likes.
        if settings and is_new and is_in_package(type(self).__init__):
            raise AttributeError(
                f"{type(self).__name__} has no setting {name}. It has {', '.join(settings)}."
            )
        if name in settings:
            self._change({name: value})
        else:
            super().__setattr__(name, value)

    def _change(self, settings: Mapping[str, float]) -> None:
        """Check and take new settings, and start any running average that they call for."""
        self._settings = self._settings | _checked(settings)
        vars(self).update(self._settings)
        names = self._state_names_for(self._settings)
        for parameter, state in zip(self.params, self.state, strict=True):
            state.update({name: _zeros_for(parameter) for name in names if name not in state})

    def _state_names_for(self, settings: Mapping[str, float]) -> tuple[str, ...]:
        return self.state_names

    def update(
        self, w: Array, grad: Array, state: State, step: int, *args: Any, **kw: Any
    ) -> Array:
        """Return the new value of a parameter `w`, given its `grad`, an array of the same shape.

        `state` has an array of that shape for each of `state_names`, for you to update. `step`
        counts from 1. The `settings` come by name, in `kw`; `args` is empty.
        """
        raise NotImplementedError(f"{type(self).__name__} needs an update method.")

    @property
    def is_elementwise(self) -> bool:
        """Whether `update` is marked `@elementwise`. One that a subclass writes is not."""
        return hasattr(self.update, "is_elementwise")

    def step(self) -> None:
        """Update each parameter that has a gradient."""
        refuse_lost_writes(self)
        if mode.runner.update(self):
            return
        settings = self._settings
        done = update_together(self) if self.state[0] and self.is_elementwise else {}
        for index, parameter in enumerate(self.params):
            if (grad := parameter.grad) is not None:
                w, step = parameter.node.value, self.steps[index] + 1
                if (new := done.get(index)) is None:
                    new = self.update(w, grad.node.value, self.state[index], step, **settings)
                assign(parameter, Node(np.asarray(new, w.dtype)))
                self.steps[index] = step

    def zero_grad(self) -> None:
        """Forget the gradients of all parameters."""
        for parameter in self.params:
            parameter.zero_grad()

    def state_dict(self) -> dict[str, Tensor]:
        """The settings and each parameter's state, by its position, in a form for `tg.save`."""
        entries = self._flat(self._settings)
        if self._handed_out is None:
            self._handed_out = Tensor(0)
        for entry in entries.values():
            entry._tie_to(self._handed_out, None)
        return entries

    def _flat(self, settings: Mapping[str, float]) -> dict[str, Tensor]:
        """The `state_dict` that this optimiser would have with these settings."""
        flat: dict[str, Array] = {f"is_{type(self).__name__}": True, **settings}
        for index, (parameter, state) in enumerate(zip(self.params, self.state, strict=True)):
            flat[f"{index}.step"] = self.steps[index]
            for name in self._state_names_for(settings):
                flat[f"{index}.{name}"] = state[name] if name in state else _zeros_for(parameter)
        return {name: Tensor(value) for name, value in flat.items()}

    def load_state_dict(self, saved: Mapping[str, Array]) -> None:
        """Go on from `saved`, a `state_dict`. If it does not fit, say how, and change nothing."""
        require_state_dict(saved)
        settings = _checked({name: saved.get(name, own) for name, own in self._settings.items()})
        values = fitting(saved, self._flat(settings), type(self).__name__)
        names = self._state_names_for(settings)
        for index in range(len(self.params)):
            self.steps[index] = values[f"{index}.step"].item()
            self.state[index] = {name: values[f"{index}.{name}"] for name in names}
        self._change(settings)
        self._handed_out = None


def refuse_lost_writes(optimizer: Optimizer) -> None:
    """Before a step, object if a `state_dict()` has been written to, and not loaded."""
    if (handed_out := optimizer._handed_out) is not None:
        optimizer._handed_out = None
        handed_out.numpy()  # a use, like any other


def _zeros_for(parameter: Tensor) -> Array:
    return widened(np.zeros(parameter.shape, parameter.dtype))


def distinct(parameters: Iterable[Tensor]) -> list[Tensor]:
    """A parameter that is listed twice, such as a shared weight, is still updated only once."""
    if isinstance(parameters, Tensor):
        raise TypeError("Pass a list of parameters, such as [w], and not the tensor itself.")
    if hasattr(parameters, "parameters"):
        raise TypeError("Pass model.parameters(), and not the model itself.")
    listed = list(parameters.values() if isinstance(parameters, Mapping) else parameters)
    if not listed:
        raise ValueError(
            "Got no parameters. Was their generator used up? Call model.parameters() each time."
        )
    for parameter in listed:
        if isinstance(parameter, Mapping):
            raise TypeError("For groups with their own settings, make an optimiser for each.")
        if not isinstance(parameter, Tensor):
            kind = type(parameter)
            raise TypeError(
                f"A parameter must be a tg.Tensor, not {kind.__module__}.{kind.__name__}. "
                "Build the model with tg.nn, or make each with tg.nn.Parameter(array)."
            )
    return list(dict.fromkeys(listed))


def _checked(settings: Mapping[str, Array]) -> dict[str, float]:
    numbers = {name: float(value) for name, value in settings.items()}
    for name, value in numbers.items():
        limit = 1 if name in ("beta1", "beta2", "alpha") else math.inf
        if not 0 <= value < limit:
            raise ValueError(f"{name} must be 0 or more, and less than {limit}, not {value}.")
    return numbers
