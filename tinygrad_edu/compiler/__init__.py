"""The compiler behind `tg.jit`. docs/compiler.md walks through its files in order."""

from .jit import Jit, jit

__all__ = ["Jit", "jit"]
