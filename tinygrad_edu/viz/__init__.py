"""Seeing a graph: `cards` says what is shown, `dot` how it looks, and `picture` renders it."""

from .picture import Picture, draw

__all__ = ["Picture", "draw"]
