"""A small autograd framework on NumPy that shows and checks your backward pass."""

from . import data, ops
from .checking import GradientError, Report, gradcheck
from .core import no_grad, op
from .ops import *  # noqa: F403
from .tensor import Tensor
from .viz import draw

__all__ = ["Tensor", "no_grad", "op", "gradcheck", "GradientError", "Report", "data"]
__all__ += ops.__all__
__all__ += ["draw"]
