"""An exported model predicts, so its modules must act as after `eval()`, and exporting must not
change them. A function does not say which modules it uses, so each is switched when it is called.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..core import Node
from ..nn import Module
from ..nn.attributes import on_call
from ..tensors import Tensor, point_at
from ..tensors.containers import rebuild


@contextmanager
def modules_in_eval_mode(model: object) -> Iterator[list[dict[Node, str]]]:
    """In this block, `model` and each module that is called are in `eval` mode.

    It gives a list that grows by the `state_dict` keys of each outermost module with weights.
    """
    switched: set[Module] = set()
    keys: list[dict[Node, str]] = []

    def switch(outer: Module) -> None:
        if outer in switched:
            return
        if state := outer._state():  # reversed, so that a tied weight gets the first of its keys
            keys.append({tensor.node: key for key, tensor in reversed(state.items())})
        for module in set(outer.modules()) - switched:
            switched.add(module)
            _restore_later(module, undo)
        outer.eval()

    with ExitStack() as undo:
        undo.callback(on_call.reset, on_call.set(switch))
        if isinstance(owner := getattr(model, "__self__", model), Module):  # as for `net.predict`
            switch(owner)
        yield keys


def _restore_later(module: Module, undo: ExitStack) -> None:
    """`forward` may store what it likes: it gets copies of the attributes and of their lists."""
    for _, member in module.members():
        if isinstance(member, Tensor):
            undo.callback(point_at, member, member.node)
    undo.callback(object.__setattr__, module, "__dict__", vars(module))
    object.__setattr__(module, "__dict__", rebuild(vars(module), lambda _, leaf: leaf))
