"""Hypothesis strategies that draw operands and whole programs, for testing gradients.

>>> from hypothesis import given
>>> from tinygrad_edu import strategies
>>> @given(strategies.tensors(min_value=0.5))
... def test_log(x):
...     tg.gradcheck(tg.log, x, order=2)
>>> test_log()
"""

from ..extras import require

require("hypothesis", extra="check")

from .graphs import programs  # noqa: E402
from .operands import (  # noqa: E402
    arrays,
    broadcastable_shapes,
    broadcastable_tensors,
    matmul_operands,
    matmul_shapes,
    shapes,
    tensors,
)
from .program import Program  # noqa: E402

__all__ = ["tensors", "broadcastable_tensors", "matmul_operands", "programs", "Program"]
__all__ += ["arrays", "shapes", "broadcastable_shapes", "matmul_shapes"]
