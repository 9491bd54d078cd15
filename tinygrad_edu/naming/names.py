"""A name for each node of a graph, from the variables that the user's program keeps it in."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

from ..core import Node, Op, Scope, Site, find_source, topological_order
from .bytecode import Expression, expression_at

_LIBRARY = __name__.partition(".")[0]


def find_names(root: Node) -> dict[Node, str]:
    """A distinct name for each node that has one, among `root` and all it was computed from.

    >>> W, X = tg.Tensor([[1.0, 2.0]], requires_grad=True), np.ones((2, 3))
    >>> A = tg.tanh(W @ X)
    >>> list(find_names(A.node).values())
    ['W', 'X', 'A']
    """
    nodes = topological_order(root)
    program = _Program(nodes)
    given = {node: node.name for node in nodes if node.name}
    state = program.state_names()
    names = dict(program.targets()) | state | given
    for node in nodes:
        if any(each not in names and not each.is_number for each in node.inputs):
            for operand, written in program.operands(node, state):
                # The `W.T` of `W.T @ X` is an op, with no name. For a plain array it is the name.
                if written.name and not (operand.source and program.made(operand) is written):
                    names.setdefault(operand, written.name)
    return _distinct({node: names[node] for node in nodes if node in names}, given.keys() | state)


def operand_names(op: Op, inputs: Sequence[Node]) -> list[str]:
    """What to call the operands of the op that is running: as its line writes them, if it does."""
    result = Node(0, False, find_source(), op, inputs)
    nodes = topological_order(result)
    program = _Program(nodes)
    state = program.state_names()
    written = {node: each.text for node, each in program.operands(result, state)}
    found = {} if all(written.get(node) for node in inputs) else find_names(result)
    return [node.name or written.get(node) or found.get(node, "") for node in inputs]


class _Program:
    """The user's code, as the nodes of one graph saw it."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.expressions: dict[tuple[int, int], Expression] = {}
        self.users: dict[Node, list[Node]] = defaultdict(list)
        for node in nodes:
            for operand in node.inputs:
                self.users[operand].append(node)
        self.call = {
            node: _library_call(node.scope, node.source[0]) for node in nodes if node.source
        }
        self.inner = {node for node in self.call if self._is_inner(node)}

    def at(self, site: Site) -> Expression:
        key = id(site[0]), site[1]
        if key not in self.expressions:
            self.expressions[key] = expression_at(site)
        return self.expressions[key]

    def made(self, node: Node) -> Expression:
        return self.at(node.source[0])

    def _is_inner(self, node: Node) -> bool:
        """Whether the node is a step inside one of our functions, which the user never held."""
        if call := self.call[node]:
            return self._is_used_in(node, call)
        expression, callee = self.made(node), self.made(node).callee
        # In a loop, `h = tanh(h)` feeds itself too. Unlike `g = df(x)`, it names the op it repeats.
        calls = callee.text if callee and callee.kind != "attribute" else None
        for user in self.users[node]:
            again = user.op is node.op and node.op is not None and calls in (None, node.op.name)
            same_call = any(self.at(site) is expression for site in user.source)
            if same_call and not again and self.call[user] is None:
                return True
        return False

    def _is_used_in(self, node: Node, scope: Scope | None) -> bool:
        return any(_is_within(user, scope) for user in self.users[node])

    def targets(self) -> Iterator[tuple[Node, str]]:
        """The nodes that were assigned to something, with its name."""
        results = (node for node in self.call if node not in self.inner)
        for expression, run in itertools.groupby(results, self.made):
            nodes, parts = list(run), expression.unpacked
            if parts:  # `a, b = tg.split(x, 2)`: with a part missing, we cannot tell which it is
                pairs = zip(nodes, parts, strict=True) if len(nodes) == len(parts) else ()
                yield from ((node, part.target) for node, part in pairs if part.target)
            elif not _builds_layer(expression):
                for node in nodes:
                    if name := self._callers_target(node, expression) or expression.target:
                        yield node, name

    def _callers_target(self, node: Node, expression: Expression) -> str:
        """The A of `A = sigmoid(Z)`, if the user's own `sigmoid` returned this node."""
        if expression.returned is None or len(node.source) < 2:
            return ""
        (code, offset), caller = node.source[0], self.at(node.source[1])
        if code.co_name == "forward":  # a Sequential may stand between the caller and this module
            own = call.parent if (call := self.call[node]) else node.scope
            if own and self._is_used_in(node, _library_call(own.parent, node.source[1])):
                return ""
        elif (
            caller.callee and caller.callee.kind == "call"
        ):  # `tg.grad(f)(x)` is not what f returns
            return ""
        for user in filter(self.call.__contains__, self.users[node]):
            later = user.source[0][0] is code and user.source[0][1] > offset
            replaced = later and expression.target and self.made(user).target == expression.target
            if replaced or self.made(user) is caller:
                return ""
        for index in expression.returned:
            if index >= len(caller.unpacked):
                return ""
            caller = caller.unpacked[index]
        return caller.target

    def operands(self, node: Node, state: Container[Node]) -> list[tuple[Node, Expression]]:
        """A node's inputs, each with its expression, where the two lists surely line up."""
        if not node.source or not self.inner.isdisjoint(node.inputs):
            return []
        expression, call = self.made(node), self.call[node]
        if any(each.source and _is_within(each, call) for each in node.inputs):
            return []  # one of the user's modules, inside a Sequential, made it
        inputs, written = list(node.inputs), list(expression.operands)
        if callee := expression.callee:
            in_module = call is not None and call.module is not None
            if callee.kind == "attribute" and not (in_module or _is_package(callee.operands[0])):
                written.insert(0, callee.operands[0])
            lists = (each.operands if each.kind == "sequence" else [each] for each in written)
            written = [each for items in lists for each in items if each.kind != "literal"]
            inputs = [
                each for each in inputs if not (each.is_number or (in_module and each in state))
            ]
        if len(inputs) != len(written) or expression.kind in ("sequence", "either"):
            return []
        return [pair for pair in zip(inputs, written, strict=True) if not pair[0].is_number]

    def state_names(self) -> dict[Node, str]:
        """Parameters and buffers, by their keys in the outermost module that holds them."""
        modules: dict[int, tuple[Any, str]] = {}
        seen: set[Scope] = set()
        for node in self.call:
            scopes = list(itertools.takewhile(lambda each: each not in seen, _outward(node.scope)))
            seen.update(scopes)
            for scope in reversed(scopes):
                if scope.module and (module := scope.module()) is not None:
                    callee = self.made(node).callee if scope is self.call[node] else None
                    modules.setdefault(
                        id(module), (module, (callee and callee.name) or scope.label)
                    )
        keys: dict[int, tuple[str, str]] = {}
        for module, label in modules.values():
            for key, tensor in module._state().items():
                keys.setdefault(id(tensor), (label, key))
        labels = defaultdict(set)
        for label, key in keys.values():
            labels[key].add(label)
        names = {}
        for node in self.nodes:
            if node.owner and (found := keys.get(id(node.owner()))):
                label, key = found  # two separate layers both have a "weight"
                names[node] = key if len(labels[key]) == 1 else f"{label}.{key}"
        return names


