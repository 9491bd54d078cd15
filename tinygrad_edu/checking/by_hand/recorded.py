"""`check_backward`: a backward pass written by hand, against the graph of its forward pass."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...core import Array, Node, setting, topological_order, value_of
from ...naming import find_names, locate
from ...tensor import Tensor
from ..report import Report
from .activations import tidy, widen
from .judging import Judgement, count_examples, explain_slips, judge
from .reference import Reference
from .remedies import Formulas
from .slips import Slip
from .versions import precision_of, version_with, versions_of
from .wording import FormulaVerdict, row, write_report, wrong


class Claim(NamedTuple):
    """What the learner says a gradient is. `node` is `None` if the key matches nothing."""

    name: str
    node: Node | None
    gradient: Array | None
    versions: Sequence[Node] = ()  # what the key may mean, if its variable was assigned again


def check_backward(
    loss: Tensor, gradients: Mapping[Any, Any], *, reveal: bool = True, raises: bool = True
) -> Report:
    """Check gradients that were derived by hand, and name the first wrong formula and its slip.

    A key is a tensor, its name, or its name after a `d`. With `reveal=False` the report keeps the
    right formula back. No `.grad` is changed.

    >>> W, X = tg.Tensor([[1.0, 2.0]], requires_grad=True), np.array([[1.0, 0, 2], [3, 1, 1]])
    >>> Z = W @ X
    >>> J = (Z**2).mean()
    >>> dZ = 2 * Z.numpy()
    >>> tg.check_backward(J, {"dZ": dZ, "dW": dZ @ X.T}, raises=False)
    The gradient of W is wrong: 1/m is missing.
    It should be: dW = dZ @ X.T / 3
    ...
      Z  right
      W  wrong      1/m is missing
    """
    __tracebackhide__ = True
    if not isinstance(loss, Tensor):
        raise TypeError(
            f"check_backward takes the loss as a Tensor, not {type(loss).__name__}. "
            "For a forward pass in plain NumPy, use check_numpy."
        )
    if not isinstance(gradients, Mapping):
        raise TypeError('Give the gradients as a dict, such as {"dW1": dW1, "db1": db1}.')
    if loss.size != 1:
        raise ValueError(f"The loss must be one number, but it has shape {loss.shape}.")
    loss.seed_for_backward()  # which refuses a tensor that has no graph
    names = find_names(loss.node)
    claims = [claim_for(key, value, loss.node, names) for key, value in gradients.items()]
    return check_claims(loss.node, names, claims, reveal).conclude(raises)


def as_gradient(value: Any, name: str) -> Array | None:
    """The learner's result as an array of floats, or `None` if there is none."""
    if value is None:
        return None
    array = np.asarray(value_of(value))
    if array.dtype.kind not in "fiub":
        raise TypeError(f"The gradient of {name} must be an array of numbers, not {value!r:.60}.")
    return array if array.dtype.kind == "f" else array.astype(float)


def claim_for(key: Any, value: Any, root: Node, names: Mapping[Node, str]) -> Claim:
    """Find the node that a key stands for."""
    if isinstance(key, Tensor):
        # A parameter that has been updated since is in the graph as its earlier version.
        versions = [n for n in topological_order(root) if n.owner and n.owner() is key]
        node = versions[-1] if versions and key.node not in names else key.node
        name = names.get(node) or key.name or f"tensor of shape {key.shape}"
        return Claim(name, node, as_gradient(value, name))
    if not isinstance(key, str):
        raise TypeError(f"A key is a Tensor or a name, not {type(key).__name__}.")
    nodes = {name: node for node, name in names.items()}
    name = key if key in nodes or key.removeprefix("d") not in nodes else key[1:]
    if name in nodes:
        return Claim(name, nodes[name], as_gradient(value, name))
    if value is not None and (versions := versions_of(key, names)):
        return Claim(key, None, as_gradient(value, key), versions)
    return Claim(key, None, None)


def _settled(claims: Sequence[Claim], root: Node, names: Mapping[Node, str]) -> list[Claim]:
    """Give each claim about a reassigned variable the version, if any, that it is right for."""
    settled, taken = [], {claim.node for claim in claims}
    for claim in claims:
        free = [node for node in claim.versions if node not in taken]
        if free and claim.gradient is not None:
            node = version_with(claim.gradient, free, root)
            claim = Claim(names[node], node, claim.gradient) if node else claim
            taken.add(node)
        settled.append(claim)
    return settled


