"""`check_backward`: a backward pass written by hand, against the graph of its forward pass."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core import Node, setting
from ...naming import locate
from ...tensors import Tensor, seed_for
from ..report import Report
from .claims import Claim, Keys
from .costs import cost_slips
from .judging import Judgement, judge
from .reference import Reference
from .remedies import Formulas
from .search import ABOUT_M, find_slips
from .slips import Slip
from .wording import FormulaVerdict, excused, right, unknown, write_report, wrong

ZERO = "but it is zero here, as most wrong formulas would be: check with random weights too"
UNPLACED = (None, "sign", "factor", "zeros", *ABOUT_M)  # the slip may be in an earlier formula


def check_backward(
    loss: Tensor, gradients: Mapping[Any, Any], *, reveal: bool = True, raises: bool = True
) -> Report:
    """Check gradients that were derived by hand, and name the first wrong formula and its slip.

    - `loss`: a Tensor of one number. No `.grad` is changed.
    - `gradients`: a dict of your gradients, each in its tensor's shape. A key is the tensor, its
      name, or its name after a `d`.
    - `reveal`: if False, the report keeps the right formula back.
    - `raises`: if False, a failed check returns its report, and raises no `GradientError`.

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
    seed_for(loss)  # which refuses a tensor that has no graph
    keys = Keys(loss.node)
    claims = [keys.claim(key, value) for key, value in gradients.items()]
    return check_claims(keys, claims, reveal).conclude(raises)


@np.errstate(all="ignore")  # nan and inf are among the things that we report
@setting("grad_enabled", True)
def check_claims(keys: Keys, claims: Sequence[Claim], reveal: bool) -> Report:
    """Judge each claim against the graph, look for the slips, and write the report."""
    claims = keys.settled(claims)
    claimed = {claim.node: claim for claim in claims if claim.node}
    for claim in claims:
        if claim.node and claimed[claim.node] is not claim:
            raise ValueError(f"Two keys both give the gradient of {claim.name}. Keep one.")
    names = keys.names | {node: claim.name for node, claim in claimed.items()}
    reference = Reference(keys.root, names, {n: claim.gradient for n, claim in claimed.items()})
    judgement = judge(reference)
    slips = find_slips(judgement)
    scale, doubted = _convention(judgement, slips), _doubted(judgement)
    formulas = Formulas(reference, scale) if reveal and judgement.wrong else None

    verdicts, first = [], {}
    for claim in claims:
        node = reference.copies.get(claim.node) if claim.node else None
        if node is None or node not in reference.given:
            verdict = _not_judged(claim, node in reference.users, keys.names, not judgement.wrong)
        elif judgement.statuses[node] == "right":
            remark = "" if reference.given[node].any() else ZERO
            verdict = right(claim.name, (np.asarray(claim.gradient).shape, node.shape), remark)
        elif judgement.statuses[node] == "wrong":
            slip, shapes = slips.get(node), (reference.given[node].shape, node.shape)
            at = slip.at if slip and slip.at in reference.names else node
            origin, remark, through = reference.names[at], _remark(node, slip, judgement), ""
            if at is not node and (made := locate(at)) and (text := made.text.strip()):
                if origin in re.findall(r"\w+", text) or reveal:  # the formula uses the name
                    remark = remark or f"{origin} comes from `{text}`"
                else:  # a name that we made up, such as H2 for a step of a loop
                    through = text
            verdict = wrong(claim.name, slip, reveal, shapes, origin, remark, through)
            if formulas and verdict.slip != "clipped":
                formula = formulas.of(at, doubted if verdict.slip in UNPLACED else ())
                verdict = replace(verdict, formula=formula)
        else:
            verdict = _after_another(node, judgement)
        verdicts.append(verdict)
        if verdict.status == "wrong" and claim.node and not (node and judgement.causes.get(node)):
            # A slip with a name comes first. Of the rest, the one nearest the cost may explain all.
            first[verdict] = -_last_use(node, reference) if node and not verdict.slip else -math.inf
    culprit = min(first, key=first.__getitem__, default=None)
    notes = [*_notes(judgement, scale, culprit)]
    if culprit and judgement.wrong:
        is_minus = culprit.slip == "sign" and all(x.status != "right" for x in verdicts)
        for node, text in cost_slips(keys.root, reference, is_minus):
            text = f"see {place}. {text}" if (place := locate(node)) else text
            if any(x.slip in (None, "shape") for x in first) or (is_minus and node is keys.root):
                return _blame_the_cost(text, verdicts)
            notes.append(f"Look at the cost too: {text}")
    return write_report(verdicts, culprit.name if culprit else None, notes)


def _last_use(node: Node, reference: Reference) -> int:
    """When the forward pass last made something with a name from this node."""
    while users := reference.users[node]:
        if (node := users[-1]) in reference.names:
            break
    return node.time


def _convention(judgement: Judgement, slips: Mapping[Node, Slip]) -> int:
    """The scale to write formulas in. With no dZ given, the one that shows a slip about 1/m."""
    reference, kinds = judgement.reference, {slip.kind for slip in slips.values()}
    scaled = [node for node in reference.names if reference.is_scaled(node)]
    has_it_already = "1/m-twice" in kinds and len(judgement.wrong) == len(reference.given)
    if not scaled or not reference.given.keys().isdisjoint(scaled) or has_it_already:
        return judgement.scale
    # Courses that put the examples in columns leave 1/m to the parameters' formulas.
    return reference.m if "no-1/m" in kinds or scaled[0].shape[0] != reference.m else 1


