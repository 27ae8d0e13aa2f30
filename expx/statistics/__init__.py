"""From columns to sufficient statistics: the dictionary, and the search within it."""
