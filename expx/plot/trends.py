"""Words for the shape of a statistic, and the way up that makes it easiest to read."""

import numpy as np

NOTICEABLE = 0.2  # A turn counts if the curve comes back by this share of its range.


def legs(curve: np.ndarray) -> list[int]:
    """The direction, 1 or -1, of each noticeable stretch of a curve."""
    least, found = NOTICEABLE * np.ptp(curve), list[int]()
    low = high = curve[0]
    for height in curve.tolist():
        low, high = min(low, height), max(high, height)
        direction = 1 if height - low > least else -1 if high - height > least else 0
        if direction:
            found += [direction] * (found[-1:] != [direction])
            low, high = (height, height)
    return found


def upright(curve: np.ndarray) -> int:
    """The sign that makes a curve end by rising, so that a trend goes up and a bend is a U."""
    return (legs(curve) or [1])[-1]


def trend(curve: np.ndarray, *, is_ordered: bool) -> str:
    if not is_ordered:
        return "contrast"
    names = {(): "flat", (1,): "rising", (-1,): "falling", (-1, 1): "U shape", (1, -1): "hump"}
    found = tuple(legs(curve))
    return names.get(found, f"{len(found) - 1} turns")
