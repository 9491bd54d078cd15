"""Run a function once, on example inputs, and list each op that depends on them.

The list is the function without its Python: `vmap` runs it again on a whole batch, and
`export_onnx` writes it to a file. It holds for other inputs only if the Python did not look at the
numbers, so we note each time that it does.
"""

import copy
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core import (
    Array,
    Node,
    Op,
    Runner,
    backpropagate,
    chain_rule,
    mode,
    read_array,
    setting,
    topological_order,
)
from ..core.backward import Reader, Step
from ..naming.source import Source, find_source
from ..tensors import EAGER, Tensor, read_tensor, tensor_at
from ..tensors.containers import for_each
from ..tensors.user_ops import has_users_rule


class Entry(NamedTuple):
    """`result = op(*inputs, **options)`. An input that the capture did not make is a constant."""

    op: Op
    inputs: Sequence[Node]
    options: Mapping[str, Any]
    result: Node
    grad_enabled: bool


class Branch(NamedTuple):
    """An `if tensor:`. The entries hold only for inputs that give the same outcome."""

    condition: Node
    outcome: bool
    source: Source


class Symbol(Node):
    """A node that depends on the inputs. It notes each time that its value is read."""

    is_number = False

    def __init__(self, example: Node, reads: list[Source]) -> None:
        super().__init__(0)
        self.example, self.reads = example, reads
        self.shape, self.dtype = example.shape, example.dtype
        self.source, self.scope = example.source, example.scope

    @property
    def value(self) -> Array:
        self.reads.append(find_source())
        return self.example.value

    @value.setter
    def value(self, _: Array) -> None:
        """`Node.__init__` sets a value, and we have none of our own."""


class Capture(Runner):
    """What `f(*examples)` did. The runner that was in charge does the arithmetic.

    >>> x, w = tg.Tensor([1.0, 2.0]), tg.Tensor(3.0)
    >>> captured = Capture(lambda x: tg.tanh(x * (w + 1)), x)
    >>> [entry.op.name for entry in captured.entries]
    ['copy', 'multiply', 'tanh']
    """

    def __init__(self, f: Callable[..., Any], *examples: Tensor) -> None:
        self.outer = mode.runner
        self.inputs = [x.copy().node for x in examples]  # new, as `f` may also refer to an example
        # For each node that depends on the inputs, the plain node that holds its example's value.
        self.examples = {node: node for node in self.inputs}
        self.entries: list[Entry] = []
        self.branches: list[Branch] = []
        self.reads: list[Source] = []  # where the user's program took the numbers of a symbol
        with setting("runner", self):
            result = f(*[tensor_at(node).copy() for node in self.inputs])
        # With tensors of our own, a symbol that `is_held` is one that `f` has stored somewhere.
        self.result = for_each(lambda x: tensor_at(x.node) if isinstance(x, Tensor) else x, result)

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        with setting("runner", self.outer):
            node = self.outer.run(op, [self.examples.get(x, x) for x in inputs], options)
        if self.examples.keys().isdisjoint(inputs):
            return node
        symbol = Symbol(node, self.reads)
        self.examples[symbol] = node
        self.entries.append(Entry(op, inputs, options, symbol, mode.grad_enabled))
        return symbol

    def backpropagate(
        self, root: Node, seed: Array, read: Reader, within: Container[Node] | None = None
    ) -> Iterator[Step]:
        """Run the rules on Tensors, so that their ops are listed like any others."""
        seed = seed if isinstance(seed, Tensor) else Tensor(seed)
        ops = {node.op for node in topological_order(root) if node.op}
        if read is read_array and (users := list(filter(has_users_rule, ops))):
            return backpropagate(root, seed, read_tensor, within, dict.fromkeys(users, _as_ops))
        return EAGER.backpropagate(root, seed, read_tensor, within)

    def branch(self, node: Node) -> bool:
        with setting("runner", self.outer):
            outcome = self.outer.branch(self.examples.get(node, node))
        if node in self.examples:
            self.branches.append(Branch(node, outcome, find_source()))
        return outcome

    def needed_for(self, nodes: Iterable[Node]) -> list[Entry]:
        """The entries that these nodes are computed from, in order."""
        needed = set(nodes)
        for entry in reversed(self.entries):
            if entry.result in needed:
                needed.update(entry.inputs)
        return [entry for entry in self.entries if entry.result in needed]


def _as_ops(node: Node, *arguments: Any) -> dict[int, Array]:
    """`chain_rule` for a user's rules. They may work only on arrays, so each runs as an op."""
    assert node.op is not None
    op, node.op = node.op, copy.copy(node.op)
    label = f"the gradient of {op.label}"
    node.op.rules = {name: Op(rule, label=label, builtin=False) for name, rule in op.rules.items()}
    try:
        return chain_rule(node, *arguments)
    finally:
        node.op = op
