"""The node problems, on arrays alone."""
