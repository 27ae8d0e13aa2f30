"""What the rows of a table are: their weights, repeats, order and subjects."""

from expx.rows.description import Rows, describe_rows, in_order, with_memory
from expx.rows.repeats import REPEATS
from expx.rows.subjects import find_subjects

__all__ = ["REPEATS", "Rows", "describe_rows", "find_subjects", "in_order", "with_memory"]
