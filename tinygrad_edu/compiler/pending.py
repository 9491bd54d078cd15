"""Nodes whose value has been put off, and how NumPy computes one when native code has not."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core import Array, Node, Shape, clock, no_grad, read_array, setting, topological_order
from ..core.backward import Reader
from ..kernels.running import running
from ..tensors import EAGER
from .program import Program

NO_OPTIONS: Mapping[str, Any] = {}


@dataclass(eq=False, slots=True)
class BackwardPass:
    """The recipe for the gradients that one backward pass gives."""

    root: Node
    seed: Node
    within: Container[Node] | None  # the only nodes that gradients flow to, under `tg.grad`
    targets: dict[int, Node]  # by the time of each pending gradient, the node whose gradient it is


@dataclass
class Rerun:
    """The recipe for values that a program computed but did not store: run it again."""

    program: Program
    inputs: list[Any]
    times: list[int]  # when each of their nodes was made, which tells them apart

    @cached_property
    def values(self) -> dict[int, Array]:
        return dict(zip(self.times, self.program.unstored_values(self.inputs), strict=True))


class Pending(Node):
    """A node that has a shape and a dtype but, in place of a value, a recipe for one.

    The recipe is `(op, inputs, options)`, a `BackwardPass` or a `Rerun`. Once it has its value, a
    pending node turns into an ordinary one.
    """

    __slots__ = ()
    recipe: Any = vars(Node)["value"]  # another name for the slot in which a Node has its value
    is_number = False

    @property
    def value(self) -> Array:
        """Someone needs the numbers, so compute them now."""
        if running.call is not None:
            running.call.read(self)
        compute_in_numpy([self])  # if the call has not done it
        if type(self) is Pending:
            self.fill(self.recipe.values[self.time])
        return self.value

    def fill(self, value: Array) -> None:
        """Take a value, which must be read-only, and become an ordinary node."""
        self.recipe, self.__class__ = value, Node  # type: ignore[assignment]


def put_off(shape: Shape, dtype: np.dtype[Any], recipe: Any) -> Pending:
    """Make a pending node. Each op of each call comes here, and an `__init__` would be slower."""
    node = object.__new__(Pending)
    node.shape, node.dtype, node.recipe = shape, dtype, recipe
    node.op, node.inputs, node.options = None, (), NO_OPTIONS
    node.requires_grad, node.time, node.got_gradient_at = False, next(clock), 0
    node.owner, node.name, node.scope, node.source = None, None, None, ()
    return node


def is_pending(node: Any) -> bool:
    """Whether neither NumPy nor a program has computed this node yet."""
    return type(node) is Pending and type(node.recipe) is not Rerun


def dependencies(nodes: Iterable[Any]) -> set[Any]:
    """All that the recipes of these nodes read. A backward pass reads its whole graph."""
    recipes = [node.recipe for node in nodes]
    ends = {x for each in recipes if type(each) is BackwardPass for x in (each.root, each.seed)}
    inputs = {x for each in recipes if type(each) is tuple for x in each[1]}
    return inputs.union(topological_order(*ends))


def follow_recipes(
    nodes: Sequence[Any], read: Reader, run: Callable[..., Array], backward: Callable[..., Any]
) -> Iterable[tuple[Pending, Array]]:
    """Yield each node with its result: numbers if we are computing, a symbol if tracing."""
    gradients: dict[BackwardPass, dict[Node, Array]] = {}
    for node in nodes:
        if type(recipe := node.recipe) is tuple:
            yield node, run(*recipe)
            continue
        if recipe not in gradients:
            steps = backward(recipe.root, read(recipe.seed), read, recipe.within)
            wanted = set(recipe.targets.values())
            gradients[recipe] = {each: gradient for each, gradient, _ in steps if each in wanted}
        yield node, gradients[recipe][recipe.targets[node.time]]


def compute_in_numpy(nodes: Iterable[Any]) -> None:
    """Give these nodes, and all that they need, their values as eager mode would have.

    This asks `EAGER`, and not the present runner, which saw these ops when they were put off.
    """
    found: set[Node] = set()
    while new := set(filter(is_pending, nodes)) - found:
        found |= new
        nodes = dependencies(new)
    in_order = sorted(found, key=lambda node: node.time)
    with setting("runner", EAGER), no_grad():
        for node, result in follow_recipes(in_order, read_array, EAGER.run, EAGER.backpropagate):
            node.fill((result if type(result) is Node else Node(np.asarray(result))).value)
