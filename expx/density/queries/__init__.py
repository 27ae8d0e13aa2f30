"""The questions that a fitted density answers."""
