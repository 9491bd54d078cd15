"""The search for the edits that make the gradients right. It runs in the child process.

There are too many edits to try them all, so a queue holds the things to do, each with a rank: the
lower, the sooner. An edit's rank adds up how little we suspect its line (suspects.py), how rare its
kind is (edits.py), and how little its preview promises (preview.py). The steps are:

    expand a version -> plan each line -> preview each kind of edit -> attempt each edit

An edit that makes progress gives a new version to expand, and so we find a second slip. The first
whole fix may only make up for a slip on another line, so we end with a short search for rivals.
"""

import ast
import heapq
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from ..by_hand.borrowing import borrowed
from .candidates import Candidate, Change
from .edits import KINDS, Kind, a_lost_carry, a_lost_line, edits_of, is_whole
from .lines import Line
from .preview import preview_statement, preview_value, signature
from .sandbox import Clock, NoAnswerError
from .source import Edit, Version
from .suspects import floats_in
from .trials import Outcome, Trials
from .truth import fingerprint

RIVALS_SECONDS = 1.5  # how long we look for a better fix, or as long as the first took if more


class Findings(NamedTuple):
    changes: list[Change]
    right: int  # how many gradients are right after the changes
    total: int
    is_narrow: bool  # other sizes or settings still give a wrong gradient
    suspect: Change | None  # the first wrong value that is left
    timed_out: bool


def search(job: Any, functions: Sequence[FunctionType], texts: Mapping[str, str]) -> Findings:
    """`job` has the passes, the parameters' paths, their graph, and whether the code raised."""
    passes, paths, graph, raised = job
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    first = Version.of(functions, texts)
    if not first.definitions:
        raise NoAnswerError("Python has not kept the code's source")
    trials = Trials(passes, paths, graph, first)
    if (loaded := trials.loaded).error and not raised:
        raise NoAnswerError(f"in a process that may touch no file, the code gives {loaded.error}")
    start = Candidate(trials, first, trials.run(first))
    if bool(start.outcome.error) != bool(loaded.error) or start.outcome.changed_from(loaded):
        raise NoAnswerError("the source has changed since it was loaded, or its results vary")
    return _Search(trials, start).run()


