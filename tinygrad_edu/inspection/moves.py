"""How the program moved from one op to the next: on, or round a loop.

Nothing records that a loop went round. We see it when the program is at an earlier place than it
was. A second call from the same place is less sure, since `map` and `tg.grad` make several too.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Literal

from ..core import Node, Scope
from .nesting import Level, common_length, goes_forward

Move = Literal["on", "new turn", "in doubt"]


def find_moves(nestings: Mapping[Node, list[Level]]) -> list[tuple[int, Move]]:
    """For each op, how many levels of the op before it go on, and what the innermost loop did."""
    common: dict[Level, list[Level]] = {}  # from each loop inward, the levels of all its ops
    made = defaultdict(set)  # by each instruction: its ops, and None for those inside a call
    for op, levels in nestings.items():
        for at, level in enumerate(levels):
            if level.kind == "loop":
                shared = common.get(level, levels[at:])
                common[level] = shared[: common_length(shared, levels[at:])]
            elif level.kind == "instruction":
                made[level].add(op.op if level is levels[-1] else None)
    first_user = {x: op for op in reversed([*nestings]) for x in op.inputs}

    def move(last: Node, op: Node) -> tuple[int, Move]:
        before, levels = nestings[last], nestings[op]
        same = kept = common_length(before, levels)
        differing = [each[same] for each in (before, levels) if same < len(each)]
        if len(differing) == 2 and differing[0].kind in ("instruction", "loop"):
            if goes_forward(*differing):
                return same, "on"
            kept = max(at for at in range(same) if levels[at].kind == "call")  # it is called again
        at = max((at for at in range(same) if levels[at].kind in ("scope", "loop")), default=None)
        # No turn ends inside one scope, or inside an instruction that does many things, as `grad`.
        if at is None or any(x.kind == "scope" or len(made[x]) > 1 for x in levels[at:same]):
            return kept, "on"
        # We believe in a turn if the loop does nothing else, or a call takes its own last result.
        does_nothing_else = same <= at + len(common[levels[at]])
        is_fed = last in first_user and nestings[first_user[last]][:same] == levels[:same]
        if does_nothing_else or (is_fed and (kept < same or len({*map(_callee, differing)}) < 2)):
            return at + 1, "new turn"
        return kept, "in doubt" if differing else "on"  # one instruction, as in `a, b = x`

    return [(0, "on"), *itertools.starmap(move, itertools.pairwise(nestings))]


def _callee(level: Level) -> Hashable:
    """What is the same for two calls of one module or function."""
    return (scope.label, id(scope.module)) if isinstance(scope := level.key, Scope) else level.key
