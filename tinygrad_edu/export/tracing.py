"""Call a model on example inputs, and translate each op that it runs into ONNX's operators."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, Node, Op
from ..naming import find_names, place_of
from ..naming.source import Source, find_source
from ..ops.precision import can_square, within
from ..ops.recurrent import Cell, recurrence
from ..tensors import Tensor
from ..tensors.containers import items_of
from ..transforms.capture import Capture, Entry
from .forms import FORMS, FORMULAS
from .graph import NoForm, Step, cast, placeholder, promoted


class Unexportable(ValueError):
    """The model does something that a file cannot."""

    def __init__(self, source: Source, reason: object) -> None:
        super().__init__(f"Cannot export {place_of(source)}. {reason}.")
        self.source = source


class Trace(Capture):
    """A capture that also lists the ops on weights alone, so that the file holds the weights."""

    def __init__(self, f: Callable[..., Any], examples: Sequence[Tensor]) -> None:
        super().__init__(f, *examples)
        leaves = [x for x in items_of(self.result) if x is not None]
        self.outputs = [(x if isinstance(x, Tensor) else Tensor(x)).node for x in leaves]
        if self.reads:
            reason = (
                "It takes the numbers out of a tensor that depends on the inputs, as .numpy(), "
                ".item(), np.array(t) and array[t] do, so the file would hold this example's"
            )
            raise Unexportable(self.reads[0], reason)
        # Some ops of ours ask whether their numbers are in range. The file takes that for granted.
        guards = {entry.result for entry in self.entries if entry.op in (within, can_square)}
        for condition, outcome, source in self.branches:
            if not (outcome and condition in guards):
                reason = "It branches on a value, and the file would hold one branch. Use tg.where"
                raise Unexportable(source, reason)

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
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

    def translate(self, inputs: Sequence[Node], names: Mapping[Node, str] = {}) -> list[Node]:
        """The outputs, as ONNX computes them from these nodes."""
        made = dict(zip(self.inputs, inputs, strict=True))

        def translated(node: Node) -> Node:
            if node not in made:
                made[node] = Node(node.value)
                made[node].name = names.get(node)
            return made[node]

        for op, operands, options, out, _ in self.needed_for(self.outputs):
            is_constant = out not in self.examples
            if is_constant and out.dtype == bool:
                continue  # a mask can serve as an index only if it stays a constant
            try:
                result = _apply(op, out, [*map(translated, operands)], options)
            except NoForm as reason:
                if is_constant:
                    continue
                raise Unexportable(out.source, reason) from None
            made[out] = result = cast(result, out.dtype)
            result.shape, result.source = out.shape, out.source
            result.name = result.name or names.get(out)
        return [*map(translated, self.outputs)]


def _apply(op: Op, out: Node, operands: Sequence[Node], options: Mapping[str, Any]) -> Node:
    if op in FORMS:
        return FORMS[op](out, *operands, **options)
    if op in FORMULAS:
        return _compose(partial(FORMULAS[op], **options), *operands)[0]
    advice = "" if op.builtin else ". Without @tg.op, a function that is made of our ops has one"
    raise NoForm(f"The op {op.label} has no ONNX form{advice}")


def _compose(formula: Callable[..., Any], *operands: Node) -> list[Node]:
    """Translate the ops of a formula. Any numbers will do as its examples."""
    arrays = [x for x in operands if not x.is_number]

    def call(*tensors: Tensor) -> Any:
        supply = iter(tensors)
        return formula(*[x.value if x.is_number else next(supply) for x in operands])

    with np.errstate(all="ignore"):
        examples = [Tensor(np.broadcast_to(0.5, x.shape), dtype=x.dtype) for x in arrays]
        return Trace(call, examples).translate(arrays)


def _recurrence(out: Node, first: Node, weight: Node, x: Node, *, cell: Cell) -> Node:
    """ONNX's loop, with the cell's own step as its body. So a sequence may have any length."""

    def step(state: Array, weight: Array, item: Array) -> Array:
        results = ops.stack(cell.step(list(state), weight, item))
        return results[: cell.states], results

    state = placeholder(first.shape, out.dtype)
    item = placeholder((x.shape[0], *x.shape[2:]), x.dtype)
    body = state, item, *_compose(step, state, weight, item)
    first = cast(first, out.dtype)
    history = Step("Scan", first, x, *body, scan_input_axes=[1], scan_output_axes=[1])
    start = Step("Pad", *promoted(out, first), [0, 0, 0, out.shape[0] - cell.states, 0, 0])
    return Step("Concat", Step("Unsqueeze", cast(start, out.dtype), [1]), history, axis=1)


FORMS[recurrence] = _recurrence
