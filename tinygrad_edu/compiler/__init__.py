"""The compiler behind `tg.jit`: from ops to a graph of values, to loops, and to machine code.

Start with docs/compiler.md, and then values.py, lowerings.py, kernels.py and program.py.
"""

from .jit import Jit, jit

__all__ = ["Jit", "jit"]
