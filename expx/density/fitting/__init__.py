"""From rows to a density: the Gaussian part, the order of the columns, and each column's conditional."""
