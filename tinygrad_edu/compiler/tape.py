"""The tape: what earlier calls of a `jit` function did, so that this call can put its work off.

The first call of `(w * x).sum().backward()` runs in NumPy and leaves three entries. Each node that
it meets gets the next number, its *slot*, which is the same on each call though the node is new:

    found by the key                  the entry holds         slots given out
    multiply, two new (3,) float64    shape (3,), float64     w: 0, x: 1, the product: 2
    sum, slot 2                       shape (), float64       the loss: 3
    backward, slot 3                  reaches slots 3, 2, 0   the seed: 4, gradients: 5, 6, 7

The next call makes the same keys. So it knows each result's shape without computing it, and returns
a `Pending` node. When a value is needed, all that is pending, a *segment*, runs as one program.
A key that is not found starts a new branch, so the tape is a tree. A key holds all that decides
the result's shape and dtype, and which code computes it, but never an operand's numbers.
"""

import itertools
import weakref
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core import Array, Node, Op, Runner, mode, read_array, topological_order
from ..core.backward import Reader, Step
from ..naming.source import find_source
from ..ops.indexing import ARRAY
from ..ops.logic import detach
from ..ops.shape import copy
from ..optim import Optimizer
from ..tensors import tensor_at
from ..tensors.user_ops import UsersOp, has_users_rule
from .cache import Entry
from .flushing import CallState
from .index_keys import corner_of, counted_masks, index_key
from .pending import BackwardPass, Pending, put_off
from .segment import NEW

Key = tuple[object, ...]

# Why some work ran in NumPy, for the report.
CHANGING_MASK = "a mask picks a different number of elements on each call"
CANNOT_TRACE = "it goes through your own op or rule, or through a mask whose count changes"

MOST_COUNTS = 3  # if a mask has picked more different numbers of elements, we expect new ones


