"""Rows in time: which series leads which, and what is new in each row."""
