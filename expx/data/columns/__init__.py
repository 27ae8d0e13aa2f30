"""One column at a time: what its cells hold, and what kind of variable it is."""
