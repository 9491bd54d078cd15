"""A name for each node of a graph, from the variables that the user's program keeps it in.

A node knows the instruction that made it, and `bytecode.py` says where that result was stored: the
`Z` of `Z = W @ X`. A node that was stored nowhere takes the name that it has as an operand: `W`.
"""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

from ..core import Node, Op, Scope, mode, topological_order
from ..inspection import find_users
from ..inspection.nesting import scopes_outward
from ..ops.indexing import ARRAY, getitem
from ..ops.shape import copy
from ..package import PACKAGE, is_in_package
from .bytecode import Expression, expression_at
from .repeats import tell_apart
from .source import Site, find_source


def find_names(root: Node) -> dict[Node, str]:
    """A name for each node that has one, among `root` and all it was computed from.

    Names are distinct, except that the copies of a plain array, one for each use, share its name.

    >>> W, X = tg.Tensor([[1.0, 2.0]], requires_grad=True), np.ones((2, 3))
    >>> A = tg.tanh(W @ X)
    >>> list(find_names(A.node).values())
    ['W', 'X', 'A']
    """
    nodes = topological_order(root)
    program = _Program(nodes)
    given = {node: node.name for node in nodes if node.name}
    names, functions = {}, {}
    for node, name, (code, _) in program.targets():
        names[node], functions[node] = name, code.co_qualname
    names |= program.state | given
    for node in nodes:
        if any(each not in names and not each.is_number for each in node.inputs):
            for operand, written in program.operands(node):
                # The `W.T` of `W.T @ X` is an op, with no name. For a plain array it is the name.
                is_made_here = operand.source and program.made(operand) is written
                while program.is_handed_on(operand):
                    operand = operand.inputs[0]
                if written.name and not is_made_here and not _is_any_x(operand, written, node):
                    names.setdefault(operand, written.name)
    in_order = {node: names[node] for node in nodes if node in names}
    return tell_apart(in_order, given.keys() | program.state, functions, program.users)


def find_expressions(root: Node, names: Container[Node]) -> dict[Node, str]:
    """How the source wrote the constants that have no name. The graph holds only their numbers.

    >>> p, Y = tg.Tensor([0.5], requires_grad=True), np.ones(1)
    >>> root = ((1 - Y) * p).node
    >>> list(find_expressions(root, find_names(root)).values())
    ['1 - Y']
    """
    nodes = topological_order(root)
    wanted = [x for x in nodes if not (x.op or x.requires_grad or x.is_number or x in names)]
    if not wanted:
        return {}
    program = _Program(nodes)
    found: dict[Node, Expression] = {}
    for user in {user for node in wanted for user in program.users[node]}:
        found.update(program.operands(user))
    found |= {node: program.made(node) for node in wanted if node.source and not program.call[node]}
    return {
        node: written.text
        for node in wanted
        if (written := found.get(node)) and written.kind == "operator" and written.text
    }


def operand_names(op: Op, inputs: Sequence[Node]) -> list[str]:
    """What to call the operands of the op that is running: as its line writes them, if it does."""
    result = Node(0, False, op, inputs)
    result.source, result.scope = find_source(), mode.scope
    program = _Program(topological_order(result))
    written = {node: each.text for node, each in program.operands(result)}
    found = {} if all(written.get(node) for node in inputs) else find_names(result)
    return [node.name or written.get(node) or found.get(node, "") for node in inputs]


