"""Plots of training and its results. They need matplotlib, from the `demo` extra.

Each function returns a figure: keep it with `figure.savefig(path)`. None of them uses pyplot, so
none opens a window or changes a global setting.
"""

from .classifiers import confusion_matrix, decision_boundary
from .images import digit_sheet, feature_maps, filters
from .training import activation, gradient_sizes, loss_curves

__all__ = ["loss_curves", "activation", "gradient_sizes", "decision_boundary", "confusion_matrix"]
__all__ += ["digit_sheet", "filters", "feature_maps"]
