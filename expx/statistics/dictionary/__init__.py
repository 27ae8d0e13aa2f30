"""Each column on a grid of knots, and the functions that its statistics are built from."""
