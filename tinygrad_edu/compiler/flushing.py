"""When the ops that `tg.jit` has put off are at last computed, or *flushed*.

That is when Python asks for a value, and when the call ends. Native code does the work if it can,
and NumPy if not. Should an op then raise, we take back what eager mode would never have reached.
"""

import weakref
from collections.abc import Container
from typing import Any

from ..core import Array, Node, Runner, clock
from ..kernels.running import running
from ..naming.source import find_source
from ..tensors import Tensor, last_node, point_at
from ..tensors.gone import NO_GRAPH
from .cache import Cache
from .pending import compute_in_numpy, is_pending
from .report import InNumPy
from .scan_lengths import native_scan
from .segment import Segment

MOST_NOTES = 200
NO_REPEATS = "recent calls did not repeat one another"
OUTSIDE_GRAPH = "the call uses a tensor that has a graph from outside"


class CallState(Segment):
    """One call of a `jit` function, from segment to segment. `Call` adds following the tape."""

    def __init__(self, cache: Cache, outer: Runner) -> None:
        self.cache, self.outer, self.started = cache, outer, next(clock)
        self.is_eager = cache.pause > 0  # once this is true, the rest of the call skips the tape
        self.awaits_program = False  # whether it is eager as its shapes have no program yet
        self.added_entries = self.noted_eager = False
        self.first_shapes: object = None  # of the first op's operands: they tell calls apart
        self.keeps_graph = False  # whether our graph joins one that was made before this call
        self.dynamic: set[int] = set()  # by `time`, the nodes whose shape follows a changing mask
        self.results, cache.work = [], []
        self._rewind_tape()

    def _rewind_tape(self) -> None:
        """Go back to the start of the tape. What was computed so far counts as input now."""
        Segment.__init__(self, self.cache)
        self.off_tape: set[Node] = set()  # nodes with an op that no entry records
        self.backpropagated: list[int] = []  # the slots that a backward pass has been through
        self.earlier_grads: list[tuple[Tensor, Any]] = []  # to put back if the arithmetic fails

    def _note(self, what: str, why: str) -> None:
        """Remember, for the report, some work that NumPy does."""
        if self.noted_eager:  # one note stands for the rest of the call
            return
        if self.is_eager:
            self.noted_eager, what = True, f"{what} and all after it"
            why = self.cache.why_no_program if self.awaits_program else NO_REPEATS
            why = OUTSIDE_GRAPH if self.keeps_graph else why
        if len(self.cache.work) < MOST_NOTES:
            self.cache.work.append(InNumPy(what, why, find_source()))

    def read(self, node: Node) -> None:
        """The value of a pending node is needed now."""
        if node in self.pending:
            if self._awaits_backward():  # stay on the tape, where that pass finds its graph
                self._flush(set(self.pending))
            else:
                self._end_segment()

    def native_scan(self, *arguments: Any) -> Array | None:
        """The NumPy kernel of `scan` asks this first, in case we have a loop for any length."""
        return native_scan(self.cache, *arguments)

    def _awaits_backward(self) -> bool:
        """Whether a backward pass may be still to come, which would need every value."""
        return not self.earlier_grads and any(node.op for node in self.nodes)

    def _still_needed(self) -> set[Node]:
        """The graph of each tensor that still awaits its backward pass, as a GAN's fakes do."""
        waiting = {*self.pending} - {None, *[self.nodes[slot] for slot in self.backpropagated]}
        needed: set[Node] = set()
        stack = [node for node in waiting if node.op is not None and node.is_held]
        while stack:
            if (node := stack.pop()) in waiting and node not in needed:
                needed.add(node)
                stack += node.inputs
        return needed

    def _end_segment(self) -> None:
        """End this segment, and begin the next at the start of the tape."""
        self._flush(set(self.pending) if self._awaits_backward() else self._still_needed())
        self._rewind_tape()

    def _flush(self, kept: Container[Node]) -> None:
        """Compute what was put off. A program stores only what a tensor holds, or is `kept`."""
        if self.pending and not self.run_natively(kept):
            self._flush_in_numpy()

    def _flush_in_numpy(self) -> None:
        """Compute what has been put off in NumPy, so that any error is just the eager one."""
        pending, self.pending = [node for node in self.pending if node is not None], []
        self.results += map(weakref.ref, pending)
        if pending:
            self._note(f"{len(pending)} values", self.why_not_native)
        try:
            compute_in_numpy(pending)
        except BaseException:
            self._undo_what_failed()
            self._rewind_tape()
            raise

    def _undo_what_failed(self) -> None:
        """Take back the writes and the gradients that eager mode would never have reached."""
        for node in reversed(self.nodes):
            tensor = node.owner() if node is not None and node.owner else None
            if tensor is not None and is_pending(last_node(tensor)) and not is_pending(node):
                point_at(tensor, node)
        for tensor, earlier in reversed(self.earlier_grads):
            if tensor.grad is not None and is_pending(last_node(tensor.grad)):
                if earlier is None:
                    tensor.grad = None
                else:
                    point_at(tensor.grad, last_node(earlier))

    def finish(self) -> None:
        """At the end of the call: compute what is left, and let the graph go."""
        outer_call = running.call
        try:
            running.call = self
            self._flush(())
        finally:
            running.call = outer_call
            if not self.awaits_program:
                self.cache.count_call(self.added_entries)
                self.cache.note_wait(self.first_shapes)
            for result in () if self.keeps_graph else self.results:
                if (node := result()) is not None and node.op is not None:
                    node.inputs = NO_GRAPH
