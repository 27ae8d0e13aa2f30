"""What the rows of a table are: their weights, repeats, order and subjects."""

from expx.rows.description import Rows, describe_rows
from expx.rows.repeats import REPEATS
from expx.rows.subjects import find_subjects

__all__ = ["REPEATS", "Rows", "describe_rows", "find_subjects"]