def _outward(scope: Scope | None) -> Iterator[Scope]:
    while scope is not None:
        yield scope
        scope = scope.parent


def _is_within(node: Node, scope: Scope | None) -> bool:
    return scope is not None and scope in _outward(node.scope)


def _library_call(innermost: Scope | None, site: Site) -> Scope | None:
    """The call of a layer or composed function of ours that the user's code made at `site`."""
    call = None
    for scope in _outward(innermost):
        if scope.module is not None:
            module = scope.module()
            if module is None:
                is_users = site[0].co_qualname.split(".")[-2:-1] == [scope.label]
            else:
                is_users = not (module.forward.__module__ or "").startswith(_LIBRARY + ".")
            if is_users:
                break
        call = scope
    return call


def _is_package(expression: Expression) -> bool:
    """Whether this is the `tg` of `tg.tanh(Z)`, and not the `Z` of `Z.tanh()`."""
    first = expression.name.partition(".")[0]
    return first in ("tg", "np", "numpy", _LIBRARY)


def _builds_layer(expression: Expression) -> bool:
    """In `layer = Linear(2, 3)`, the tensors that are made are not what is assigned."""
    name = expression.callee.name.rpartition(".")[2] if expression.callee else ""
    return name[:1].isupper() and name not in ("Tensor", "Parameter")


def _distinct(names: dict[Node, str], chosen: Container[Node]) -> dict[Node, str]:
    """Number the repeats: h_1, h_2. A name that the user chose for one node stays as it is."""
    holders = defaultdict(list)
    for node, name in names.items():
        holders[name].append(node)
    for name, nodes in holders.items():
        if len(nodes) > 1:
            own = [node for node in nodes if node in chosen]
            free = (each for i in itertools.count(1) if (each := f"{name}_{i}") not in holders)
            names.update((node, next(free)) for node in nodes if own != [node])
    return names
