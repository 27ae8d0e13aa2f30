"""Checks on the options that several functions share."""

from numbers import Integral

import numpy as np

RandomState = int | np.random.Generator | np.random.RandomState | None


def check_count(name: str, value: int, *, low: int = 1, high: int | None = None) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if value < low or (high is not None and value > high):
        allowed = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}, not {value}.")


def draw_seed(random_state: RandomState) -> int:
    """Turn any of NumPy's ways to seed into the plain integer that networkx takes."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))
