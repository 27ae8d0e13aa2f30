"""The Expxorcist exactly as published: a fixed base measure, and m cosines for every edge."""
