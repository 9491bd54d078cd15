"""The exporter calls a copy of the model, so that whatever the model changes, the user's stays.

The gradient checker can already copy a function with all that it reaches: its globals, closure,
objects and classes. Here we add how to copy our own objects, and put each module in `eval` mode.
"""

import copy
import pickle
import random
from collections import deque
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ..checking.by_hand.borrowing import is_learners
from ..checking.by_hand.twins import Twins
from ..core import Node
from ..nn import Module
from ..optim import Optimizer
from ..tensors import Tensor
from ..transforms.batching import random_state
from ..transforms.wrapper import Wrapper

GENERATORS = random.Random, np.random.Generator, np.random.RandomState


class Copier(Twins):
    """Called with anything, it gives a copy. `keys` has each model's names for its weights.

    `numbers` are the integers in the user's code and variables, such as a `batch_size`.
    """

    def __init__(self) -> None:
        super().__init__(lambda x: x.copy("K") if isinstance(x, np.ndarray) else x)
        self.keys: list[dict[Node, str]] = []
        self.new: list[Module] = []  # not yet in `eval` mode, the inner ones first
        self.numbers: set[int] = set()
        self.path: list[Any] = []  # what we are in the middle of copying, from the outside in
        self.draws = random_state(), random.getstate()

    def __call__(self, x: Any) -> Any:
        if type(x) is int and _is_a_setting_in(self.path[-1] if self.path else None):
            self.numbers.add(x)
        self.path.append(x)
        twin = super().__call__(x)
        self.path.pop()
        while self.new and not self.path:  # a module may have its own `eval`, so it must be whole
            (model := self.new.pop()).eval()
            if state := model._state():  # reversed, so that a tied weight gets its first key
                self.keys.append({tensor.node: key for key, tensor in reversed(state.items())})
            inside = set(model.modules())
            self.new = [each for each in self.new if each not in inside]
        return twin

    def _make(self, x: Any) -> Any:
        if isinstance(x, FunctionType) and is_learners(x):
            self.numbers.update(_integers_in(x.__code__))
        if isinstance(x, Wrapper):  # such as `tg.jit`
            return self(x.function)
        if isinstance(x, Module):
            self.new.append(module := self._object(x))
            return module
        if isinstance(x, Tensor):
            tensor = self.pair(x, copy.copy(x))  # a leaf, so no gradient goes on to the originals
            tensor.requires_grad &= x.node.op is None
            tensor.node.source = x.node.source
            vars(tensor).update(self({k: v for k, v in vars(x).items() if k[0] != "_"}))
            return tensor
        if type(x) in GENERATORS:
            return copy.deepcopy(x)
        if hasattr(type(x), "cache_info"):  # as for `@functools.cache def load_model()`
            return lambda *args, **kwargs: self(x(*args, **kwargs))
        return self._object(x) if isinstance(x, Optimizer) else super()._make(x)

    def has_drawn(self) -> bool:
        """Whether a global generator has moved on, or the copy of one that the model holds."""
        held = [pair for pair in self.made.values() if type(pair[0]) in GENERATORS]
        has_moved = (random_state(), random.getstate()) != self.draws
        return has_moved or any(pickle.dumps(x) != pickle.dumps(twin) for x, twin in held)


def _is_a_setting_in(holder: Any) -> bool:
    """Not data, such as the items of a vocabulary, and not a size of one of our own layers."""
    if isinstance(holder, dict | list | tuple | set | deque):
        return len(holder) <= 32
    return not isinstance(holder, Module) or is_learners(type(holder))


def _integers_in(constant: Any) -> Iterator[int]:
    if isinstance(constant, CodeType):
        constant = constant.co_consts
    if isinstance(constant, tuple | frozenset):
        for each in constant:
            yield from _integers_in(each)
    elif type(constant) is int:
        yield constant
