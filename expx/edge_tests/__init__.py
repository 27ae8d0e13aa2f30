"""Each pair's effect, variance and p-value given the other columns, and the false discovery rate."""
