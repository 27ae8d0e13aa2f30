"""The product of node conditionals: evaluating it, drawing from it, and integrating cells out of it."""
