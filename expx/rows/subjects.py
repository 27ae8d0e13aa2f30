"""The column that says which rows belong to one subject."""

import re
from typing import Any

import numpy as np
import pandas as pd

from expx.data.frames import Name, plain_name
from expx.data.messages import warn
from expx.data.schema import unknown_column

FEWEST_SUBJECTS = 20

_PERSON = "subj|subject|participant|patient|respondent|person|individual|animal|user|customer|student|donor"
_SUBJECT_NAME = re.compile(rf"({_PERSON})[\W_]?(id|no|nr|num|number|code)?\.?|u?subjid|[psu]id", re.IGNORECASE)
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*)|.*[a-z]I[dD]")


def find_subjects(frame: pd.DataFrame, subjects: Any, variables: set[str]) -> tuple[Name | None, np.ndarray | None]:
    """The name of the subjects' column and each row's subject as a number, if there is one.

    With "auto", it is an identifier whose values repeat, unless the options name it among the `variables`.
    """
    if subjects is None or subjects is False:
        return None, None
    names = frame.columns.tolist()
    if not isinstance(subjects, str | int | np.integer | tuple) or subjects is True:
        raise TypeError(f"subjects must be a column's name, 'auto' or None, not a {type(subjects).__name__}.")
    if subjects != "auto":
        known, wanted = {str(name): name for name in names}, str(plain_name(subjects))
        if wanted not in known:
            raise unknown_column(wanted, names)
        return known[wanted], _numbered(frame[known[wanted]])
    found = {
        name: _numbered(frame[name])
        for name in names
        if isinstance(name, str) and name not in variables and _is_subject(name, frame)
    }
    if not found:
        return None, None
    name = max(found, key=lambda name: (bool(_SUBJECT_NAME.fullmatch(name)), found[name].max()))
    warn(
        f"Column {name!r} is taken as the subjects: its {found[name].max() + 1:,} values repeat, so edges are tested "
        "within them. If the rows are unrelated, pass subjects=None, or --no-subjects."
    )
    return name, found[name]


def _numbered(cells: pd.Series) -> np.ndarray:
    """A row with no subject is a subject of its own."""
    codes = np.array(pd.factorize(cells, sort=True)[0])
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    return codes


def _is_subject(name: str, frame: pd.DataFrame) -> bool:
    if not (_SUBJECT_NAME.fullmatch(name) or _ID_NAME.fullmatch(name)):
        return False
    cells = frame[name].dropna()
    if cells.dtype.kind == "f" and np.any(cells != np.rint(cells)):
        return False
    sizes = cells.astype(str).value_counts().to_numpy()
    # A row that is alone in its subject tells nothing within subjects, so most must have company.
    return bool(np.sum(sizes > 1) >= FEWEST_SUBJECTS and 2 * sizes[sizes > 1].sum() >= len(frame))
