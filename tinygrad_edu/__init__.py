"""A small autograd framework on NumPy that shows and checks your backward pass."""

from . import data, ops
from .core import no_grad, op
from .ops import *  # noqa: F403
from .tensor import Tensor
from .viz import draw

__all__ = ["Tensor", "no_grad", "op", "data"]
__all__ += ops.__all__
__all__ += ["draw"]
