"""Call a model on example inputs, and list its ops. Refuse it if the list is not the whole story.

A file holds ops and no Python. If the Python looked at an input's numbers, or chose a branch by
them, then the list is right for this example alone.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..checking.by_hand.borrowing import is_learners
from ..core import Node, Op
from ..naming import find_names, place_of
from ..naming.source import Source, find_source
from ..ops.precision import can_square, within
from ..tensors import Tensor
from ..tensors.containers import items_of
from ..transforms.capture import Capture, Entry

READS_NUMBERS = (
    "It takes the numbers out of a tensor that depends on the inputs, so the file would hold this "
    "example's. Do without .numpy(), .item(), .data, np.array(x) and print(x). An array `a` takes "
    "them in a.dot(x), a[x], a[:] = x and a += x: write a @ x, or make `a` a Tensor. Give "
    "export_onnx the examples one by one, not in a tuple"
)
OUT_OF_REACH = "A library's object hides this tensor, so it cannot be copied. Call the model itself"


class Unexportable(ValueError):
    """The model does something that a file cannot, in the calls `source`."""

    def __init__(self, source: Source, reason: object) -> None:
        own = tuple(x for x in source if is_learners(x[0]))  # the user's line, and not NumPy's
        self.source, self.cause = own, f"{place_of(own or find_source())}. {reason}."
        super().__init__(f"Cannot export {self.cause}")


class Trace(Capture):
    """The ops of `f(*examples)`, in `entries`, and the nodes of its `inputs` and `outputs`.

    `f` may use no tensor from before the time `start`: that is the user's own, and not a copy.
    """

    def __init__(self, f: Callable[..., Any], examples: Sequence[Tensor], start: int = 0) -> None:
        self.start, self.caller = start, find_source()
        super().__init__(f, *examples)
        leaves = [x for x in items_of(self.result) if x is not None]
        self.outputs = [(x if isinstance(x, Tensor) else Tensor(x)).node for x in leaves]
        if self.reads:
            raise Unexportable(self.reads[0], READS_NUMBERS)
        # Some ops of ours ask whether their numbers are in range. The file takes that for granted.
        guards = {entry.result for entry in self.entries if entry.op in (within, can_square)}
        for condition, outcome, source in self.branches:
            if not (outcome and condition in guards):
                reason = "It branches on a value, and the file would hold one branch. Use tg.where"
                raise Unexportable(source, reason)

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        """Also list the ops on weights alone, so that the file holds `W` itself and not `W.T`."""
        if any(x.time < self.start for x in inputs):
            raise Unexportable(find_source(), OUT_OF_REACH)
        node = super().run(op, inputs, options)
        node.source = find_source()
        if node not in self.examples:
            self.entries.append(Entry(op, inputs, options, node, False))
        return node

    def names(self) -> dict[Node, str]:
        """The user's name for each value. Naming needs links, even where no gradient flows."""
        for op, inputs, options, node, _ in self.entries:
            node.op, node.inputs, node.options = op, inputs, options
        return find_names(Node(0, inputs=self.outputs))