class _Program:
    """The user's code, as the nodes of one graph saw it."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.expressions: dict[tuple[int, int], Expression] = {}
        self.users = find_users(nodes)
        # For each node with a source, the layer or function of ours that the user called for it.
        self.call = {x: _library_call(x.scope, x.source[0]) for x in nodes if x.source}
        self.callers = {(id(code), at) for x in nodes for code, at in x.source[1:]}
        self.inner = {node for node in self.call if self._is_inner(node)}
        self.state = self._state_names()

    def at(self, site: Site) -> Expression:
        key = id(site[0]), site[1]
        if key not in self.expressions:
            self.expressions[key] = expression_at(site)
        return self.expressions[key]

    def made(self, node: Node) -> Expression:
        return self.at(node.source[0])

    def _calls_back(self, node: Node) -> bool:
        """Whether the call that made it ran more of the user's code, as `tg.grad(f)(W)` does."""
        code, offset = node.source[0]
        return not self.call[node] and (id(code), offset) in self.callers

    def is_handed_on(self, node: Node) -> bool:
        """Whether this is the copy of `W` that `tg.grad(f)(W)` gives to `f`. It stands for `W`."""
        return node.op is copy and node in self.inner and self._calls_back(node)

    def _is_inner(self, node: Node) -> bool:
        """Whether the node is a step inside one of our functions, which the user never held."""
        expression, callee, code = self.made(node), self.made(node).callee, node.source[0][0]
        if call := self.call[node]:
            return self._is_used_in(node, call) or self._goes_on(node, call, node.source[0])
        # In a loop, `h = tanh(h)` feeds itself too. Unlike `g = df(x)`, it names the op it repeats.
        calls = callee.text if callee and callee.kind != "attribute" else None
        for user in self.users[node]:
            again = user.op is node.op and node.op is not None and calls in (None, node.op.name)
            same_call = any(x[0] is code and self.at(x) is expression for x in user.source)
            if same_call and not again and self.call[user] is None:
                return True
        return False

    def _is_used_in(self, node: Node, scope: Scope | None) -> bool:
        return any(_is_within(user, scope) for user in self.users[node])

    def _goes_on(self, node: Node, layer: Scope, site: Site) -> bool:
        """Whether a layer's result goes on to the next, inside the `super().forward(x)` at `site`.

        `Sequential.forward`, called directly, has no scope of its own to tell us.
        """
        if layer.module is None or not self.at(site).calls_forward:
            return False
        for user in self.users[node]:
            if here := [each for each in user.source[:2] if each[0] is site[0]]:
                if self.at(here[0]) is self.at(site):
                    return True
            elif layer.parent and any(  # a layer of the user's, too deep to know who called it
                x.parent is layer.parent and x is not layer for x in scopes_outward(user.scope)
            ):
                return True
        return False

    def targets(self) -> Iterator[tuple[Node, str, Site]]:
        """The nodes that were assigned to something, with its name and the place."""
        results = (node for node in self.call if node not in self.inner)
        for expression, run in itertools.groupby(results, self.made):
            nodes, parts = list(run), expression.unpacked
            if parts:  # `a, b = tg.split(x, 2)`: with a part missing, we cannot tell which it is
                pairs = zip(nodes, parts, strict=True) if len(nodes) == len(parts) else ()
                yield from ((node, to.target, node.source[0]) for node, to in pairs if to.target)
            elif not (_builds_layer(expression) or _are_pieces(expression, nodes)):
                for node in nodes:
                    if name := self._callers_target(node, expression):
                        yield node, name, node.source[1]
                    elif expression.target:
                        yield node, expression.target, node.source[0]

    def _callers_target(self, node: Node, expression: Expression) -> str:
        """The A of `A = sigmoid(Z)`, if the user's own `sigmoid` returned this node."""
        if expression.returned is None or len(node.source) < 2:
            return ""
        (code, offset), caller = node.source[0], self.at(node.source[1])
        if code.co_name == "forward":  # a Sequential may stand between the caller and this module
            own = call.parent if (call := self.call[node]) else node.scope
            if own and self._is_used_in(node, _library_call(own.parent, node.source[1])):
                return ""
            is_layer = own and code.co_qualname.endswith(f"{own.label}.forward")
            if own and is_layer and self._goes_on(node, own, node.source[1]):
                return ""
        elif caller.callee and caller.callee.kind == "call":
            return ""  # `tg.grad(f)(x)` is not what f returns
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

    def operands(self, node: Node) -> list[tuple[Node, Expression]]:
        """A node's inputs, each with its expression, where the two lists surely line up."""
        # A loss casts a target of integers, unrecorded. The cast stands for the target.
        is_loss = node.op is not None and node.op.builtin and "reduction" in node.options
        made = [each for each in node.inputs if each.source and (each.op or not is_loss)]
        if not node.source or any(x in self.inner and not self._calls_back(x) for x in made):
            return []
        expression, call = self.made(node), self.call[node]
        if self._calls_back(node) or any(_is_within(each, call) for each in made):
            return []  # the user's own code made the operand, inside `tg.grad` or a Sequential
        inputs, written = list(node.inputs), list(expression.operands)
        if expression.kind == "item":  # of an index's parts, only the arrays are operands
            parts = zip(written[1:], node.options.get("index", ()), strict=False)
            written[1:] = [each for each, part in parts if part is ARRAY]
            return list(zip(inputs, written, strict=False)) if len(inputs) >= len(written) else []
        if callee := expression.callee:
            in_module = call is not None and call.module is not None
            if callee.kind == "attribute" and not (in_module or _is_package(callee.operands[0])):
                written.insert(0, callee.operands[0])
            lists = (each.operands if each.kind == "sequence" else [each] for each in written)
            written = [each for items in lists for each in items]
            inputs = [each for each in inputs if not (in_module and each in self.state)]
            if call and call.module and call.module() is None:  # gone, and its keys with it
                inputs = [each for each in inputs if each.op or not each.requires_grad]
            if len(inputs) != len(written):  # some of the arguments are options
                written = [each for each in written if each.kind != "literal"]
                inputs = [each for each in inputs if not each.is_number]
        if len(inputs) != len(written) or expression.kind in ("sequence", "either"):
            return []
        return [pair for pair in zip(inputs, written, strict=True) if not pair[0].is_number]

    def _state_names(self) -> dict[Node, str]:
        """Parameters and buffers, by their keys in the outermost module that holds them."""
        modules: dict[int, tuple[Any, str]] = {}
        seen: set[Scope] = set()
        for node in self.call:
            scopes = [*itertools.takewhile(lambda x: x not in seen, scopes_outward(node.scope))]
            seen.update(scopes)
            for scope in reversed(scopes):
                if scope.module and (module := scope.module()) is not None:
                    callee = self.made(node).callee if scope is self.call[node] else None
                    label = (callee and callee.name) or scope.label
                    modules.setdefault(id(module), (module, label))
        keys: dict[int, tuple[str, str]] = {}
        for module, label in modules.values():
            for key, tensor in module._state().items():
                keys.setdefault(id(tensor), (label, key))
        labels = defaultdict(set)
        for label, key in keys.values():
            labels[key].add(label)
        # Two separate layers both have a "weight", and "0.weight" would give `d0.weight`.
        unclear = {label for each in labels.values() if len(each) > 1 for label in each}
        names = {}
        for node in self.nodes:
            if node.owner and (found := keys.get(id(node.owner()))):
                label, key = found
                names[node] = f"{label}.{key}" if label in unclear or key[0].isdigit() else key
        return names