class _Search:
    def __init__(self, trials: Trials, start: Candidate) -> None:
        self.trials, self.start = trials, start
        self.queue: list[tuple[float, int, Callable[[], None]]] = []
        self.order, self.rank = count(), 0.0  # the rank of the task in hand
        self.last_rank = self.last_second = math.inf  # where the search for rivals ends
        self.kinds: dict[str, Kind] = {}  # the kind of each edit, by its words
        self.best = start  # what we would show now
        self.furthest = start  # the most progress, which may not yet mend a whole gradient

    def later(self, rank: float, task: Callable[..., None], *arguments: Any) -> None:
        ready: Callable[[], None] = partial(task, *arguments)
        heapq.heappush(self.queue, (rank, next(self.order), ready))

    def run(self) -> Findings:
        self.later(0, self.expand, self.start)
        while self.queue and self.rank < self.last_rank and not self.is_late():
            self.rank, _, task = heapq.heappop(self.queue)
            task()
        best, suspect = self.best, None
        if not best.is_right and not best.outcome.error and (line := best.suspects.first_wrong):
            why = f"{line.name} is the first value that is not a true gradient"
            suspect = best.change(line, line.numbers, why, None)
        counts = len(best.outcome.right), len(self.trials.arrays)
        is_narrow, timed_out = bool(best.steps) and best.is_narrow, bool(self.queue)
        return Findings(best.changes(), *counts, is_narrow, suspect, timed_out)

    def is_late(self) -> bool:
        return Clock.is_over or Clock.now > self.last_second

    def expand(self, base: Candidate) -> None:
        """Plan the edits of a version, unless a better one has turned up since."""
        if base in (self.start, self.best, self.furthest) and not self.best.is_right:
            for line in base.suspects.lines:
                # It takes some runs to learn how to rank a line, so the forward pass's can wait.
                wait = 2 * self.trials.is_forward(line)
                self.later(self.rank + wait, self.plan, base, line, self.rank, None)

    def plan(self, base: Candidate, line: Line, offset: float, rank: float | None) -> None:
        """Queue each kind of edit of a line. `offset` is the rank of the version."""
        rank = base.suspects.rank(line) if rank is None else rank
        is_index = is_whole(line.variables.get(getattr(line.value, "id", "")))  # as in `top = h`
        # A preview can tell a promising edit only where the graph can judge the line's value.
        haste = 0.4 if line in base.suspects.is_right or self.best.is_right else 0.8
        for kind, rarity in KINDS.items():
            first = offset + (0 if kind is a_lost_carry else rank)  # which is no one line's slip
            if is_index:  # it has few edits
                first, rarity = offset + min(rank, 0.5), rarity / 2
            if kind is a_lost_line and isinstance(line.node, ast.Pass):
                rarity = 1
            if self.best.is_right and kind is self.kinds[self.best.steps[-1][1].why]:
                rarity = 0  # the same edit may belong on another line
            self.later(first + haste * rarity, self.preview, base, line, kind, first + rarity)

    def preview(self, base: Candidate, line: Line, kind: Kind, rank: float) -> None:
        """Queue a line's edits of one kind, but for those that raise an exception at once."""
        base.version.install()
        with borrowed(line.variables, rewind=False):
            edits = self.trials.guarded(partial(edits_of, line, kind), 200) or []
            old = self.trials.guarded(partial(_result, line, None))
            at_hand = {fingerprint(x) for x in floats_in([old, line.terms])}
            for edit in edits:
                self.kinds[edit.why] = kind
                if edit[:4] in base.tried or self.is_late():
                    continue
                new = self.trials.guarded(partial(_result, line, edit))
                if new is not None or (old is None and not line.raised):
                    is_urgent = self.is_promising(edit, new, at_hand)
                    is_odd = getattr(old, "shape", ()) != getattr(new, "shape", ())
                    is_odd &= isinstance(old, np.ndarray) and not isinstance(new, dict | type(...))
                    when = self.rank + 0.5 * is_odd if is_urgent else rank + is_odd
                    self.later(when, self.attempt, base, line, edit, True)

    def is_promising(self, edit: Edit, new: Any, at_hand: set[float]) -> bool:
        """Whether an edit is like the fix that we have, or makes a value of the graph anew."""
        if self.best.is_right and edit.why == self.best.steps[-1][1].why:
            return True
        arrays, graph = list(floats_in(new)), self.trials.graph
        is_true = graph is not None and all(map(graph.has, arrays))
        return is_true and any(fingerprint(x) not in at_hand for x in arrays)

    def attempt(self, base: Candidate, line: Line, edit: Edit, may_wait: bool) -> None:
        """Run the whole program with an edit, unless its line alone shows that it is no use."""
        if edit[:4] in base.tried:
            return
        base.version.install()
        effect, unedited = self.effect(line, edit), base.effects
        if line not in unedited:
            unedited[line] = self.effect(line, None)
        if effect is None and (unedited[line] is not None or line.raised):
            return
        if may_wait and effect and (effect == unedited[line] or (line, effect) in base.in_vain):
            # Small whole numbers are often equal by chance.
            is_index = line.value is not None and is_whole(
                line.evaluate(line.source.of(line.value))
            )
            self.later(
                self.rank + (0.7 if is_index else 2.5), self.attempt, base, line, edit, False
            )
            return
        base.tried.add(edit[:4])
        outcome = self.trials.run(base.version, edit)
        is_sound = not outcome.error and not self.trials.moves_cost(outcome)
        is_sound &= outcome.right >= base.outcome.right
        if not is_sound or outcome.progress <= base.outcome.progress:
            base.in_vain.add((line, effect or 0))
        else:
            self.consider(base, line, edit, outcome)

    def effect(self, line: Line, edit: Edit | None) -> int | None:
        """The signature of what a line does on its runs: `None` if it fails, 0 if we can't tell."""

        def run() -> int:
            preview = preview_statement(line, edit) or preview_value(line, edit)
            return signature([preview(each.variables) for each in line.visits]) if preview else 0

        return self.trials.guarded(run)

    def consider(self, base: Candidate, line: Line, edit: Edit, outcome: Outcome) -> None:
        """Keep an edit that is better than any so far, and go on from there."""
        best, goes_further = self.best, outcome.progress > self.furthest.outcome.progress
        # Many wrong edits silence an exception, so there it takes a whole fix to convince us.
        enough = len(self.trials.arrays) if best.outcome.error else len(best.outcome.right) + 1
        is_better = len(outcome.right) >= enough
        is_rival = outcome.right == best.outcome.right and len(base.steps) < len(best.steps)
        if not (is_better or is_rival or goes_further):
            return
        new = base.edited(line, edit, outcome)
        if is_better or (is_rival and new.blemishes < best.blemishes):
            if not new.holds():
                return
            self.best = new
        elif not goes_further:
            return
        self.furthest = new
        if not new.is_right:
            self.later(self.rank + (1.5 if new is self.best else 2.5), self.expand, new)
        elif not best.is_right:
            self.plan_rivals(new)

    def plan_rivals(self, fix: Candidate) -> None:
        """Start afresh, near the edited lines. The worse the fix looks, the further we look."""
        self.queue, self.rank, blemishes = [], 0, fix.blemishes
        is_clean = blemishes.edits == 1 and not blemishes.is_narrow and not blemishes.flaws
        if is_clean and blemishes.growth <= 0:
            return
        self.last_rank = 2 if is_clean else 4
        self.last_second = Clock.now + max(RIVALS_SECONDS * blemishes.edits, Clock.now)
        edited = {line.place for line, _ in fix.steps}
        for base in dict.fromkeys(filter(None, [self.start, fix.parent])):
            lines = base.suspects.lines
            steps = base.suspects.feeding(*(line for line in lines if line.place in edited))
            for line in lines:
                rank = min(0.2 * steps.get(line, 6), 1.2) + 3 * self.trials.is_forward(line)
                self.later(rank, self.plan, base, line, 0, rank)


def _result(line: Line, edit: Edit | None) -> Any:
    """What a line gives on its most telling run, or `...` if it cannot be run alone."""
    preview = preview_value(line, edit) or preview_statement(line, edit)
    return preview(line.variables) if preview else ...
