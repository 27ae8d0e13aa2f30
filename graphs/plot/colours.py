"""Colours for clusters and methods."""

import colorsys
from collections.abc import Hashable, Iterable
from numbers import Real

import pandas as pd
from matplotlib.colors import to_hex

from graphs._checks import check_count

NEUTRAL = "#b8bcc2"

# Okabe and Ito's colours come first: they stay apart under the common kinds of colour blindness.
_CHOSEN = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#5d3a9b", "#8c613c", "#a6c938", "#33383d"),
    *("#b2182b", "#f0e442", "#8fdcc2", "#b9a5e8", "#1b5e20", "#ffb3a7", "#c724b1", "#14286e", "#857f00", "#00c2d1"),
)
_GOLDEN_TURN = (3 - 5**0.5) / 2


def palette(n_colours: int) -> list[str]:
    """Distinct colours as "#rrggbb". A longer palette starts with the shorter one."""
    check_count("n_colours", n_colours, low=0)
    extra = range(n_colours - len(_CHOSEN))
    spun = [to_hex(colorsys.hls_to_rgb(step * _GOLDEN_TURN % 1, (0.35, 0.5, 0.68)[step % 3], 0.55)) for step in extra]
    return [*_CHOSEN[:n_colours], *spun]


def label_colours(labels: Iterable[Hashable]) -> dict[Hashable, str]:
    """A colour for each distinct label, in sorted order, so that the same labels always get the same colours."""
    distinct = pd.Series(list(labels), dtype=object).dropna().unique()
    ordered = sorted(distinct, key=lambda label: (0, label, "") if isinstance(label, Real) else (1, 0, str(label)))
    return dict(zip(ordered, palette(len(ordered)), strict=True))
