"""Learn which variables in a table depend directly on which."""
