"""The variables of a written backward pass: what each value and each gradient is called."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from ..core import Array, Node
from ..naming import find_expressions
from .formulas import name_all, quotable
from .lines import Line
from .spelling import Vocabulary, gradient_name, identifier
from .turns import Block, Family, Turns


class Variables:
    """A name for each node and for its gradient. In a loop, a value is `h[3]`.

    Its gradient there is `dh`, for that turn only, or `dh[3]` if it is one of the `sums`, which are
    made with `+=`. `given` has the user's own names.
    """

    def __init__(
        self,
        order: list[Node],
        given: dict[Node, str],
        turns: Turns,
        sums: Container[Node],
        exact: bool,
    ) -> None:
        self.turns, self.exact, self.vocabulary = turns, exact, Vocabulary()
        self.quoted = {} if exact else quotable(order[-1], given)
        self.expressions = find_expressions(order[-1], given)
        self.given = given.keys() - turns.family.keys()  # the nodes that need no introduction
        self.parts: dict[Hashable, list[str]] = defaultdict(list)  # u1, u2, … of each loop
        self.meanings: dict[Family, str] = {}  # the `x[T - t]` that we call `x_turn[t]`

        # First the name that each node or family would like, and then names that do not clash.
        own = name_all(order, given | self.quoted)
        wanted: dict[Node | Family, str] = {x: own[x] for x in own if x not in turns.family}
        distinct = Vocabulary(given[x] for x in self.given if x not in turns.filled)
        for node, family in turns.filled.items():
            wanted[node] = distinct.claim(self._shared_name(family, given) or own[node])
        for family in dict.fromkeys(turns.family.values()):
            first = next(iter(family.members.values()))
            if name := self._shared_name(family, given):
                self.given.update(family.members.values())
            wanted[family] = distinct.claim(name or own[turns.copies.get(first, first)])

        # With tensors `x` and `dx`, one name must yield. In code, `dx` is the gradient of `x`.
        self.stems: dict[Node | Family, str] = {}
        gradient_stems: dict[Node | Family, str] = {}
        claims = [(self.stems, ""), (gradient_stems, "d")]
        for claimed, prefix in reversed(claims) if exact else claims:
            spelled: dict[Hashable, str] = {}  # the copies of a plain array share one name
            taken = () if exact else {*self.stems.values()}
            for each in sorted(wanted, key=lambda x: (not wanted[x].isidentifier(), x in own)):
                key = wanted[each], isinstance(each, Family)
                if key not in spelled and (not prefix or each.requires_grad):
                    text = (identifier if exact else _on_one_line)(wanted[each])
                    text = gradient_name(text, taken) if prefix else text
                    spelled[key] = self.vocabulary.claim(text)
                claimed[each] = spelled.get(key, "")

        self.names = {x: name for x, name in self.stems.items() if isinstance(x, Node)}
        self.gradients = {x: gradient_stems[x] for x in self.names}
        for node, family in turns.family.items():
            brackets = str([*turns.index[node]])
            self.names[node] = self.stems[family] + brackets
            self.gradients[node] = gradient_stems[family] + brackets * (node in sums)
        self._nodes: dict[tuple[str, Block | None], list[Node]] = defaultdict(list)
        for node, name in self.names.items():
            self._nodes[name, None].append(node)
            block = turns.block[node] if node in turns.family else None
            self._nodes[self.gradients[node], block].append(node)

    def _shared_name(self, family: Family, given: dict[Node, str]) -> str:
        """What the names in a family have in common: "h" for h1, h2, …, or "" if it has none."""
        nodes = family.members.values()
        names = [given.get(self.turns.copies[x] if family.is_input else x) for x in nodes]
        named = [*dict.fromkeys(filter(None, names))]
        if sum(map(bool, names)) < len(nodes) / 2:
            return ""
        middle = len(named) // 2  # the last may have the name that a caller gave it
        one, other = (re.split(r"(\d+|_[a-z]+$)", named[at]) for at in (middle - 1, middle))
        shared = "".join(x for x, y in zip(one, other, strict=False) if x == y).replace("..", ".")
        stem, _, index = (shared := shared.rstrip("_." * (len(named) > 1))).partition("[")
        counters = (f"{x.label[4:]}]" for x in family.loops if self.turns.starts[x] is not None)
        if index and index not in counters:  # our `x[3]` would not be the user's
            self.meanings[family] = shared
            return f"{stem}_turn"
        return stem

    def nodes_of(self, names: Iterable[str], block: Block) -> Iterator[Node]:
        """The nodes that these names of values and gradients stand for in a block."""
        keys = ((name, where) for name in names if name for where in (None, block))
        return (node for key in keys for node in self._nodes.get(key, ()))

    def _shown(self, nodes: Iterable[Node]) -> set[Node | Family]:
        return {self.turns.family.get(x, x) for x in nodes}

    def values(self, mentioned: set[Node]) -> dict[str, Any]:
        """The value of each variable that is mentioned or is the user's. A family's is a dict."""
        shown = self._shown(mentioned | self.given)
        return {
            name: each.value
            if isinstance(each, Node)
            else {i if len(i) > 1 else i[0]: x.value for i, x in sorted(each.members.items())}
            for each, name in self.stems.items()
            if each in shown
        }

    def zeros(self, sums: Iterable[Node]) -> list[Line]:
        """The lines that start these gradients at zero."""
        starts = {}
        for node in sums:
            if node in self.turns.family:
                name, values = (x[node].rpartition("[")[0] for x in (self.gradients, self.names))
                each = f"{{t: np.zeros_like(x) for t, x in {values}.items()}}"
                starts[name if self.exact else f"{name}[:]"] = each
            else:
                starts[self.gradients[node]] = f"np.zeros_like({self.names[node]})"
        if self.exact or not starts:
            return [Line(name, zeros) for name, zeros in starts.items()]
        return [Line("", " = ".join([*starts, "0"]), remark="these sums start at 0")]

    def legend(self, mentioned: set[Node]) -> list[Line]:
        """What the mentioned names stand for that we made up, and that no op made."""
        lines, shown = [], self._shown(mentioned)
        for each, name in self.stems.items():
            if each not in shown:
                continue
            if isinstance(each, Node):
                if not (each.op or each in self.given or each in self.quoted):
                    lines.append(Line(name, self._origin(each), each.shape))
            elif each in self.meanings:
                lines.append(Line(f"{name}[:]", f"your {self.meanings[each]}, in each turn"))
            elif each.is_input:
                nodes = [self.turns.copies[x] for x in each.members.values()]
                if each.requires_grad:
                    whole = f"{name}[{min(each.members)[0] or ''}:]"
                    lines.append(Line(whole, _some([self.names[x] for x in nodes])))
                elif each.members[min(each.members)] not in self.given:
                    lines.append(Line(f"{name}[:]", f"{self._origin(nodes[0])}, in each turn"))
        for name, value in self.vocabulary.values.items():
            if isinstance(value, np.ndarray):
                lines.append(Line(name, _describe(value), value.shape))
            elif name in self.vocabulary.tables.values():
                numbers = value.values() if isinstance(value, dict) else sorted(value)
                lines.append(Line(name, f"[{_some(numbers)}]"))
        return lines

    def _origin(self, leaf: Node) -> str:
        made_in = f", made in {leaf.scope.label}" if leaf.scope else ""
        return self.expressions.get(leaf) or _describe(leaf.value) + made_in


def _some(items: Collection[object]) -> str:
    texts = [f"{x:.6g}" if isinstance(x, float) else str(x) for x in items]
    return ", ".join(texts if len(texts) <= 6 else [*texts[:4], "…", texts[-1]])


def _describe(array: Array) -> str:
    text = str(array.tolist()) if array.size <= 4 else f"an array of {array.dtype}"
    return re.sub(r"\d+\.\d{6,}", lambda number: f"{float(number[0]):.6g}", text)


def _on_one_line(name: str) -> str:
    return name if name.isprintable() else repr(name)[1:-1]
