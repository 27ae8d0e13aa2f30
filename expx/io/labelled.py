"""SPSS and Stata files, whose columns hold codes and keep the labels apart."""

import io
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import pandas as pd

from expx.data.columns.cells import to_number
from expx.data.columns.codes import CONVENTIONAL
from expx.data.messages import listing, warn
from expx.io.formats import reporting_damage

LABELLED_READERS = {".sav": "read_sav", ".zsav": "read_sav", ".dta": "read_dta"}

_NO_ANSWER = re.compile(
    r"\W*(no (answer|response|reply)|not (applicable|answered|asked|stated|ascertained)|refus|declined|missing|skipped"
    r"|(do not|don.?t) know|prefer not|inapplicable|(dk|n/?a|nap|iap)\W*$|keine angabe|wei(ß|ss) nicht)",
    re.IGNORECASE,
)
_ITEMS_OF_A_SCALE = 3


def labelled_frame(raw: bytes, suffix: str, missing: Collection[str]) -> pd.DataFrame:
    """Declared missing codes become NaN, and a column whose codes all have labels becomes a categorical."""
    import pyreadstat

    with reporting_damage():
        frame, about = getattr(pyreadstat, LABELLED_READERS[suffix])(io.BytesIO(raw))
    frame = frame.mask(frame.isin([*missing, *map(to_number, missing)])) if missing else frame
    uses = Counter(tuple(labels.items()) for labels in about.variable_value_labels.values())
    unanswered: dict[Any, None] = {}
    doubtful: dict[Any, None] = {}
    for name, labels in about.variable_value_labels.items():
        cells = frame[name].mask(frame[name].map(labels).isin(missing)).infer_objects()
        if cells.dtype.kind not in "iuf":
            continue
        # SPSS calls a new column nominal, so a set of labels that several share is a better sign of a scale.
        is_ordered = about.variable_measure[name] != "nominal" or uses[tuple(labels.items())] >= _ITEMS_OF_A_SCALE
        apart = _codes_apart(sorted(cells.dropna().unique()), labels)
        codes = [code for code in apart if _NO_ANSWER.match(labels[code]) or (is_ordered and _is_far(code, labels))]
        unanswered |= {(code, labels[code]): None for code in codes}
        doubtful |= {(code, labels[code]): None for code in apart if is_ordered and code not in codes}
        frame[name] = _with_labels(cells.mask(cells.isin(codes)), labels, is_ordered)
    if unanswered:
        warn(f"These codes were read as missing, though the file does not declare them so: {_spelled(unanswered)}.")
    if doubtful:
        warn(f"These codes lie apart from their scales: {_spelled(doubtful)}. If one means no answer, pass --missing.")
    return frame


def _spelled(codes: Collection[tuple[float, str]]) -> str:
    return listing(codes, show=lambda pair: f"{pair[0]:.10g} ({pair[1]!r})")


def _codes_apart(used: list[float], labels: dict[Any, str]) -> list[float]:
    """The labelled codes that lie outside the column's run of answers."""
    answers = [
        code for code in used if code not in labels or not (_NO_ANSWER.match(labels[code]) or _is_far(code, labels))
    ]
    if len(answers) > 2 and answers[-1] == 9 and all(code not in labels for code in (7, 8)) and answers[-2] < 7:
        answers.pop()
    return [code for code in used if code in labels and answers and not answers[0] <= code <= answers[-1]]


def _is_far(code: float, labels: dict[Any, str]) -> bool:
    """Whether a code is a conventional one, beside labelled levels that make a short scale."""
    scale = [level for level in labels if not isinstance(level, str) and level not in CONVENTIONAL]
    if code not in CONVENTIONAL or len(scale) < 2:
        return False
    return max(min(scale) - code, code - max(scale)) > max(scale) - min(scale)


def _with_labels(cells: pd.Series, labels: dict[Any, str], is_ordered: bool) -> Any:
    used = sorted(cells.dropna().unique())
    levels = [labels.get(code) for code in used]
    if not used or None in levels or len(set(levels)) < len(levels):
        return cells
    return pd.Categorical(cells.map(labels), levels, ordered=is_ordered)
