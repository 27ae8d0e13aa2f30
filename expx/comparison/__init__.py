"""Density models side by side."""

from expx.comparison.held_out import compare
from expx.comparison.picture import plot_comparison

__all__ = ["compare", "plot_comparison"]