def _is_any_x(operand: Node, written: Expression, user: Node) -> bool:
    """In `sigmoid(W @ h)`, the product is the `x` of `def sigmoid(x)`. But x means the data."""
    code = user.source[0][0]
    is_argument = written.name in code.co_varnames[: code.co_argcount] and code.co_name != "forward"
    return is_argument and written.name in ("x", "X") and operand.op is not None


def _is_within(node: Node, scope: Scope | None) -> bool:
    return scope is not None and scope in scopes_outward(node.scope)


def _library_call(innermost: Scope | None, site: Site) -> Scope | None:
    """The call of a layer or composed function of ours that the user's code made at `site`."""
    call = None
    for scope in scopes_outward(innermost):
        if scope.module is not None:
            module = scope.module()
            if module is None:
                is_users = site[0].co_qualname.split(".")[-2:-1] == [scope.label]
            else:
                is_users = not is_in_package(module.forward)
            if is_users:
                break
        call = scope
    return call


def _is_package(expression: Expression) -> bool:
    """Whether this is the `tg` of `tg.tanh(Z)`, and not the `Z` of `Z.tanh()`."""
    first = expression.name.partition(".")[0]
    return first in ("tg", "np", "numpy", PACKAGE)


def _are_pieces(expression: Expression, nodes: list[Node]) -> bool:
    """After `heads = np.split(x, 4)`, the variable is a list, and none of the four is `heads`."""
    wholes = [node.inputs[0] for node in nodes if node.op is getitem]
    return expression.callee is not None and len(set(wholes)) < len(wholes)


def _builds_layer(expression: Expression) -> bool:
    """In `layer = Linear(2, 3)`, the tensors that are made are not what is assigned."""
    name = expression.callee.name.rpartition(".")[2] if expression.callee else ""
    return name[:1].isupper() and name not in ("Tensor", "Parameter")
