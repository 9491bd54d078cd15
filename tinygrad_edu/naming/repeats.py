"""Telling apart the nodes that share a name, as those made in a loop do."""

import functools
import gc
import itertools
import re
import string
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping

from ..core import Node
from ..inspection import find_folds
from .bytecode import GAP

Users = Mapping[Node, list[Node]]


def tell_apart(
    names: dict[Node, str], chosen: Container[Node], functions: dict[Node, str], users: Users
) -> dict[Node, str]:
    """Number the repeats: h1, h2, after h0 if they start from an input.

    `chosen` has the nodes that the user named on purpose. `functions` says, for each node that was
    assigned to a variable, in which function.
    """
    names = names | _real_keys({node: names[node] for node in names if node not in chosen})
    # A leaf counts from its first use, so that `W2` goes with `Z2` whenever it was made.
    first_op = {x: x if x.op or not users[x] else users[x][0] for x in names}
    holders = defaultdict(list)
    for node in sorted(names, key=lambda x: first_op[x].time):
        holders[names[node]].append(node)
    taken, turns = set(holders), functools.cache(lambda: _turns([*users]))
    for name, nodes in holders.items():
        has_gap = GAP in name and nodes[0] not in chosen
        if len(nodes) == 1 and not has_gap:
            continue
        copies = defaultdict(list)
        for node in nodes:
            is_operand = not (node.requires_grad or node in functions)
            copies[_contents(node) if is_operand else node].append(node)
        groups = list(copies.values())
        firsts = [group[0] for group in groups]
        plain = _keeps_its_name(firsts, chosen, functions)
        stem = name.replace(GAP, "") if has_gap else name
        numbers = [turns().get(first_op[x], 0) for x in firsts if x is not plain]
        if not (is_by_turn := len({0, *numbers}) > len(numbers)):  # each in a turn of its own
            start = 0 if _starts_from_input(firsts) and firsts[0] is not plain else 1
            numbers = [*range(start, start + len(numbers))]
        clashes = any(f"{stem}{number}" in taken for number in numbers)
        joint = "" if stem[-1].isalpha() and not clashes else "_"
        ends = itertools.chain(map(str, numbers), _letters())
        # Our numbers could contradict those of a computed key, or of the user's own `x1`. Nor would
        # `b2` go with `w2` if a second function has a `b` too. Letters claim nothing.
        parameters = (first_op[x] for x in firsts if x.requires_grad and not x.op)
        is_mixed = len({id(code) for x in parameters for code, _ in x.source[:1]}) > 1
        if has_gap or is_mixed or (clashes and not is_by_turn):
            joint, ends = "_", itertools.chain(_letters())
        free = (each for each in (stem + joint + end for end in ends) if each not in taken)
        for group in groups:
            keeps = group[0] is plain and not (has_gap and stem in taken)
            new = stem if keeps else next(free)
            taken.add(new)
            names.update(dict.fromkeys(group, new))
    return names


def _turns(order: list[Node]) -> dict[Node, int]:
    """The number of each op's turn, as `draw` shows it, in the outermost loop that it is in."""
    loops = reversed([*find_folds(order).walk()])
    return {x: n for loop in loops for n, turn in enumerate(loop.turns, 1) for x in turn.ops}


def _starts_from_input(nodes: list[Node]) -> bool:
    """Whether the first is an input and the rest were computed, as after `A = X` and a loop."""
    return len(nodes) > 1 and nodes[0].op is None and all(node.op for node in nodes[1:])


def _keeps_its_name(
    nodes: list[Node], chosen: Container[Node], functions: dict[Node, str]
) -> Node | None:
    """The one that was named on purpose, or else the last, if it is another function's variable."""
    if own := [node for node in nodes if node in chosen]:
        return own[0] if len(own) == 1 else None
    if len(nodes) == 2 and _starts_from_input(nodes):
        return None  # a loop that ran once
    *earlier, last = nodes
    differs = (last in functions and functions.get(node) != functions[last] for node in earlier)
    return last if all(differs) else None


def _contents(node: Node) -> Hashable:
    return node.shape, node.dtype, node.value.tobytes()


def _letters() -> Iterator[str]:
    """a, b, …, z, aa, ab, …"""
    for length in itertools.count(1):
        yield from map("".join, itertools.product(string.ascii_lowercase, repeat=length))


def _real_keys(names: dict[Node, str]) -> dict[Node, str]:
    """The "W2" of `params["W" + str(l)]`, and of a parameter that `W = params[…]` took in a loop.

    The bytecode does not know what `l` was, so we look for the tensor in Python's live dicts.
    """
    counts = Counter(names.values())
    wanted = {}
    for node, name in names.items():
        is_parameter = node.requires_grad and node.op is None
        tensor = node.owner() if node.owner else None
        if tensor is not None and (GAP in name or (is_parameter and counts[name] > 1)):
            parts = map(re.escape, name.split(GAP))
            wanted[id(tensor)] = node, ".+".join(parts) if GAP in name else re.escape(name) + r"\d+"
    keys = {}
    for holder in gc.get_objects() if wanted else ():
        if type(holder) is dict and not wanted.keys().isdisjoint(map(id, holder.values())):
            for key, value in holder.items():
                if id(value) in wanted and isinstance(key, str):
                    node, pattern = wanted[id(value)]
                    if re.fullmatch(pattern, key):
                        keys[node] = key
    return keys
