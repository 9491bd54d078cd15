"""Questions about a graph, answered once for the pictures and the checks."""

from .activations import ACTIVATIONS, Activation, find_activations, written_out
from .boxes import Box, find_boxes, is_repetition, open_at_first, opening
from .folds import Fold, find_folds
from .layers import Layer, find_layers, is_parameter, original
from .sizes import largest
from .users import find_users

__all__ = ["ACTIVATIONS", "Activation", "find_activations", "written_out", "find_users"]
__all__ += ["Layer", "find_layers", "is_parameter", "original", "largest"]
__all__ += ["Fold", "find_folds", "Box", "find_boxes", "is_repetition", "open_at_first", "opening"]
