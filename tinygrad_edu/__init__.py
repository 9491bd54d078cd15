"""A small autograd framework on NumPy that shows and checks your backward pass."""

import importlib
import inspect
import os
import sys
from typing import TYPE_CHECKING

from . import kernels, nn, ops, optim, transforms  # noqa: F401
from .core import no_grad
from .ops import *  # noqa: F403
from .random import seed
from .tensors import Tensor, op
from .tensors import spellings as _spellings
from .transforms import *  # noqa: F403

_ON_FIRST_USE = {
    "checking": ["gradcheck", "check_backward", "check_layer", "check_numpy"],
    "checking.report": ["GradientError", "Report"],
    "checking.diagnosis": ["diagnose"],
    "checkpoint": ["save", "load"],
    "compiler": ["jit"],
    "export": ["export_onnx"],
    "viz": ["draw", "draw_network", "explain", "plots"],
}

if TYPE_CHECKING:
    from . import data, distributed
    from .checking import GradientError, Report, check_backward, check_layer, check_numpy
    from .checking.diagnosis import diagnose
    from .checking.gradcheck import gradcheck
    from .checkpoint import load, save
    from .compiler.jit import jit
    from .export import export_onnx
    from .viz import draw, draw_network, explain, plots
else:

    def __getattr__(name):
        """Import the checks, the pictures and the rest only for programs that use them."""
        for module, names in _ON_FIRST_USE.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        if name in ("data", "distributed", "naming", *_ON_FIRST_USE):
            return importlib.import_module(f".{name}", __name__)
        raise _spellings.missing(__name__, name, _spellings.OF_PACKAGE)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = ["Tensor", "no_grad", "op", "nn", "optim", "data", "seed", "save", "load", "jit"]
__all__ += ["gradcheck", "check_backward", "check_layer", "check_numpy", "GradientError", "Report"]
__all__ += ["diagnose", "draw", "draw_network", "explain", "plots", "export_onnx", "distributed"]
__all__ += ops.__all__
__all__ += transforms.__all__

for _name in ops.__all__:
    if inspect.isfunction(_f := globals()[_name]) and "axis" in inspect.signature(_f).parameters:
        _f = globals()[_name] = _spellings.with_axis_hint(_f)
        _f.__module__, _f.__qualname__ = __name__, _name  # where pickle will look for it

if "PMI_SIZE" in os.environ:  # started by mpiexec: from here on, an exception ends every process
    importlib.import_module(".distributed", __name__)

# Pickles from version 0.1 look for Tensor here.
sys.modules[f"{__name__}.tensor"] = sys.modules[Tensor.__module__]
