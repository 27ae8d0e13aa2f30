"""Columns of text into numbers, as people write them: decimal commas, thousands separators, signs and units."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from expx.data.columns.cells import GAPS, UNIT
from expx.io.sheets.grid import blank_out

_OTHER_MARK = {".": ",", ",": "."}
_DOUBTFUL = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]} '’]\d{{3}})+"
    return rf"^[-+]?(((\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?|(?i:inf(inity)?))$"


def plain_numbers(cells: pa.Array) -> np.ndarray | None:
    """The column as floats if every cell is a number as programs write them. This is the quick, usual case."""
    try:
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None


def without_gaps(cells: pa.Array, missing: Collection[str]) -> pa.Array:
    gaps = pa.array([*GAPS, *(text.lower() for text in missing)], cells.type)
    return blank_out(cells, pc.is_in(pc.utf8_lower(cells), gaps))


@dataclass(frozen=True)
class Numerals:
    """A column's cells with signs and units put straight, but the decimal mark still open."""

    cells: pa.Array
    divisor: float | np.ndarray = 1.0

    @classmethod
    def of(cls, cells: pa.Array) -> Numerals:
        if not pc.match_substring_regex(cells, r"[^\d.,+\-eE]|-$").true_count:
            return cls(cells)
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
        cells = pc.replace_substring_regex(cells, r"^\((.*\d.*)\)$|^(.*\d)-$", r"-\1\2")  # as accountants write
        parts = pc.extract_regex(cells, rf"^(?P<sign>[-+]?)(?P<before>[$€£¥] ?)?(?P<number>.*?\d)(?P<after>{UNIT})?$")
        sign, before, number, after = parts.flatten()
        nothing = pa.scalar("", cells.type)
        units = pc.binary_join_element_wise(before, after, nothing)
        tally = pc.value_counts(units.drop_null()).to_pylist()
        unit = max(tally, key=lambda entry: entry["counts"])["values"] if tally else ""
        # A cell in any other unit keeps it, and so is not read as a number.
        in_unit = pc.fill_null(pc.equal(units, unit), False)
        if unit:
            cells = pc.if_else(in_unit, pc.binary_join_element_wise(sign, number, nothing), cells)
        return cls(cells, np.where(in_unit, 100.0, 1.0) if unit.strip() == "%" else 1.0)

    def readable(self, decimal: str) -> pa.Array:
        return pc.match_substring_regex(self.cells, _pattern(decimal))

    def marks(self) -> set[str]:
        """The decimal marks under which the most cells are numbers: both, if the cells do not tell."""
        counts = {decimal: self.readable(decimal).true_count for decimal in _OTHER_MARK}
        return {decimal for decimal, count in counts.items() if count == max(counts.values())}

    def first_doubtful(self) -> int | None:
        """The first row like 1,234 or 1.234, which the decimal mark changes by a factor of a thousand."""
        row = pc.index(pc.match_substring_regex(self.cells, _DOUBTFUL), True).as_py()
        return row if row >= 0 else None

    def looks_grouped(self) -> bool:
        """Whether the cells are like 987 and 1.234: no program writes fractions with three decimals or none."""
        n_whole = pc.match_substring_regex(self.cells, r"^-?[1-9]\d\d$").true_count
        return n_whole > 0 and pc.match_substring_regex(self.cells, _DOUBTFUL).true_count >= 3

    def read(self, decimal: str) -> np.ndarray:
        """The numbers, with NaN for cells that are missing or are not numbers."""
        digits = blank_out(self.cells, pc.invert(self.readable(decimal)))
        for mark in (_OTHER_MARK[decimal], " ", "'", "’"):
            digits = pc.replace_substring(digits, mark, "")
        digits = pc.utf8_ltrim(pc.replace_substring(digits, decimal, "."), "+")
        return pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False) / self.divisor
