"""Choosing each column's statistics within its dictionary."""