@np.errstate(all="ignore")  # nan and inf are among the things that we report
@setting("grad_enabled", True)
def check_claims(
    root: Node, names: Mapping[Node, str], claims: Sequence[Claim], reveal: bool
) -> Report:
    """Judge each claim against the graph that ends at `root`."""
    claims = _settled(claims, root, names)
    claimed = {claim.node: claim for claim in claims if claim.node}
    for claim in claims:
        if claim.node and claimed[claim.node] is not claim:
            raise ValueError(f"Two keys both give the gradient of {claim.name}. Keep one.")
    copies = tidy(root, claimed)
    flowing = {node for node in topological_order(copies[root]) if node.requires_grad}
    given = {
        copies[node]: claim.gradient
        for node, claim in claimed.items()
        if claim.gradient is not None and copies.get(node) in flowing
    }
    reference = Reference(copies[root], precision_of(copies, given.values()))
    written = names
    names = {**names, **{node: claim.name for node, claim in claimed.items()}}
    names = {copies[n]: name for n, name in names.items() if copies.get(n) in reference.users}
    given = {
        n: widen(g.reshape(()) if g.size == 1 and not n.shape else g) for n, g in given.items()
    }
    m = count_examples(reference.order)
    judgement = judge(reference, given, m)
    slips = explain_slips(reference, names, judgement, m)
    formulas = None
    if reveal and judgement.count("wrong"):
        formulas = Formulas(reference, names, given, m, judgement.scale)

    verdicts, first = [], []
    for claim in claims:
        node = copies.get(claim.node) if claim.node else None
        if node is None or node not in given:
            verdict = _not_judged(claim, node in flowing, written)
        elif judgement.statuses[node] == "wrong":
            slip = slips.get(node)
            at = slip.at if slip and slip.at in names else node
            shapes = given[node].shape, node.shape
            remark = _remark(node, slip, judgement, reference, names)
            verdict = wrong(claim.name, slip, reveal, shapes, names[at], remark)
            verdict = replace(verdict, formula=formulas.of(at) if formulas else None)
        else:
            verdict = row(claim.name, judgement.statuses[node], _detail(node, judgement, names))
        verdicts.append(verdict)
        causes = judgement.causes.get(node, []) if node else []
        if verdict.status == "wrong" and all(judgement.statuses[n] != "wrong" for n in causes):
            first.append(claim.name)
    notes = _notes(judgement, reference, names, m if any(v.formula for v in verdicts) else 1)
    return write_report(verdicts, first[0] if first else None, notes)


def _not_judged(claim: Claim, is_used: bool, names: Mapping[Node, str]) -> FormulaVerdict:
    if claim.versions:
        keys = ", ".join(f"d{names[node]}" for node in claim.versions[:3])
        reason = f"it is right for none of the variable's values; to judge it, name one: {keys}"
        return row(claim.name, "unchecked", reason)
    if claim.node is None and claim.name == "dA0":  # the course's loop ends with it
        return row(claim.name, "unchecked", "A0 is the data, which needs no gradient")
    if claim.node is None:
        known = [name for node, name in names.items() if node.requires_grad]
        near = difflib.get_close_matches(claim.name.removeprefix("d"), known, cutoff=0.5)
        hint = f" (the nearest: {', '.join(near)})" if near else ""
        return row(claim.name, "unchecked", f"no tensor that the cost uses has this name{hint}")
    if not claim.node.requires_grad:
        return row(claim.name, "unchecked", "it is data or a constant, which needs no gradient")
    if is_used:
        return wrong(claim.name, Slip("missing"), True)
    if claim.gradient is not None and claim.gradient.any():
        return wrong(claim.name, Slip("unused-parameter"), True)
    return row(claim.name, "unchecked", "the cost never uses it")


def _detail(node: Node, judgement: Judgement, names: Mapping[Node, str]) -> str:
    if judgement.statuses[node] == "right":
        return ""
    if not np.isfinite(judgement.truth[node].value).all():
        return "the true gradient has nan or inf here"
    causes = [n for n in judgement.causes[node] if judgement.statuses[n] == "wrong"]
    cause = " and ".join(f"d{names[each]}" for each in causes or judgement.causes[node])
    if judgement.statuses[node] == "follows":
        return f"wrong only because of {cause}"
    return f"it cannot be judged until the shape of {cause} is right"


def _remark(
    node: Node,
    slip: Slip | None,
    judgement: Judgement,
    reference: Reference,
    names: Mapping[Node, str],
) -> str:
    if slip is None:
        right = judgement.expected[node].value
        share = np.max(abs(judgement.given[node] - right)) / np.max(abs(right))
        if not np.isfinite(share):
            return "it should be zero"
        return f"it is off by {share:.2g} times its largest right element"
    if slip.kind == "not-finite":
        for each in reference.order:
            if each in names and np.isnan(each.value).any() and each is not reference.root:
                return f"the forward pass has nan already, in {names[each]}"
    if slip.kind == "not-finite" and (rounded := reference.saturated()):
        name = names.get(rounded[-1], "a probability")
        return f"{name} has rounded to 0 or 1, so take a form that does not divide by it"
    if (
        slip.at
        and slip.at is not node
        and slip.at in names
        and (place := locate(slip.at))
        and place.text
    ):
        return f"{names[slip.at]} comes from `{place.text.strip()}`"
    return ""


def _notes(
    judgement: Judgement, reference: Reference, names: Mapping[Node, str], m: int
) -> list[str]:
    """What the reader must know about how we judged. `m` is 1 unless a formula is shown."""
    notes = []
    if judgement.scale > 1:
        notes.append(
            f"Your intermediate gradients are read as m = {judgement.scale:,} times the true ones, "
            "as in the course."
        )
    elif m > 1:
        notes.append(f"In that formula, gradients are the true ones: 1/m = 1/{m} is inside them.")
    lost = any(
        status == "right" and not truth.is_near(judgement.given[node], truth.recorded)
        for node, status in judgement.statuses.items()
        for truth in [judgement.truth[node]]
    )
    if lost and (rounded := reference.saturated()):
        name = names.get(rounded[-1], "A probability")
        notes.append(
            f"{name} has rounded to 0 or 1 in places. There your formula is right, and the chain "
            "rule, as backward() applies it, has lost the gradient."
        )
    elif lost and reference.guards:
        notes.append(
            "Your formulas leave out the small constant that guards the log. That is fine."
        )
    return notes
