"""Checks that say which gradient is wrong."""

from .diagnosis import diagnose
from .gradcheck import gradcheck
from .report import GradientError, Report

__all__ = ["GradientError", "Report", "gradcheck"]
__all__ += ["diagnose"]