def _doubted(judgement: Judgement) -> set[Node]:
    """The tensors whose gradients were not given, and that no right gradient was made from."""
    shown: set[Node] = set()
    for node in judgement.reference.order:
        is_sound = judgement.statuses.get(node) in ("right", "follows")
        if is_sound or not shown.isdisjoint(node.inputs):
            shown.add(node)
    return set(judgement.reference.names) - shown - judgement.given.keys()


def _blame_the_cost(text: str, verdicts: Sequence[FormulaVerdict]) -> Report:
    """The report for a cost with a slip, against which no formula can be called wrong."""
    rows = [FormulaVerdict("cost", "wrong", text, "wrong-cost", "cost")]
    for row in verdicts:
        waiting = FormulaVerdict(row.name, "unchecked", "it does not fit this cost")
        is_blamed = row.status in ("wrong", "follows") and row.slip != "unknown-name"
        rows.append(waiting if is_blamed and row.slip != "missing" else row)
    return write_report(rows, "cost", ["Mend the forward pass, and check again."])


def _not_judged(
    claim: Claim, is_used: bool, names: Mapping[Node, str], others_are_right: bool
) -> FormulaVerdict:
    """The row for a claim that has no gradient, or no tensor that the cost depends on."""
    if claim.versions:
        keys = ", ".join(f"d{names[node]}" for node in claim.versions[:3])
        reason = f"it is right for none of the variable's values; to learn more, name one: {keys}"
        if others_are_right:
            return wrong(claim.name, None, True, remark=reason)
        return FormulaVerdict(claim.name, "unchecked", reason)  # it may follow from another
    if claim.node is None and claim.name == "dA0":  # a loop over the layers ends with it
        return excused(claim.name, "A0 is the data, which needs no gradient")
    if claim.node is None:
        return unknown(claim.name, (name for node, name in names.items() if node.requires_grad))
    if not claim.node.requires_grad:
        return excused(claim.name, "it is data or a constant, which needs no gradient")
    if is_used:
        return wrong(claim.name, Slip("missing"), True)
    if claim.gradient is not None and claim.gradient.any():
        return wrong(claim.name, Slip("unused-parameter"), True)
    return excused(claim.name, "the cost never uses it")


def _after_another(node: Node, judgement: Judgement) -> FormulaVerdict:
    """The row for a gradient that is not the true one, though its formula may be right."""
    names = judgement.reference.names
    if not np.isfinite(judgement.truth[node].value).all():
        return excused(names[node], "the true gradient has nan or inf here")
    if obstacle := judgement.obstacles.get(node):
        what = "the shape of " if judgement.given[obstacle].shape != obstacle.shape else ""
        detail = f"it cannot be judged until {what}d{names[obstacle]} is right"
        return FormulaVerdict(names[node], "unchecked", detail)
    cause = " and ".join(f"d{names[each]}" for each in judgement.causes[node]) or "an earlier one"
    return FormulaVerdict(names[node], "follows", f"wrong only because of {cause}")


def _remark(node: Node, slip: Slip | None, judgement: Judgement) -> str:
    """What more we can say of a wrong gradient."""
    reference = judgement.reference
    if slip is None:
        true = judgement.expected[node].value
        share = np.max(abs(judgement.given[node] - true)) / np.max(abs(true))
        if not np.isfinite(share) or judgement.expected[node].accepts(np.zeros(node.shape)):
            return "it should be zero"
        return f"it is off by {share:.2g} times its largest right element"
    if slip.kind == "not-finite" and reference.first_nan:
        return f"the forward pass has nan already, in {reference.first_nan}"
    if slip.kind == "not-finite" and reference.saturated:
        name = reference.names.get(reference.saturated, "a probability")
        return f"{name} has rounded to 0 or 1, so take a form that does not divide by it"
    return ""


def _notes(judgement: Judgement, scale: int, culprit: FormulaVerdict | None) -> Iterator[str]:
    """What the reader must know about how we judged."""
    reference, m = judgement.reference, judgement.reference.m
    if culprit and culprit.formula and culprit.slip is None:
        yield "If you wrote just that, the slip is above it, in a value that it uses."
    if judgement.scale > 1:
        yield f"Your intermediate gradients leave out 1/m: they are m = {m:,} times the true ones."
    elif culprit and culprit.formula and m > 1:
        have = "leave out" if scale > 1 else "include"
        yield f"In that formula, intermediate gradients {have} 1/m = 1/{m:,}."
    passed = [(judgement.truth[n], g) for n, g in judgement.given.items() if n not in judgement.off]
    only_on_paper = any(not truth.is_near(given, truth.recorded) for truth, given in passed)
    if only_on_paper and reference.saturated:
        name = reference.names.get(reference.saturated, "A probability")
        yield (
            f"{name} has rounded to 0 or 1 in places. There your formula is right, and the chain "
            "rule, as backward() applies it, has lost the gradient."
        )
    elif only_on_paper and reference.guards:
        yield "Your formulas leave out the small constant that guards the log. That is fine."
