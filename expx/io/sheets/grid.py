"""A file's cells as text, before anything is known about where the table is or what its columns hold."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphs._files.csv import unescape

_PADDING = " \t\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
# Cells move into Arrow in batches, because Python strings take several times their room.
_BATCH_CELLS = 1 << 14


@dataclass(frozen=True)
class Grid:
    """Rows of unequal length. Row i has `lengths[i]` cells from `cells[starts[i]]`, and is on line `lines[i]`.

    `skipped` holds the lines that the user left out.
    """

    cells: pa.Array
    starts: np.ndarray
    lengths: np.ndarray
    lines: np.ndarray
    skipped: tuple[int, ...] = ()

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[int, Sequence[str]]]) -> Grid:
        """Collect (line number, cells) pairs. Cells are trimmed, and rows with nothing in them are left out."""
        lines: list[int] = []
        lengths: list[int] = []

        def batches() -> Iterator[list[str]]:
            batch: list[str] = []
            for line, row in rows:
                if any(cell.strip(_PADDING) for cell in row):
                    lines.append(line)
                    lengths.append(len(row))
                    batch += row
                    if len(batch) >= _BATCH_CELLS:
                        yield batch
                        batch = []
            yield batch

        cells = pa.concat_arrays([pc.utf8_trim(pa.array(batch, pa.large_string()), _PADDING) for batch in batches()])
        counts = np.array(lengths, dtype=np.int64)
        return cls(cells, np.cumsum(counts) - counts, counts, np.array(lines, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.lines)

    def select(self, rows: np.ndarray | slice) -> Grid:
        return replace(self, starts=self.starts[rows], lengths=self.lengths[rows], lines=self.lines[rows])

    def without(self, lines: Sequence[int]) -> Grid:
        return replace(self.select(~np.isin(self.lines, lines)), skipped=tuple(lines))

    def skip_option(self, *lines: int) -> str:
        """The option that leaves out these lines too."""
        return f"--skip-rows {','.join(map(str, sorted({*self.skipped, *lines})))}"

    def row(self, position: int, max_cells: int | None = None) -> list[str]:
        cells = self.cells.slice(self.starts[position], self.lengths[position])[:max_cells]
        return [tidy(cell) for cell in cells.to_pylist()]

    def column(self, position: int | np.ndarray) -> pa.Array:
        """One cell from each row, null where it is empty or the row is too short. Several columns come end to end."""
        positions = np.reshape(position, (-1, 1))
        too_short = (self.lengths <= positions).ravel()
        cells = self.cells.take(
            pa.array((self.starts + positions).ravel(), mask=too_short if too_short.any() else None)
        )
        return blank_out(cells, pc.equal(pc.binary_length(cells), 0))


def blank_out(cells: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, cells.type), cells) if where.true_count else cells


def tidy(text: str) -> str:
    """One spelling for text that looks the same, so that it names one column or category."""
    return unescape(unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " "))
