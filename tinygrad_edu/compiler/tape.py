"""The tape: what earlier calls did, op by op, so that this call can put its arithmetic off.

An op that is on the tape need not run for us to know the shape and dtype of its result. Calls can
take different branches, so the tape is a tree. An entry is found by a key, which holds all that
decides that shape and dtype, and which code computes the result. Values are never part of a key.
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

DYNAMIC = "a mask picks a different number of elements on each call"
NOT_OURS = "it goes through your own op or rule, or through a mask whose count changes"
MOST_COUNTS = 3  # if a mask has picked more different numbers of elements, we expect new ones


class Call(CallState, Runner):
    """The runner for one call of a `jit` function. What it cannot put off, it hands to `outer`."""

    def _give_slot(self, node: Node) -> object:
        """Give a node that is new to us a slot, and return what a key must know of it."""
        self.slots[node] = len(self.nodes)
        self.nodes.append(node)
        if node.op is not None:
            self.off_tape.add(node)
            self.keeps_graph |= node.time < self.started
        return node.shape, node.dtype, type(node.value), node.op is None

    def run(self, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        """Follow the tape by one entry, and return a node whose value is still to come."""
        first = inputs[0]
        if self.first_shapes is None:  # the call's first op
            self.first_shapes = shapes = (*[node.shape for node in inputs],)
            self.awaits_program = not self.is_eager and self.cache.would_skip_tape(shapes)
            self.is_eager |= self.awaits_program
        can_wait = op.builtin and not self.is_eager
        if op is detach and first.op is not None and first not in self.slots:
            return self.outer.run(op, inputs, options)  # the last call's state is just an input
        index = options.get("index") if options else None
        if can_wait and (self.dynamic or index) and self._has_dynamic_shape(op, inputs, index):
            self._note(op.label, DYNAMIC)
            node = self._run_now(op, inputs, options)
            self.dynamic.add(node.time)
            return node
        if not can_wait:
            self._note(op.label, "it is your own op")
            return self._run_now(op, inputs, options)
        if not first.requires_grad and self._prepares_data(op, inputs):
            if not (op.view or op is copy or op is detach) or (index and ARRAY in index):
                self._note(op.label, "it only prepares data")  # the others compute nothing
            return self._run_now(op, inputs, options)
        picked = None if index is None else index_key(op, inputs, options)
        # The segment ends if it is full, or if a new forward pass begins after a backward pass.
        if self.at.is_last or (self.earlier_grads and mode.grad_enabled and first.requires_grad):
            self._end_segment()  # so that in a loop of steps, each finds the same program
        # The key is built here, and not by a function of its own, as each op of each call needs it.
        slots = self.slots
        key: list[object] = [op, mode.grad_enabled]
        for each in inputs:
            key.append(slots[each] if each in slots else self._give_slot(each))
            key.append(each.requires_grad)
        if picked is not None:
            key += picked
        elif options:
            key += options.values()
            key += map(type, options.values())  # as 2 == 2.0, but they give different dtypes
        entry = self.at.next.get(tuple(key))
        if entry is None or self.keeps_graph or (op.checks and _fails(entry, op, inputs, options)):
            return self._record(tuple(key), op, inputs, options)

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

    def _has_dynamic_shape(self, op: Op, inputs: Sequence[Node], index: Any) -> bool:
        """Whether an op's shapes follow a mask whose count changes. No program would last."""
        if any(node.time in self.dynamic for node in inputs):
            return True
        if not (index and ARRAY in index and (masks := counted_masks(op, inputs))):
            return False
        count = tuple(np.count_nonzero(mask.value) for mask in masks)
        counts = self.at.counts.setdefault(inputs[0].shape, set())
        if len(counts) <= MOST_COUNTS:
            counts.add(count)
        return len(counts) > MOST_COUNTS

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

    def _record(self, key: Key, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> Node:
        """We have left the tape: catch up in NumPy, run the op eagerly, and add it as an entry."""
        self._flush_in_numpy()
        try:
            node = self._run_now(op, inputs, options)
        except BaseException:
            self._rewind_tape()  # slots were given out that no entry records
            raise
        has_graph = mode.grad_enabled and any(each.requires_grad for each in inputs)
        self._add(
            key, Entry(node.shape, node.dtype, has_graph, options.get("index"), source=node.source)
        )
        self._note(op.label, NEW)
        self._give_slot(node)
        return node

    def _add(self, key: Key, entry: Entry) -> None:
        """Put a new entry on the tape, after the one that we have reached."""
        self.added_entries = True
        if self.keeps_graph or not self.cache.add(self.at, key, entry):
            self.is_eager = True
        self.at = entry

    def backpropagate(
        self, root: Node, seed: Array, read: Reader, within: Container[Node] | None = None
    ) -> Iterator[Step]:
        """A whole backward pass is one entry."""
        if read is not read_array:  # the rules run on tensors, so each of their ops comes to `run`
            return self.outer.backpropagate(root, seed, read, within)
        if root.time in self.dynamic and within is None and not self.is_eager:
            return self._back_to_mask(root, seed)
        key = self._backward_key(root, within) if type(seed) is np.ndarray else None
        if key is None:
            self._note("backward", NOT_OURS)
            return self.outer.backpropagate(root, seed, read, within)
        if is_new := key not in self.at.next:
            self._flush_in_numpy()
            self._add(key, Entry(reached=self._reached_from(root, within)))
        else:
            self.at = self.at.next[key]
        if self.at.reached is None:
            self._note("backward", NOT_OURS)
            return self.outer.backpropagate(root, seed, read, within)

        self.backpropagated += self.at.reached
        recipe = BackwardPass(root, Node(seed), within, {})
        self._give_slot(recipe.seed)
        steps: list[Step] = []
        for slot in self.at.reached:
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
            elif node.got_gradient_at:
                steps.append((node, None, {}))
            self.nodes.append(gradient)
            self.pending.append(gradient)
        if is_new:
            self._flush_in_numpy()
        return iter(steps)

    def _backward_key(self, root: Node, within: Container[Node] | None) -> Key | None:
        """The entries so far tell the graph, except for the part that earlier segments made."""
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

    def _reached_from(self, root: Node, within: Container[Node] | None) -> list[int] | None:
        """The slots that get a gradient, or `None` if the pass needs a rule of the user's."""
        order = topological_order(root)
        if any(node.op and has_users_rule(node.op) for node in order):
            return None
        reached = [x for x in order if x.requires_grad and (within is None or x in within)]
        return [self.slots[node] for node in reversed(reached)]

    def _back_to_mask(self, root: Node, seed: Array) -> Iterator[Step]:
        """NumPy goes back as far as the `logits` of `logits[mask]`, and a program from there on."""
        self._note("backward", DYNAMIC)
        order = [x for x in topological_order(root) if x.requires_grad and x.time in self.dynamic]
        ends = {x for node in order for x in node.inputs if x.requires_grad}.difference(order)
        if len(ends) != 1 or next(iter(ends)).time > order[0].time:
            return self.outer.backpropagate(root, seed, read_array)
        *steps, (end, share, _) = self.outer.backpropagate(root, seed, read_array, {*order, *ends})
        return itertools.chain(steps, self.backpropagate(end, np.array(share), read_array))

    def update(self, optimizer: Optimizer) -> bool:
        """Called by `Optimizer.step`: run all that is pending, and the update, as one program.

        Return whether that was done. If not, the optimiser takes its step eagerly.
        """
        if self.is_eager or not optimizer.is_elementwise:
            self._note("an update", "it is your own")
            return self.outer.update(optimizer)
        slots, settings = self.slots, optimizer.settings()
        key: list[object] = [type(optimizer)]
        key += map(bool, settings.values())
        updated = []
        for index, parameter in enumerate(optimizer.params):
            if (gradient := parameter.grad) is not None:
                updated.append(index)
                for node in parameter.node, gradient.node:
                    key.append(slots[node] if node in slots else self._give_slot(node))
                for name, array in optimizer.state[index].items():
                    if type(array) is not np.ndarray or not array.flags.writeable:
                        array = optimizer.state[index][name] = np.array(array)  # to write in place
                    key += name, array.dtype
        if (entry := self.at.next.get(tuple(key))) is None:
            self._add(tuple(key), Entry())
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


def _fails(entry: Entry, op: Op, inputs: Sequence[Node], options: Mapping[str, Any]) -> bool:
    """Run an op's checks on those operands that have a value, since eager mode would raise now.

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
