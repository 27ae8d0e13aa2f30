"""Tables with a row for each variable, as sequencing pipelines write them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from expx.data.columns.cells import holds_numbers
from expx.data.columns.roles import DATES, IDENTIFIERS, find_role
from expx.data.frames import numbered_apart
from expx.data.messages import listing, warn

# Only the BIOM tools and their kin write this, and always above taxa.
TAXON_CORNER = re.compile(r"#\s?(otu|asv|feature)[ _]?id", re.IGNORECASE)

_FEATURES = r"gene|otu|asv|taxon|taxa|taxonomy|clade|feature|probe|transcript|protein|metabolite|ensembl|hugo"
_FEATURE_CORNER = re.compile(rf"\W*(({_FEATURES})s?[\W_]?(id|name|symbol)?|id_ref)", re.IGNORECASE)
_FEATURE_LABEL = re.compile(rf"({_FEATURES}|zotu)[\W_]?\d+|ens[a-z]*\d{{6}}.*|[dkpgs]__.+|.*\d_at|[0-9a-f]{{32}}", re.I)
_COMMON_GENE = re.compile(r"mt-\w+|rp[ls]\d+|actb|gapdh|tp53|a1bg|brca[12]|slc\d+a\d+|znf\d+|krt\d+", re.IGNORECASE)
_SAMPLE_LABEL = re.compile(
    r"(cell|sample|patient|subject|donor|gsm|[sed]rr)[\W_]?\d+.*|tcga[-.].*|.*[acgt]{12}.*|.*\.bam", re.IGNORECASE
)
_GENE_POSITION = {"Chr", "Start", "End", "Strand", "Length"}
_MIN_SAMPLES = 4
_LOOKED_AT = 500
_ADVICE = "Pass --transpose if the rows are the variables, or --no-transpose if the columns are."


def oriented(frame: pd.DataFrame, transpose: bool | None) -> pd.DataFrame:
    """The frame with a column for each variable. Where `transpose` is None, only a sure sign turns it."""
    if transpose is None and frame.shape[1] > 1 and frame.columns.nlevels == 1:
        transpose = TAXON_CORNER.fullmatch(str(frame.columns[0])) is not None
        if transpose:
            warn("The rows are taxa, so they were made the variables. --no-transpose keeps the table as it is.")
        else:
            _question_rows(frame.iloc[:, :_LOOKED_AT])
    return _transposed(frame) if transpose else frame


def _question_rows(frame: pd.DataFrame) -> None:
    corner, labels = frame.columns[0], frame.iloc[:_LOOKED_AT, 0]
    has_corner = _FEATURE_CORNER.fullmatch(str(corner)) is not None
    if (labels.dtype.kind != "O" and not has_corner) or 10 * labels.astype(str).nunique() < 9 * len(labels):
        return
    numbers = frame.iloc[:, 1:].select_dtypes("number")
    numbers = numbers.loc[:, ~numbers.columns.isin(_GENE_POSITION)]
    if numbers.shape[1] < _MIN_SAMPLES or _share(_SAMPLE_LABEL, labels) > 0.5 or find_role(labels).reason == DATES:
        return
    are_features = has_corner or _share(_FEATURE_LABEL, labels) > 0.5 or _share(_COMMON_GENE, frame.iloc[:, 0]) > 0
    are_samples = _share(_SAMPLE_LABEL, numbers.columns) > 0.5
    row_spread, column_spread = _spreads(numbers.iloc[:_LOOKED_AT].to_numpy(float, na_value=np.nan))
    seen = f"The rows ({listing(labels, limit=3)}) may be the variables, and the columns ({listing(numbers, limit=3)})"
    if are_features and (are_samples or row_spread > column_spread):
        raise ValueError(f"{seen} the samples. {_ADVICE}")
    if are_samples or (row_spread > max(1, 3 * column_spread) and numbers.min(axis=None) >= 0):
        warn(f"{seen} the samples. The columns were taken as the variables. {_ADVICE}")


def _share(pattern: re.Pattern[str], labels: Iterable[Any]) -> float:
    return float(np.mean([pattern.fullmatch(str(label)) is not None for label in labels]))


def _spreads(numbers: np.ndarray) -> tuple[float, float]:
    """How much the rows, and the columns, differ in order of magnitude. Variables differ more than samples do."""
    sizes = np.log1p(np.abs(np.nan_to_num(numbers, posinf=0, neginf=0)))
    return float(sizes.mean(axis=1).std()), float(sizes.mean(axis=0).std())


def _transposed(frame: pd.DataFrame) -> pd.DataFrame:
    corner, first = frame.columns[0], frame.iloc[:, 0]
    has_labels = (
        not holds_numbers(first.dtype)
        or any(pattern.fullmatch(str(corner)) for pattern in (TAXON_CORNER, _FEATURE_CORNER))
        or find_role(first).reason == IDENTIFIERS
    )
    rest = frame.iloc[:, 1:] if has_labels else frame
    has_positions = set(rest.columns) >= _GENE_POSITION
    is_sample = np.array(
        [
            dtype.kind in "iufb" and not (has_positions and name in _GENE_POSITION) and not _names_features(name)
            for name, dtype in rest.dtypes.items()
        ],
        dtype=bool,
    )
    if not is_sample.any():
        raise ValueError("--transpose needs a column of numbers for each sample, and the table has none.")
    if not is_sample.all():
        warn(f"These columns describe the variables and were left out: {listing(rest.columns[~is_sample])}.")
    turned = pd.DataFrame(rest.loc[:, is_sample].to_numpy(float, na_value=np.nan).T)
    if (turned.to_numpy() == np.clip(np.rint(turned.to_numpy()), -(2**53), 2**53)).all():
        turned = turned.astype(np.int64)
    if has_labels:
        labels = [f"Unnamed: {at + 1}" if pd.isna(label) else str(label) for at, label in enumerate(first)]
        turned.columns = numbered_apart(labels)
        if repeated := [label for label, name in zip(labels, turned.columns, strict=True) if label != name]:
            warn(f"These rows' names are repeated, and were numbered: {listing(dict.fromkeys(repeated))}.")
    return turned.set_axis(rest.columns[is_sample].to_flat_index().rename("sample"))


def _names_features(name: Any) -> bool:
    """Whether a column of numbers is a second identifier, such as Entrez_Gene_Id."""
    return re.fullmatch(r".*(gene|tax|taxon|otu|feature)[\W_]?id", str(name), re.IGNORECASE) is not None
