"""Checking a backward pass that was written by hand.

`activations` tidies the graph, `reference` finds what each gradient may be, `judging` compares,
`slips` and `mutations` say why one is wrong, and `remedies` and `wording` write the report.
`recorded` and `plain` are the two ways in; `trees` and `estimating` are the second one's tools.
"""

from .plain import check_numpy
from .recorded import check_backward

__all__ = ["check_backward", "check_numpy"]
