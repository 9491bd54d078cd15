"""What a `jit` function remembers between calls, and the limits on that."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import Shape
from ..naming.source import Source
from .program import Program

MOST_ENTRIES = 20_000
MOST_PROGRAMS = 32
LONGEST_SEGMENT = 4000  # entries
LARGEST_SEGMENT = 2**26  # bytes of results, all of which we hold until the segment ends
LARGEST_GRAPH = 2**30  # the same for results in a graph, which eager mode would hold too
FIRST_PROGRAMS = 4  # so many calls may compile their segments as soon as those repeat
MIN_REPEATS = 100  # for any further program, to be worth the wait
MOST_WAITING = 1000
SKIPS = 15  # while shapes wait for a program, so many calls skip the tape for one that uses it
LONGEST_PAUSE = 64  # calls that skip the tape


@dataclass(eq=False, slots=True)
class Entry:
    """One op, backward pass or update on the tape."""

    shape: Shape = ()
    dtype: Any = None
    has_graph: bool = False  # whether a result up to here may need a gradient
    index: Any = None  # the index that every call has used so far, or None once they differ
    reached: list[int] | None = None  # the slots that a backward pass gives a gradient
    source: Source = ()  # the user's line, on the call that made this entry
    nodes: int = 0  # how many results there are from the start of the tape up to here,
    size: int = 0  # and their bytes
    is_last: bool = False  # whether that is as much as one segment may hold
    waited: int = 0  # how often a segment that ends here has found no program
    passed: dict[object, Any] = field(default_factory=dict)  # each check's last input, weakly
    counts: dict[Shape, set[object]] = field(default_factory=dict)  # of the masks that come next
    next: dict[object, Entry] = field(default_factory=dict)
    compiled: dict[object, Any] = field(default_factory=dict)  # the segments that end here


class Cache(threading.local):
    """The tape and the programs of one function. Each thread sees its own."""

    def __init__(self) -> None:
        self.root = Entry()
        self.entries = 0
        self.programs: list[Program] = []
        self.work: list[Any] = []  # what the last call did, for its report
        self.loops: dict[object, tuple[set[int], int, Any]] = {}  # see scan_lengths.py
        self.refused: Entry | None = None  # where this call has found no program
        # By the shapes of a call's first op: how many calls in a row found no program, and where.
        self.waiting: dict[object, tuple[int, Entry]] = {}
        self.calls = 0
        self.compiling_calls: set[int] = set()  # those that made the programs
        self.misses = 0  # how many calls in a row have left the tape
        self.pause = 0  # how many calls are still to run without it

    def add(self, after: Entry, key: object, entry: Entry) -> bool:
        """Add an entry. If there is no room, forget everything and return False."""
        self.entries += 1
        if self.entries > MOST_ENTRIES:
            self.root, self.entries, self.programs, self.compiling_calls = Entry(), 0, [], set()
            self.waiting = {}
            return False
        entry.nodes = after.nodes + 1
        entry.size = after.size + math.prod(entry.shape) * np.dtype(entry.dtype).itemsize
        entry.has_graph |= after.has_graph
        largest = LARGEST_GRAPH if entry.has_graph else LARGEST_SEGMENT
        entry.is_last = entry.nodes >= LONGEST_SEGMENT or entry.size >= largest
        after.next[key] = entry
        return True

    def count_call(self, left_the_tape: bool) -> None:
        """If calls never repeat, the tape is wasted time. So we pause, for longer and longer."""
        self.calls += 1
        if self.pause:
            self.pause -= 1
        elif left_the_tape or self.misses:
            self.misses = self.misses + 1 if left_the_tape else 0
            self.pause = min(2 ** (self.misses - 4), LONGEST_PAUSE) if self.misses > 6 else 0

    def would_compile(self, entry: Entry) -> bool:
        """Whether to compile a segment that ends at `entry`. Until we do, it runs in NumPy."""
        entry.waited += 1
        is_early = len(self.compiling_calls - {self.calls}) < FIRST_PROGRAMS
        if len(self.programs) < MOST_PROGRAMS and (is_early or entry.waited > MIN_REPEATS):
            return True
        self.refused = entry
        return False

    def note_wait(self, first_shapes: object) -> None:
        """After a call on the tape: note whether it was all in vain."""
        streak, _ = self.waiting.pop(first_shapes, (0, None))
        has_room = len(self.waiting) < MOST_WAITING
        if self.refused and has_room and Program not in map(type, self.work):
            self.waiting[first_shapes] = streak + 1, self.refused
        self.refused = None

    def would_skip_tape(self, first_shapes: object) -> bool:
        """The tape without a program is slower than eager mode, so most such calls only count."""
        streak, entry = self.waiting.get(first_shapes, (0, self.root))
        if streak < 3 or entry.waited % (SKIPS + 1) == 0 or entry.waited == MIN_REPEATS:
            return False
        entry.waited += 1
        return True

    def keep(self, program: Program) -> None:
        self.programs.append(program)
        self.compiling_calls.add(self.calls)

    @property
    def why_no_program(self) -> str:
        if len(self.programs) >= MOST_PROGRAMS:
            return f"the function has met too many shapes: it keeps {MOST_PROGRAMS} programs"
        return f"shapes or branches vary, and these are compiled only after {MIN_REPEATS} repeats"
