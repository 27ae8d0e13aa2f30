"""Ways to choose a graph from the path."""