class Call(CallState, Runner):
    """The runner for one call of a `jit` function. What it cannot put off, it hands to `outer`.

    The engine calls `run`, `backpropagate` and `update`, and each moves `self.at` on by one entry.
    The attributes are described where they are set: in `Segment` and `CallState`.
    """

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        """The node for an op's result: a pending one if the op is on the tape.

        Each op of each call comes here, so the usual path is written out, with few calls.
        """
        first = inputs[0]
        if self.first_shapes is None:  # the call's first op
            self.first_shapes = shapes = (*[node.shape for node in inputs],)
            self.awaits_program = not self.is_eager and self.cache.would_skip_tape(shapes)
            self.is_eager |= self.awaits_program

        # 1. Some ops run at once, and get no entry.
        can_wait = op.builtin and not self.is_eager
        if op is detach and first.op is not None and first not in self.slots:
            return self.outer.run(op, inputs, options)  # the last call's state is just an input
        index = options.get("index") if options else None
        if can_wait and (self.dynamic or index) and self._has_dynamic_shape(op, inputs, index):
            self._note(op.label, CHANGING_MASK)
            node = self._run_now(op, inputs, options)
            self.dynamic.add(node.time)
            return node
        if not can_wait:
            self._note(op.label, "it is your own op")  # if `is_eager`, `_note` says why instead
            return self._run_now(op, inputs, options)
        if not first.requires_grad and self._prepares_data(op, inputs):
            if not (op.view or op is copy or op is detach) or (index and ARRAY in index):
                self._note(op.label, "it only prepares data")  # views and copies cost nothing
            return self._run_now(op, inputs, options)

        # 2. Make the key, and look for it among the entries that may come next.
        index_part = None if index is None else index_key(op, inputs, options)
        # The segment ends if it is full, or if a new forward pass begins after a backward pass.
        if self.at.is_last or (self.earlier_grads and mode.grad_enabled and first.requires_grad):
            self._end_segment()  # so that in a loop of steps, each finds the same program
        slots = self.slots
        key: list[object] = [op, mode.grad_enabled]
        for each in inputs:
            key.append(slots[each] if each in slots else self._give_slot(each))
            key.append(each.requires_grad)
        if index_part is not None:
            key += index_part
        elif options:
            key += options.values()
            key += map(type, options.values())  # as 2 == 2.0, but they give different dtypes
        entry = self.at.next.get(tuple(key))
        if entry is None or self.keeps_graph or (op.checks and _fails(entry, op, inputs, options)):
            return self._record(tuple(key), op, inputs, options)

        # 3. Follow that entry, and put the work off.
        self.at = entry
        node = put_off(entry.shape, entry.dtype, (op, inputs, options))
        node.source = entry.source if index is None else find_source()  # to refuse `x[0][1] = 5`
        if index is not None and entry.index != index:
            entry.index = None  # from now on, where the index starts is an input of the program
            shape = options.get("shape", first.shape)
            self.varying[len(self.nodes)] = options, corner_of(shape, index)
        slots[node] = len(self.nodes)
        self.nodes.append(node)
        self.pending.append(node)
        return node

    def _record(self, key: Key, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        """Leave the tape: compute what is pending in NumPy, run the op, and add its entry."""
        self._flush_in_numpy()
        try:
            node = self._run_now(op, inputs, options)
        except BaseException:
            self._rewind_tape()  # slots were given out that no entry records
            raise
        has_graph = mode.grad_enabled and any(each.requires_grad for each in inputs)
        self._add_entry(
            key, Entry(node.shape, node.dtype, has_graph, options.get("index"), source=node.source)
        )
        self._note(op.label, NEW)
        self._give_slot(node)
        return node

    def _add_entry(self, key: Key, entry: Entry) -> None:
        """Put a new entry on the tape, after the one that we have reached."""
        self.added_entries = True
        if self.keeps_graph or not self.cache.add(self.at, key, entry):
            self.is_eager = True
        self.at = entry

    def _give_slot(self, node: Node) -> object:
        """Give the next slot to a node that has none. Return what stands for it in a key."""
        self.slots[node] = len(self.nodes)
        self.nodes.append(node)
        if node.op is not None:  # it has a graph, which no entry of this segment describes
            self.off_tape.add(node)
            self.keeps_graph |= node.time < self.started
        return node.shape, node.dtype, type(node.value), node.op is None

    def _run_now(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        """Run an op eagerly. If it reads a value that was put off, that is computed first."""
        for each in inputs:
            if type(each) is Pending:
                self.read(each)
            if each.op is not None and each.time < self.started:
                self.keeps_graph = True
        on_top, mode.runner = mode.runner, self.outer  # a user's op may call other ops
        try:
            node = self.outer.run(op, inputs, options)
        finally:
            mode.runner = on_top
        self.results.append(weakref.ref(node))
        return node

    def _prepares_data(self, op: Op, inputs: Sequence[Node]) -> bool:
        """Whether an op only takes a view of data or works on labels, and is best run at once.

        So `X[i : i + 64]` is just another input, and a wrong label is refused on the spot.
        """
        for node in inputs:
            if node.requires_grad or node in self.slots:
                return False
            if node.dtype.kind == "f" and not (op.view or op is copy or node.is_number):
                return False
        return True

    def backpropagate(
        self, root: Node, seed: Array, read: Reader, within: Container[Node] | None = None
    ) -> Iterator[Step]:
        """A whole backward pass is one entry, which lists the slots that get a gradient."""
        if read is not read_array:  # the rules run on tensors, so each of their ops comes to `run`
            return self.outer.backpropagate(root, seed, read, within)
        if root.time in self.dynamic and within is None and not self.is_eager:
            return self._back_to_mask(root, seed)
        key = self._backward_key(root, within) if type(seed) is np.ndarray else None
        if key is None:
            self._note("backward", CANNOT_TRACE)
            return self.outer.backpropagate(root, seed, read, within)
        if is_new := key not in self.at.next:
            self._flush_in_numpy()
            self._add_entry(key, Entry(reached=self._slots_reached(root, within)))
        else:
            self.at = self.at.next[key]
        if self.at.reached is None:
            self._note("backward", CANNOT_TRACE)
            return self.outer.backpropagate(root, seed, read, within)
        steps = self._put_off_gradients(self.at.reached, BackwardPass(root, Node(seed), within, {}))
        if is_new:
            self._flush_in_numpy()
        return iter(steps)

    def _put_off_gradients(self, reached: list[int], recipe: BackwardPass) -> list[Step]:
        """A pending gradient for each node that has a tensor to take it. Others keep a `None`."""
        self.backpropagated += reached
        self._give_slot(recipe.seed)
        steps: list[Step] = []
        for slot in reached:
            node, gradient = self.nodes[slot], None
            tensor = node.owner() if node.owner else None
            if tensor is not None:
                gradient = put_off(node.shape, node.dtype, recipe)
                recipe.targets[gradient.time] = node
                result = tensor_at(gradient)
                gradient.owner = weakref.ref(result)
                self.slots[gradient] = len(self.nodes)
                self.earlier_grads.append((tensor, tensor.grad))
                steps.append((node, result, {}))
            elif node.got_gradient_at:  # see tensors/earlier_steps.py, which must meet this node
                steps.append((node, None, {}))
            self.nodes.append(gradient)
            self.pending.append(gradient)
        return steps

    def _backward_key(self, root: Node, within: Container[Node] | None) -> Key | None:
        """The key of a backward pass, or `None` if NumPy must do it.

        The entries so far describe the graph, so the key spells out only the nodes `off_tape`.
        """
        slots = self.slots
        if self.is_eager or (within is not None and root not in within):
            return None
        key: list[object] = ["backward", UsersOp.rules_registered]
        if self.off_tape or root not in slots:
            order = topological_order(root)
            if any(x.time in self.dynamic or (x.op and not x.op.builtin) for x in order):
                return None
            for node in order:
                if node not in slots:
                    key.append(self._give_slot(node))
                if node in self.off_tape:
                    key += slots[node], node.op, *[(slots[x], x.requires_grad) for x in node.inputs]
                    for name, option in node.options.items():
                        key += repr(option) if name == "index" else option, type(option)
        if within is not None:
            key.append(tuple([slot for node, slot in slots.items() if node in within]))
        return *key, slots[root]

    def _slots_reached(self, root: Node, within: Container[Node] | None) -> list[int] | None:
        """The slots that get a gradient, or `None` if the pass needs a rule of the user's."""
        order = topological_order(root)
        if any(node.op and has_users_rule(node.op) for node in order):
            return None
        reached = [x for x in order if x.requires_grad and (within is None or x in within)]
        return [self.slots[node] for node in reversed(reached)]

    def update(self, optimizer: Optimizer) -> bool:
        """Called by `Optimizer.step`: run all that is pending, and the update, as one program.

        Return whether that was done. If not, the optimiser takes its step eagerly.
        """
        if self.is_eager or not optimizer.is_elementwise:
            self._note("an update", "it is your own")
            return self.outer.update(optimizer)
        slots, settings = self.slots, optimizer.settings()
        key: list[object] = [type(optimizer)]
        key += map(bool, settings.values())  # a setting of 0, such as no momentum, skips some work
        updated = []
        for position, parameter in enumerate(optimizer.params):
            if (gradient := parameter.grad) is not None:
                updated.append(position)
                for node in parameter.node, gradient.node:
                    key.append(slots[node] if node in slots else self._give_slot(node))
                for name, array in optimizer.state[position].items():
                    if type(array) is not np.ndarray or not array.flags.writeable:
                        array = optimizer.state[position][name] = np.array(array)  # to overwrite
                    key += name, array.dtype
        if (entry := self.at.next.get(tuple(key))) is None:
            self._add_entry(tuple(key), Entry())
        else:
            self.at = entry
        done = entry is not None and self.run_natively(
            self._still_needed(), (optimizer, settings, updated)
        )
        if not done:
            self._flush_in_numpy()
        self._rewind_tape()  # in a loop over batches, each step then finds the same program
        return done or self.outer.update(optimizer)

    def branch(self, node: Node) -> bool:
        """An `if` needs the value, and reading that computes it."""
        return self.outer.branch(node)

    # The shape of `x[mask]` depends on values. If it keeps changing, no program would last, so that
    # op and all that follow from it are `dynamic`, and run in NumPy.

    def _has_dynamic_shape(self, op: Op, inputs: Sequence[Node], index: Any) -> bool:
        """Whether an op has a dynamic operand, or a mask that has picked too many counts."""
        if any(node.time in self.dynamic for node in inputs):
            return True
        if not (index and ARRAY in index and (masks := counted_masks(op, inputs))):
            return False
        count = tuple(np.count_nonzero(mask.value) for mask in masks)
        counts = self.at.counts.setdefault(inputs[0].shape, set())
        if len(counts) <= MOST_COUNTS:
            counts.add(count)
        return len(counts) > MOST_COUNTS

    def _back_to_mask(self, root: Node, seed: Array) -> Iterator[Step]:
        """NumPy goes back as far as the `logits` of `logits[mask]`, and a program from there on."""
        self._note("backward", CHANGING_MASK)
        order = [x for x in topological_order(root) if x.requires_grad and x.time in self.dynamic]
        ends = {x for node in order for x in node.inputs if x.requires_grad}.difference(order)
        if len(ends) != 1 or next(iter(ends)).time > order[0].time:
            return self.outer.backpropagate(root, seed, read_array)
        *steps, (end, share, _) = self.outer.backpropagate(root, seed, read_array, {*order, *ends})
        return itertools.chain(steps, self.backpropagate(end, np.array(share), read_array))


def _fails(entry: Entry, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> bool:
    """Whether an operand that has a value is bad, like a label out of range, so we must raise now.

    A node's value never changes, so one that passed on the last call need not be checked again.
    """
    for position, check in op.checks:
        node, last = inputs[position], entry.passed.get((position, check))
        if type(node) is not Pending and (last is None or last() is not node):
            try:
                check(*[x if type(x) is Pending else x.value for x in inputs], **options)
            except ValueError:
                return True
            entry.passed[position, check] = weakref.ref(node)
    return False
