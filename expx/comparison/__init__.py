"""Density models side by side."""

from expx.comparison.held_out import compare, dequantise
from expx.comparison.picture import plot_comparison

__all__ = ["compare", "dequantise", "plot_comparison"]
