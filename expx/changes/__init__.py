"""How a graph differs between groups of rows, and how it moves through time."""
