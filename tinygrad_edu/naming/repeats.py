"""Telling apart the nodes that share a name, as those made in a loop do."""

import gc
import itertools
import re
import string
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator

from ..core import Node
from .bytecode import GAP


def tell_apart(
    names: dict[Node, str], chosen: Container[Node], functions: dict[Node, str]
) -> dict[Node, str]:
    """Number the repeats: h_1, h_2.

    `chosen` has the nodes that the user named on purpose. `functions` says, for each node that was
    assigned to a variable, in which function.
    """
    names = names | _real_keys({node: names[node] for node in names if node not in chosen})
    holders = defaultdict(list)
    for node, name in names.items():
        holders[name].append(node)
    taken = set(holders)
    for name, nodes in holders.items():
        has_gap = GAP in name and nodes[0] not in chosen
        if len(nodes) == 1 and not has_gap:
            continue
        copies = defaultdict(list)
        for node in nodes:
            is_operand = not (node.requires_grad or node in functions or node in chosen)
            copies[_contents(node) if is_operand else node].append(node)
        groups = list(copies.values())
        plain = _keeps_its_name([group[0] for group in groups], chosen, functions)
        # A computed key has a number of its own, which ours could contradict. So it gets letters.
        stem = name.replace(GAP, "") if has_gap else name
        suffixes = _letters() if has_gap else itertools.count(1)
        free = (each for suffix in suffixes if (each := f"{stem}_{suffix}") not in taken)
        for group in groups:
            keeps = group[0] is plain and not (has_gap and stem in taken)
            new = stem if keeps else next(free)
            taken.add(new)
            names.update(dict.fromkeys(group, new))
    return names


def _keeps_its_name(
    nodes: list[Node], chosen: Container[Node], functions: dict[Node, str]
) -> Node | None:
    """The one that was named on purpose, or else the last, if it is another function's variable."""
    if own := [node for node in nodes if node in chosen]:
        return own[0] if len(own) == 1 else None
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
